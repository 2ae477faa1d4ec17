"""One job of a run: its shard of the recordings, and its archive in the output directory."""

import contextlib
import itertools
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

from kaldilat.algorithms.paths.linear import make_linear_lattice
from kaldilat.core.errors import FormatError, KaldilatError
from kaldilat.core.lattice import Lattice
from kaldilat.formats.segments import Segment
from kaldilat.pipelines.recognize.channels import ChannelSelection, select_channels
from kaldilat.pipelines.recognize.pipeline import DecodedSegment, RecordingResult, recognize_recordings
from kaldilat.pipelines.recognize.segments import Recording, Utterance
from kaldilat.pipelines.recognize.speech_model import ModelIdentity, SpeechModel
from kaldilat.pipelines.recognize.stored_features import FEATURES_SCRIPT
from kaldilat.recipe.decode_dir.metadata import DecodeDirMetadata
from kaldilat.recipe.decode_dir.transaction import OPTIONAL_FILES
from kaldilat.recipe.decode_dir.writer import DecodeDirWriter
from kaldilat.runtime.reporter import format_parameter
from kaldilat.tables.digest import compute_file_digest, compute_text_digest
from kaldilat.tables.specifiers import is_specifier, parse_rspecifier

_DATA_SCRIPTS = ("wav.scp", FEATURES_SCRIPT)


class JobOptions(NamedTuple):
    """The shard of the input to decode, and the decode directory to write, if any."""

    output_directory: str | None = None
    overwrite: bool = False
    job: int = 1
    num_jobs: int = 1
    channel: ChannelSelection = None


class Job(contextlib.ExitStack[None]):
    """Locks the output, and selects this job's `recordings`: a list, unless `inputs` has a stream."""

    _optional_files: tuple[str, ...] = ()  # as in `DecodeDirWriter`

    def __init__(
        self,
        model: ModelIdentity,
        inputs: Sequence[str],
        recordings: Iterable[Recording],
        options: JobOptions,
    ) -> None:
        super().__init__()
        self._identity, self._inputs, self._options = model, inputs, options
        self._streamed_keys: list[str] = []
        self._writer: DecodeDirWriter | None = None
        with contextlib.ExitStack() as stack:
            if options.output_directory is not None:
                self._writer = stack.enter_context(self._open_writer(options.output_directory, recordings))
            self.recordings = self._select_shard(recordings)
            self.push(stack.pop_all())

    def _publish_archive(
        self, metadata: DecodeDirMetadata, *, has_failed: bool, skipped_keys: list[str]
    ) -> None:
        if self._writer:
            if self._streamed_keys:
                self._writer.set_assignment(self._streamed_keys)
            metadata = metadata._replace(text=_find_references(self._inputs))
            self._writer.finish(metadata, has_failed=has_failed, skipped_keys=skipped_keys)

    def _open_writer(self, path: str, recordings: Iterable[Recording]) -> DecodeDirWriter:
        model, options = self._identity, self._options
        # Digests of large models take seconds, and a single job has no others to be matched with.
        run = self._compute_run_digest(recordings) if options.num_jobs > 1 else ""
        return DecodeDirWriter(
            path,
            sources=[*model.directories, *model.files, *self._inputs],
            run=run,
            job=options.job,
            num_jobs=options.num_jobs,
            overwrite=options.overwrite,
            optional_files=self._optional_files,
        )

    def _compute_run_digest(self, recordings: Iterable[Recording]) -> str:
        """Returns a digest that is equal in the jobs of one run, however their arguments are written.

        The content of the recordings is excluded, so that one can be repaired and its job run again.
        """
        fields = [*map(compute_file_digest, self._identity.files), *self._identity.settings]
        fields += [repr(self._options.channel), str(self._options.num_jobs)]
        fields += sorted(set(map(_locate_input, self._inputs)) - {""})
        if isinstance(recordings, list):
            fields += sorted(map(_describe_recording, recordings))
        return compute_text_digest(fields)

    def _select_shard(self, recordings: Iterable[Recording]) -> Iterable[Recording]:
        job, num_jobs = self._options.job, self._options.num_jobs
        if num_jobs == 1:
            return recordings
        if not isinstance(recordings, list):
            # The length of a stream is unknown, so the jobs take its recordings round-robin.
            return itertools.islice(self._record_keys(recordings), job - 1, None, num_jobs)
        job_by_key = _assign_jobs(recordings, num_jobs)
        if self._writer:
            job_by_key = self._writer.fix_assignment(job_by_key)
            if missing := [recording.key for recording in recordings if recording.key not in job_by_key]:
                raise FormatError(f"the assignment in {self._writer.path!r} has no job for {missing[0]}")
        return [recording for recording in recordings if job_by_key[recording.key] == str(job)]

    def _record_keys(self, recordings: Iterable[Recording]) -> Iterator[Recording]:
        for recording in recordings:
            self._streamed_keys.append(recording.key)
            yield recording

    def _write_lattice(self, utterance: Utterance, lattice: Lattice) -> None:
        key, recording, start, end, _ = utterance
        if self._writer:
            has_times = end > start or recording.file_key or recording.channel is not None
            segment = Segment(recording.file_key or recording.key, start, end, recording.channel)
            self._writer.write(key, lattice, segment if has_times else None, parent_key=recording.key)


class DecodingJob(Job):
    _optional_files = OPTIONAL_FILES

    def __init__(self, model: SpeechModel, inputs: Sequence[str], options: JobOptions) -> None:
        check_channel_applies(model.sample_rate, options.channel)
        super().__init__(model.identity, inputs, model.find_recordings(inputs), options)
        self._model = model

    def decode_recordings(
        self, num_threads: int, on_segment: Callable[[DecodedSegment], None] = lambda _: None
    ) -> Iterator[RecordingResult]:
        """Yields the result of each recording, and then publishes the archive."""

        def write_segment(segment: DecodedSegment) -> None:
            if segment.lattice is not None:
                self._write_lattice(segment.utterance, segment.lattice)
            on_segment(segment)

        model, failure_flags, skipped_keys = self._model, set(), []
        recordings = select_channels(self.recordings, self._options.channel)
        is_only_job = self._options.num_jobs == 1
        results = recognize_recordings(model, recordings, num_threads, write_segment, is_only_job=is_only_job)
        for result in results:
            failure_flags.add(result.has_failed)
            if result.is_silent:
                self._write_silence(result.recording)
            elif result.words is None:
                skipped_keys.append(result.recording.key)
            yield result
        if self._writer:
            self._publish_archive(
                model.get_metadata(), has_failed=failure_flags == {True}, skipped_keys=skipped_keys
            )

    def _write_silence(self, recording: Recording) -> None:
        """Writes a lattice without words, so that scoring counts the reference of `recording` as deleted."""
        end = recording.start + recording.duration if recording.duration else -1
        utterance = Utterance(recording.key, recording, recording.start, end, data=None)
        self._write_lattice(utterance, make_linear_lattice(words=[], alignment=[]))


def check_channel_applies(sample_rate: int, channel: ChannelSelection) -> None:
    """Raises a KaldilatError if a `channel` is selected but the model has no `sample_rate`."""
    if channel is not None and not sample_rate:
        raise KaldilatError(f"{format_parameter('channel')} applies to audio, not to saved CTC scores")


def _assign_jobs(recordings: list[Recording], num_jobs: int) -> dict[str, str]:
    """Returns the job of each key: consecutive ranges of about equal duration, which split no speaker."""
    has_durations = all(recording.duration for recording in recordings)
    groups = [list(group) for _, group in itertools.groupby(recordings, lambda recording: recording.speaker)]
    sizes = [sum(member.duration for member in group) if has_durations else len(group) for group in groups]
    total = sum(sizes)
    return {
        recording.key: str(min(int((end - size / 2) / total * num_jobs) + 1, num_jobs))
        for group, size, end in zip(groups, sizes, itertools.accumulate(sizes), strict=True)
        for recording in group
    }


def _locate_input(name: str) -> str:
    """Returns the directory or table of an input, which distinguishes sets of recordings with the same keys.

    A single recording stands for its directory, so that `audio` and `audio/*` are the same input.
    """
    path = parse_rspecifier(name).filename if is_specifier(name) else name
    if path in ("", "-") or path.endswith("|") or os.path.dirname(path) == "/dev/fd" or path == "/dev/stdin":
        return ""
    is_table = is_specifier(name) or path.removesuffix(".gz").endswith((".scp", ".ark"))
    is_collection = os.path.isdir(path) or (is_table and os.path.basename(path) not in _DATA_SCRIPTS)
    return os.path.realpath(path if is_collection else os.path.dirname(path))


def _describe_recording(recording: Recording) -> str:
    segment = (recording.file_key, recording.start, recording.duration, recording.channel)
    return f"{recording.key} {recording.speaker} {segment if recording.file_key else ''}"


def _find_references(inputs: Sequence[str]) -> str:
    parent, name = os.path.split(inputs[0].removeprefix("scp:"))
    path = os.path.join(parent if name == FEATURES_SCRIPT else inputs[0], "text")
    return path if len(inputs) == 1 and os.path.isfile(path) else ""
