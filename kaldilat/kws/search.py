"""Searches unaligned lattices, word-aligning only those that contain a term."""

from collections.abc import Callable, Sequence

from kaldilat.core.lattice import Lattice
from kaldilat.core.rounding import INT_MAX
from kaldilat.kws.spotting import Hit, Terms, find_terms


def search_lattices(
    scaled_lattices: Sequence[Lattice],
    terms: Terms,
    *,
    max_silence_frames: int = 50,
    align: Callable[[Lattice], Lattice] | None = None,
) -> list[Hit]:
    """Returns the hits in one utterance, in time order, from its lattice or its n-best entries.

    `align` word-aligns a lattice. Without it, times are right only if the lattices are aligned already.
    """
    if align is None:
        return find_terms(scaled_lattices, terms, max_silence_frames)
    # Aligning costs far more than searching, and cannot add a term.
    if not find_terms(scaled_lattices, terms, INT_MAX):
        return []
    return find_terms(map(align, scaled_lattices), terms, max_silence_frames)
