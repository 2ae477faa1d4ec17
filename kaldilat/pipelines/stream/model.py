"""Derives the settings of streaming from a loaded model and its config."""

import os

import numpy as np

from kaldilat.core.errors import KaldilatError
from kaldilat.decoder.endpointing import EndpointRules, build_endpoint_rules
from kaldilat.features.silence_weighting import SilenceWeighting
from kaldilat.nnet3.chunking import StreamChunking
from kaldilat.pipelines.recognize.kaldi_model import KaldiModel
from kaldilat.pipelines.recognize.speech_model import SpeechModel
from kaldilat.pipelines.stream.loop import StreamSetup
from kaldilat.recipe.lang_dir import LOOKAHEAD_GRAPH
from kaldilat.runtime.reporter import note, warn

# A step decodes this many feature frames, rounded up to the subsampling factor. More are faster, but later.
FRAMES_PER_STEP = 21
# The weight of silence in i-vector statistics, as in Vosk.
SILENCE_WEIGHT = 1e-3
# The final relative costs of a look-ahead graph are higher here than in Vosk, for which configs are written.
# With this added to its limit, the rule for complete sentences matches about as often.
LOOKAHEAD_COST_OFFSET = 1.5


class StreamModel:
    """What all the sessions of `model` share. Raises a `KaldilatError` if `model` cannot stream."""

    def __init__(self, model: SpeechModel) -> None:
        if not isinstance(model, KaldiModel):
            raise KaldilatError(
                "a CTC model cannot decode a stream, since it scores whole segments; use a Kaldi model"
            )
        model.check_audio_support()
        self.model = model
        layout, acoustic, subsampling = model.layout, model.acoustic, model.pipeline.subsampling
        self.endpoint_rules = build_endpoint_rules(layout.config)
        if os.path.basename(layout.graph_file) == LOOKAHEAD_GRAPH:
            rule = self.endpoint_rules.rule2
            rule = rule._replace(max_relative_cost=rule.max_relative_cost + LOOKAHEAD_COST_OFFSET)
            self.endpoint_rules = self.endpoint_rules._replace(rule2=rule)
        chunking = StreamChunking(subsampling, FRAMES_PER_STEP)
        if not acoustic.gmms:
            try:
                acoustic.evaluator.create_stream(chunking)
            except KaldilatError as error:
                raise error.with_context(repr(layout.model_file)) from None
        if layout.adapted_model_file:
            note(f"A stream is decoded with {layout.model_file} alone, without fMLLR.")
        if not (silence_phones := _find_silence_phones(model)):
            warn(f"no file of {layout.root!r} names the silence phones, so pauses do not end an utterance")
        is_silence = np.isin(acoustic.transitions.phones(), list(silence_phones))
        weighting = SilenceWeighting(is_silence, SILENCE_WEIGHT, subsampling=subsampling)
        silence_ids = frozenset(is_silence.nonzero()[0].tolist())
        self.setup = StreamSetup(
            model.pipeline, acoustic, chunking, silence_ids, weighting if silence_ids else None
        )

    def make_endpoint_rules(self, silence: float | None) -> EndpointRules:
        """Returns the model's rules, with `silence` seconds after a complete sentence unless that is None.

        An incomplete sentence then ends after up to twice as long.
        """
        rules = self.endpoint_rules
        if silence is None:
            return rules
        return rules._replace(
            rule1=rules.rule1._replace(
                min_trailing_silence=max(rules.rule1.min_trailing_silence, 2 * silence)
            ),
            rule2=rules.rule2._replace(min_trailing_silence=silence),
            rule3=rules.rule3._replace(min_trailing_silence=1.5 * silence),
            rule4=rules.rule4._replace(min_trailing_silence=2 * silence),
        )


def _find_silence_phones(model: KaldiModel) -> set[int]:
    """Returns the phones of silence and noise: those of the config, of silence.csl, or else the optional."""
    layout = model.layout
    listed = layout.config.get("endpoint.silence_phones", "").split(":")
    phones = {phone for phone in model.acoustic.transitions.topology if str(phone) in listed}
    return phones or layout.lang.read_silence_phones() or model.optional_silence
