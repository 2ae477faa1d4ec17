"""What a search keeps of an utterance between calls. Nothing in it grows with the graph."""

import cython
from cython.cimports.kaldilat.decoder.lookahead import Context
from cython.cimports.kaldilat.decoder.pruner import Pruner
from cython.cimports.kaldilat.decoder.records import Token
from cython.cimports.kaldilat.decoder.traceback import Traceback
from cython.cimports.kaldilat.decoder.trellis import Trellis
from cython.cimports.libc.math import INFINITY
from cython.cimports.libcpp.vector import vector


@cython.final
@cython.cclass
class SearchState:
    """The arguments trade time for memory, at 24 bytes a link, and never affect the lattice.

    Pruning runs after `links_between_prunings` new links, and covers at least `min_pruned_frames` frames.
    """

    trellis: Trellis
    traceback: Traceback
    links_between_prunings: cython.size_t
    min_pruned_frames: cython.size_t
    # Each frame is pruned when new and at least once more, with later frames known, before the end.
    links_after_pruning: cython.size_t
    last_pruned_frame: cython.size_t
    first_prunable_frame: cython.size_t
    # The newest frame, while the search is suspended.
    tokens: vector[Token]
    contexts: vector[Context]
    best_token: cython.int
    cutoff: cython.float
    final_relative_cost: cython.float

    def __init__(self, links_between_prunings: cython.size_t, min_pruned_frames: cython.size_t = 0) -> None:
        self.min_pruned_frames = min_pruned_frames
        self.links_between_prunings = links_between_prunings
        self.trellis = Trellis()
        self.clear()

    def trace_best_path(self) -> tuple[list[int], list[int], list[int], int]:
        """Returns the fields of a `PartialPath` for a suspended search."""
        path = self.traceback
        changed_frame = len(path.alignment)
        if not self.tokens.empty():
            changed_frame = path.update(self.trellis, self.best_token)
        return path.words, path.word_frames, path.alignment, changed_frame

    @cython.cfunc
    @cython.exceptval(-1)
    def clear(self) -> cython.int:
        self.traceback = Traceback()
        self.trellis.frames.clear()
        self.trellis.costs.clear()
        self.trellis.links.clear()
        self.links_after_pruning = self.last_pruned_frame = self.first_prunable_frame = 0
        self.final_relative_cost = INFINITY
        return 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def is_pruning_due(self) -> cython.bint:
        return self.trellis.links.size() > self.links_after_pruning + self.links_between_prunings

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def prune_recent_frames(self, pruner: Pruner, extra_costs: cython.p_float) -> cython.int:
        num_frames: cython.size_t = self.trellis.frames.size()
        first_frame: cython.size_t = min(
            self.first_prunable_frame, num_frames - min(self.min_pruned_frames, num_frames)
        )
        pruner.prune(first_frame, extra_costs)
        self.traceback.invalidate(first_frame + 1)
        self.first_prunable_frame = self.last_pruned_frame
        self.last_pruned_frame = self.trellis.frames.size() - 1
        self.links_after_pruning = self.trellis.links.size()
        return 0
