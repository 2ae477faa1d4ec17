"""Finds the recordings to align, with their speakers and transcripts."""

import functools
import itertools
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial

from kaldilat.audio.audio_file import AudioFile, contains_audio
from kaldilat.core.errors import FormatError, KaldilatError
from kaldilat.formats.segments import Segment
from kaldilat.formats.transcript_files import read_keyed_transcripts, read_transcript
from kaldilat.pipelines.align.model import Scorer
from kaldilat.pipelines.recognize.input_files import AUDIO_EXTENSIONS, derive_key, find_files
from kaldilat.pipelines.recognize.recordings import MAX_OPEN_FILES, make_recording
from kaldilat.pipelines.recognize.segments import Recording, format_segment_key
from kaldilat.pipelines.recognize.stored_features import FEATURES_SCRIPT
from kaldilat.recipe.discovery import find_first_file
from kaldilat.runtime.reporter import format_parameter, warn
from kaldilat.tables.inputs import read_file
from kaldilat.tables.specifiers import FilePath
lazy from kaldilat.formats.textgrid import parse_tier_name
lazy from kaldilat.formats.textgrid_reader import Tier, read_textgrid

# In order of precedence, and in lower case.
TRANSCRIPT_EXTENSIONS = (".lab", ".txt", ".textgrid")
SCORES_EXTENSION = ".npy"


class Corpus:
    """`names` are recordings, directories of them, data directories or tables.

    `text` is a file of keys and transcripts, which replaces the transcripts beside the recordings.
    `recordings` is a list that is grouped by speaker or, with a table of CTC scores, an iterator.
    """

    def __init__(self, names: Sequence[str], scorer: Scorer, text: str) -> None:
        self._scorer = scorer
        self._open_file = functools.lru_cache(maxsize=MAX_OPEN_FILES)(AudioFile)
        self._list_directory = functools.cache(_list_transcript_files)
        self._readers: dict[str, Callable[[], str]] = {}
        self._text_file = text
        self._texts = read_file(text, read_keyed_transcripts) if text else {}
        tables = list(filter(self._is_table, names))
        if tables and not scorer.sample_rate:
            if not text:
                raise KaldilatError(f"a table of scores needs its transcripts in {format_parameter('text')}")
            self.recordings: Iterable[Recording] = scorer.find_recordings(names)
            return
        paths = [path for name in names if name not in tables for path in self._expand_name(name)]
        recordings = [*itertools.chain.from_iterable(map(self._read_table, tables)), *self._open_files(paths)]
        if paths:
            scorer.check_audio_support()
        by_speaker: dict[str, list[Recording]] = {}
        for recording in recordings:
            by_speaker.setdefault(recording.speaker, []).append(recording)
        self.recordings = list(itertools.chain.from_iterable(by_speaker.values()))
        _warn_of_unused(text, self._texts.keys() - {recording.key for recording in recordings})

    def read_text(self, key: str) -> str:
        """Returns the transcript of the recording `key`, or raises a `KaldilatError`."""
        if key in self._readers:
            return self._readers[key]()
        return _look_up_text(self._texts, self._text_file, key)

    def _is_table(self, name: str) -> bool:
        if not self._scorer.sample_rate:
            return not (os.path.isdir(name) or name.lower().endswith((SCORES_EXTENSION, *AUDIO_EXTENSIONS)))
        if os.path.isdir(name):
            return bool(find_first_file([name], ["wav.scp", FEATURES_SCRIPT]))
        return name.startswith("scp:") or name.endswith(".scp")

    def _read_table(self, name: str) -> list[Recording]:
        recordings = list(self._scorer.find_recordings([name]))
        path, texts = self._text_file, self._texts
        if not path:
            path = os.path.join(
                name if os.path.isdir(name) else os.path.dirname(name.removeprefix("scp:")), "text"
            )
            if not os.path.isfile(path):
                raise KaldilatError(
                    f"there is no {path!r}; name the transcripts with {format_parameter('text')}"
                )
            texts = read_file(FilePath(path), read_keyed_transcripts)
            _warn_of_unused(path, texts.keys() - {recording.key for recording in recordings})
        for recording in recordings:
            self._add_reader(recording.key, name, partial(_look_up_text, texts, path, recording.key))
        return recordings

    def _expand_name(self, name: str) -> list[str]:
        if not os.path.isdir(name):
            if name.lower().endswith(TRANSCRIPT_EXTENSIONS):
                raise KaldilatError(f"{name!r} is a transcript; name its recording, or their directory")
            return [name]
        takes_audio = self._scorer.sample_rate > 0
        extensions = (*TRANSCRIPT_EXTENSIONS, *(AUDIO_EXTENSIONS if takes_audio else [SCORES_EXTENSION]))
        found = find_files(name, extensions, lambda path: takes_audio and contains_audio(path))
        if not (paths := [path for path in found if not path.lower().endswith(TRANSCRIPT_EXTENSIONS)]):
            kind = "wav.scp, feats.scp or audio files" if takes_audio else "scores in .npy files"
            raise KaldilatError(f"{name!r} holds no {kind}")
        # A .txt file without a recording is often no transcript.
        stems = {os.path.splitext(path)[0] for path in paths}
        unused = [path for path in found if os.path.splitext(path)[0] not in stems and path[-4:] != ".txt"]
        _warn_of_unused(name, unused)
        return paths

    def _open_files(self, paths: Sequence[str]) -> Iterator[Recording]:
        """A file's speaker is its directory, which also prefixes the keys if two files have the same name."""
        directories = [os.path.dirname(os.path.abspath(path)) for path in paths]
        root = os.path.commonpath(directories) if paths else ""
        has_repeated_names = len(set(map(derive_key, paths))) < len(paths)
        for path, directory in zip(paths, directories, strict=True):
            relative = os.path.relpath(directory, root) if directory != root else os.path.basename(root)
            speaker = derive_key(relative.replace(os.sep, "-") + ".speaker")
            key = f"{speaker}-{derive_key(path)}" if has_repeated_names else derive_key(path)
            try:
                yield from self._open_recordings(path, key, speaker)
            except _TranscriptError as error:
                self._add_reader(key, path, partial(_raise_error, error.cause))
                yield Recording(key, speaker, 0, lambda _: iter(()))

    def _open_recordings(self, path: str, key: str, speaker: str) -> Iterator[Recording]:
        transcript = "" if self._text_file else self._find_transcript(path)
        if not transcript.lower().endswith(".textgrid"):
            read_text = partial(read_file, FilePath(transcript), read_transcript)
            self._add_reader(
                key,
                path,
                read_text if transcript else partial(_look_up_text, self._texts, self._text_file, key),
            )
            yield self._make_recording(path, key, speaker, None)
            return
        tiers = _read_tiers(transcript)
        if not self._scorer.sample_rate:
            raise _TranscriptError(
                KaldilatError(f"{transcript!r} has intervals, which need audio and not scores")
            )
        for tier_number, (name, intervals) in enumerate(tiers, 1):
            tier_key = f"{key}-{tier_number}" if len(tiers) > 1 else key
            # Names such as A and B stand for other speakers in each file.
            tier_speaker = derive_key(f"{key}-{name.replace(os.sep, '-')}.speaker") if tiers[1:] else speaker
            for start, end, text in intervals:
                self._add_reader(
                    utterance := format_segment_key(tier_key, start, end), transcript, partial(str, text)
                )
                yield self._make_recording(path, utterance, tier_speaker, Segment(key, max(start, 0), end))

    def _find_transcript(self, path: str) -> str:
        directory, name = os.path.split(path)
        stem, files = os.path.splitext(name)[0], self._list_directory(directory)
        for extension in TRANSCRIPT_EXTENSIONS:
            if (stem, extension) in files:
                return os.path.join(directory, files[stem, extension])
        cause = "has no .lab, .txt or .TextGrid file beside it" if os.path.exists(path) else "does not exist"
        raise _TranscriptError(KaldilatError(f"{path!r} {cause}"))

    def _make_recording(self, path: str, key: str, speaker: str, segment: Segment | None) -> Recording:
        if not self._scorer.sample_rate:
            (recording,) = self._scorer.find_recordings([path])
            return recording._replace(key=key, speaker=speaker)
        return make_recording(key, speaker, partial(self._open_file, path), self._scorer.sample_rate, segment)

    def _add_reader(self, key: str, source: str, read_text: Callable[[], str]) -> None:
        if key in self._readers:
            raise KaldilatError(f"{source!r} gives the key {key}, which another input has too; rename one")
        self._readers[key] = read_text


class _TranscriptError(Exception):
    """Defers `cause` until the recording is aligned, so that it fails only that one."""

    def __init__(self, cause: KaldilatError) -> None:
        self.cause = cause


def _read_tiers(path: str) -> list[Tier]:
    """Returns the tiers that have text, without their blank intervals. As in MFA, `notes` is no speaker."""
    try:
        tiers = [
            Tier(name, [interval for interval in intervals if interval.text.strip()])
            for name, intervals in read_file(FilePath(path), read_textgrid)
            if name.lower() != "notes"
        ]
    except KaldilatError as error:
        raise _TranscriptError(error) from None
    if not (tiers := [tier for tier in tiers if tier.intervals]):
        raise _TranscriptError(FormatError(f"{path!r} has no interval with text"))
    if {"words", "phones"} <= {parse_tier_name(tier.name) for tier in tiers}:
        raise _TranscriptError(
            FormatError(
                f"{path!r} has tiers of words and phones, so it is an alignment; give the transcript in a "
                ".lab or .txt file, or in a tier of utterances"
            )
        )
    return tiers


def _list_transcript_files(directory: str) -> dict[tuple[str, str], str]:
    """Returns the file names by their stem and their extension in lower case."""
    try:
        names = os.listdir(directory or ".")
    except OSError:
        return {}
    return {(stem, extension.lower()): stem + extension for stem, extension in map(os.path.splitext, names)}


def _look_up_text(texts: dict[str, str], path: str, key: str) -> str:
    if key not in texts:
        raise KaldilatError(f"{path!r} has no transcript for it")
    return texts[key]


def _raise_error(error: KaldilatError) -> str:
    raise error


def _warn_of_unused(source: str, names: Iterable[str]) -> None:
    if unused := sorted(names):
        warn(f"{source!r} has {len(unused)} transcripts without a recording, such as {unused[0]!r}")
