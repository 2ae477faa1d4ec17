"""Builds optimized indexes. Each function also returns whether `max_states` was reached.

A limit leaves the index larger and slower to search, and never changes what a search finds.
"""

lazy from collections.abc import Iterable

from kaldilat.core.lattice import Lattice
from kaldilat.core.rounding import INT_MAX
from kaldilat.kws.factors import build_factor_index
from kaldilat.kws.index import Index
from kaldilat.kws.optimize import determinize_words, minimize, union_indexes

MAX_STATES_SCALE = 4.0


def compute_state_limit(lattice: Lattice, scale: float = MAX_STATES_SCALE) -> int:
    """Returns `scale` times the number of states of `lattice`, or -1 (no limit) unless `scale` > 0."""
    return int(min(scale * lattice.num_states, INT_MAX)) if scale > 0 else -1


def index_lattice(
    lattice: Lattice,
    utterance: int,
    max_silence_frames: int = 50,
    max_states: int = -1,
    allow_partial: bool = True,
) -> tuple[Index, bool]:
    """Indexes a scaled, word-aligned lattice. At the limit, `allow_partial` keeps what was merged so far."""
    factors = build_factor_index(lattice, utterance, max_silence_frames)
    merged, reached_limit = determinize_words(factors, max_states)
    return minimize(factors if reached_limit and not allow_partial else merged), reached_limit


def merge_indexes(indexes: Iterable[Index], max_states: int = -1) -> tuple[Index, bool]:
    """Returns the optimized union of `indexes`."""
    merged, reached_limit = determinize_words(union_indexes(indexes), max_states, across_only=True)
    return minimize(merged), reached_limit
