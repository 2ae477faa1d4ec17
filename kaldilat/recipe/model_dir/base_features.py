"""Selects the configs of a model's MFCC or filterbank features, and of its pitch features."""

import os
from typing import NamedTuple

from kaldilat.core.errors import FormatError, KaldilatError
from kaldilat.features.extraction import Deltas, Lda, Pitch, Spectrum, UnknownSpectrum
from kaldilat.formats.config import ConfigFormat
from kaldilat.formats.model_configs import FBANK, FBANK_PROGRAM, MFCC, MFCC_PROGRAM, PITCH
from kaldilat.recipe.model_dir.layout import Layout, ModelFiles, Program, glob_files
from kaldilat.recipe.settings import load_file
from kaldilat.runtime.reporter import format_parameter

# An empty path stands for Kaldi's defaults.
type SpectrumConfig = tuple[str, ConfigFormat]


class BaseFeatures[S: Spectrum | UnknownSpectrum = Spectrum | UnknownSpectrum](NamedTuple):
    files: list[str]
    spectrum: S
    pitch: Pitch | None

    @property
    def dimension(self) -> int:
        return self.spectrum.dimension + (self.pitch.dimension if self.pitch else 0)

    @property
    def name(self) -> str:
        return " with ".join(self.files) or "Kaldi's default config"


def select_features(layout: Layout, transform: Deltas | Lda | None, feature_dim: int) -> BaseFeatures:
    """Returns the features that have `feature_dim` dimensions after `transform`.

    Stored features need no config, so the failure to find one is deferred by an `UnknownSpectrum`.
    """
    try:
        return BaseFeatures(*_select_configured_features(layout, transform, feature_dim))
    except FormatError:
        raise
    except KaldilatError as error:
        options = layout.options
        has_override = options.mfcc_config or options.fbank_config or options.pitch_config
        dimension = transform.get_input_dim(feature_dim) if transform else feature_dim
        is_consistent = not transform or transform.get_output_dim(dimension) == feature_dim
        # An online directory names its own configs, so it is incomplete without them.
        if has_override or layout.is_online or not is_consistent:
            raise
        return BaseFeatures([], UnknownSpectrum(dimension, str(error)), None)


def _select_configured_features(
    layout: Layout, transform: Deltas | Lda | None, feature_dim: int
) -> BaseFeatures[Spectrum]:
    """The config that the user names, or else the one that the layout's program reads, is tried first.

    A recipe does not record which of its configs a model was trained with, so all are then candidates.
    """
    override = _get_override(layout)
    configs = override or _find_program_config(layout)
    candidates, matches = _match_features(layout, configs, transform, feature_dim)
    if not (matches or override) and (configs := _find_all_configs(layout)):
        candidates, matches = _match_features(layout, configs, transform, feature_dim)
        _check_recipe_data(layout, matches)
    if not candidates:
        raise _make_missing_config_error(layout)
    parameters = (
        f"{format_parameter('mfcc_config')}, {format_parameter('fbank_config')} or "
        f"{format_parameter('pitch_config')}"
    )
    if not matches:
        dimensions = ", ".join(f"{features.name} gives {features.dimension}" for features in candidates)
        step = " after LDA" if isinstance(transform, Lda) else " with deltas" if transform else ""
        raise KaldilatError(
            f"{layout.model_file!r} takes features of {feature_dim} dimensions{step}, but {dimensions}; "
            f"name the right file with {parameters}"
        )
    if len({repr([base.spectrum.config, base.pitch and base.pitch.config]) for base in matches}) > 1:
        names = "; ".join(features.name for features in matches)
        raise KaldilatError(f"several configs fit the model ({names}); choose with {parameters}")
    return matches[0]


def _match_features(
    layout: Layout, configs: list[SpectrumConfig], transform: Deltas | Lda | None, feature_dim: int
) -> tuple[list[BaseFeatures[Spectrum]], list[BaseFeatures[Spectrum]]]:
    """Returns the features that `configs` define, and those that give `feature_dim`, with pitch if needed."""

    def has_feature_dim(features: BaseFeatures[Spectrum]) -> bool:
        return feature_dim == (
            transform.get_output_dim(features.dimension) if transform else features.dimension
        )

    candidates = [load_spectrum(layout, *config) for config in configs]
    requires_pitch = layout.options.pitch_config or layout.config.get("add_pitch")
    if not requires_pitch and (matches := list(filter(has_feature_dim, candidates))):
        return candidates, matches
    with_pitch = [
        add_pitch(layout, base, paths) for base in candidates for paths in _find_pitch_configs(layout)
    ]
    return with_pitch if requires_pitch else candidates, list(filter(has_feature_dim, with_pitch))


def _check_recipe_data(layout: Layout, matches: list[BaseFeatures[Spectrum]]) -> None:
    """Refuses `matches` if the recipe computed PLP features, which have the dimension of MFCCs, instead.

    steps/make_plp.sh and its siblings copy their config into the data directory.
    """
    if not (matches and (recipe := layout.find_recipe())):
        return
    if not (plp_configs := glob_files(recipe, "data*/*/conf/plp.conf")):
        return
    used_configs = set(
        map(load_file, glob_files(recipe, "data*/*/conf/mfcc.conf", "data*/*/conf/fbank.conf"))
    )
    if not any(load_file(features.files[0]) in used_configs for features in matches):
        raise KaldilatError(
            f"{os.path.normpath(plp_configs[0])!r} shows that the recipe uses PLP features, which kaldilat "
            f"does not compute; if the model takes those of {matches[0].files[0]!r}, name that file with "
            f"{format_parameter('mfcc_config')} or {format_parameter('fbank_config')}"
        )


def _get_override(layout: Layout) -> list[SpectrumConfig]:
    mfcc_config, fbank_config = layout.options.mfcc_config, layout.options.fbank_config
    if mfcc_config and fbank_config:
        raise KaldilatError(f"{format_parameter('mfcc_config')} excludes {format_parameter('fbank_config')}")
    overrides = [(mfcc_config, MFCC_PROGRAM), (fbank_config, FBANK_PROGRAM)]
    return [(path, config_format) for path, config_format in overrides if path]


def _find_program_config(layout: Layout) -> list[SpectrumConfig]:
    """Returns the one config that the layout's program reads; none for a recipe."""
    if layout.is_online:
        if (feature_type := layout.config.get("feature_type", "mfcc")) == "plp":
            raise _make_plp_error(layout)
        return [(layout.resolve_option(f"{feature_type}_config"), MFCC if feature_type == "mfcc" else FBANK)]
    if layout.program is Program.VOSK:
        for name, config_format in (("mfcc.conf", MFCC), ("fbank.conf", FBANK)):
            if path := layout.find_vosk_config(name):
                return [(path, config_format)]
    return []


def _find_all_configs(layout: Layout) -> list[SpectrumConfig]:
    paths = _match_nearest_configs(layout, "mfcc*.conf", "fbank*.conf")
    return [(path, MFCC_PROGRAM if os.path.basename(path)[0] == "m" else FBANK_PROGRAM) for path in paths]


def _find_pitch_configs(layout: Layout) -> list[list[str]]:
    """Returns lists of files, since GMM recipes configure the post-processing in a second file."""
    if layout.options.pitch_config:
        return [[layout.options.pitch_config]]
    if layout.config.get("add_pitch"):
        options = ("online_pitch_config", "pitch_config", "pitch_process_config")
        return [[path for option in options if (path := layout.resolve_option(option))]]
    if layout.program is Program.VOSK and (path := layout.find_vosk_config("pitch.conf")):
        return [[path]]
    return [[path] for path in _match_nearest_configs(layout, "pitch.conf", "online_pitch.conf")]


def _match_nearest_configs(layout: Layout, *patterns: str) -> list[str]:
    directories = [os.path.join(layout.root, "conf"), layout.root]
    if recipe := layout.find_recipe():
        directories.append(os.path.normpath(os.path.join(recipe, "conf")))
    return next(filter(None, (glob_files(directory, *patterns) for directory in directories)), [])


def load_spectrum(files: ModelFiles, path: str, config_format: ConfigFormat) -> BaseFeatures[Spectrum]:
    config = files.read_config(config_format, path)
    try:
        return BaseFeatures([path] if path else [], Spectrum(config), None)
    except FormatError as error:
        raise error.with_context(repr(path)) from None


def add_pitch(files: ModelFiles, base: BaseFeatures[Spectrum], paths: list[str]) -> BaseFeatures[Spectrum]:
    config = files.read_config(PITCH, *paths)
    try:
        return BaseFeatures(base.files + paths, base.spectrum, Pitch(config, base.spectrum))
    except FormatError as error:
        raise error.with_context(" with ".join(map(repr, base.files + paths))) from None


def _make_missing_config_error(layout: Layout) -> KaldilatError:
    if _match_nearest_configs(layout, "plp*.conf"):
        return _make_plp_error(layout)
    return KaldilatError(
        f"found no mfcc.conf or fbank.conf in {layout.root!r}, its conf directory or its recipe's; "
        f"name the one that the model was trained with by {format_parameter('mfcc_config')} or "
        f"{format_parameter('fbank_config')}"
    )


def _make_plp_error(layout: Layout) -> KaldilatError:
    return KaldilatError(
        f"{layout.root!r} takes PLP features, which kaldilat does not compute; "
        "decode Kaldi's features with gmm-latgen-faster or nnet3-latgen-faster"
    )
