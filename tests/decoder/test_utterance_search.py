"""One search workspace on a sequence of graphs, with scores on demand, against the ordinary decoder."""

import math

import numpy as np
import pytest

from kaldilat.core.builds import import_fastest_build
from kaldilat.decoder.decode import Decoder
from kaldilat.decoder.scores import GmmScores, MatrixScores, StoredScores, StreamedScores
from kaldilat.decoder.utterance_search import UtteranceSearch
from kaldilat.formats.fst import encode_fst
from kaldilat.hmm import gmm_window
from kaldilat.hmm.gmm import DiagonalGmms
from tests.support.graphs import UNPRUNED, format_graph, make_random_graph
from tests.support.lattices import list_all_paths, parse_fst


def make_streamed_scores(matrix):
    return StreamedScores(iter([matrix[:1], matrix[1:]]), *matrix.shape)


def make_stored_scores(matrix):
    return StoredScores(make_streamed_scores(matrix), range(matrix.shape[1]))


def make_random_gmms(rng, dimension, sizes):
    gmms = DiagonalGmms(dimension)
    for size in sizes:
        parts = rng.random(size), rng.normal(size=size * dimension), 0.1 + rng.random(size * dimension)
        gmms.add_pdf(*(memoryview(part.astype(np.float32)) for part in parts))
    return gmms


@pytest.mark.parametrize("make_scores", [MatrixScores, make_streamed_scores, make_stored_scores])
def test_a_reused_search_gives_the_decoders_lattices(make_scores):
    search, num_paths = UtteranceSearch(None), 0
    for seed in range(150):
        matrix = (np.random.default_rng(seed).integers(-8, 0, (5, 3)) / 4).astype(np.float32)
        settings = UNPRUNED._replace(
            beam=[1, 2, math.inf][seed % 3], lattice_beam=[0, 1.5][seed % 2], min_active=seed % 5
        )
        graph = parse_fst(format_graph(*make_random_graph(seed)))
        encoded = encode_fst(graph)
        actual = search.decode(graph, make_scores(matrix), settings)
        assert encode_fst(graph) == encoded
        expected = Decoder(graph, None, settings).decode(MatrixScores(matrix))
        assert actual.reached_final == expected.reached_final
        assert list_all_paths(actual.lattice) == list_all_paths(expected.lattice)
        num_paths += len(list_all_paths(actual.lattice))
    assert num_paths > 150


@pytest.mark.parametrize("dimension", [1, 4, 7, 40])
@pytest.mark.parametrize("num_frames", [1, 7, 8, 9, 30])
def test_gmm_scores_on_demand_equal_the_matrix_products(dimension, num_frames):
    """Each search follows a random sequence of pdfs, and the second starts with the first one's cache."""
    rng = np.random.default_rng(dimension * num_frames)
    gmms = make_random_gmms(rng, dimension, [1, 2, 33])
    features = (3 * rng.normal(size=(num_frames, dimension))).astype(np.float32)
    expected, scores = gmms.compute_log_likelihoods(features), GmmScores(gmms, features)
    for pdfs in rng.integers(3, size=(2, num_frames)):
        arcs = [(frame, frame + 1, pdf + 1, 0, 0) for frame, pdf in enumerate(pdfs)]
        graph = parse_fst(format_graph(arcs, {num_frames: 0}))
        (path,) = list_all_paths(UtteranceSearch(None).decode(graph, scores, UNPRUNED).lattice)
        assert path.cost == pytest.approx(-expected[range(num_frames), pdfs].sum(), rel=1e-5, abs=1e-3)


@pytest.mark.parametrize("dimension", [1, 7, 40])
def test_both_builds_of_the_gmm_kernel_give_identical_scores(dimension, monkeypatch):
    if import_fastest_build(gmm_window.__name__) is gmm_window:
        pytest.skip("the processor has no AVX2")
    rng = np.random.default_rng(dimension)
    gmms = make_random_gmms(rng, dimension, [1, 2, 33])
    features = (3 * rng.normal(size=(5, dimension))).astype(np.float32)

    def list_paths():
        graph = parse_fst("0 0 1 0; 0 0 2 0; 0 0 3 0; 0")
        return list_all_paths(
            UtteranceSearch(None).decode(graph, GmmScores(gmms, features), UNPRUNED).lattice
        )

    expected = list_paths()
    monkeypatch.setattr("kaldilat.core.builds._modules", {gmm_window.__name__: gmm_window})
    assert list_paths() == expected
    assert len(expected) == 3**5


def test_a_gmm_score_that_overflows_to_minus_infinity_ends_its_paths():
    gmms = DiagonalGmms(1)
    gmms.add_pdf(*(memoryview(np.array([value], np.float32)) for value in (1, 0, 1e30)))
    scores = GmmScores(gmms, np.array([[0], [1e14]], np.float32))
    assert not UtteranceSearch(None).decode(parse_fst("0 0 1 0; 0"), scores, UNPRUNED).reached_final
