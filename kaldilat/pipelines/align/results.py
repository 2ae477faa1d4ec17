"""Converts an aligned recording to scored words, lattices and the rows of the report."""

import itertools
import math
from collections.abc import Iterator
from typing import NamedTuple

from kaldilat.core.arrays import build_lattice
from kaldilat.core.lattice import Lattice
from kaldilat.core.orthography import is_marker
from kaldilat.formats.alignment_report import ReportRow
from kaldilat.formats.timed_text import UNTRANSCRIBED, TimedPhone, TimedWord, format_unspoken
from kaldilat.graph.transcript import NO_TOKEN
from kaldilat.pipelines.align.intervals import Interval, Kind, SegmentAlignment
from kaldilat.pipelines.align.model import AlignmentModel
from kaldilat.pipelines.align.pipeline import AlignedRecording
from kaldilat.pipelines.align.tokens import Token
from kaldilat.pipelines.transcribe.scores import compute_utterance_score
lazy from kaldilat.pipelines.transcribe.phones import PhoneFinder
lazy from kaldilat.pipelines.transcribe.transcription import read_forced_times

# The score of both kinds of marker, and the least of any word.
MIN_SCORE = 1e-4
# A word is reported if its score is lower.
LOW_SCORE = 0.2
# A short word gives little evidence, so it is scored as if it had this much more of perfect frames.
PRIOR_SECONDS = 0.05
# The higher this is, the sooner the score moves away from 0.5, where the filler phone fits equally well.
SCORE_EXPONENT = 4
# A token without a pronunciation fits any speech, so nothing confirms its times.
UNPRONOUNCEABLE_SCORE = 0.25
# A longer marker, such as [noise], may cover speech that the transcript omits.
MAX_MARKER_SECONDS = 2
MAX_REPORTED_TOKENS = 30


class ScoredArc(NamedTuple):
    """An arc of a forced lattice, over the frames `first:end`. The `word` of a pause is empty."""

    word: str
    first: int
    end: int
    score: float = 1
    token_index: int = NO_TOKEN


class ScoredSegment(NamedTuple):
    """`start` and `end` are in seconds. A recording without frames has one segment with no `alignment`."""

    start: float
    end: float
    arcs: list[ScoredArc]
    alignment: SegmentAlignment | None

    def list_words(self, frame_shift: float) -> list[TimedWord]:
        return [
            (word, self.start + first * frame_shift, self.start + end * frame_shift, score)
            for word, first, end, score, _ in self.arcs
            if word
        ]

    def to_lattice(self, word_ids: dict[str, int]) -> Lattice:
        """Returns the forced lattice, and adds its new words to `word_ids`."""
        steps = []
        for state, (word, first, end, score, _) in enumerate(self.arcs):
            word_id = word_ids.setdefault(word, len(word_ids)) if word else 0
            ids, acoustic_cost = [], 0.0
            if self.alignment:
                ids = self.alignment.transition_ids[first:end].tolist()
                acoustic_cost = -float(self.alignment.log_likes[first:end].sum())
            steps.append((state, state + 1, word_id, -math.log(score), acoustic_cost, ids))
        return build_lattice([*steps, (len(steps), -1, 0, 0, 0, [])], start=0)


def score_segments(result: AlignedRecording, frame_shift: float) -> list[ScoredSegment]:
    """Each token that no segment has is marked as unspoken, before the next one that was spoken."""
    segments, next_token = [], 0

    def mark_unspoken(end_token: int, frame: int) -> list[ScoredArc]:
        return [
            ScoredArc(format_unspoken(result.tokens[index].text), frame, frame, MIN_SCORE, index)
            for index in range(next_token, end_token)
        ]

    for (start, end, _), alignment in zip(result.segments, result.alignments, strict=True):
        arcs: list[ScoredArc] = []
        for interval in alignment.intervals:
            kind, first, last, index, _ = interval
            if kind is Kind.WORD:
                arcs += mark_unspoken(index, first)
                score = _score_word(token := result.tokens[index], interval, frame_shift)
                arcs.append(ScoredArc(token.text, first, last, score, index))
                next_token = index + 1
            elif kind is Kind.UNTRANSCRIBED:
                arcs.append(ScoredArc(UNTRANSCRIBED, first, last, MIN_SCORE))
            else:
                arcs.append(ScoredArc("", first, last))
        segments.append(ScoredSegment(start, end, arcs, alignment))
    if not segments:
        recording = result.recording
        segments.append(ScoredSegment(recording.start, recording.start + recording.duration, [], None))
    elif not result.error and (duration := result.recording.duration):
        # Digital silence at the end is in no segment.
        segments[-1] = segments[-1]._replace(end=max(segments[-1].end, result.recording.start + duration))
    last_arcs = segments[-1].arcs
    last_arcs += mark_unspoken(len(result.tokens), last_arcs[-1].end if last_arcs else 0)
    return segments


def list_phones(model: AlignmentModel, segments: list[ScoredSegment]) -> list[list[TimedPhone]]:
    """Returns the phones of each word of `segments`. A CTC model has none."""
    if model.scorer.is_ctc:
        return []
    finder, phones = PhoneFinder(model.transitions, model.boundaries, model.phones), []
    for segment in segments:
        lattice = segment.to_lattice({"<eps>": 0})
        times, words = read_forced_times(lattice), segment.list_words(model.scorer.frame_shift)
        phones += finder.find_phones(times.lattice, times.words, times.frames, words)
    return phones


def make_report(
    model: AlignmentModel, result: AlignedRecording, segments: list[ScoredSegment]
) -> list[ReportRow]:
    """Returns a row for the utterance, and then one for each finding. A failed utterance has the score 0."""
    recording, frame_shift = result.recording, model.scorer.frame_shift
    words = [word for segment in segments for word in segment.list_words(frame_shift)]
    score = 0 if result.error else compute_utterance_score(words)
    start = segments[0].start if segments else recording.start
    end = segments[-1].end if segments else start + recording.duration
    if result.error:
        rows = [("failed", start, end, str(result.error))]
    else:
        rows = [("utterance", start, end, _abridge_tokens([token.text for token in result.tokens]))]
    arcs = (arc for segment in segments for arc in segment.arcs if arc.word)
    findings = zip(_classify_arcs(model, result, arcs), words, strict=True)
    for kind, group in itertools.groupby(findings, lambda finding: finding[0][0]):
        labels, timed_words = zip(*group, strict=True)
        if kind:
            rows.append(
                (
                    kind,
                    timed_words[0][1],
                    timed_words[-1][2],
                    _abridge_tokens([text for _, text in labels if text]),
                )
            )
    return [ReportRow(recording.key, score, *row) for row in rows]


def _classify_arcs(
    model: AlignmentModel, result: AlignedRecording, arcs: Iterator[ScoredArc]
) -> Iterator[tuple[str, str]]:
    """Yields the kind of finding, which is empty if there is none, and the token's text."""
    frame_shift = model.scorer.frame_shift
    for arc in arcs:
        if arc.token_index == NO_TOKEN:
            yield "untranscribed", ""
            continue
        token = result.tokens[arc.token_index]
        if arc.first == arc.end:
            yield "unspoken", token.text
        elif not token.is_pronounceable:
            yield "unpronounceable", token.text
        elif is_marker(token.words[0]) and (arc.end - arc.first) * frame_shift > MAX_MARKER_SECONDS:
            yield "long-marker", token.text
        elif arc.score < LOW_SCORE:
            yield "low-score", token.text
        else:
            yield "predicted" * any(map(model.lexicon.is_predicted, token.words)), token.text


def _score_word(token: Token, interval: Interval, frame_shift: float) -> float:
    if not token.is_pronounceable:
        return UNPRONOUNCEABLE_SCORE
    seconds = (interval.end - interval.first) * frame_shift
    deficit = max(interval.deficit, 0) * seconds / (seconds + PRIOR_SECONDS)
    return max(1 / (1 + deficit**SCORE_EXPONENT), MIN_SCORE)


def _abridge_tokens(texts: list[str]) -> str:
    half = MAX_REPORTED_TOKENS // 2
    return " ".join(texts if len(texts) <= MAX_REPORTED_TOKENS else [*texts[:half], "...", *texts[-half:]])
