"""fMLLR transforms against known distortions, the definition of their objective, and Kaldi's programs."""

import numpy as np
import pytest

from kaldilat.core.errors import KaldilatError
from kaldilat.features.fmllr import FmllrStats, apply_transform
from kaldilat.hmm.gmm import DiagonalGmms
from kaldilat.loaders.acoustic_model import read_acoustic_model
from tests.support.recordings import parse_matrices, read_demo_features, scale_gmms
from tests.support.shell import DEMO

DIMENSION = 5
NUM_PDFS = 12


def make_gmms(means, deviations):
    """The arguments have the axes pdf, Gaussian and dimension."""
    gmms = DiagonalGmms(means.shape[2])
    for pdf_means, precisions in zip(means, deviations**-2, strict=True):
        parts = np.full(len(pdf_means), 1 / len(pdf_means)), pdf_means * precisions, precisions
        gmms.add_pdf(*(part.astype(np.float32).ravel().data for part in parts))
    return gmms


def draw_frames(seed, num_frames):
    """Returns the means and deviations of random single Gaussians, and frames of them with their pdfs."""
    random = np.random.default_rng(seed)
    means = random.normal(0, 3, (NUM_PDFS, 1, DIMENSION))
    deviations = random.uniform(0.5, 1.5, means.shape)
    pdfs = random.integers(NUM_PDFS, size=num_frames)
    return means, deviations, random.normal(means[pdfs, 0], deviations[pdfs, 0]).astype(np.float32), pdfs


def estimate_transform(gmms, features, pdfs, weights=None, **options):
    stats = FmllrStats(gmms)
    stats.accumulate(features, pdfs, np.ones(len(pdfs)) if weights is None else weights, **options)
    return stats.estimate()


@pytest.mark.parametrize("seed", range(5))
def test_an_affine_distortion_is_undone(seed):
    means, deviations, features, pdfs = draw_frames(seed, 20_000)
    distortion = np.eye(DIMENSION, DIMENSION + 1) + np.random.default_rng(seed).normal(0, 0.3, (5, 6))
    distorted = apply_transform(features, distortion.astype(np.float32))
    transform = estimate_transform(make_gmms(means, deviations), distorted, pdfs)
    assert np.abs(apply_transform(distorted, transform) - features).mean() < 0.03


@pytest.mark.parametrize("seed", range(5))
def test_the_gradient_of_the_weighted_likelihood_is_zero(seed):
    means, deviations, features, pdfs = draw_frames(seed, 1500)
    features, weights = features**3 / 20, np.random.default_rng(seed).choice([0, 0.3, 1], len(pdfs))
    transform = estimate_transform(make_gmms(means, deviations), features, pdfs, weights)
    residuals = (means[pdfs, 0] - apply_transform(features, transform)) / deviations[pdfs, 0] ** 2
    gradient = (weights * residuals.T) @ np.column_stack([features, np.ones(len(pdfs))]) / weights.sum()
    gradient[:, :-1] += np.linalg.inv(transform[:, :-1]).T
    np.testing.assert_allclose(gradient, 0, atol=1e-3)


def test_a_frame_may_have_several_pdfs():
    means, deviations, features, pdfs = draw_frames(0, 700)
    gmms, frames = make_gmms(means, deviations), np.tile(np.arange(700), 2)
    pdfs, weights = np.concatenate([pdfs, pdfs[::-1]]), np.repeat([0.9, 0.1], 700)
    expected = estimate_transform(gmms, features[frames], pdfs, weights)
    actual = estimate_transform(gmms, features, pdfs, weights, frames=frames)
    np.testing.assert_allclose(actual, expected, atol=1e-4)


@pytest.mark.parametrize(("num_frames", "has_transform"), [(0, False), (500, False), (501, True)])
def test_too_few_frames_give_no_transform(num_frames, has_transform):
    means, deviations, features, pdfs = draw_frames(0, num_frames)
    assert (estimate_transform(make_gmms(means, deviations), features, pdfs) is not None) == has_transform


@pytest.mark.parametrize("factor", [0, 2])
def test_linearly_dependent_features_give_no_transform(factor):
    means, deviations, features, pdfs = draw_frames(0, 1000)
    features[:, 0] = factor * features[:, 1] + 1
    assert estimate_transform(make_gmms(means, deviations), features, pdfs) is None


def test_invalid_arguments_are_refused():
    means, deviations, features, pdfs = draw_frames(0, 10)
    gmms = make_gmms(means, deviations)
    with pytest.raises(ValueError, match="pdfs below 12"):
        estimate_transform(gmms, features, pdfs + NUM_PDFS)
    with pytest.raises(ValueError, match=r"expected \(10, 5\)"):
        estimate_transform(gmms, features[:, 1:], pdfs)
    with pytest.raises(KaldilatError, match="the size of a mixture"):
        estimate_transform(gmms, features, pdfs, alignment_gmms=make_gmms(means[1:], deviations[1:]))


@pytest.mark.parametrize("has_alignment_model", [False, True])
def test_same_transform_as_kaldi(kaldi, has_alignment_model):
    features = read_demo_features()
    kaldi.write("final.mdl", scale_gmms(DEMO / "final.mdl", 1.3))
    kaldi.write("spk2utt", f"speaker {' '.join(features)}\n")
    kaldi("""
        gunzip -c $DEMO/lat.1.gz | lattice-to-post --acoustic-scale=0.08 ark:- ark:- |
          weight-silence-post 0.01 $(cat $DEMO/silence.csl) final.mdl ark:- ark:post.ark
        post-to-pdf-post final.mdl ark:post.ark ark,t:pdfs.txt
    """)
    arguments = "--spk2utt=ark:spk2utt final.mdl ark:$DEMO/feats.ark ark:- ark,t:-"
    command = (
        "gmm-post-to-gpost --rand-prune=0 $DEMO/final.mdl ark:$DEMO/feats.ark ark:post.ark ark:- | "
        f"gmm-est-fmllr-gpost {arguments}"
        if has_alignment_model
        else f"gmm-est-fmllr {arguments} <post.ark"
    )
    (expected,) = parse_matrices(kaldi(command).out)
    stats = FmllrStats(read_acoustic_model(str(kaldi.directory / "final.mdl")).gmms)
    alignment_gmms = read_acoustic_model(str(DEMO / "final.mdl")).gmms if has_alignment_model else None
    for line in kaldi.read("pdfs.txt").splitlines():
        key, *groups = line.replace("]", "").split("[")
        entries = [np.array(group.split(), float).reshape(-1, 2) for group in groups]
        frames = np.arange(len(entries)).repeat(list(map(len, entries)))
        pdfs, weights = np.concatenate(entries).T
        stats.accumulate(
            features[key.strip()], pdfs.astype(int), weights, frames=frames, alignment_gmms=alignment_gmms
        )
    np.testing.assert_allclose(stats.estimate(), expected, atol=2e-3)
