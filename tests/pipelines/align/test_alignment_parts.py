"""The components of forced alignment, against brute force."""

import itertools
import math
import random

import numpy as np
import pytest

from kaldilat.algorithms.probabilities.frame_consensus import find_consensus_path
from kaldilat.decoder.decode import Decoder, SearchSettings
from kaldilat.decoder.scores import MatrixScores
from kaldilat.features.segmentation import split_frames
from kaldilat.formats.transition_model import read_transition_model
from kaldilat.formats.tree import read_tree
from kaldilat.g2p.neighbors import NeighborIndex
from kaldilat.hmm.filler_phone import add_filler_phone
from kaldilat.hmm.gmm import DiagonalGmms
from kaldilat.hmm.gmm_summary import GmmSummary
from kaldilat.pipelines.align.anchors import find_anchors
from kaldilat.tables.inputs import read_file
from tests.support import fixtures
from tests.support.lattices import list_all_paths
from tests.support.shell import DEMO


@pytest.mark.parametrize("seed", range(10))
def test_the_consensus_path_has_the_most_expected_correct_frames(seed):
    scores = np.random.default_rng(seed).normal(size=(5, fixtures.MODEL.num_pdfs)).astype(np.float32)
    lattice = Decoder(fixtures.GRAPH, fixtures.MODEL, SearchSettings(1)).decode(MatrixScores(scores)).lattice
    paths, phones = list_all_paths(lattice), np.array(fixtures.MODEL.phones())
    costs = np.array([path.graph + path.acoustic for path in paths])
    frames = np.array([phones[list(path.ids)] for path in paths])
    gains = (frames[:, None] == frames).sum(axis=2) @ np.exp(-costs) / np.exp(-costs).sum()
    gains -= 0.01 * costs
    actual = find_consensus_path(lattice, fixtures.MODEL)
    matches = [
        gain for gain, path in zip(gains, paths, strict=True) if list(path.ids) == list(actual.alignment)
    ]
    assert len(paths) > 1
    assert max(matches) == pytest.approx(gains.max())
    pdfs = np.array(fixtures.MODEL.pdfs())[actual.alignment]
    assert list(actual.acoustic_costs) == pytest.approx(-scores[range(5), pdfs])


def test_the_filler_phone_has_its_own_pdf_and_the_context_of_silence():
    model, tree = (
        read_file(str(DEMO / "final.mdl"), read_transition_model),
        read_file(str(DEMO / "tree"), read_tree),
    )
    filler = max(model.topology) + 1
    extended_model, extended_tree = add_filler_phone(model, tree, filler, 1)
    assert extended_model.pdfs() == [*model.pdfs(), model.num_pdfs, model.num_pdfs]
    assert extended_tree.get_pdf([5, filler, 7], 0) == model.num_pdfs
    for left, phone, right in itertools.product([0, 9, filler], model.topology, [0, 30, filler]):
        window = [1 if context == filler else context for context in (left, phone, right)]
        assert extended_tree.get_pdf([left, phone, right], 1) == tree.get_pdf(window, 1)


def test_a_summary_has_the_moments_of_each_mixture():
    gmms = DiagonalGmms(1)
    for rows in (([0.25, 0.75], [-1, 4], [1, 4]), ([1], [10], [1])):
        gmms.add_pdf(*(np.array(row, np.float32).data for row in rows))
    summary, features = GmmSummary(gmms), np.array([[0.5], [8], [9], [9.5]], np.float32)
    # The first mixture has the means -1 and 1, and the variances 1 and 0.25.
    variance = 0.25 * 2 + 0.75 * 1.25 - 0.5**2
    assert summary.compute_log_likelihoods(features)[0, 0] == pytest.approx(
        -math.log(2 * math.pi * variance) / 2
    )
    assert summary.compute_best_scores(features) == pytest.approx(
        gmms.compute_log_likelihoods(features).max(axis=1), abs=1e-4
    )
    assert summary.find_peak([0, 1]) == pytest.approx([10])


def test_anchors_follow_the_longest_chain():
    words = [1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11]
    # The first segment is also recognized as the end of the text, and the last has too few words in a row.
    anchors = find_anchors(words, [[9, 10, 11], [1, 2, 3, 4], [5, 0, 7, 8]])
    assert anchors == [(0, 1), (1, 1), (2, 1), (3, 1), (4, 2)]


def test_an_isolated_run_gives_no_anchors():
    anchors = find_anchors(range(1, 100), [range(1, 7), [0, 50, 51, 52, 53, 0]])
    assert anchors == [(index, 0) for index in range(6)]


@pytest.mark.parametrize("seed", range(20))
def test_anchors_are_in_order_and_in_their_segments(seed):
    generator = random.Random(seed)
    words, *recognized = (generator.choices(range(3), k=size) for size in (60, 0, 20, 5, 30))
    indexes, segments = zip(*find_anchors(words, recognized), strict=True)
    assert (list(indexes), list(segments)) == (sorted(set(indexes)), sorted(segments))
    assert all(words[index] in recognized[segment] for index, segment in zip(indexes, segments, strict=True))


def test_stored_frames_are_cut_in_their_pauses():
    levels = np.ones(7000, np.float32)
    levels[1500:1530] = levels[3800:3830] = levels[5400:5430] = 0
    assert list(split_frames(levels, 0.01)) == [(0, 1515), (1515, 3815), (3815, 5415), (5415, 7000)]


def test_neighbors_share_letters_with_the_word():
    index = NeighborIndex(["Cat", "dog", "écu", "zzz"])
    assert (index.find_neighbors("ace"), index.find_neighbors("q")) == (["Cat", "écu"], [])
