"""Detects the type of a model and loads it, importing only the modules for that type."""

import glob
import os
import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from kaldilat import __version__
from kaldilat.core.errors import KaldilatError
from kaldilat.ctc.options import CtcOptions
from kaldilat.pipelines.recognize.input_files import AUDIO_EXTENSIONS
from kaldilat.pipelines.recognize.speech_model import (
    LanguageOptions,
    ModelIdentity,
    SearchOptions,
    SpeechModel,
)
from kaldilat.recipe.model_dir.layout import ModelOptions
from kaldilat.runtime.reporter import format_parameter
lazy from kaldilat.loaders.ctc_files import load_tokens
lazy from kaldilat.pipelines.recognize.ctc_model import EmissionsModel, NetworkModel
lazy from kaldilat.pipelines.recognize.kaldi_model import KaldiModel

KALDI_EXTENSIONS = (".mdl", ".fst", ".zip", ".gz", ".tgz")
TOKEN_EXTENSIONS = (".json", ".txt", ".vocab")
_PATH_OPTIONS = ("model", "lm", "lexicon", "hotwords", "grammar", "dictionary", "lang", *ModelOptions._fields)

# A path, a Hugging Face id, or a CTC model's tokens.
type ModelSource = str | Sequence[str] | Mapping[str, int]


def load_model(name: ModelSource, search: SearchOptions, kaldi: ModelOptions, ctc: CtcOptions) -> SpeechModel:
    """Loads the model `name`. Options in `kaldi` or `ctc` that are for the other model type are an error."""
    check_is_not_recording(name)
    _check_language_options(ctc)
    model: SpeechModel
    if not isinstance(name, str) or is_token_file(name):
        reject_overrides(kaldi, "CTC")
        model = EmissionsModel(load_tokens(name, ctc.blank), search, ctc)
    elif is_hugging_face_model(name):
        reject_overrides(kaldi, "CTC")
        model = NetworkModel(name, search, ctc)
    else:
        reject_overrides(ctc._replace(**LanguageOptions._field_defaults), "Kaldi")
        language = LanguageOptions(*(getattr(ctc, field) for field in LanguageOptions._fields))
        model = KaldiModel(name, search, kaldi, language)
    overrides = get_overrides(search) | get_overrides(kaldi) | get_overrides(ctc)
    model.identity = identify_model(name, model.files, overrides)
    return model


def check_is_not_recording(name: ModelSource) -> None:
    if isinstance(name, str) and name.lower().endswith(AUDIO_EXTENSIONS) and os.path.isfile(name):
        raise KaldilatError(f"{name!r} is a recording; the model comes first")


def _check_language_options(options: CtcOptions) -> None:
    if options.hotword_boost is not None and options.hotwords == "":
        raise KaldilatError(f"{format_parameter('hotword_boost')} needs {format_parameter('hotwords')}")
    if options.grammar != "" and (options.lm or options.hotwords):
        raise KaldilatError(
            f"{format_parameter('grammar')} replaces the language model, so "
            f"{format_parameter('lm' if options.lm else 'hotwords')} cannot be given with it"
        )


def identify_model(
    name: ModelSource, read_files: Sequence[str], overrides: Mapping[str, object]
) -> ModelIdentity:
    """`read_files` are those that loading the model `name` has read."""
    files, settings, directories = list(read_files), [__version__], []
    if isinstance(name, str) and os.path.isdir(name):
        # A Hugging Face model is all the files of its directory.
        files = files or list(filter(os.path.isfile, sorted(glob.glob(f"{glob.escape(name)}/*"))))
        directories = [name, *(os.path.dirname(path) or "." for path in files)]
    for option, value in [("model", name), *sorted(overrides.items())]:
        path = value if option in _PATH_OPTIONS and isinstance(value, str) else ""
        if os.path.isfile(path):
            files.append(path)
        elif not os.path.isdir(path):
            # The library rounds its arguments to float32.
            settings.append(f"{option}={value:.6g}" if isinstance(value, float) else f"{option}={value}")
    return ModelIdentity(list(dict.fromkeys(files)), settings, directories)


def is_token_file(name: str) -> bool:
    return name.endswith(TOKEN_EXTENSIONS) or (
        os.path.exists(name) and not os.path.isdir(name) and not name.endswith(KALDI_EXTENSIONS)
    )


def is_hugging_face_model(name: str) -> bool:
    """A name such as `owner/model` is looked up on the hub, unless `owner` is a local directory."""
    if os.path.isdir(name):
        has_config = os.path.isfile(os.path.join(name, "config.json"))
        is_kaldi_model = any(os.path.exists(os.path.join(name, entry)) for entry in ("am", "final.mdl"))
        return has_config and not is_kaldi_model
    is_hub_name = re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", name) and not name.endswith(KALDI_EXTENSIONS)
    return bool(is_hub_name) and not os.path.exists(os.path.dirname(name))


def get_overrides(options: NamedTuple) -> dict[str, object]:
    defaults = options._field_defaults
    return {name: value for name, value in options._asdict().items() if value != defaults[name]}


def reject_overrides(options: NamedTuple, model_type: str) -> None:
    if names := list(get_overrides(options)):
        raise KaldilatError(f"{format_parameter(names[0])} does not apply to a {model_type} model")
