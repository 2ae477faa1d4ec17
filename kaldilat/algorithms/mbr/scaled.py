"""Minimum Bayes risk decoding of an unscaled lattice."""

lazy from collections.abc import Iterable

from kaldilat.algorithms.mbr.decode import MbrDecoding, decode_mbr
from kaldilat.algorithms.scales import Scales
from kaldilat.core.lattice import Lattice
from kaldilat.core.topology import trim
from kaldilat.runtime.result import NO_PATH


def scale_and_decode_mbr(
    lattice: Lattice,
    scales: Scales,
    words: Iterable[int] | None = None,
    *,
    improve: bool = True,
    keep_empty_bins: bool = False,
) -> tuple[MbrDecoding, str]:
    """Returns the result of `decode_mbr` at `scales`, and a warning, which is empty on success.

    An utterance without a complete path still gets a transcript, since omitting it would bias the WER.
    """
    lattice = trim(lattice)
    decoding = decode_mbr(
        scales.scale_lattice(lattice), words, improve=improve, keep_empty_bins=keep_empty_bins
    )
    return decoding, "" if lattice.num_states else f"{NO_PATH}, so it counts as an empty sentence"
