"""Decodes one live input, and gives each utterance's output as soon as it ends."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from kaldilat.algorithms.paths.linear import make_linear_lattice
from kaldilat.audio.live import LiveAudio
from kaldilat.core.errors import KaldilatError
from kaldilat.formats.subtitles import encode_srt, encode_vtt, make_recording_cues
from kaldilat.formats.timed_text import Transcript, encode_text
from kaldilat.pipelines.recognize.decoded import DecodedUtterance
from kaldilat.pipelines.recognize.input_files import derive_key
from kaldilat.pipelines.recognize.jobs import Job, JobOptions
from kaldilat.pipelines.recognize.segments import Utterance, make_empty_recording
from kaldilat.pipelines.recognize.transcripts import (
    SUBTITLE_FORMATS,
    encode_transcripts,
    join_segments,
    make_transcript,
)
from kaldilat.pipelines.stream.model import StreamModel
from kaldilat.pipelines.stream.session import Session, advance_sessions
from kaldilat.recipe.decode_dir.transaction import OPTIONAL_FILES
from kaldilat.runtime.reporter import warn


class LiveOptions(NamedTuple):
    """`raw_rate` is the sample rate of raw PCM, and None for audio with a header."""

    format: str = "text"
    raw_rate: float | None = None
    endpoint_silence: float | None = None


class LiveJob(Job):
    """`audio.stop` ends the job early, with all its output. `options.channel` is an index or None."""

    _optional_files = OPTIONAL_FILES

    def __init__(self, model: StreamModel, name: str, options: JobOptions, live: LiveOptions) -> None:
        assert not isinstance(options.channel, str)
        self._model, self._live = model, live
        key = "stdin" if name.endswith("|") else derive_key(name)
        self._recording = make_empty_recording(key)._replace(channel=options.channel)
        self._num_cues = self.num_utterances = 0
        self._duration = 0.0
        super().__init__(model.model.identity, [name], [self._recording], options)
        try:
            self.audio = self.enter_context(LiveAudio(name, live.raw_rate))
        except BaseException:
            self.close()
            raise
        self._read_error: KaldilatError | None = None

    def decode_stream(self, write_output: Callable[[bytes], None]) -> None:
        """Passes the output to `write_output`. If that fails, the job ends as at `audio.stop`, and raises."""
        chunks = self._encode_output()
        for chunk in chunks:
            try:
                write_output(chunk)
            except KaldilatError, OSError:
                # Ctrl-C also ends the next command of a pipeline, such as tee.
                self.audio.stop()
                list(chunks)
                raise

    def _encode_output(self) -> Iterator[bytes]:
        """Yields the output of each utterance with words. A read error is raised after all else is saved."""
        format, held_transcripts = self._live.format, []
        if format == "vtt":
            yield encode_vtt([])
        for utterance in self._decode_utterances():
            self.num_utterances += 1
            self._write_utterance(utterance)
            if format == "text":
                yield encode_text(utterance.key, utterance.words)
            elif format == "textgrid":
                held_transcripts.append(make_transcript(utterance, self._recording, format))
            else:
                yield self._encode_transcript(make_transcript(utterance, self._recording, format))
        if not (self.num_utterances or self._read_error):
            warn("no words were recognized", key := self._recording.key)
            self._write_lattice(Utterance(key, self._recording, 0, -1, None), make_linear_lattice([], []))
            if format == "textgrid" and (duration := round(self._duration, 3)):
                held_transcripts.append(join_segments(self._recording._replace(duration=duration), []))
        # Live audio cannot be read again, so its utterances are kept even after a read error.
        has_failed = bool(self._read_error) and not self.num_utterances
        self._publish_archive(self._model.model.get_metadata(), has_failed=has_failed, skipped_keys=[])
        yield from encode_transcripts(held_transcripts, "textgrid")
        if self._read_error:
            raise self._read_error

    def _decode_utterances(self) -> Iterator[DecodedUtterance]:
        session = None
        try:
            for rate, samples in self.audio.read_blocks(self._recording.channel):
                if not session:
                    session = Session(self._model, rate, self._recording.key)
                    session.endpoint_rules = self._model.make_endpoint_rules(self._live.endpoint_silence)
                session.accept(samples)
                self._duration += len(samples) / rate
                yield from _decode_buffered(session)
        except KaldilatError as error:
            self._read_error = error
        if session:
            session.flush()
            yield from _decode_buffered(session)

    def _write_utterance(self, decoded: DecodedUtterance) -> None:
        utterance = Utterance(decoded.key, self._recording, decoded.start, decoded.end, None)
        self._write_lattice(utterance, decoded.lattice)

    def _encode_transcript(self, transcript: Transcript) -> bytes:
        if (format := self._live.format) not in SUBTITLE_FORMATS:
            return b"".join(encode_transcripts([transcript], format))
        # A short cue is extended, but the next utterance's first cue may start at the end of this one.
        cues = [cue._replace(end=min(cue.end, transcript.end)) for cue in make_recording_cues([transcript])]
        first_number, self._num_cues = self._num_cues + 1, self._num_cues + len(cues)
        return encode_srt(cues, first_number) if format == "srt" else encode_vtt(cues, with_header=False)


def _decode_buffered(session: Session) -> Iterator[DecodedUtterance]:
    while session.is_ready:
        advance_sessions([session], max_steps=1)
        yield from (utterance for utterance in session.pop_utterances() if utterance.words)
