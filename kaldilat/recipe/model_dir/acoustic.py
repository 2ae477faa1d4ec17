"""Loads the acoustic model of a layout, with its feature pipeline and frame rate."""

from typing import NamedTuple

from kaldilat.features.pipeline import FeaturePipeline
from kaldilat.hmm.topology import is_chain_topology
from kaldilat.loaders.acoustic_model import AcousticModel, read_acoustic_model
from kaldilat.nnet3.chunking import Chunking
from kaldilat.recipe.model_dir.feature_pipeline import load_feature_pipeline
from kaldilat.recipe.model_dir.layout import Layout
from kaldilat.recipe.model_dir.settings import find_subsampling

# The chunking of most recurrent recipes. Only bidirectional layers use the right context.
RECURRENT_CHUNKING = Chunking(
    frames_per_chunk=150,
    extra_left_context=50,
    extra_right_context=50,
    extra_left_context_initial=0,
    extra_right_context_final=0,
)


class AcousticSetup(NamedTuple):
    acoustic: AcousticModel
    pipeline: FeaturePipeline
    feature_files: list[str]
    chunking: Chunking
    is_chain: bool


def load_acoustic_setup(layout: Layout) -> AcousticSetup:
    acoustic = read_acoustic_model(layout.model_file)
    is_gmm = acoustic.gmms is not None
    pipeline, feature_files = load_feature_pipeline(
        layout, is_gmm=is_gmm, feature_dim=acoustic.feature_dim, ivector_dim=acoustic.ivector_dim
    )
    subsampling = find_subsampling(layout, acoustic.transitions, is_gmm=is_gmm)
    chunking = RECURRENT_CHUNKING if acoustic.is_recurrent else Chunking()
    return AcousticSetup(
        acoustic,
        pipeline._replace(subsampling=subsampling),
        feature_files,
        chunking._replace(frame_subsampling_factor=subsampling),
        is_chain=not is_gmm and (subsampling > 1 or is_chain_topology(acoustic.transitions.topology)),
    )
