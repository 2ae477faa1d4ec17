"""Reduces a lattice to whole phrases between pauses, with one unknown word for each run of other speech."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

from kaldilat.algorithms.editing.relabel import relabel_words
from kaldilat.algorithms.paths.nbest import compute_n_best
from kaldilat.algorithms.scales import Scales
from kaldilat.core.arrays import ArcTuple, build_lattice, list_path_steps
from kaldilat.core.lattice import Lattice
from kaldilat.core.rounding import INT_MAX
from kaldilat.core.symbols import SymbolTable
from kaldilat.core.topology import top_sort
from kaldilat.lm.rules import WordAcceptor, find_phrase_ends

# A phrase that is closer than this to other speech is part of a longer utterance.
MIN_PAUSE_SECONDS = 0.2
# A CTC model also emits blanks for most of a word's frames.
MIN_CTC_PAUSE_SECONDS = 0.4
MAX_STRAY_FRAMES = 1
MAX_PATHS = 50
_NO_STATE = -1
_PAUSE_LABEL = INT_MAX


class _Step(NamedTuple):
    word: int  # 0 for a pause
    graph_cost: float
    acoustic_cost: float
    alignment: Sequence[int]


type _Path = list[_Step]


class PhraseFilter(NamedTuple):
    """`min_pause_frames` of pause must separate a phrase from other speech. Thread-safe.

    `is_speech` marks the frames of one lattice that are no pause, even where a path has no word.
    """

    acceptor: WordAcceptor
    symbols: SymbolTable
    unknown_word: int
    min_pause_frames: int
    scales: Scales
    is_speech: bytes = b""

    def filter_lattice(self, lattice: Lattice, decode_range: Callable[[int, int], Lattice]) -> Lattice:
        """Returns the filtered paths of the word-aligned `lattice`.

        The filler pays its entry cost once for speech on both sides of a pause, and so would win over a short
        phrase there. If `lattice` has several utterances, `decode_range` therefore decodes each on its own:
        it returns the word-aligned lattice from a first frame up to an end frame.
        """
        paths = self._list_paths(lattice)
        ranges = list(itertools.pairwise(self._find_utterance_limits(paths[0])))
        if len(ranges) == 1:
            utterances = [self._filter_paths(paths)]
        else:
            utterances = [
                self._replace(is_speech=self.is_speech[first:end])._filter_paths(
                    self._list_paths(decode_range(first, end))
                )
                for first, end in ranges
            ]
        return self.scales.unscale_lattice(_concatenate_utterances(self._merge_rejections(utterances)))

    def _list_paths(self, lattice: Lattice) -> list[_Path]:
        # The n-best search would merge a pause into the word before it.
        marked = relabel_words(self.scales.scale_lattice(lattice), {0: _PAUSE_LABEL})
        return list(map(_list_steps, compute_n_best(marked, MAX_PATHS)))

    def _find_utterance_limits(self, path: _Path) -> list[int]:
        """Returns frame 0, the middle of each pause that is not inside a phrase, and the number of frames."""
        indexes, frames, is_boundary = self._locate_words(path)
        phrase_ends = self._match_phrases([path[index].word for index in indexes], is_boundary)
        middles = [
            (frames[before + 1] + frames[after]) // 2
            for position, (before, after) in enumerate(itertools.pairwise(indexes), 1)
            if is_boundary[position] and phrase_ends[position - 1] <= position
        ]
        return [0, *middles, frames[-1]]

    def _locate_words(self, path: _Path) -> tuple[list[int], list[int], list[bool]]:
        """Returns each word's index, each step's first frame, and whether a pause precedes each word."""
        indexes = [index for index, step in enumerate(path) if step.word]
        frames = [0, *itertools.accumulate(len(step.alignment) for step in path)]
        starts, ends = [frames[index] for index in indexes], [frames[index + 1] for index in indexes]
        width = self.min_pause_frames
        gaps = zip([-width, *ends], [*starts, frames[-1] + width], strict=True)
        return indexes, frames, [self._is_pause(first, end) for first, end in gaps]

    def _is_pause(self, first: int, end: int) -> bool:
        width = self.min_pause_frames
        return end - first >= width and all(
            self.is_speech.count(1, max(start, 0), start + width) <= MAX_STRAY_FRAMES
            for start in (first, end - width)
        )

    def _filter_paths(self, paths: list[_Path]) -> list[_Path]:
        """Of the paths that get the same words, the first is kept."""
        path_by_words: dict[tuple[int, ...], _Path] = {}
        for path in map(self._filter_path, paths):
            path_by_words.setdefault(_get_words(path), path)
        return list(path_by_words.values())

    def _filter_path(self, path: _Path) -> _Path:
        indexes, _, is_boundary = self._locate_words(path)
        phrase_ends = self._match_phrases([path[index].word for index in indexes], is_boundary)
        result, position = [], 0
        for is_phrase, group in itertools.groupby(
            zip(indexes, phrase_ends, strict=True), lambda pair: pair[1] > 0
        ):
            if not is_phrase:
                run = [index for index, _ in group]
                result += [
                    *path[position : run[0]],
                    _merge_steps(path[run[0] : run[-1] + 1], self.unknown_word),
                ]
                position = run[-1] + 1
        return result + path[position:]

    def _merge_rejections(self, utterances: list[list[_Path]]) -> Iterator[list[_Path]]:
        """Joins consecutive utterances whose best path has no phrase. They lose their other paths."""
        for is_rejected, group in itertools.groupby(
            utterances, lambda paths: set(_get_words(paths[0])) <= {self.unknown_word}
        ):
            if len(members := list(group)) > 1 and is_rejected:
                yield [self._filter_path([step for paths in members for step in paths[0]])]
            else:
                yield from members

    def _match_phrases(self, word_ids: list[int], is_boundary: list[bool]) -> list[int]:
        """Returns the end of each word's phrase, or 0, for the parse that has the most words in phrases."""
        words = self.symbols.get_symbols(word_ids)
        # By first word: the most accepted words from there on, and the end of its phrase, or 0 for none.
        best = [(0, 0)] * (len(words) + 1)
        for first in reversed(range(len(words))):
            ends = find_phrase_ends(self.acceptor, words, first) if is_boundary[first] else []
            matches = [(best[end][0] + end - first, end) for end in ends if is_boundary[end]]
            best[first] = max([(best[first + 1][0], 0), *matches])
        phrase_ends: list[int] = []
        while (first := len(phrase_ends)) < len(words):
            end = best[first][1]
            phrase_ends += [end] * max(end - first, 1)
        return phrase_ends


def count_pause_frames(frame_shift: float, *, is_ctc: bool = False) -> int:
    return round((MIN_CTC_PAUSE_SECONDS if is_ctc else MIN_PAUSE_SECONDS) / frame_shift)


def _get_words(path: _Path) -> tuple[int, ...]:
    return tuple(step.word for step in path if step.word)


def _concatenate_utterances(utterances: Iterable[list[_Path]]) -> Lattice:
    arcs: list[ArcTuple] = []
    new_states, source = itertools.count(1), 0
    for paths in utterances:
        dest = next(new_states)
        for path in paths:
            states = [source, *itertools.islice(new_states, len(path) - 1), dest]
            arcs += [(*pair, *step) for pair, step in zip(itertools.pairwise(states), path, strict=True)]
        source = dest
    return top_sort(build_lattice([*arcs, (source, _NO_STATE, 0, 0, 0, ())], 0))


def _list_steps(path: Lattice) -> _Path:
    """Returns the arcs of a `path` from `compute_n_best`, and then its final weight."""
    return [
        _Step(0 if word == _PAUSE_LABEL else word, graph, acoustic, ids)
        for word, graph, acoustic, ids in list_path_steps(path)
    ]


def _merge_steps(steps: list[_Step], word: int) -> _Step:
    _, graph_costs, acoustic_costs, alignments = zip(*steps, strict=True)
    return _Step(word, sum(graph_costs), sum(acoustic_costs), list(itertools.chain.from_iterable(alignments)))
