"""The best path of an unfinished search. It reads the trellis, so tokens need no back-pointers."""

import cython
from cython.cimports.kaldilat.core.arc import EPSILON
from cython.cimports.kaldilat.decoder.records import Link, extend_cost
from cython.cimports.kaldilat.decoder.trellis import Trellis
from cython.cimports.libc.math import INFINITY
from cython.cimports.libcpp.vector import vector

from kaldilat.core.errors import CycleError


@cython.final
@cython.cclass
class Traceback:
    """Each `update` follows links backward only until it joins the previous path."""

    # By frame of scores: the source token of the path's emitting link, and the number of words before it.
    source_tokens: vector[cython.int]
    word_counts: vector[cython.int]
    num_valid_frames: cython.size_t  # pruning has renumbered the tokens of later frames
    alignment: list[int]
    words: list[int]
    word_frames: list[int]

    def __init__(self) -> None:
        self.alignment, self.words, self.word_frames = [], [], []

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def invalidate(self, first_frame: cython.size_t) -> cython.void:
        """Records that the token indices of `first_frame` and later frames have changed."""
        self.num_valid_frames = min(self.num_valid_frames, first_frame)

    @cython.cfunc
    @cython.exceptval(-1)
    def update(self, trellis: Trellis, token: cython.int) -> cython.int:
        """Traces the path to `token` of the newest frame, and returns the first frame that changed."""
        links = vector[Link]()
        frame: cython.size_t = trellis.frames.size() - 1
        num_epsilons: cython.size_t = 0
        while frame > 0 or token != 0:
            link = _find_best_link(trellis, frame, token)
            if link == cython.NULL:
                break
            links.push_back(link[0])
            token = link[0].source
            if link[0].ilabel == EPSILON:
                num_epsilons += 1
                if num_epsilons > trellis.get_link_end(frame) - trellis.frames[frame].first_epsilon:
                    raise CycleError("the graph has a cycle of epsilon arcs")
                continue
            frame -= 1
            num_epsilons = 0
            if frame < self.num_valid_frames and self.source_tokens[frame] == token:
                return self._replace_suffix(frame, cython.address(links))
        self.word_counts.assign(cython.cast(cython.size_t, 1), 0)
        return self._replace_suffix(0, cython.address(links))

    @cython.cfunc
    @cython.exceptval(-1)
    def _replace_suffix(self, first_frame: cython.size_t, links: cython.pointer[vector[Link]]) -> cython.int:
        """Replaces the path from `first_frame` by `links`, which are in reverse order."""
        first_word: cython.int = self.word_counts[first_frame]
        previous_ids = self.alignment[first_frame:]
        previous_words = set(zip(self.word_frames[first_word:], self.words[first_word:], strict=True))
        del self.alignment[first_frame:], self.words[first_word:], self.word_frames[first_word:]
        self.source_tokens.resize(first_frame)
        self.word_counts.resize(first_frame)
        while not links[0].empty():
            link = links[0].back()
            links[0].pop_back()
            frame: cython.size_t = self.source_tokens.size()
            if link.ilabel != EPSILON:
                self.source_tokens.push_back(link.source)
                self.word_counts.push_back(len(self.words))
                self.alignment.append(link.ilabel)
            if link.olabel != EPSILON:
                self.words.append(link.olabel)
                self.word_frames.append(frame)
        self.num_valid_frames = self.source_tokens.size()
        changed_frame: cython.size_t = first_frame
        for transition_id in previous_ids:
            if transition_id != self.alignment[changed_frame]:
                break
            changed_frame += 1
        words = zip(self.word_frames[first_word:], self.words[first_word:], strict=True)
        for frame, _ in previous_words.symmetric_difference(words):
            changed_frame = min(changed_frame, frame)
        return changed_frame


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _find_best_link(trellis: Trellis, frame: cython.size_t, token: cython.int) -> cython.pointer[Link]:
    """Returns the first of the cheapest links into `token`. Pruning keeps that link and the links' order."""
    bounds = trellis.frames[frame]
    links = trellis.links.data()
    best_link: cython.pointer[Link] = cython.NULL
    best_cost: cython.float = INFINITY
    for index in range(bounds.first_link, trellis.get_link_end(frame)):
        link = links + index
        if link[0].dest == token:
            is_emitting: cython.bint = index < bounds.first_epsilon
            source_cost = trellis.costs[trellis.frames[frame - is_emitting].first_token + link[0].source]
            acoustic: cython.float = bounds.offset - link[0].log_like if is_emitting else 0
            cost = extend_cost(source_cost, acoustic, link[0].graph)
            if cost < best_cost:
                best_link, best_cost = link, cost
                if cost <= trellis.costs[bounds.first_token + token]:
                    break
    if best_link == cython.NULL and bounds.first_link < bounds.first_epsilon:
        # Look-ahead can leave an improved token without a link. Any emitting link keeps the path complete.
        return links + bounds.first_link
    return best_link
