"""Selects the words, with or without times, of one lattice or of a decode directory."""

import itertools
import math
from collections.abc import Callable, Collection, Iterator, Sequence
from typing import NamedTuple

from kaldilat.algorithms.cost_transforms import add_word_penalty, scale
from kaldilat.algorithms.distance import keeps_best_path
from kaldilat.algorithms.inspecting.depth import compute_depth
from kaldilat.algorithms.mbr.decode import decode_mbr
from kaldilat.algorithms.paths.best_path import compute_best_path
from kaldilat.algorithms.prune import prune
from kaldilat.algorithms.scoring.sweep import sweep_weights
from kaldilat.core.arrays import list_path_steps
from kaldilat.core.convert import to_compact
from kaldilat.core.errors import KaldilatError, LatticeError
from kaldilat.core.lattice import Lattice
from kaldilat.core.topology import top_sort, trim
from kaldilat.formats.timed_text import TimedPhone, TimedWord, Transcript
from kaldilat.pipelines.transcribe.scores import compute_utterance_score
from kaldilat.recipe.decode_dir.directory import DecodeDir
from kaldilat.recipe.decode_dir.weighting import Weighting
from kaldilat.runtime.reporter import warn
from kaldilat.runtime.result import NO_PATH, LatticeResult, SkipUtterance
lazy from kaldilat.loaders.aligner import UNALIGNED_WARNING
lazy from kaldilat.pipelines.transcribe.phones import PhoneFinder, create_phone_finder


class WordTimes(NamedTuple):
    """`frames` are each word's start and end in `lattice`. With a `warning` they are approximate."""

    words: list[int]
    frames: list[tuple[float, float]]
    confidences: list[float]
    warning: str
    lattice: Lattice
    is_aligned: bool = True  # whether each arc of `lattice` is a word or silence

    def to_timed_words(
        self, spellings: Sequence[str], frame_shift: float, offset: float = 0
    ) -> list[TimedWord]:
        return [
            (word, offset + start * frame_shift, offset + end * frame_shift, confidence)
            for word, (start, end), confidence in zip(spellings, self.frames, self.confidences, strict=True)
        ]


def find_best_words(lattice: Lattice, weighting: Weighting) -> list[int]:
    """Returns the word ids of the best path or MBR hypothesis; none if there is no complete path."""
    scales, penalties = [weighting.acoustic_scale], [weighting.penalty]
    return list(sweep_weights(to_compact(lattice), scales, penalties, mbr_beam=weighting.mbr_beam)[0])


def compute_word_times(
    lattice: Lattice,
    weighting: Weighting,
    align: Callable[[Lattice], LatticeResult],
    words: Sequence[int] | None = None,
) -> WordTimes:
    """Returns the times and confidences of `words`, which default to `find_best_words`.

    The words are never chosen from the aligned lattice: ties and MBR's approximate edit distance both depend
    on its arcs. `align` must return the lattice as it is if it cannot align it.
    """
    acoustic_scale = weighting.acoustic_scale
    lattice = top_sort(to_compact(lattice))
    if words is None:
        words = find_best_words(lattice, weighting)
    penalized = add_word_penalty(lattice, weighting.penalty) if weighting.penalty else lattice
    unaligned = prune(scale(penalized, acoustic=acoustic_scale), weighting.beam)
    if unaligned.num_states == 0:
        return WordTimes([], [], [], "", unaligned)
    # Aligning moves costs from arc to arc, so it takes them unscaled, to round as Kaldi's pipeline does.
    aligned, warning = align(scale(unaligned, acoustic=1 / acoustic_scale))
    aligned = scale(aligned, acoustic=acoustic_scale)
    # A lexicon drops the paths that it cannot explain.
    is_aligned = not warning.startswith(UNALIGNED_WARNING)
    if _loses_best_path(unaligned, aligned):
        aligned, warning, is_aligned = unaligned, "its best path does not align", False
    decoding = decode_mbr(aligned, words, improve=False)
    if words and not any(end for _, end in decoding.times):
        warning = "its lattice has no frames"
    elif not warning and 0 in decoding.confidences:
        warning = f"word {decoding.confidences.index(0) + 1} is on no aligned path"
    return WordTimes(decoding.words, decoding.times, decoding.confidences, warning, aligned, is_aligned)


def read_forced_times(lattice: Lattice) -> WordTimes:
    """Returns the arcs of a forced alignment as they are, with their scores as the confidences."""
    path = compute_best_path(to_compact(lattice))
    if path.num_states == 0:
        raise SkipUtterance(NO_PATH)
    times, start = WordTimes([], [], [], "", path), 0
    for word, graph_cost, _, ids in list_path_steps(path):
        if word:
            times.words.append(word)
            times.frames.append((start, start + len(ids)))
            times.confidences.append(math.exp(-max(graph_cost, 0)))
        start += len(ids)
    return times


def _loses_best_path(before: Lattice, after: Lattice) -> bool:
    """Rounding can swap paths that tie, such as those of homophones."""
    if sweep_weights(before, [1], penalties=[0]) == sweep_weights(after, [1], penalties=[0]):
        return False
    return not keeps_best_path(before, after)


def check_empty_transcript(key: str, lattice: Lattice, *, mbr: bool) -> None:
    """Reports a `lattice` without a path. As in Kaldi, it has no best path but an empty MBR hypothesis."""
    if trim(lattice).num_states == 0:
        if not mbr:
            raise SkipUtterance(NO_PATH)
        warn(f"utterance {key} has no complete path, so its transcript is empty")


class Transcriber:
    """`only` selects one utterance or recording. The files are read before the first lattice is.

    `weighting` selects the words. Their confidences count the paths within `confidence_beam`, which
    defaults to the beam of `weighting`.
    """

    def __init__(
        self, directory: DecodeDir, weighting: Weighting, only: str = "", confidence_beam: float | None = None
    ) -> None:
        self.directory = directory
        self._weighting = weighting
        self._confidence_weighting = weighting.with_overrides(beam=confidence_beam)
        self._only = only
        self._alignment_flags: list[bool] = []  # for each utterance, whether it aligned
        directory.load_words_and_segments()
        self._is_forced = directory.is_forced

    @property
    def is_mostly_unaligned(self) -> bool:
        flags = self._alignment_flags
        return bool(flags) and 2 * flags.count(False) >= len(flags)

    def iter_texts(self) -> Iterator[tuple[str, list[str]]]:
        def transcribe_utterance(key: str, lattice: Lattice) -> list[str]:
            return self.directory.words.spell_ids(self._find_words(key, lattice))

        for key, segments in self._map_segments(transcribe_utterance):
            yield key, [word for segment in segments for word in segment]

    def iter_transcripts(
        self,
        *,
        with_ends: bool = False,
        with_phones: bool = False,
        find_markers: Callable[[WordTimes], Collection[str]] | None = None,
    ) -> Iterator[Transcript]:
        """Yields timed transcripts. `with_ends` measures each lattice, in case no segment gives its end.

        `with_phones` adds phones if the directory has a model. Otherwise, the words that `find_markers`
        returns for an utterance are omitted from it.
        """
        directory = self.directory
        align, frame_shift = directory.alignment.create_aligner(), directory.frame_rate.require_shift()
        phone_finder = create_phone_finder(directory) if with_phones else None
        speakers = directory.segmentation.speakers if self._is_forced else {}

        def transcribe_utterance(key: str, lattice: Lattice) -> Transcript:
            recording, start, end, channel = directory.segmentation.get_segment(key)
            lattice = top_sort(to_compact(lattice))  # once, for both searches
            if self._is_forced:
                times = read_forced_times(lattice)
            else:
                word_ids = self._find_words(key, lattice)
                times = compute_word_times(lattice, self._confidence_weighting, align, word_ids)
            if times.warning:
                warn(f"utterance {key} has approximate times: {times.warning}")
            self._alignment_flags.append(not times.warning)
            words = times.to_timed_words(directory.words.spell_ids(times.words), frame_shift, offset=start)
            phones = find_phones(phone_finder, key, times, words) if phone_finder else None
            if find_markers and not with_phones and (markers := find_markers(times)):
                words = [word for word in words if word[0] not in markers]
            duration = compute_depth(lattice).num_frames * frame_shift if with_ends else 0
            end, speaker = max(end, start + duration), speakers.get(key, "")
            return Transcript(key, recording, words, end, channel, phones, speaker=speaker)

        transcripts = itertools.starmap(join_transcripts, self._map_segments(transcribe_utterance))
        return map(_add_score, transcripts) if self._is_forced else transcripts

    def _find_words(self, key: str, lattice: Lattice) -> list[int]:
        if self._is_forced:
            return read_forced_times(lattice).words
        if not (words := find_best_words(lattice, self._weighting)):
            check_empty_transcript(key, lattice, mbr=self._weighting.mbr)
        return words

    def _map_segments[T](self, transcribe: Callable[[str, Lattice], T]) -> Iterator[tuple[str, list[T]]]:
        results = self.directory.map_utterances(self._read_selected_lattices(), transcribe)
        return self.directory.segmentation.group_by_parent(results)

    def _read_selected_lattices(self) -> Iterator[tuple[str, Lattice]]:
        segments, is_found = self.directory.segmentation.segments, False
        for key, lattice in self.directory.read_lattices():
            recording = segments[key].recording if key in segments else key
            if self._only in ("", key, recording, self.directory.segmentation.parent_keys.get(key)):
                is_found = True
                yield key, lattice
        if self._only and not is_found:
            raise KaldilatError(f"{self.directory.path!r} has no utterance or recording {self._only!r}")


def find_phones(
    finder: PhoneFinder, key: str, times: WordTimes, words: Sequence[TimedWord]
) -> list[list[TimedPhone]]:
    """Returns empty lists if the lattice did not align, which has been reported, or has another model."""
    try:
        if times.is_aligned:
            return finder.find_phones(times.lattice, times.words, times.frames, words)
    except LatticeError as error:
        warn(f"utterance {key} has no phones: {error}")
    return [[] for _ in words]


def _add_score(transcript: Transcript) -> Transcript:
    return transcript._replace(score=compute_utterance_score(transcript.words))


def join_transcripts(key: str, segments: list[Transcript]) -> Transcript:
    if len(segments) == 1 and segments[0].utterance == key:
        return segments[0]
    words = [word for segment in segments for word in segment.words]
    phones = [word_phones for segment in segments for word_phones in segment.phones or ()]
    return segments[-1]._replace(
        utterance=key, words=words, phones=None if segments[-1].phones is None else phones
    )
