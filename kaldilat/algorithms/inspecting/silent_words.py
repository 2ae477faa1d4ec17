"""The words of a word-aligned lattice that are pronounced with silence phones only. Linear time."""

import cython
from cython.cimports.kaldilat.core.lattice import Lattice
from cython.cimports.kaldilat.hmm.transition_model import TransitionModel
from cython.cimports.libcpp.algorithm import binary_search
from cython.cimports.libcpp.vector import vector

from kaldilat.core.stdlib import Collection


def find_silent_words(lattice: Lattice, model: TransitionModel, silence_phones: Collection[int]) -> set[int]:
    """Returns the ids of the words that have frames in `lattice`, all of which are in `silence_phones`."""
    model.check_lattice(lattice)
    phones = vector[cython.int]()
    for phone in sorted(silence_phones):
        phones.push_back(phone)
    silent_words: set[int] = set()
    spoken_words = vector[cython.int]()
    for index in range(lattice.num_arcs):
        arc = lattice.arcs[index]
        if not (arc.word and arc.num_ids):
            continue
        for offset in range(arc.first_id, arc.first_id + arc.num_ids):
            if not binary_search(phones.begin(), phones.end(), model.transitions[lattice.ids[offset]].phone):
                spoken_words.push_back(arc.word)
                break
        else:
            silent_words.add(arc.word)
    return silent_words.difference(spoken_words) if silent_words else silent_words
