"""Acoustic log-likelihoods, read in blocks of frames, by active columns, or one by one."""

import cython
from cython.cimports.kaldilat.core.bits import mix_hash, pack_pair
from cython.cimports.kaldilat.core.matrix_view import MatrixView
from cython.cimports.kaldilat.hmm.gmm import DiagonalGmms, PdfScorer
from cython.cimports.libc.math import INFINITY
from cython.cimports.libc.stdint import int64_t
from cython.cimports.libcpp.vector import vector

from kaldilat.core.builds import import_fastest_build
from kaldilat.core.errors import KaldilatError
from kaldilat.core.stdlib import Any, Callable, Iterator, Sequence
from kaldilat.hmm.gmm import check_features

CACHE_SIZE = cython.declare(cython.size_t, 1 << 13)
FRAMES_PER_COPY = 64
# Copying some rows of a network's weights pays only if it omits many.
MAX_SELECTED_FRACTION = 0.7


@cython.cclass
class Scores:
    """A row for each frame, with no NaN or positive infinity. Each object serves one thread."""

    num_frames: cython.Py_ssize_t
    num_columns: cython.Py_ssize_t
    is_sequential: cython.bint  # whether only `get_block` works, once for each frame and in order

    def get_block(self, first: int, end: int, columns: Sequence[int]) -> object:
        """Returns the rows `first:end` as a float32 matrix. Only `columns` need be filled in."""
        raise NotImplementedError

    def prepare_columns(self) -> None:
        """Allocates what `score_columns` needs."""

    def check_columns(self, required: int, exact: bool) -> None:
        """Requires at least `required` columns or, if `exact`, that many: one for each pdf of a model."""
        if self.num_frames and (self.num_columns < required or (exact and self.num_columns != required)):
            expected = f"the model has {required} pdfs" if exact else f"the graph's labels need {required}"
            raise KaldilatError(f"the scores have {self.num_columns} columns, but {expected}")

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def get_log_like(self, frame: cython.int, column: cython.int) -> cython.float:
        return -INFINITY

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def score_columns(
        self, frame: cython.int, columns: cython.p_int, count: cython.int, log_likes: cython.p_float
    ) -> cython.int:
        """Sets `log_likes[i]` to the score of `columns[i]`. Call `prepare_columns` first."""
        for index in range(count):
            log_likes[index] = self.get_log_like(frame, columns[index])
        return 0


@cython.final
@cython.cclass
class MatrixScores(Scores):
    """Scores that are already computed, by a neural network for instance, in a contiguous float32 matrix."""

    log_likes: Any
    view: MatrixView

    def __init__(self, log_likes: object) -> None:
        self.log_likes = log_likes
        self.view = MatrixView(log_likes)
        self.num_frames = self.view.num_rows
        self.num_columns = self.view.num_columns
        _check_values(self.view, 0)

    def get_block(self, first: int, end: int, columns: Sequence[int]) -> object:
        return self.log_likes[first:end]

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def get_log_like(self, frame: cython.int, column: cython.int) -> cython.float:
        return self.view.values[frame * self.num_columns + column]


@cython.final
@cython.cclass
class GmmScores(Scores):
    """Blocks are matrix products. Single scores are computed on demand, since a lattice needs very few."""

    gmms: DiagonalGmms
    features: Any
    frames: MatrixView
    cached_keys: vector[int64_t]
    cached_values: vector[cython.float]
    window_scorer: PdfScorer

    def __init__(self, gmms: DiagonalGmms, features: object) -> None:
        self.gmms = gmms
        self.features = features
        self.frames = MatrixView(features)
        check_features(features, gmms.dimension)
        self.num_frames = self.frames.num_rows
        self.num_columns = gmms.num_pdfs
        self.cached_keys.resize(CACHE_SIZE, -1)
        self.cached_values.resize(CACHE_SIZE)

    def get_block(self, first: int, end: int, columns: Sequence[int]) -> object:
        block = self.gmms.compute_log_likelihoods(self.features[first:end], columns)
        _check_values(MatrixView(block), first)
        return block

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def get_log_like(self, frame: cython.int, column: cython.int) -> cython.float:
        key = pack_pair(frame, column)
        slot: cython.size_t = (mix_hash(0, column) + frame) & (CACHE_SIZE - 1)
        if self.cached_keys[slot] != key:
            self.cached_keys[slot] = key
            row = self.frames.values + frame * self.frames.num_columns
            self.cached_values[slot] = self.gmms.compute_log_like(row, column)
        return self.cached_values[slot]

    def prepare_columns(self) -> None:
        if self.window_scorer is None:
            self.window_scorer = import_fastest_build("kaldilat.hmm.gmm_window").WindowScorer(
                self.gmms, self.frames
            )

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def score_columns(
        self, frame: cython.int, columns: cython.p_int, count: cython.int, log_likes: cython.p_float
    ) -> cython.int:
        self.window_scorer.score_pdfs(frame, columns, count, log_likes)
        all_valid: cython.int = 1
        for index in range(count):
            all_valid &= log_likes[index] < INFINITY
        for index in range(0 if all_valid else count):
            if not log_likes[index] < INFINITY:
                with cython.gil:
                    raise KaldilatError(
                        f"the score of frame {frame}, column {columns[index]} is {log_likes[index]}"
                    )
        return 0


@cython.final
@cython.cclass
class StreamedScores(Scores):
    """A network's scores, which arrive in numpy matrices of any length. They are read once, in order."""

    batches: Iterator[Any]
    pending_rows: Any
    position: cython.Py_ssize_t

    def __init__(self, batches: Iterator[Any], num_frames: int, num_columns: int) -> None:
        self.batches, self.is_sequential = batches, True
        self.num_frames = num_frames
        self.num_columns = num_columns

    def get_block(self, first: int, end: int, columns: Sequence[int]) -> object:
        block = self.read_rows(first, end)
        _check_values(MatrixView(block), first)
        return block

    def read_rows(self, first: int, end: int) -> object:
        """Returns the rows `first:end` without checking their values."""
        import numpy as np

        if first != self.position:
            raise ValueError(f"first is {first}, expected {self.position}: streamed scores are sequential")
        block = np.empty((min(end, self.num_frames) - first, self.num_columns), np.float32)
        while (filled := self.position - first) < len(block):
            if self.pending_rows is None:
                self.pending_rows = next(self.batches)
            count = min(len(self.pending_rows), len(block) - filled)
            block[filled : filled + count] = self.pending_rows[:count]
            # A batch that is consumed is freed before the next one is computed.
            self.pending_rows = self.pending_rows[count:] if count < len(self.pending_rows) else None
            self.position += count
        return block


@cython.final
@cython.cclass
class SelectiveScores(Scores):
    """As `StreamedScores`, but computes only the columns of the first `get_block`, or all if it names none.

    `compute_batches` returns the batches with the given columns, or with all for an empty sequence.
    """

    compute_batches: Any
    stream: StreamedScores
    selected: vector[cython.int]

    def __init__(
        self, compute_batches: Callable[[Sequence[int]], Iterator[Any]], num_frames: int, num_columns: int
    ) -> None:
        self.compute_batches, self.is_sequential = compute_batches, True
        self.num_frames = num_frames
        self.num_columns = num_columns

    def get_block(self, first: int, end: int, columns: Sequence[int]) -> object:
        import numpy as np

        if self.stream is None:
            for column in columns if len(columns) < MAX_SELECTED_FRACTION * self.num_columns else ():
                if 0 <= column < self.num_columns:
                    self.selected.push_back(column)
            batches = self.compute_batches([column for column in self.selected])  # noqa: C416
            self.stream = StreamedScores(batches, self.num_frames, self.selected.size() or self.num_columns)
        if self.selected.empty():
            return self.stream.get_block(first, end, ())
        source = MatrixView(self.stream.read_rows(first, end))
        block = np.zeros((source.num_rows, self.num_columns), np.float32)
        target = MatrixView(block, writable=True)
        for row in range(source.num_rows):
            source_row = source.values + row * source.num_columns
            target_row = target.values + row * target.num_columns
            for index in range(source.num_columns):
                target_row[self.selected[index]] = source_row[index]
        _check_values(target, first)
        return block


@cython.final
@cython.cclass
class StoredScores(Scores):
    """Some `columns` of other scores, which are read once and can then be searched any number of times."""

    values: vector[cython.float]
    index_by_column: vector[cython.int]  # the columns that are not stored share index 0, which is -infinity
    width: cython.size_t

    def __init__(self, scores: Scores, columns: Sequence[int]) -> None:
        self.num_frames, self.num_columns = scores.num_frames, scores.num_columns
        stored = vector[cython.int]()
        self.index_by_column.resize(self.num_columns)
        for column in columns:
            if 0 <= column < self.num_columns:
                stored.push_back(column)
                self.index_by_column[stored.back()] = stored.size()
        self.width = stored.size() + 1
        self.values.reserve(self.num_frames * self.width)
        for first in range(0, self.num_frames, FRAMES_PER_COPY):
            block = MatrixView(scores.get_block(first, first + FRAMES_PER_COPY, columns))
            for row in range(block.num_rows):
                self.values.push_back(-INFINITY)
                for index in stored:
                    self.values.push_back(block.values[row * block.num_columns + index])

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def get_log_like(self, frame: cython.int, column: cython.int) -> cython.float:
        return self.values[frame * self.width + self.index_by_column[column]]


@cython.cfunc
def _check_values(scores: MatrixView, first_frame: cython.Py_ssize_t) -> cython.int:
    values = scores.values
    size: cython.Py_ssize_t = scores.num_rows * scores.num_columns
    all_valid: cython.int = 1
    with cython.nogil:
        for index in range(size):
            all_valid &= values[index] < INFINITY
    for index in range(0 if all_valid else size):
        if not values[index] < INFINITY:
            frame, column = first_frame + index // scores.num_columns, index % scores.num_columns
            raise KaldilatError(f"the score of frame {frame}, column {column} is {values[index]}")
    return 0
