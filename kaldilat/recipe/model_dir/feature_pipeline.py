"""Assembles the feature pipeline that a model was trained with, from its directory or its recipe."""

from kaldilat.core.errors import FormatError, KaldilatError
from kaldilat.features.extraction import Deltas, Lda, UnknownSpectrum
from kaldilat.features.pipeline import FeaturePipeline
from kaldilat.formats.ivector import read_transform
from kaldilat.formats.model_configs import DELTAS, DELTAS_PROGRAM, SPLICE
from kaldilat.recipe.model_dir.base_features import select_features
from kaldilat.recipe.model_dir.extractor import find_extractor_config, load_extractor
from kaldilat.recipe.model_dir.layout import Layout, Program
from kaldilat.recipe.model_dir.normalization import load_model_cmvn
from kaldilat.runtime.reporter import format_parameter


def load_feature_pipeline(
    layout: Layout, *, is_gmm: bool, feature_dim: int, ivector_dim: int
) -> tuple[FeaturePipeline, list[str]]:
    """Returns the feature pipeline of a model with these input dimensions, and its main files for the log."""
    transform = _load_transform(layout) if is_gmm else None
    base = select_features(layout, transform, feature_dim)
    cmvn = load_model_cmvn(layout, base, is_gmm=is_gmm)
    if not ivector_dim:
        if layout.options.ivector_extractor:
            parameter = format_parameter("ivector_extractor")
            raise KaldilatError(f"{layout.model_file!r} takes no i-vectors, so omit {parameter}")
        return FeaturePipeline(base.spectrum, base.pitch, cmvn, transform, None), base.files
    config = find_extractor_config(layout)
    extractor, path = load_extractor(layout, config), config["ivector_extractor"]
    has_feature_dim = extractor.feature_dim in (base.spectrum.dimension, base.dimension)
    if isinstance(base.spectrum, UnknownSpectrum):
        has_feature_dim = extractor.feature_dim <= base.dimension
    if extractor.dimension != ivector_dim or not has_feature_dim:
        raise KaldilatError(
            f"{path!r} makes i-vectors of {extractor.dimension} dimensions from features of "
            f"{extractor.feature_dim}, but the model takes {ivector_dim} and {base.dimension}; "
            f"name its own extractor's directory with {format_parameter('ivector_extractor')}"
        )
    return FeaturePipeline(base.spectrum, base.pitch, cmvn, transform, extractor), [*base.files, path]


def _load_transform(layout: Layout) -> Deltas | Lda | None:
    """As in steps/decode.sh, a GMM with a final.mat takes LDA features, and any other takes deltas."""
    if layout.program is Program.ONLINE_GMM:
        return _load_online_transform(layout)
    if matrix_file := layout.find_model_file("final.mat"):
        splice_config = layout.read_arguments(SPLICE, layout.find_model_file("splice_opts", "splice.conf"))
        return Lda(layout.parse_file(matrix_file, read_transform), **splice_config)
    return Deltas(**layout.read_arguments(DELTAS_PROGRAM, layout.find_model_file("delta_opts")))


def _load_online_transform(layout: Layout) -> Deltas | Lda | None:
    adds_deltas, splices = layout.config.get("add_deltas"), layout.config.get("splice_feats")
    matrix_file = layout.resolve_option("lda_matrix")
    if (adds_deltas and matrix_file) or (splices and not matrix_file):
        raise FormatError(
            f"{layout.config_file!r}: --lda-matrix is required with --splice-feats, "
            "and is not supported with --add-deltas"
        )
    if adds_deltas:
        return Deltas(**layout.read_config(DELTAS, layout.resolve_option("delta_config")))
    if not matrix_file:
        return None
    matrix = layout.parse_file(matrix_file, read_transform)
    if not splices:
        return Lda(matrix, left_context=0, right_context=0)
    return Lda(matrix, **layout.read_config(SPLICE, layout.resolve_option("splice_config")))
