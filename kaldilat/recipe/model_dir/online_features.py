"""Assembles a feature pipeline from the options of Kaldi's online2 programs, which name every file."""

from kaldilat.core.errors import KaldilatError
from kaldilat.features.ivectors import IvectorExtractor
from kaldilat.features.pipeline import FeaturePipeline
from kaldilat.formats.config import Config
from kaldilat.formats.model_configs import FBANK, IVECTORS, MFCC
from kaldilat.recipe.model_dir.base_features import add_pitch, load_spectrum
from kaldilat.recipe.model_dir.extractor import check_extractor_config, load_extractor
from kaldilat.recipe.model_dir.layout import ModelFiles
from kaldilat.recipe.model_dir.normalization import NO_CMVN, load_online_cmvn
from kaldilat.runtime.reporter import format_parameter


def load_online_features(
    config: Config, *, feature_dim: int, ivector_dim: int, is_greedy: bool = False
) -> FeaturePipeline:
    """`config` has the feature options of online.conf. `is_greedy` forces `greedy_ivector_extractor`."""
    files = ModelFiles()
    if (feature_type := config["feature_type"]) == "plp":
        raise KaldilatError(
            f"{format_parameter('feature_type')} is plp, which kaldilat does not compute; "
            "decode Kaldi's features with nnet3-latgen-faster-looped"
        )
    base = load_spectrum(files, config[f"{feature_type}_config"], MFCC if feature_type == "mfcc" else FBANK)
    if config["add_pitch"]:
        base = add_pitch(files, base, list(filter(None, [config["online_pitch_config"]])))
    if base.dimension != feature_dim:
        raise KaldilatError(
            f"the model takes features of {feature_dim} dimensions, but {base.name} gives {base.dimension}"
        )
    cmvn = NO_CMVN
    if config["cmvn_config"]:
        if not config["global_cmvn_stats"]:
            raise KaldilatError(
                f"{format_parameter('cmvn_config')} needs {format_parameter('global_cmvn_stats')}"
            )
        cmvn = load_online_cmvn(files, config["cmvn_config"], config["global_cmvn_stats"], feature_dim)
    extractor = None
    if path := config["ivector_extraction_config"]:
        extractor = _load_extractor(files, path, is_greedy)
        if (extractor.dimension, extractor.feature_dim) != (ivector_dim, base.spectrum.dimension):
            raise KaldilatError(
                f"{path!r} gives i-vectors of {extractor.dimension} dimensions from features of "
                f"{extractor.feature_dim}, but the model takes {ivector_dim} and {base.spectrum.dimension}"
            )
    elif ivector_dim:
        raise KaldilatError(
            f"the model takes i-vectors, so it needs {format_parameter('ivector_extraction_config')}"
        )
    return FeaturePipeline(base.spectrum, base.pitch, cmvn, None, extractor)


def _load_extractor(files: ModelFiles, path: str, is_greedy: bool) -> IvectorExtractor:
    config = files.read_config(IVECTORS, path)
    check_extractor_config(config, path)
    config["greedy_ivector_extractor"] |= is_greedy
    return load_extractor(files, config)
