"""The meta.json or meta.yaml of a Montreal Forced Aligner (MFA) acoustic model."""

import json
import re
from collections.abc import Mapping
from typing import Any, NamedTuple

lazy import yaml

from kaldilat.core.errors import FormatError
from kaldilat.formats.config import Config, ConfigFormat, Option
from kaldilat.formats.model_configs import MFCC, PITCH, SPLICE
from kaldilat.formats.source import Source
from kaldilat.formats.unicode_text import decode_text, read_contents

MAX_METADATA_SIZE = 1 << 20

# By Kaldi's option, MFA's name for it and the value that `mfa align` uses if the metadata has none.
type _Names = dict[str, tuple[str, float | bool]]
_FRAME_NAMES: _Names = {
    "sample_frequency": ("sample_frequency", 16000),
    "frame_shift": ("frame_shift", 10),
    "frame_length": ("frame_length", 25),
    "snip_edges": ("snip_edges", False),
}
_MFCC_NAMES: _Names = _FRAME_NAMES | {
    "dither": ("dither", 0),
    "preemphasis_coefficient": ("preemphasis_coefficient", 0.97),
    "num_mel_bins": ("num_mel_bins", 23),
    "low_freq": ("low_frequency", 20),
    "high_freq": ("high_frequency", 7800),
    "num_ceps": ("num_coefficients", 13),
    "use_energy": ("use_energy", False),
    "energy_floor": ("energy_floor", 0),
    "raw_energy": ("raw_energy", True),
    "cepstral_lifter": ("cepstral_lifter", 22),
}
_PITCH_NAMES: _Names = _FRAME_NAMES | {
    "min_f0": ("min_f0", 50),
    "max_f0": ("max_f0", 800),
    "penalty_factor": ("penalty_factor", 0.1),
    "delta_pitch": ("delta_pitch", 0.005),
    "add_pov_feature": ("use_voicing", True),
    "add_normalized_log_pitch": ("normalize_pitch", True),
    "add_delta_pitch": ("use_delta_pitch", False),
}
_SPLICE_NAMES: _Names = {
    "left_context": ("splice_left_context", 3),
    "right_context": ("splice_right_context", 3),
}
_VERSION_1_NAMES = {"fmllr": "uses_speaker_adaptation", "pitch": "use_pitch", "feature_type": "type"}
_NULLS = (None, "", "~", "null")


class MfaMetadata(NamedTuple):
    phones: list[str]
    phone_ids: dict[str, int]  # empty before version 3
    silence_phone: str
    oov_phone: str
    mfcc_config: Config
    pitch_config: Config | None
    splice_config: Config
    uses_cmvn: bool
    uses_fmllr: bool
    silence_probability: float
    initial_silence_probability: float
    final_silence_correction: float | None
    final_non_silence_correction: float | None


def read_mfa_metadata(source: Source) -> MfaMetadata:
    fields = _parse_document(decode_text(read_contents(source, MAX_METADATA_SIZE)))
    version = _get_field(fields, "version", Option("version", "0.9.0"))
    features = fields.get("features")
    if features == "mfcc+deltas":
        features = {"snip_edges": True}
    if not isinstance(features, dict):
        raise FormatError("'features' is missing or is not a mapping; is this an MFA acoustic model?")
    features = {_VERSION_1_NAMES.get(name, name): value for name, value in features.items()}
    if (feature_type := _get_field(features, "type", Option("type", "mfcc"))) != "mfcc":
        raise FormatError(f"the feature type is {feature_type[:80]!r}, expected 'mfcc'")
    pitch_config = None
    if _get_flag(features, "use_pitch", False):
        pitch_config = _translate_config(features, PITCH, _PITCH_NAMES)
        pitch_config["add_raw_log_pitch"] = not pitch_config["add_normalized_log_pitch"]
        pitch_config["add_delta_pitch"] |= _parse_version(version) < (2, 0, 6)
    probability = Option("probability", 0.5, minimum=0, maximum=1)
    correction = Option("correction", None, kind=float, minimum=0, maximum=1e6)
    return MfaMetadata(
        _get_phones(fields),
        _get_phone_ids(fields),
        _get_field(fields, "optional_silence_phone", Option("phone", "sil")),
        _get_field(fields, "oov_phone", Option("phone", "spn")),
        _translate_config(features, MFCC, _MFCC_NAMES),
        pitch_config,
        _translate_config(features, SPLICE, _SPLICE_NAMES),
        _get_flag(features, "uses_cmvn", True),
        _get_flag(features, "uses_speaker_adaptation", False) or version in ("0.9.0", "1.0.0"),
        _get_field(fields, "silence_probability", probability),
        _get_field(fields, "initial_silence_probability", probability),
        _get_field(fields, "final_silence_correction", correction) or None,
        _get_field(fields, "final_non_silence_correction", correction) or None,
    )


def _parse_document(text: str) -> dict[str, Any]:
    try:
        try:
            fields = json.loads(text)
        except ValueError:
            # This loader executes no tags, and keeps scalars as strings, so that the phone NO is not false.
            fields = yaml.load(text, yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError, ValueError, OverflowError) as error:
        reason = " ".join(str(error).split())[:200]
        raise FormatError(f"the metadata is neither JSON nor YAML ({reason})") from None
    if not isinstance(fields, dict):
        raise FormatError("the metadata is not a mapping; is this an MFA acoustic model?")
    return fields


def _parse_version(version: str) -> tuple[int, ...]:
    """Ignores the suffix of a pre-release, as in 2.0.0rc4."""
    return tuple(map(int, re.findall("[0-9]{1,9}", version)[:3]))


def _get_field(fields: Mapping[str, Any], name: str, option: Option) -> Any:
    """Returns the field `name` with the type and range of `option`, or the default of `option`."""
    if (value := fields.get(name)) in _NULLS:
        return option.default
    if isinstance(value, list | dict):
        raise FormatError(f"{name!r} is a collection, expected one value")
    try:
        return option.parse_text(str(value))
    except FormatError as error:
        raise error.with_context(repr(name)) from None


def _get_flag(fields: Mapping[str, Any], name: str, default: bool) -> bool:
    return bool(_get_field(fields, name, Option(name, default)))


def _translate_config(features: Mapping[str, Any], config_format: ConfigFormat, names: _Names) -> Config:
    config = config_format.get_defaults()
    for keyword, (name, default) in names.items():
        is_set = features.get(name) not in _NULLS
        config[keyword] = _get_field(features, name, config_format.options[keyword]) if is_set else default
    return config


def _get_phones(fields: Mapping[str, Any]) -> list[str]:
    # A YAML set is loaded as a mapping.
    phones = fields.get("phones", [])
    if not (isinstance(phones, list | dict) and all(map(_is_symbol, phones))):
        raise FormatError("'phones' is not a list of names without spaces")
    return list(phones)


def _get_phone_ids(fields: Mapping[str, Any]) -> dict[str, int]:
    mapping = fields.get("phone_mapping") or {}
    if not (isinstance(mapping, dict) and all(map(_is_symbol, mapping))):
        raise FormatError("'phone_mapping' is not a mapping from names to ids")
    return {name: _get_field(mapping, name, Option("id", 0, minimum=0)) for name in mapping}


def _is_symbol(value: object) -> bool:
    return isinstance(value, str) and value.split() == [value]
