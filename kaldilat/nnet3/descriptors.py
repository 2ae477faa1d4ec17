"""Descriptors: which frames and columns of other nodes make up a node's input.

All the chunks of a batch are concatenated on one axis, so a descriptor processes all their frames at once.
"""

import copy
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from kaldilat.core.errors import FormatError

type Positions = NDArray[np.intp]
type Mask = NDArray[np.bool_]


class Timeline:
    """Each chunk has `width` positions, of which the one at `origin` is its time 0."""

    def __init__(self, num_chunks: int, width: int, origin: int) -> None:
        self.width = width
        self.origin = origin
        self.size = num_chunks * width
        # In a stream, the frames between two i-vectors; 0 for independent chunks.
        self.ivector_period = 0
        # For each node, the positions at which it can be computed from the chunk's input.
        self.defined: dict[str, Mask] = {}

    def get_times(self, positions: Positions) -> Positions:
        return positions % self.width - self.origin

    def make_mask(self, spans: Sequence[range]) -> Mask:
        """Returns a mask that is true at the times in each chunk's element of `spans`."""
        mask = np.zeros(self.size, np.bool_)
        for zero, span in zip(range(self.origin, self.size, self.width), spans, strict=True):
            mask[zero + span.start : zero + span.stop : span.step] = True
        return mask


class Term(NamedTuple):
    """Reads `source` at `positions` into the input from `column` on, in the rows that are `used`."""

    source: Leaf
    positions: Positions
    used: Mask | None  # None is every row
    column: int
    accumulates: bool  # false for the first term of its columns, which also clears the unused rows


class Descriptor:
    """By default, a descriptor needs all of its parts."""

    # Whether the value depends on where the chunk begins and ends.
    depends_on_chunk = False

    def __init__(self, *parts: Descriptor) -> None:
        self.parts = parts
        self.dim: int = parts[0].dim
        if any(part.dim != self.dim for part in parts):
            raise FormatError(f"its input combines parts of {[part.dim for part in parts]} dimensions")

    def is_defined(self, timeline: Timeline, positions: Positions) -> Mask:
        return np.all([part.is_defined(timeline, positions) for part in self.parts], axis=0)

    def list_terms(
        self, timeline: Timeline, positions: Positions, used: Mask | None, column: int, accumulates: bool
    ) -> Iterator[Term]:
        masks = self._select_rows(timeline, positions)
        for index, (part, rows) in enumerate(zip(self.parts, masks, strict=True)):
            if used is not None:
                rows = used if rows is None else used & rows
            yield from part.list_terms(timeline, positions, rows, column, accumulates or index > 0)

    def _select_rows(self, timeline: Timeline, positions: Positions) -> Sequence[Mask | None]:
        """Returns, for each part, the mask of the rows to which it contributes."""
        return [None] * len(self.parts)

    def get_max_offset(self) -> int:
        """Returns an upper bound on the time offset at which the descriptor reads."""
        return max((part.get_max_offset() for part in self.parts), default=0)

    def walk(self) -> Iterator[Descriptor]:
        yield self
        for part in self.parts:
            yield from part.walk()

    def list_sources(self) -> list[Columns]:
        return [part for part in self.walk() if isinstance(part, Columns)]

    def substitute(self, replacement: Callable[[Leaf], Descriptor]) -> Descriptor:
        result = copy.copy(self)
        result.parts = tuple(part.substitute(replacement) for part in self.parts)
        return result

    def apply_scale(self, scale: float) -> Descriptor:
        return self if scale == 1 else self.substitute(lambda leaf: leaf.apply_scale(scale))


class Leaf(Descriptor):
    def __init__(self, dim: int, scale: float) -> None:
        self.parts = ()
        self.dim = dim
        self.scale = scale

    def list_terms(
        self, timeline: Timeline, positions: Positions, used: Mask | None, column: int, accumulates: bool
    ) -> Iterator[Term]:
        yield Term(self, positions, used, column, accumulates)

    def substitute(self, replacement: Callable[[Leaf], Descriptor]) -> Descriptor:
        return replacement(self)

    def apply_scale(self, scale: float) -> Descriptor:
        result = copy.copy(self)
        result.scale *= scale
        return result


class Constant(Leaf):
    """`dim` ones, times the scale."""

    def is_defined(self, timeline: Timeline, positions: Positions) -> Mask:
        return np.ones(len(positions), np.bool_)


class Columns(Leaf):
    """`dim` columns of a node, from `first` on."""

    def __init__(self, node: str, dim: int, first: int = 0, scale: float = 1) -> None:
        super().__init__(dim, scale)
        self.node = node
        self.first = first

    def is_defined(self, timeline: Timeline, positions: Positions) -> Mask:
        return timeline.defined[self.node].take(positions, mode="clip")


class Append(Descriptor):
    def __init__(self, *parts: Descriptor) -> None:
        self.parts = parts
        self.dim = sum(part.dim for part in parts)

    def list_terms(
        self, timeline: Timeline, positions: Positions, used: Mask | None, column: int, accumulates: bool
    ) -> Iterator[Term]:
        for part in self.parts:
            yield from part.list_terms(timeline, positions, used, column, accumulates)
            column += part.dim


def make_append(parts: Sequence[Descriptor]) -> Descriptor:
    return parts[0] if len(parts) == 1 else Append(*parts)


class Sum(Descriptor):
    pass


class Pool(Descriptor):
    """The sum of those parts that are defined, of which it needs one."""

    depends_on_chunk = True

    def is_defined(self, timeline: Timeline, positions: Positions) -> Mask:
        return np.any([part.is_defined(timeline, positions) for part in self.parts], axis=0)

    def _select_rows(self, timeline: Timeline, positions: Positions) -> Sequence[Mask | None]:
        return [part.is_defined(timeline, positions) for part in self.parts]


class Failover(Pool):
    """The first of two parts where it is defined, and otherwise the second."""

    def _select_rows(self, timeline: Timeline, positions: Positions) -> Sequence[Mask | None]:
        first = self.parts[0].is_defined(timeline, positions)
        return [first, ~first]


def make_if_defined(part: Descriptor) -> Descriptor:
    return Failover(part, Constant(part.dim, scale=0))


class Switch(Descriptor):
    """Selects the part whose index is the time modulo the number of parts."""

    depends_on_chunk = True

    def is_defined(self, timeline: Timeline, positions: Positions) -> Mask:
        masks = np.array([part.is_defined(timeline, positions) for part in self.parts])
        mask: Mask = masks[timeline.get_times(positions) % len(self.parts), np.arange(len(positions))]
        return mask

    def _select_rows(self, timeline: Timeline, positions: Positions) -> Sequence[Mask | None]:
        part_indexes = timeline.get_times(positions) % len(self.parts)
        return [part_indexes == index for index in range(len(self.parts))]


class Offset(Descriptor):
    """Reads its part `frames` frames later."""

    def __init__(self, part: Descriptor, frames: int) -> None:
        super().__init__(part)
        self.frames = frames

    def is_defined(self, timeline: Timeline, positions: Positions) -> Mask:
        return self.parts[0].is_defined(timeline, self._map_positions(timeline, positions))

    def list_terms(
        self, timeline: Timeline, positions: Positions, used: Mask | None, column: int, accumulates: bool
    ) -> Iterator[Term]:
        mapped = self._map_positions(timeline, positions)
        return self.parts[0].list_terms(timeline, mapped, used, column, accumulates)

    def get_max_offset(self) -> int:
        return abs(self.frames) + super().get_max_offset()

    def _map_positions(self, timeline: Timeline, positions: Positions) -> Positions:
        return positions + self.frames


def make_offset(part: Descriptor, frames: int) -> Descriptor:
    return Offset(part, frames) if frames else part


class Round(Offset):
    """Reads its part at the time rounded down to a multiple of `frames`."""

    depends_on_chunk = True

    def _map_positions(self, timeline: Timeline, positions: Positions) -> Positions:
        return positions - timeline.get_times(positions) % self.frames


class AtTime(Offset):
    """Reads its part at the fixed time `frames` of the chunk, as Kaldi's `ReplaceIndex` on `t` does.

    In a stream, the time is relative to the start of the i-vector period.
    """

    def _map_positions(self, timeline: Timeline, positions: Positions) -> Positions:
        times, period = timeline.get_times(positions), timeline.ivector_period
        return positions - (times % period if period else times) + self.frames
