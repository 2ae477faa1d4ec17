"""Acoustic scores with one more column, for the pdf of a filler phone."""

import cython
from cython.cimports.kaldilat.core.matrix_view import MatrixView
from cython.cimports.kaldilat.decoder.scores import Scores
from cython.cimports.libcpp.vector import vector


@cython.final
@cython.cclass
class FillerScores(Scores):
    """The frames of `scores` from `first_frame` on, one for each finite score in the one row of `filler`.

    It can only be read on demand, as `UtteranceSearch` does.
    """

    scores: Scores
    filler: MatrixView
    first_frame: cython.int
    inner_columns: vector[cython.int]

    def __init__(self, scores: Scores, filler: object, first_frame: cython.int) -> None:
        self.scores, self.filler, self.first_frame = scores, MatrixView(filler), first_frame
        self.num_frames, self.num_columns = self.filler.num_columns, scores.num_columns + 1
        if self.filler.num_rows != 1 or not 0 <= first_frame <= scores.num_frames - self.num_frames:
            raise ValueError(
                f"filler has {self.num_frames} frames from {first_frame} on, past {scores.num_frames}"
            )

    def prepare_columns(self) -> None:
        self.scores.prepare_columns()

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def get_log_like(self, frame: cython.int, column: cython.int) -> cython.float:
        if column == self.scores.num_columns:
            return self.filler.values[frame]
        return self.scores.get_log_like(self.first_frame + frame, column)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def score_columns(
        self, frame: cython.int, columns: cython.p_int, count: cython.int, log_likes: cython.p_float
    ) -> cython.int:
        self.inner_columns.clear()
        for index in range(count):
            if columns[index] < self.scores.num_columns:
                self.inner_columns.push_back(columns[index])
        position: cython.int = self.inner_columns.size()
        self.scores.score_columns(self.first_frame + frame, self.inner_columns.data(), position, log_likes)
        for index in range(count - 1, -1, -1):
            if columns[index] < self.scores.num_columns:
                position -= 1
                log_likes[index] = log_likes[position]
            else:
                log_likes[index] = self.filler.values[frame]
        return 0
