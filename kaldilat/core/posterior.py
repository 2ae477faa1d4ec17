"""Weighted ids for each frame of an utterance, or for each bin of a sausage."""

import cython
from cython.cimports.libcpp.vector import vector


@cython.final
@cython.cclass
class Posterior:
    """The entries of a frame are `first_entry[frame]` up to `first_entry[frame + 1]`.

    Kernels fill an empty one with `add_entry` and `end_frame`.
    """

    first_entry: vector[cython.size_t]
    ids: vector[cython.int]
    weights: vector[cython.float]

    def __cinit__(self) -> None:
        self.first_entry.push_back(0)

    def __len__(self) -> int:
        return self.first_entry.size() - 1

    def to_list(self) -> list[list[tuple[int, float]]]:
        frames = []
        for frame in range(self.first_entry.size() - 1):
            entries = range(self.first_entry[frame], self.first_entry[frame + 1])
            frames.append([(self.ids[entry], self.weights[entry]) for entry in entries])
        return frames

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def add_entry(self, id: cython.int, weight: cython.float) -> cython.int:
        self.ids.push_back(id)
        self.weights.push_back(weight)
        return 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def end_frame(self) -> cython.int:
        self.first_entry.push_back(self.ids.size())
        return 0
