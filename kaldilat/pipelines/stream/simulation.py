"""Decodes whole recordings as if they arrived live, as Kaldi's online2-wav programs do."""

from typing import NamedTuple

import numpy as np

from kaldilat.audio.samples import Samples
from kaldilat.decoder.decode import Decoder
from kaldilat.decoder.endpointing import EndpointRules
from kaldilat.features.stream import AdaptationState
from kaldilat.pipelines.decode import DecodingSettings, GeneratedLattice, finalize_lattice
from kaldilat.pipelines.stream.loop import StreamDecoder, StreamSetup, step_decoders
from kaldilat.runtime.result import SkipUtterance


class SimulationSettings(NamedTuple):
    decoding: DecodingSettings
    chunk_seconds: float  # if not positive, a recording is one chunk
    endpoint_rules: EndpointRules | None  # the samples after the first endpoint are discarded


class SpeakerSimulation:
    """Decodes one speaker's utterances in order, each from the adaptation state of the previous one."""

    def __init__(self, setup: StreamSetup, decoder: Decoder, settings: SimulationSettings) -> None:
        self._setup, self._decoder, self._settings = setup._replace(prunes_often=False), decoder, settings
        self._speaker: AdaptationState | None = None

    def decode(self, key: str, samples: Samples) -> GeneratedLattice:
        """Decodes `samples` at the model's rate, or raises `SkipUtterance`."""
        decoding, chunk_seconds, endpoint_rules = self._settings
        needs_partial_paths = endpoint_rules or self._setup.weighting
        stream = StreamDecoder(self._setup, self._decoder, self._speaker, is_deferred=not needs_partial_paths)
        # Single precision gives Kaldi's size: 0.18 s is slightly more than 2,880 samples.
        size = np.float32(min(chunk_seconds, 1e9)) * np.float32(self._setup.pipeline.sample_rate)
        chunk_size = max(int(size) if chunk_seconds > 0 else len(samples), 1)
        for first in range(0, len(samples), chunk_size):
            stream.accept(samples[first : first + chunk_size], is_last=first + chunk_size >= len(samples))
            while stream.is_ready:
                step_decoders([stream])
            if endpoint_rules and stream.is_endpoint(endpoint_rules):
                break
        if not stream.search.num_frames:
            raise SkipUtterance("it is shorter than a frame")
        self._speaker = stream.features.get_adaptation_state()
        result = stream.finish_utterance()
        stream.search.release()
        # An endpoint need not be at a final state, so a partial result gets no warning.
        result = result._replace(reached_final=result.reached_final or decoding.allow_partial)
        return finalize_lattice(result, self._setup.acoustic.transitions, decoding, key)
