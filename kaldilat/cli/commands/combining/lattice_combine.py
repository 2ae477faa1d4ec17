import math
lazy from collections.abc import Iterator

from kaldilat.algorithms.combining.systems import System, combine_systems
from kaldilat.algorithms.scales import Scales
from kaldilat.cli import log
from kaldilat.cli.command import kaldi_command
from kaldilat.cli.options import arguments, option
from kaldilat.cli.run import Run
from kaldilat.cli.shared_options import SCALES_WITH_INVERSE
from kaldilat.core.errors import KaldilatError
from kaldilat.core.lattice import Lattice
from kaldilat.formats.lattice import COMPACT_LATTICE


@kaldi_command(example="--inv-acoustic-scale=12 --lat-weights=0.6:0.4 ark:1.lats ark:2.lats ark:both.lats")
@SCALES_WITH_INVERSE
@option("lat-weights", "", "Each table's posterior weight, as in 0.2:0.8; equal by default.")
@arguments("first_rspecifier other_rspecifiers... lattice_wspecifier")
def command(
    run: Run,
    scales: Scales,
    lat_weights: str,
    first_rspecifier: str,
    other_rspecifiers: tuple[str, ...],
    lattice_wspecifier: str,
) -> int:
    """Write the weighted union of several systems' lattices, for MBR decoding.

    The output stays scaled and only the sum of its two costs has a meaning, so decode it without scales.
    The exit status is 1 if half as many lattices are missing as utterances are written, or more.
    """
    weights = _parse_weights(lat_weights, 1 + len(other_rspecifiers))
    first_table = run.read_table(first_rspecifier, COMPACT_LATTICE)
    other_tables = [run.open_lookup(rspecifier, COMPACT_LATTICE) for rspecifier in other_rspecifiers]
    names = [first_table.file.name, *(table.file.name for table in other_tables)]

    def join_tables() -> Iterator[tuple[str, list[Lattice | None]]]:
        for key, first in first_table:
            lattices = [first, *(table.get(key) for table in other_tables)]
            run.num_missing += lattices.count(None)
            yield key, lattices

    def process_utterance(key: str, lattices: list[Lattice | None]) -> Lattice:
        systems = []
        for name, weight, lattice in zip(names, weights, lattices, strict=True):
            if lattice is None:
                log.warning(f"Utterance {key} is not in {name}, so it is combined without that system.")
            else:
                systems.append(System(name, lattice, scales, weight))
        return combine_systems(systems).unwrap(key)

    run.write_results(join_tables(), process_utterance, lattice_wspecifier, COMPACT_LATTICE)
    log.info(f"Combined {len(names)} systems, with {run.num_missing} lattices missing.")
    return 0 if run.num_done > 2 * run.num_missing else 1


def _parse_weights(text: str, count: int) -> list[float]:
    """Returns weights that sum to 1. As in Kaldi, too few or negative weights are not an error."""
    try:
        weights = [float(field) for field in text.split(":") if field] if text else [1 / count] * count
    except ValueError:
        raise KaldilatError(f"--lat-weights={text} is not a list of numbers such as 0.2:0.8") from None
    total = sum(weights)
    if not math.isfinite(total) or (len(weights) == count and not any(weights)):
        raise KaldilatError(f"--lat-weights={text} cannot be scaled to sum to 1")
    if len(weights) != count or min(weights) < 0:
        log.warning(f"--lat-weights={text} is not {count} numbers of at least 0, so equal weights are used.")
        return [1 / count] * count
    if not math.isclose(total, 1, rel_tol=1e-6):
        log.warning(f"--lat-weights={text} sums to {total:g}, so the weights are divided by that.")
    return [weight / total for weight in weights]
