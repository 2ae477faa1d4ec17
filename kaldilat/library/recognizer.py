"""Speech recognition: decodes recordings to transcripts and lattices, as `kaldilat decode` does."""

import functools
from collections.abc import Iterable
from typing import BinaryIO

lazy from numpy.typing import ArrayLike

from kaldilat.core.errors import LatticeError
from kaldilat.library.checks import (
    check_beam,
    check_float,
    check_frame_shift,
    check_int,
    check_num_threads,
    check_optional,
    check_type,
)
from kaldilat.library.ctc import TokenList, check_filename_or_strings, check_tokens
from kaldilat.library.filenames import FileName, check_optional_filename
from kaldilat.library.models import Unpicklable
from kaldilat.library.recognition import Recognition
from kaldilat.library.speech_arguments import (
    check_channel,
    check_inputs,
    check_job_options,
    check_model_options,
    make_recording,
)
from kaldilat.library.stream import Stream
from kaldilat.runtime.reporter import WarningCollector, warn
lazy from kaldilat.audio.samples import MAX_SAMPLE_RATE, MIN_SAMPLE_RATE
lazy from kaldilat.ctc.options import CtcOptions
lazy from kaldilat.pipelines.recognize import channels
lazy from kaldilat.pipelines.recognize.jobs import DecodingJob, check_channel_applies
lazy from kaldilat.pipelines.recognize.loading import load_model
lazy from kaldilat.pipelines.recognize.pipeline import DecodedSegment, recognize_recordings
lazy from kaldilat.pipelines.recognize.speech_model import SearchOptions
lazy from kaldilat.pipelines.stream.model import StreamModel
lazy from kaldilat.pipelines.stream.session import Session


class Recognizer(Unpicklable):
    """A speech model with its features, graph and words. It is thread-safe.

    `model` is what `kaldilat decode` takes, and the keyword arguments are that command's options. The model's
    files determine the options that are None. A CTC model's tokens, `hotwords` and `grammar` may be lists.
    """

    def __init__(
        self,
        model: FileName | TokenList,
        *,
        beam: float | None = None,
        lattice_beam: float | None = None,
        max_active: int | None = None,
        acoustic_scale: float | None = None,
        frame_shift: float | None = None,
        graph: FileName | None = None,
        acoustic_model: FileName | None = None,
        mfcc_config: FileName | None = None,
        fbank_config: FileName | None = None,
        pitch_config: FileName | None = None,
        ivector_extractor: FileName | None = None,
        frame_subsampling_factor: int | None = None,
        lm: FileName | None = None,
        lm_weight: float | None = None,
        word_bonus: float | None = None,
        unknown_cost: float | None = None,
        lexicon: FileName | None = None,
        hotwords: FileName | Iterable[str] | None = None,
        hotword_boost: float | None = None,
        blank: str | None = None,
        grammar: FileName | Iterable[str] | None = None,
    ) -> None:
        name = check_tokens("model", model)
        search = SearchOptions(
            check_optional(check_beam, "beam", beam),
            check_optional(check_beam, "lattice_beam", lattice_beam),
            check_optional(check_int, "max_active", max_active, minimum=1),
            check_optional(check_float, "acoustic_scale", acoustic_scale, minimum=0.01, maximum=100),
            None if frame_shift is None else check_frame_shift(frame_shift),
        )
        kaldi = check_model_options(
            graph,
            acoustic_model,
            mfcc_config,
            fbank_config,
            pitch_config,
            ivector_extractor,
            frame_subsampling_factor,
        )
        ctc = CtcOptions(
            check_optional_filename("lm", lm),
            check_optional(check_float, "lm_weight", lm_weight, minimum=0.01, maximum=100),
            check_optional(check_float, "word_bonus", word_bonus, minimum=-100, maximum=100),
            check_optional(check_beam, "unknown_cost", unknown_cost),
            check_optional_filename("lexicon", lexicon),
            "" if hotwords is None else check_filename_or_strings("hotwords", hotwords),
            check_optional(check_float, "hotword_boost", hotword_boost, minimum=0, maximum=100),
            "" if blank is None else check_type("blank", blank, str),
            "" if grammar is None else check_filename_or_strings("grammar", grammar),
        )
        self._name = repr(name) if isinstance(name, str) else f"{len(name)} CTC tokens"
        self._model = load_model(name, search, kaldi, ctc)

    @property
    def sample_rate(self) -> int:
        """The model's sample rate in Hz. Audio at any other rate is resampled."""
        self._model.check_audio_support()
        return self._model.sample_rate

    def recognize(
        self,
        audio: FileName | bytes | BinaryIO | ArrayLike,
        sample_rate: float | None = None,
        *,
        channel: int | str | None = None,
        num_threads: int = 1,
    ) -> Recognition:
        """Decodes one recording: a file's name, its content, a binary file object, or an array of samples.

        An array is at `sample_rate`, and may have an axis for channels. Floats lie within -1 and 1, and
        integers use the range of their type. Where the model is a list of CTC tokens, the array is its
        scores: a row for each frame, and a column for each token. `channel` is an index from 0 or a letter
        from A; by default the channels are averaged.
        """
        if (selection := check_channel(channel)) == channels.EACH_CHANNEL:
            raise ValueError("channel='each' gives several results; use decode, or recognize each channel")
        check_channel_applies(self._model.sample_rate, selection)
        recordings = channels.select_channels([make_recording(self._model, audio, sample_rate)], selection)
        segments: list[DecodedSegment] = []
        num_threads = check_num_threads(num_threads)
        with WarningCollector() as warnings:
            (result,) = recognize_recordings(self._model, recordings, num_threads, segments.append)
        if result.has_failed:
            raise result.read_error or LatticeError(warnings[0])
        for warning in warnings:
            warn(warning)
        utterances = [
            segment.attach_model(self._model) for segment in segments if segment.lattice is not None
        ]
        return Recognition._from_utterances(result.recording, utterances)

    def stream(self, sample_rate: float | None = None, *, endpoint_silence: float | None = None) -> Stream:
        """Returns a new stream for audio at `sample_rate`, by default the model's.

        A pause of `endpoint_silence` seconds ends a complete sentence, and one of twice that ends any.
        """
        rate = check_optional(
            check_float, "sample_rate", sample_rate, minimum=MIN_SAMPLE_RATE, maximum=MAX_SAMPLE_RATE
        )
        silence = check_optional(check_float, "endpoint_silence", endpoint_silence, minimum=0.01, maximum=20)
        session = Session(self._stream_model, rate or self.sample_rate)
        session.endpoint_rules = self._stream_model.make_endpoint_rules(silence)
        return Stream._wrap(session)

    def decode(
        self,
        inputs: FileName | Iterable[FileName],
        out: FileName | None = None,
        *,
        overwrite: bool = False,
        job: int = 1,
        num_jobs: int = 1,
        channel: int | str | None = None,
        num_threads: int = 1,
    ) -> dict[str, str]:
        """Returns the text of each recording in `inputs` by key, and writes the decode directory `out`.

        `inputs` are files, directories or a data directory with wav.scp or feats.scp. An unreadable
        recording is skipped with a warning, and a silent one has an empty text. `channel` is as for
        `recognize`, or "each" to decode the channels separately.
        """
        names, options = check_inputs(inputs), check_job_options(out, overwrite, job, num_jobs, channel)
        num_threads = check_num_threads(num_threads)
        with DecodingJob(self._model, names, options) as decoding:
            results = decoding.decode_recordings(num_threads)
            return {
                result.recording.key: " ".join(result.words) for result in results if result.words is not None
            }

    @functools.cached_property
    def _stream_model(self) -> StreamModel:
        return StreamModel(self._model)

    def __repr__(self) -> str:
        return f"<Recognizer: {self._name}>"
