"""Estimates the language model weight at which lattices were decoded, from their pruning.

At the decoder's weight, every arc lies within the lattice beam of the best path. At any other weight some
arcs lie further out, so the beam that the lattices need is smallest at the decoder's weight.
"""

import contextlib
import itertools
from collections.abc import Iterator

from kaldilat.algorithms.cost_transforms import scale
from kaldilat.algorithms.paths.best_path import compute_best_path
from kaldilat.algorithms.paths.linear import Path
from kaldilat.algorithms.prune import compute_max_extra_cost
from kaldilat.core.arrays import get_array_views
from kaldilat.core.errors import KaldilatError
from kaldilat.core.lattice import Lattice
from kaldilat.core.topology import top_sort, trim
from kaldilat.recipe.decode_dir.archives import Archives, Entry
from kaldilat.recipe.decode_dir.weighting import Weighting

DEFAULT_LMWT = Weighting().lmwt
# Rescoring after the pruning flattens the curve above the decoder's weight. So the estimate is the lowest
# weight whose beam is within this factor of the smallest.
BEAM_TOLERANCE = 1.5
# An estimate at the first or last candidate is no evidence.
CANDIDATE_WEIGHTS = (0.2, 1, 2, 3, 5, 10, 20, 100)
# Kaldi's recipes store lattices for weights from this one up, and may have pruned them at any of those.
MIN_STOCK_WEIGHT = 5
# A frame's acoustic cost is about 90 for a GMM, and -2 for a chain model or -20 after post-decode-acwt 10.
# If its scaled magnitude exceeds this, the estimate is the default scale of a later lattice-prune.
MAX_FRAME_COST = 14
# Counts of the arcs that a lattice has beyond a single path.
MIN_ALTERNATIVES, TARGET_ALTERNATIVES = 10, 100
MAX_LATTICES = 500


def estimate_lmwt(archives: Archives) -> float | None:
    """Returns None if the lattices have too few alternatives to show the weight."""
    lattices = _read_sample(archives)
    alternative_count = sum(map(_count_alternatives, lattices))
    if not alternative_count:
        return DEFAULT_LMWT  # every weight selects the same paths
    beams = {
        weight: max(compute_max_extra_cost(scale(lattice, acoustic=1 / weight)) for lattice in lattices)
        for weight in CANDIDATE_WEIGHTS
    }
    best_weight = next(
        weight for weight, beam in beams.items() if beam <= BEAM_TOLERANCE * min(beams.values())
    )
    if alternative_count < MIN_ALTERNATIVES or best_weight not in CANDIDATE_WEIGHTS[1:-1]:
        return None
    if best_weight >= MIN_STOCK_WEIGHT or abs(_compute_frame_cost(lattices)) > MAX_FRAME_COST * best_weight:
        return DEFAULT_LMWT
    return best_weight


def _compute_frame_cost(lattices: list[Lattice]) -> float:
    """Returns the mean acoustic cost per frame of the best paths, or 0 if they have no frames."""
    paths = [Path(compute_best_path(lattice)) for lattice in lattices]
    frame_count = sum(len(path.alignment_array) for path in paths)
    return sum(path.acoustic_cost for path in paths) / frame_count if frame_count else 0


def _read_sample(archives: Archives) -> list[Lattice]:
    """Returns lattices that have alternatives. Only files can be read beyond the shared sample."""
    lattices, alternative_count = [], 0
    # An unreadable or cyclic lattice is reported when it is used.
    with contextlib.suppress(KaldilatError):
        sample = archives.read_sample()
        rest = _read_after(archives, len(sample)) if archives.are_files else ()
        for _, _, stored in itertools.chain(sample, rest):
            if count := _count_alternatives(lattice := top_sort(trim(stored))):
                lattices.append(lattice)
                if (alternative_count := alternative_count + count) >= TARGET_ALTERNATIVES:
                    break
    return lattices


def _read_after(archives: Archives, skipped_count: int) -> Iterator[Entry]:
    """A generator, so that `archives` keeps its open reader unless more entries are needed."""
    yield from itertools.islice(archives, skipped_count, MAX_LATTICES)


def _count_alternatives(lattice: Lattice) -> int:
    """Counts the arcs beyond the first at each state."""
    first_arcs = get_array_views(lattice)["first_arc"].cast("i")
    return sum(end - first - 1 for first, end in itertools.pairwise(first_arcs) if end > first)
