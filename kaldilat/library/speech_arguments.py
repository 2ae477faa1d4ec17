"""Checks the arguments that `Recognizer` and `ForcedAligner` share."""

import os
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, BinaryIO, Protocol

lazy import numpy as np

from kaldilat.core.errors import KaldilatError
from kaldilat.library.checks import check_bool, check_float, check_int, check_iterable, check_optional
from kaldilat.library.filenames import check_filename
lazy from kaldilat.pipelines.recognize import channels
lazy from kaldilat.pipelines.recognize.jobs import JobOptions
lazy from kaldilat.pipelines.recognize.recordings import make_stream_recording
lazy from kaldilat.pipelines.recognize.segments import Recording
lazy from kaldilat.recipe.model_dir.layout import ModelOptions


class AudioModel(Protocol):
    sample_rate: int

    def check_audio_support(self) -> None: ...

    def find_recordings(self, names: Sequence[str]) -> Iterable[Recording]: ...

    def make_array_recording(self, array: Any, sample_rate: float | None, key: str) -> Recording: ...


def check_model_options(*values: object) -> ModelOptions:
    """`values` are the fields of `ModelOptions`, of which all but the last are paths."""
    *paths, factor = values
    checked: list[Any] = [
        check_optional(check_filename, name, path)
        for name, path in zip(ModelOptions._fields, paths, strict=False)
    ]
    checked.append(check_optional(check_int, "frame_subsampling_factor", factor, minimum=1, maximum=100))
    return ModelOptions(*checked)


def check_inputs(inputs: object) -> list[str]:
    if isinstance(inputs, str | os.PathLike):
        inputs = [inputs]
    if not (
        names := [check_filename("inputs", name) for name in check_iterable("inputs", inputs, "file names")]
    ):
        raise ValueError("inputs is empty")
    return names


def check_job_options(
    out: object, overwrite: object, job: object, num_jobs: object, channel: object
) -> JobOptions:
    checked_num_jobs = check_int("num_jobs", num_jobs, minimum=1)
    return JobOptions(
        check_optional(check_filename, "out", out),
        check_bool("overwrite", overwrite),
        check_int("job", job, minimum=1, maximum=checked_num_jobs),
        checked_num_jobs,
        check_channel(channel),
    )


def make_recording(model: AudioModel, audio: Any, sample_rate: float | None) -> Recording:
    is_content = isinstance(audio, bytes | bytearray) or hasattr(audio, "read")
    is_name = isinstance(audio, str | os.PathLike)
    if not is_name:
        model.check_audio_support()
    if not (is_content or is_name):
        rate = None if sample_rate is None else check_float("sample_rate", sample_rate, minimum=1)
        return model.make_array_recording(np.asarray(audio), rate, "array")
    if sample_rate is not None:
        raise TypeError(
            "sample_rate is for arrays; a file states its own, and numpy.frombuffer reads raw samples"
        )
    if is_content:
        if not model.sample_rate:
            raise TypeError("bytes and file objects are audio; a list of CTC tokens takes an array")
        return make_stream_recording(_read_chunks(audio), "stream", model.sample_rate)
    recordings = list(model.find_recordings([check_filename("audio", audio)]))
    if len(recordings) != 1:
        raise ValueError(f"{os.fsdecode(audio)!r} holds {len(recordings)} recordings, expected 1")
    return recordings[0]


def check_channel(channel: object) -> channels.ChannelSelection:
    if not isinstance(channel, str):
        return None if channel is None else check_int("channel", channel)
    try:
        return channels.parse_channel_selection(channel)
    except KaldilatError as error:
        raise ValueError(str(error)) from None


def _read_chunks(audio: bytes | bytearray | BinaryIO) -> Iterator[bytes]:
    """Yields `audio`, or what is left of it if it is a file object."""
    if isinstance(audio, bytes | bytearray):
        yield bytes(audio)
    elif isinstance(audio.read(0), str):
        raise TypeError("audio is a text file object; open the file in binary mode")
    else:
        yield from iter(lambda: audio.read(1 << 20), b"")
