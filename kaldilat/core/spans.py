"""A contiguous segmentation into words or phones, starting at frame 0."""

import cython
from cython.cimports.kaldilat.core.int_arrays import to_memoryview
from cython.cimports.libcpp.vector import vector

from kaldilat.core.stdlib import Sequence


@cython.final
@cython.cclass
class Spans:
    """Span `i` has the label `ids[i]`, and the frames from `bounds[i]` up to `bounds[i + 1]`.

    `num_trailing_frames` counts the frames at the end that belong to no span.
    """

    ids: vector[cython.int]
    bounds: vector[cython.int]
    num_trailing_frames: cython.int

    def __cinit__(self) -> None:
        self.bounds.push_back(0)

    def __len__(self) -> int:
        return self.ids.size()

    def get_labels(self) -> Sequence[int]:
        return to_memoryview(cython.address(self.ids))

    def get_frame_labels(self) -> Sequence[int]:
        labels = vector[cython.int]()
        labels.reserve(self.bounds.back())
        for index in range(self.ids.size()):
            labels.resize(self.bounds[index + 1], self.ids[index])
        return to_memoryview(cython.address(labels))

    def get_labels_and_lengths(self) -> Sequence[int]:
        """Returns each label followed by its number of frames, in one flat sequence."""
        pairs = vector[cython.int]()
        pairs.resize(2 * self.ids.size())
        for index in range(self.ids.size()):
            pairs[2 * index] = self.ids[index]
            pairs[2 * index + 1] = self.bounds[index + 1] - self.bounds[index]
        return to_memoryview(cython.address(pairs))

    def to_list(self) -> list[tuple[int, int, int]]:
        """Returns the label, first frame and length of each span."""
        return [
            (self.ids[index], self.bounds[index], self.bounds[index + 1] - self.bounds[index])
            for index in range(self.ids.size())
        ]

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def append(self, label: cython.int, length: cython.int) -> cython.int:
        end: cython.int = self.bounds.back() + length
        self.ids.push_back(label)
        self.bounds.push_back(end)
        return 0
