"""Creates recordings from audio files, directories, arrays and features. Audio is segmented as it is read."""

import itertools
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache, lru_cache, partial
from typing import Any

from kaldilat.audio.audio_file import AudioFile, contains_audio
from kaldilat.audio.samples import (
    MAX_CHANNELS,
    Samples,
    check_sample_array,
    convert_blocks,
    split_into_blocks,
)
from kaldilat.core.errors import FormatError, KaldilatError
from kaldilat.features.segmentation import find_nonsilent_intervals, split_at_pauses
from kaldilat.formats.segments import Segment, read_segments, read_utt2spk
from kaldilat.pipelines.recognize.input_files import AUDIO_EXTENSIONS, derive_key, find_files
from kaldilat.pipelines.recognize.segments import AudioSegment, Recording
from kaldilat.pipelines.recognize.stored_features import FEATURES_SCRIPT, FeatureTable
from kaldilat.recipe.discovery import FEATURE_SHIFT
from kaldilat.tables.inputs import read_file
from kaldilat.tables.script import index_script

# The segments of these many files can alternate without decoding a file, or running its command, again.
MAX_OPEN_FILES = 4

# The file that holds or lists a recording, and its key, speaker, rxfilename and segment.
type _Entry = tuple[str, str, str, str, Segment | None]


def find_recordings(
    names: Sequence[str], sample_rate: int, frame_shift: float = FEATURE_SHIFT
) -> list[Recording]:
    """Returns the recordings that `names` denote, grouped by speaker. `frame_shift` is for a feats.scp."""
    open_table = cache(partial(FeatureTable, frame_shift=frame_shift))
    open_file = lru_cache(maxsize=MAX_OPEN_FILES)(AudioFile)
    source_by_key: dict[str, str] = {}
    by_speaker: dict[str, list[Recording]] = {}
    for source, key, speaker, rxfilename, segment in itertools.chain.from_iterable(map(_expand_name, names)):
        if key in source_by_key:
            raise KaldilatError(
                f"{source_by_key[key]!r} and {source!r} both give the key {key}; "
                "rename one, or list them under different keys in a wav.scp"
            )
        source_by_key[key] = source
        if _is_features_script(source):
            recording = open_table(source).make_recording(key, speaker, rxfilename, segment)
        else:
            recording = make_recording(key, speaker, partial(open_file, rxfilename), sample_rate, segment)
        by_speaker.setdefault(speaker, []).append(recording)
    # A file's segments follow one another within a speaker, and so do speakers who start in the same file.
    groups = [_group_adjacent(group, _get_file_key) for group in by_speaker.values()]
    groups = _group_adjacent(groups, lambda group: _get_file_key(group[0]))
    return list(itertools.chain.from_iterable(groups))


def make_stream_recording(content: Iterable[bytes], key: str, sample_rate: int) -> Recording:
    """Returns the recording in an encoded audio file that `content` gives in chunks."""
    file = AudioFile(key, content)
    return make_recording(key, key, lambda: file, sample_rate, None)


def make_array_recording(samples: Any, rate: float | None, key: str, sample_rate: int) -> Recording:
    """Returns the recording in `samples`, an array of frames or of frames by channels, at `rate` Hz."""
    if rate is None:
        raise TypeError("an array of samples needs its sample_rate")
    if samples.ndim == 2 and samples.shape[0] <= MAX_CHANNELS < samples.shape[1]:
        samples = samples.T
    check_sample_array(samples)

    def read_audio(channel: int | None) -> Iterator[AudioSegment]:
        blocks = convert_blocks(split_into_blocks(samples), rate, sample_rate, channel)
        return _split_into_segments(blocks, sample_rate, offset=0)

    num_channels = samples.shape[1] if samples.ndim == 2 else 1
    return Recording(key, key, len(samples) / rate, read_audio, count_channels=lambda: num_channels)


def _get_file_key(recording: Recording) -> str:
    return recording.file_key or recording.key


def _group_adjacent[T](items: Iterable[T], get_key: Callable[[T], str]) -> list[T]:
    """Returns `items` with those of equal keys adjacent, and otherwise in their order."""
    groups: dict[str, list[T]] = {}
    for item in items:
        groups.setdefault(get_key(item), []).append(item)
    return list(itertools.chain.from_iterable(groups.values()))


def _is_features_script(path: str) -> bool:
    return os.path.basename(path) == FEATURES_SCRIPT


def _has_only_features(directory: str) -> bool:
    """Only extensions are tested, since probing each file of a split data directory takes seconds."""
    has_features = os.path.isfile(os.path.join(directory, FEATURES_SCRIPT))
    return has_features and not find_files(directory, AUDIO_EXTENSIONS)


def _expand_name(name: str) -> Iterable[_Entry]:
    is_directory = os.path.isdir(name)
    script = os.path.join(name, "wav.scp") if is_directory else name.removeprefix("scp:")
    if is_directory and not os.path.isfile(script) and _has_only_features(name):
        script = os.path.join(name, FEATURES_SCRIPT)
    if _is_features_script(script) and os.path.isfile(script):
        return _read_script(script, os.path.dirname(script) or ".")
    if name.startswith("scp:") or (script.endswith(".scp") and os.path.isfile(script)):
        return _read_script(script, name if is_directory else "")
    if not (paths := find_files(name, AUDIO_EXTENSIONS, contains_audio) if is_directory else [name]):
        raise KaldilatError(f"{name!r} holds no wav.scp and no audio files, nor a {FEATURES_SCRIPT}")
    return [(path, derive_key(path), derive_key(path), path, None) for path in paths]


def _read_script(script: str, data_directory: str) -> Iterator[_Entry]:
    """Yields the entries of `script`, as the segments and utt2spk of any `data_directory` divide them."""
    if not (rxfilenames := read_file(script, index_script)):
        raise FormatError(f"{script!r} lists no recordings")
    segments_file, speakers_file = (
        path if data_directory and os.path.exists(path := os.path.join(data_directory, name)) else ""
        for name in ("segments", "utt2spk")
    )
    speakers = read_file(speakers_file, read_utt2spk) if speakers_file else None
    segments = read_file(segments_file, read_segments) if segments_file else dict.fromkeys(rxfilenames)
    if not segments:
        raise FormatError(f"{segments_file!r} lists no utterances")
    # Features are listed by utterance, and Kaldi leaves out those of segments that are too short.
    is_by_utterance = _is_features_script(script)
    for key in rxfilenames if is_by_utterance else segments:
        if key not in segments:
            raise FormatError(f"{segments_file!r} has no segment for utterance {key}")
        segment = segments[key]
        script_key = segment.recording if segment and not is_by_utterance else key
        if script_key not in rxfilenames:
            raise FormatError(
                f"{segments_file!r}: utterance {key} is in {script_key}, which {script!r} lacks"
            )
        if speakers is not None and key not in speakers:
            raise FormatError(f"{speakers_file!r} has no speaker for utterance {key}")
        yield script, key, speakers[key] if speakers else key, rxfilenames[script_key], segment


def make_recording(
    key: str, speaker: str, get_file: Callable[[], AudioFile], sample_rate: int, segment: Segment | None
) -> Recording:
    file_key, start, end, listed_channel = segment or Segment("", 0)

    def read_audio(channel: int | None) -> Iterator[AudioSegment]:
        # Kaldi takes an end of -1 for the end of the file.
        if end != -1 and end <= start:
            raise FormatError(f"its segment ends at {end:g} s, which is not after its start at {start:g} s")
        stop = None if end == -1 else end
        blocks = get_file().read_samples(sample_rate, start=start, end=stop, channel=channel)
        return _split_into_segments(blocks, sample_rate, offset=start)

    duration = max(end - start, 0) if segment else get_file().probe_duration()
    return Recording(
        key,
        speaker,
        duration,
        read_audio,
        file_key,
        start,
        listed_channel,
        lambda: get_file().count_channels(),
    )


def _split_into_segments(
    blocks: Iterable[Samples], sample_rate: int, offset: float
) -> Iterator[AudioSegment]:
    """Yields the segments of `blocks`, which start at `offset` seconds, and then raises any read error."""
    read_errors: list[KaldilatError] = []

    def read_until_error() -> Iterator[Samples]:
        try:
            yield from blocks
        except KaldilatError as error:
            read_errors.append(error)

    for first_sample, samples in split_at_pauses(read_until_error(), sample_rate):
        origin = offset + first_sample / sample_rate
        for start, end in find_nonsilent_intervals(samples, sample_rate):
            yield AudioSegment(origin + start / sample_rate, origin + end / sample_rate, samples[start:end])
    if read_errors:
        raise read_errors[0]
