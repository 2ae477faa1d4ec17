"""Gives decoded utterances the output of `kaldilat transcribe` and `kaldilat search`, without a directory."""

import itertools
from collections.abc import Iterable, Iterator, Sequence

from kaldilat.algorithms.inspecting.depth import compute_depth
from kaldilat.algorithms.scales import Scales
from kaldilat.core.convert import to_compact
from kaldilat.core.errors import KaldilatError
from kaldilat.formats.segments import Segment
from kaldilat.formats.timed_text import Transcript, encode_json, encode_sorted_ctm
from kaldilat.pipelines.recognize.decoded import DecodedUtterance
from kaldilat.pipelines.recognize.segments import Recording
from kaldilat.pipelines.transcribe.files import RECORDING_EXTENSIONS, encode_recording
from kaldilat.pipelines.transcribe.transcription import find_phones, join_transcripts
from kaldilat.runtime.reporter import format_parameter
lazy from kaldilat.formats.term_lists import Term
lazy from kaldilat.kws.query import Vocabulary
lazy from kaldilat.pipelines.search import TermFinder, TermHit

SUBTITLE_FORMATS = ("srt", "vtt")


def make_transcript(utterance: DecodedUtterance, recording: Recording, format: str) -> Transcript:
    """Returns the transcript of `utterance` with what `format` needs: phones, or no non-speech markers."""
    model, key, end, phones = utterance.model, utterance.key, utterance.end, None
    words = utterance.compute_timed_words()
    if format in SUBTITLE_FORMATS:
        markers = model.find_markers(utterance.word_times)
        words = [word for word in words if word[0] not in markers]
    elif format != "ctm" and (finder := model.get_phone_finder()):
        phones = find_phones(finder, key, utterance.word_times, words)
    if format == "textgrid":
        end = max(end, utterance.start + compute_depth(utterance.lattice).num_frames * model.frame_shift)
    return Transcript(key, recording.file_key or recording.key, words, end, recording.channel, phones)


def join_segments(recording: Recording, segments: list[Transcript]) -> Transcript:
    """Returns the transcript of `recording`, which is silent if it has no `segments`."""
    if segments:
        return join_transcripts(recording.key, segments)
    end = recording.start + recording.duration
    return Transcript(recording.key, recording.file_key or recording.key, [], end, recording.channel)


def encode_transcripts(transcripts: Iterable[Transcript], format: str) -> Iterator[bytes]:
    """Yields the content of one file in `format`, which is not text."""
    if format == "json":
        yield from map(encode_json, transcripts)
    elif format == "ctm":
        yield from encode_sorted_ctm(transcripts)
    elif transcripts := list(transcripts):
        check_recording_count([transcript.recording for transcript in transcripts], format)
        yield encode_recording(transcripts, format)


def check_recording_count(keys: Iterable[str], format: str) -> None:
    """Raises a `KaldilatError` if `keys` name several recordings, and a file in `format` holds one."""
    if format in RECORDING_EXTENSIONS and len(distinct := list(dict.fromkeys(keys))) > 1:
        raise KaldilatError(
            f"a {RECORDING_EXTENSIONS[format]} file covers one recording, but here are {distinct[0]} and "
            f"{distinct[1]}; give {format_parameter('out')} instead, and run 'kaldilat transcribe' on it"
        )


def find_hits(
    utterances: Iterable[DecodedUtterance],
    recording: Recording,
    texts: Sequence[str],
    *,
    max_silence: float,
    min_posterior: float,
) -> Iterator[TermHit]:
    """Yields the hits of the terms `texts`. The utterances of a stream may differ in their vocabulary."""
    for model, group in itertools.groupby(utterances, lambda utterance: utterance.model):
        finder = TermFinder(list(map(Term, texts)), Vocabulary(model.symbols, is_ctc=model.is_ctc))
        scales = Scales(model.weighting.acoustic_scale)
        for utterance in group:
            yield from finder.find_hits(
                [scales.scale_lattice(to_compact(utterance.lattice))],
                Segment(recording.file_key or recording.key, utterance.start),
                model.require_frame_shift(),
                None if model.is_ctc else utterance.align_words,
                max_silence=max_silence,
                min_posterior=min_posterior,
            )
