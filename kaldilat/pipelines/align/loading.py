"""Detects the type of a model for alignment and loads it, importing only the modules for that type."""

from typing import NamedTuple

from kaldilat.core.errors import KaldilatError
from kaldilat.pipelines.align.model import AlignmentModel
from kaldilat.pipelines.recognize.loading import (
    ModelSource,
    check_is_not_recording,
    get_overrides,
    identify_model,
    is_hugging_face_model,
    is_token_file,
    reject_overrides,
)
from kaldilat.recipe.mfa_model import is_mfa_model
from kaldilat.recipe.model_dir.layout import ModelOptions
from kaldilat.runtime.reporter import format_parameter
lazy from kaldilat.loaders.ctc_files import load_tokens
lazy from kaldilat.loaders.ctc_network import CtcNetwork
lazy from kaldilat.pipelines.align.ctc_model import create_ctc_model
lazy from kaldilat.pipelines.align.kaldi_model import load_kaldi_model, load_mfa_model


class AlignerOptions(NamedTuple):
    """`lang` is for a Kaldi model, and `blank` and `frame_shift` for a CTC model."""

    dictionary: str = ""
    lang: str = ""
    blank: str = ""
    frame_shift: float | None = None
    verbatim: bool = False


def load_alignment_model(name: ModelSource, kaldi: ModelOptions, options: AlignerOptions) -> AlignmentModel:
    """Loads the model `name`. Options that are for another type of model are an error."""
    check_is_not_recording(name)
    model = _load_model(name, kaldi, options)
    model.verbatim = options.verbatim
    model.identity = identify_model(name, model.files, get_overrides(kaldi) | get_overrides(options))
    return model


def _load_model(name: ModelSource, kaldi: ModelOptions, options: AlignerOptions) -> AlignmentModel:
    dictionary, lang, blank, frame_shift, _ = options
    if isinstance(name, str) and is_mfa_model(name):
        reject_overrides(kaldi, "Montreal Forced Aligner")
        reject_overrides(AlignerOptions("", lang, blank, frame_shift), "Montreal Forced Aligner")
        return load_mfa_model(name, dictionary)
    if not isinstance(name, str) or is_token_file(name):
        reject_overrides(kaldi, "CTC")
        reject_overrides(AlignerOptions(lang=lang), "CTC")
        tokens = load_tokens(name, blank)
        if not frame_shift:
            raise KaldilatError(
                f"saved CTC scores need {format_parameter('frame_shift')}, which is 0.02 seconds for wav2vec2"
            )
        return create_ctc_model(tokens, None, frame_shift, dictionary)
    if is_hugging_face_model(name):
        reject_overrides(kaldi, "CTC")
        reject_overrides(AlignerOptions(lang=lang, frame_shift=frame_shift), "Hugging Face")
        network = CtcNetwork(name, blank)
        return create_ctc_model(network.tokens, network, network.frame_shift, dictionary)
    reject_overrides(AlignerOptions(blank=blank, frame_shift=frame_shift), "Kaldi")
    return load_kaldi_model(name, kaldi, dictionary, lang)
