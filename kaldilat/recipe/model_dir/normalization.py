"""Loads the CMVN that a layout's program applies to the input of the acoustic model."""

import numpy as np

from kaldilat.core.errors import FormatError, KaldilatError
from kaldilat.features.cmvn import Cmvn, CmvnStats
from kaldilat.formats.config import Config
from kaldilat.formats.ivector import read_cmvn_stats
from kaldilat.formats.model_configs import CMVN, ONLINE_CMVN
from kaldilat.recipe.model_dir.base_features import BaseFeatures
from kaldilat.recipe.model_dir.layout import Layout, ModelFiles, Program

NO_CMVN = Cmvn(norm_means=False)


def load_model_cmvn(layout: Layout, base: BaseFeatures, *, is_gmm: bool) -> Cmvn:
    """Vosk and the nnet3 programs take no GMM, so in their layouts a GMM follows steps/decode.sh."""
    if layout.program is Program.ONLINE_GMM:
        return _load_online_gmm_cmvn(layout, base)
    if layout.program is Program.ONLINE_NNET3 and not is_gmm:
        if not (config_file := layout.resolve_option("cmvn_config")):
            return NO_CMVN
        stats_file = _require_stats_file(layout, layout.resolve_option("global_cmvn_stats"))
        return load_online_cmvn(layout, config_file, stats_file, base.dimension)
    stats_file = layout.find_model_file("global_cmvn.stats")
    if layout.program is Program.VOSK and not is_gmm:
        if stats_file:
            return Cmvn(global_stats=_read_stats(layout, stats_file, base.dimension))
        # A flat directory without statistics may as well be a recipe's, so its cmvn_opts is read below.
        if layout.is_vosk_v2:
            return NO_CMVN
    options_file = layout.find_model_file("cmvn_opts")
    if not (options_file or is_gmm):
        return NO_CMVN
    if is_gmm or not layout.record_file(layout.find_model_file("online_cmvn")):
        return build_cmvn(layout.read_arguments(CMVN, options_file), options_file, base.dimension)
    stats = _read_stats(layout, _require_stats_file(layout, stats_file), base.dimension)
    return build_cmvn(layout.read_arguments(ONLINE_CMVN, options_file), options_file, base.dimension, stats)


def load_online_cmvn(files: ModelFiles, config_file: str, stats_file: str, dimension: int) -> Cmvn:
    stats = _read_stats(files, stats_file, dimension)
    return build_cmvn(files.read_config(ONLINE_CMVN, config_file), config_file, dimension, stats)


def build_cmvn(config: Config, config_file: str, dimension: int, stats: CmvnStats | None = None) -> Cmvn:
    """Validates `config`, which was read from `config_file`, for features of `dimension` columns."""
    columns = {str(column): column for column in range(dimension)}
    skipped = [text.strip() for text in config["skip_dims"].split(":") if text]
    if not columns.keys() >= set(skipped):
        raise FormatError(f"{config_file!r}: --skip-dims should be like 13:14:15, and below {dimension}")
    if config["norm_vars"] and not config["norm_means"]:
        raise FormatError(f"{config_file!r}: --norm-vars=true needs --norm-means=true")
    return Cmvn(**config, global_stats=stats)._replace(skip_dims=tuple(columns[text] for text in skipped))


def _load_online_gmm_cmvn(layout: Layout, base: BaseFeatures) -> Cmvn:
    """Pitch is appended after normalization, so the statistics may have its columns or lack them."""
    spectrum_dim = base.spectrum.dimension
    stats_file = _require_stats_file(layout, layout.resolve_option("global_cmvn_stats"))
    stats = _read_stats(layout, stats_file, spectrum_dim, base.dimension)
    padding = np.zeros((2, base.dimension + 1 - stats.shape[1]))
    stats = np.hstack([stats[:, :-1], padding, stats[:, -1:]])
    config_file = layout.resolve_option("cmvn_config")
    cmvn = build_cmvn(layout.read_config(ONLINE_CMVN, config_file), config_file, base.dimension, stats)
    return cmvn._replace(skip_dims=(*cmvn.skip_dims, *range(spectrum_dim, base.dimension)))


def _require_stats_file(layout: Layout, path: str) -> str:
    if not path:
        raise KaldilatError(f"{layout.root!r} is set up for online CMVN, but has no global_cmvn.stats")
    return path


def _read_stats(files: ModelFiles, path: str, *dimensions: int) -> CmvnStats:
    stats = files.parse_file(path, read_cmvn_stats)
    if stats.shape[1] - 1 not in dimensions:
        raise FormatError(f"{path!r} has {stats.shape[1] - 1} feature dimensions, expected {dimensions[-1]}")
    return stats
