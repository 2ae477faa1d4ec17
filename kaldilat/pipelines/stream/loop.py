"""The loop of online decoding: features, i-vectors with silence weighting, acoustic scores and search.

A caller alternates `StreamDecoder.accept` with `step_decoders`. A chunk of scores takes the i-vector of the
newest frame, as in Kaldi, so the result depends on how many samples each call of `accept` has.
"""

from collections.abc import Sequence
from typing import NamedTuple

from kaldilat.decoder.decode import Decoder, DecodeResult, PartialPath
from kaldilat.decoder.endpointing import EndpointRules, count_trailing_silence, is_endpoint
from kaldilat.features.extraction import Samples
from kaldilat.features.ivectors import Floats
from kaldilat.features.pipeline import FeaturePipeline
from kaldilat.features.silence_weighting import SilenceWeighter, SilenceWeighting
from kaldilat.features.stream import AdaptationState, FeatureStream
from kaldilat.loaders.acoustic_model import AcousticModel
from kaldilat.nnet3.chunking import StreamChunking
from kaldilat.nnet3.stream import BlockStream, NetworkStream
from kaldilat.pipelines.stream.gmm_stream import GmmStream

# I-vector statistics decay at an endpoint, to follow a new speaker, but at most once in this many seconds.
MIN_DECAY_INTERVAL = 60


class StreamSetup(NamedTuple):
    """What the streams of one model share. `silence_ids` are the transition-ids that endpoints count."""

    pipeline: FeaturePipeline
    acoustic: AcousticModel
    chunking: StreamChunking
    silence_ids: frozenset[int] = frozenset()
    weighting: SilenceWeighting | None = None
    prunes_often: bool = True  # saves memory where streams are concurrent, and costs time

    @property
    def frame_shift(self) -> float:
        """The seconds between two frames of the search."""
        return self.pipeline.frame_shift * self.chunking.frame_subsampling_factor


class StreamDecoder:
    """Decodes one signal as a sequence of utterances. With `keeps_scores`, it stores the current one's.

    If `is_deferred`, a step waits for a block of many chunks, which is faster and gives the same scores.
    That needs a network, and a setup without silence weighting.
    """

    def __init__(
        self,
        setup: StreamSetup,
        decoder: Decoder,
        speaker: AdaptationState | None = None,
        *,
        keeps_scores: bool = False,
        is_deferred: bool = False,
    ) -> None:
        self.setup = setup
        self.features = FeatureStream(setup.pipeline, speaker)
        acoustic, chunking = setup.acoustic, setup.chunking
        self._input = (
            GmmStream(acoustic, setup.pipeline, chunking, setup.silence_ids)
            if acoustic.gmms
            else acoustic.evaluator.create_block_stream(chunking)
            if is_deferred
            else acoustic.evaluator.create_stream(chunking)
        )
        self.first_frame = 0  # of the current utterance, in frames of the search
        self._decay_frame = 0
        self._decoder, self.search = decoder, decoder.create_stream(prunes_often=setup.prunes_often)
        self._path: PartialPath | None = None
        self._reset_utterance(keeps_scores)

    @property
    def is_ready(self) -> bool:
        """Whether `step_decoders` can decode a chunk."""
        return self._input.is_ready

    @property
    def is_finished(self) -> bool:
        """Whether the last samples have been accepted."""
        return self._input.is_finished

    @property
    def num_missing_frames(self) -> int:
        """The number of feature frames that the next chunk still needs."""
        return self._input.next_chunk_end - self._input.num_frames

    def accept(self, samples: Samples, *, is_last: bool = False) -> None:
        """Takes `samples` at the model's rate, and weights their frames by the best path so far."""
        features = self.features.accept(samples, is_last=is_last)
        if isinstance(self._input, GmmStream):
            self._input.accept(features, samples)
        else:
            self._input.accept(features)
        if is_last:
            self._input.finish()
        if isinstance(self._input, BlockStream) and self._input.needs_ivector:
            self._estimate_ivector(self._input)
        if self._weighter:
            self._weighter.update_weights(self.trace_best_path().alignment)

    def trace_best_path(self) -> PartialPath:
        self._path = self._path or self.search.trace_best_path()
        return self._path

    def is_endpoint(self, rules: EndpointRules) -> bool:
        num_silence_frames = count_trailing_silence(self.trace_best_path().alignment, self.setup.silence_ids)
        cost = self.search.compute_final_relative_cost()
        return is_endpoint(rules, self.search.num_frames, num_silence_frames, self.setup.frame_shift, cost)

    def finish_utterance(self) -> DecodeResult:
        """Returns the state-level lattice of the frames that are decoded."""
        return self.search.finish()

    def start_utterance(self, decoder: Decoder, *, keeps_scores: bool = False) -> None:
        """Starts a search with `decoder` at the next frame. Features and i-vectors continue."""
        self.first_frame += self.search.num_frames
        if decoder is self._decoder:
            self.search.start()
        else:
            self.search.release()
            self._decoder, self.search = decoder, decoder.create_stream(prunes_often=self.setup.prunes_often)
        seconds_since_decay = (self.first_frame - self._decay_frame) * self.setup.frame_shift
        if self.features.ivectors and seconds_since_decay >= MIN_DECAY_INTERVAL:
            self.features.ivectors.decay_stats()
            self._decay_frame = self.first_frame
        self._reset_utterance(keeps_scores)

    def _reset_utterance(self, keeps_scores: bool) -> None:
        self._keeps_scores = keeps_scores
        self.scores: list[Floats] = []
        self._path = None
        weighting, ivectors = self.setup.weighting, self.features.ivectors
        self._weighter = weighting and ivectors and SilenceWeighter(weighting, ivectors, self.first_frame)

    def _estimate_ivector(self, stream: NetworkStream) -> None:
        if (ivector := self.features.estimate_ivector()) is not None:
            stream.set_ivector(ivector)

    def _advance_search(self, scores: Floats) -> None:
        self.search.advance(scores)
        self._path = None
        if self._keeps_scores:
            self.scores.append(scores)


def step_decoders(decoders: Sequence[StreamDecoder]) -> None:
    """Decodes the next chunk of each of `decoders`, which must be ready and have the same acoustic model."""
    acoustic, streams = decoders[0].setup.acoustic, []
    for decoder in decoders:
        if isinstance(stream := decoder._input, GmmStream):
            decoder._advance_search(stream.score_chunk(decoder._decoder.columns))
        elif isinstance(stream, BlockStream):
            decoder._advance_search(acoustic.evaluator.step_block(stream))
        else:
            decoder._estimate_ivector(stream)
            streams.append(stream)
    if streams:
        for decoder, outputs in zip(decoders, acoustic.evaluator.step(streams), strict=True):
            decoder._advance_search(outputs)
