"""Targets for the files that define a model's features: configs, and the parts of an i-vector extractor."""

import struct

import numpy as np

from kaldilat.features.cmvn import Cmvn
from kaldilat.features.extraction import Lda, Pitch, Spectrum
from kaldilat.features.ivectors import IvectorExtractor, IvectorSettings
from kaldilat.formats.ivector import read_cmvn_stats, read_subspace, read_transform, read_ubm
from kaldilat.formats.model_configs import CMVN, FBANK, IVECTORS, MFCC_PROGRAM, ONLINE_NNET3_DECODING, PITCH
from kaldilat.formats.subsampling import read_subsampling_factor
from kaldilat.formats.word_list import format_word_list, read_plain_text, read_word_list
from tests.support.lattices import make_source
from tests.support.recordings import make_extractor_files

SAMPLES = np.random.default_rng(0).uniform(-0.1, 0.1, 1200).astype(np.float32)
FEATURES = np.random.default_rng(0).normal(0, 10, (6, 2)).astype(np.float32)
TEXTS = {
    name: text.encode() for name, text in make_extractor_files(2, 2, num_gaussians=3, ivector_dim=2).items()
}
READERS = {
    "final.ie": read_subspace,
    "final.dubm": read_ubm,
    "final.mat": read_transform,
    "global_cmvn.stats": read_cmvn_stats,
}
COMPONENTS = {name: read(make_source(TEXTS[name])) for name, read in READERS.items()}


def encode_array(type_token, values, shape=None):
    values = np.asarray(values, "<f8" if type_token.startswith(b"D") else "<f4")
    return (
        type_token
        + b" "
        + b"".join(struct.pack("<bi", 4, size) for size in shape or values.shape)
        + values.tobytes()
    )


def encode_subspace(projections, precisions, offset):
    head = (
        b"\0B<IvectorExtractor> <w> "
        + encode_array(b"DM", np.zeros((0, 0)))
        + b"<w_vec> "
        + encode_array(b"DV", [1, 1, 1])
    )
    matrices = b"<M> \4\3\0\0\0" + b"".join(encode_array(b"DM", matrix) for matrix in projections)
    triangles = b"<SigmaInv> " + b"".join(
        encode_array(b"DP", matrix[np.tril_indices(2)], [2]) for matrix in precisions
    )
    return (
        head
        + matrices
        + triangles
        + b"<IvectorOffset> "
        + struct.pack("<bd", 8, offset)
        + b"</IvectorExtractor> "
    )


def encode_ubm(weights, means, precisions):
    parts = [
        b"\0B<DiagGMM> <WEIGHTS> ",
        encode_array(b"FV", weights),
        b"<MEANS_INVVARS> ",
        encode_array(b"FM", means),
    ]
    return b"".join([*parts, b"<INV_VARS> ", encode_array(b"FM", precisions), b"</DiagGMM> "])


def make_extractor_target(name, binary_form):
    def parse_input(data):
        subspace, ubm, matrix, stats = (COMPONENTS | {name: READERS[name](make_source(data))}).values()
        settings = IvectorSettings(*(IVECTORS.get_defaults()[field] for field in IvectorSettings._fields))
        return IvectorExtractor(subspace, ubm, Lda(matrix, 1, 1), Cmvn(global_stats=stats), settings)

    def extract_ivector(extractor):
        if extractor.feature_dim == FEATURES.shape[1]:
            assert np.isfinite(
                extractor.estimate(extractor.accumulate(FEATURES, extractor.create_stats()))
            ).all()

    return [TEXTS[name], binary_form], parse_input, [extract_ivector]


def make_config_target(config_format, build_object, operation):
    """One sample sets every option. The others set one each, so that mutations often leave them readable."""
    lines = [f"--{name}= {value}\n".encode() for name, value in config_format.get_defaults().items()]

    def parse_input(data):
        return build_object(config_format.get_defaults() | config_format.read(make_source(data)))

    return [b"# comment\n" + b"".join(lines), *lines], parse_input, [operation]


def compute_features(spectrum):
    assert spectrum.compute(SAMPLES).shape[1] == spectrum.dimension


def append_pitch(pitch):
    assert pitch.append(FEATURES, SAMPLES).shape[1] == FEATURES.shape[1] + pitch.dimension


MODEL_FILE_TARGETS = {
    "word-list": (
        ["# names\nNew York\nR2 = /AA R T UW/ # a robot\nNguyễn\twin\n".encode()],
        lambda data: read_word_list(make_source(data)),
        [format_word_list],
    ),
    "plain-text": (
        [b"One line,\nwrapped.\n\nAnother.\n"],
        lambda data: read_plain_text(make_source(data)),
        [len],
    ),
    "ivector-extractor": make_extractor_target("final.ie", encode_subspace(*COMPONENTS["final.ie"])),
    "ubm": make_extractor_target("final.dubm", encode_ubm(*COMPONENTS["final.dubm"])),
    "lda": make_extractor_target("final.mat", b"\0B" + encode_array(b"FM", COMPONENTS["final.mat"])),
    "cmvn-stats": make_extractor_target(
        "global_cmvn.stats", b"\0B" + encode_array(b"DM", COMPONENTS["global_cmvn.stats"])
    ),
    "mfcc-config": make_config_target(MFCC_PROGRAM, Spectrum, compute_features),
    "fbank-config": make_config_target(FBANK, Spectrum, compute_features),
    "pitch-config": make_config_target(
        PITCH, lambda config: Pitch(config, Spectrum(MFCC_PROGRAM.get_defaults())), append_pitch
    ),
    "subsampling": (
        [b"3\n", b"frame_subsampling_factor 3\nlangs default\n"],
        lambda data: read_subsampling_factor(make_source(data)),
        [str],
    ),
    "decoding-config": make_config_target(ONLINE_NNET3_DECODING, dict, len),
    "cmvn-opts": (
        [b"--config=conf/cmvn.conf --norm-vars=true --reverse=false --skip-dims=1:2\n"],
        lambda data: CMVN.read_arguments(make_source(data)),
        [len],
    ),
}
