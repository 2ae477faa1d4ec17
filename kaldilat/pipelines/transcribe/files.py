"""Writes a decode directory's words as text, CTM, JSON lines, subtitles or TextGrids."""

import itertools
import os
import re
from collections.abc import Callable, Iterable, Sequence

from kaldilat.core.errors import FormatError, KaldilatError
from kaldilat.core.orthography import is_marker
from kaldilat.formats.timed_text import Transcript, encode_json, encode_sorted_ctm, encode_text
from kaldilat.hmm.transition_model import TransitionModel
from kaldilat.pipelines.transcribe.transcription import Transcriber, WordTimes
from kaldilat.recipe.decode_dir.directory import DecodeDir
from kaldilat.runtime.reporter import format_parameter
from kaldilat.tables.inputs import read_file
from kaldilat.tables.output_group import OutputGroup, build_key_path
from kaldilat.tables.output_guard import OTHER, TRANSCRIPTS, check_output
from kaldilat.tables.outputs import Output
from kaldilat.tables.specifiers import FilePath
lazy from kaldilat.algorithms.inspecting.silent_words import find_silent_words
lazy from kaldilat.formats.subtitles import encode_srt, encode_vtt, make_recording_cues
lazy from kaldilat.formats.textgrid import encode_textgrid, parse_tier_name
lazy from kaldilat.formats.textgrid_reader import read_textgrid

FORMATS = ("text", "ctm", "json", "srt", "vtt", "textgrid")

# These hold one recording a file.
RECORDING_EXTENSIONS = {"srt": ".srt", "vtt": ".vtt", "textgrid": ".TextGrid"}
_UNSUPPORTED_FORMATS = r"ass|ssa|sub|sbv|lrc|ttml|dfxp|stm|rttm|trs|eaf|csv|xml|html?|docx?|pdf"
_DEFAULT_SILENT_WORDS = frozenset(["SIL", "SPN", "NSN"])


def infer_format(wxfilename: str) -> str:
    """Returns the format that the extension of `wxfilename` names, or else text."""
    name = "" if wxfilename.startswith("|") else wxfilename.lower().removesuffix(".gz")
    extension = os.path.splitext(name)[1][1:]
    if re.fullmatch(_UNSUPPORTED_FORMATS, extension):
        raise KaldilatError(f"cannot write a .{extension} file; the formats are {', '.join(FORMATS)}")
    return extension if extension in FORMATS else "json" if extension == "jsonl" else "text"


def write_transcripts(transcriber: Transcriber, destination: str, format: str) -> None:
    """Writes `destination` atomically. Each recording has its own subtitle file or TextGrid."""
    directory = transcriber.directory
    if format == "text":
        lines = itertools.starmap(encode_text, transcriber.iter_texts())
        _write_chunks(directory, destination, lines, kind=TRANSCRIPTS)
    elif format == "ctm":
        _write_chunks(directory, destination, encode_sorted_ctm(transcriber.iter_transcripts()))
    elif format == "json":
        _write_chunks(
            directory, destination, map(encode_json, transcriber.iter_transcripts(with_phones=True))
        )
    elif format == "textgrid":
        transcripts = transcriber.iter_transcripts(with_ends=True, with_phones=True)
        _write_recordings(directory, transcripts, destination, format)
    else:
        transcripts = transcriber.iter_transcripts(find_markers=_make_marker_finder(directory))
        _write_recordings(directory, transcripts, destination, format)


def _write_chunks(
    directory: DecodeDir, wxfilename: str, chunks: Iterable[bytes], *, kind: str = OTHER
) -> None:
    check_output(wxfilename, directory.files, kind=kind)
    # A command is started, and a file replaced, only if there is something to write.
    remaining = iter(chunks)
    if (first := next(remaining, None)) is not None:
        with Output(wxfilename, gzipped=wxfilename.endswith(".gz"), atomic=True) as output:
            for chunk in itertools.chain([first], remaining):
                output.write(chunk)


def _write_recordings(
    directory: DecodeDir, transcripts: Iterable[Transcript], destination: str, format: str
) -> None:
    is_single = destination in ("", "-") or destination.startswith("|") or infer_format(destination) != "text"
    check_output(destination, directory.files)
    if not is_single and os.path.isfile(destination):
        raise KaldilatError(
            f"{destination!r} should be a directory, or end in {RECORDING_EXTENSIONS[format]}"
        )
    recordings: dict[str, list[Transcript]] = {}
    for transcript in transcripts:
        recordings.setdefault(transcript.recording, []).append(transcript)
        if is_single and len(recordings) > 1:
            first, second = recordings
            raise KaldilatError(
                f"a {RECORDING_EXTENSIONS[format]} file covers one recording, but here are {first} and "
                f"{second}; name a directory as the output and give {format_parameter('format', format)}, "
                f"choose one with {format_parameter('only')}, "
                f"or join utterances into recordings with {format_parameter('segments')}"
            )
    with OutputGroup() as output_group:
        for recording, utterances in recordings.items():
            content = encode_recording(utterances, format)
            if is_single:
                _write_chunks(directory, destination, [content])
            else:
                path = build_key_path(destination, recording, RECORDING_EXTENSIONS[format])
                check_output(path, directory.files)
                if format == "textgrid" and os.path.isfile(path):
                    _check_replaceable(path)
                output_group.write(path, content)


def _check_replaceable(path: str) -> None:
    """Raises if the TextGrid `path` has more than words and phones, as the input of an alignment does."""
    advice = "so it is not replaced; choose another output directory"
    try:
        tiers = read_file(FilePath(path), read_textgrid) if os.path.getsize(path) else []
    except FormatError as error:
        raise KaldilatError(f"{error}, {advice}") from None
    for name, intervals in tiers:
        if not parse_tier_name(name) or any(" " in text.strip() for *_, text in intervals):
            raise KaldilatError(f"{path!r} has the tier {name!r}, which kaldilat did not write, {advice}")


def encode_recording(transcripts: Sequence[Transcript], format: str) -> bytes:
    if format == "textgrid":
        return encode_textgrid(transcripts)
    cues = make_recording_cues(transcripts)
    return encode_srt(cues) if format == "srt" else encode_vtt(cues)


def _make_marker_finder(directory: DecodeDir) -> Callable[[WordTimes], set[str]]:
    """Returns a function that gives the words of an utterance that stand for silence or noise.

    In some languages `sil` is a word, so the phones in the aligned lattice decide where they are known. The
    lexicon is not used, because its word ids can be those of an earlier words.txt.
    """
    if directory.is_forced:
        return lambda times: set(filter(is_marker, directory.words.spell_ids(times.words)))
    silence_phones = directory.alignment.lang.read_silence_phones()
    model = None if silence_phones is None or directory.alignment.is_aligned else directory.model.transitions
    return lambda times: find_markers(times, directory.words.spell_ids, model, silence_phones or set())


def find_markers(
    times: WordTimes,
    spell_ids: Callable[[list[int]], list[str]],
    model: TransitionModel | None,
    silence_phones: set[int],
) -> set[str]:
    """Returns the words of `times` that stand for silence or noise; with a `model`, by their phones."""
    markers = set(filter(is_marker, spell_ids(times.words)))
    if model is None or times.warning:
        return markers | _DEFAULT_SILENT_WORDS
    silent_ids = find_silent_words(times.lattice, model, silence_phones).intersection(times.words)
    return markers.union(spell_ids(list(silent_ids)))
