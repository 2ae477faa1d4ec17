import math
import random
from collections import Counter

import pytest

import kaldilat
from kaldilat.algorithms.probabilities.posteriors import compute_arc_posteriors, compute_frame_posteriors
from kaldilat.algorithms.probabilities.sequence_training import (
    FrameUnits,
    boost_lattice,
    compute_accuracy_posteriors,
)
from kaldilat.core.convert import to_non_compact
from kaldilat.formats.transition_model import read_transition_model
from kaldilat.tables.inputs import read_file
from tests.support.lattices import SEEDS, format_lattice, list_all_paths, make_random_lattice, parse_lattice
from tests.support.shell import DEMO

MODEL = read_file(str(DEMO / "final.mdl"), read_transition_model)
PHONES, PDFS = MODEL.phones(), MODEL.pdfs()
SILENCE = [1, 2]
NUM_IDS = PHONES.index(4) - 1


def generate_cases():
    """Yields compact and non-compact lattices, each with its path posteriors and a reference alignment."""
    for seed in SEEDS:
        source = make_random_lattice(seed, num_ids=NUM_IDS, timed=True)
        if paths := list_all_paths(source):
            total = sum(math.exp(-path.cost) for path in paths)
            path_posteriors = [(path, math.exp(-path.cost) / total) for path in paths]
            alignment = random.Random(seed).choices(range(1, NUM_IDS + 1), k=len(paths[0].ids))
            yield source, path_posteriors, alignment
            yield to_non_compact(source), path_posteriors, alignment


def assert_frame_sums(posterior, weighted_paths):
    expected = Counter()
    for path, weight in weighted_paths:
        expected.update(dict.fromkeys(enumerate(path.ids), weight))
    frames = posterior.to_list()
    actual = {(frame, id): weight for frame, entries in enumerate(frames) for id, weight in entries}
    assert len(frames) == len(weighted_paths[0][0].ids)
    assert all(entries == sorted(entries) for entries in frames)
    assert dict.fromkeys(expected, 0) | actual == pytest.approx(dict(expected), abs=1e-6)


def test_frame_posteriors_matches_brute_force():
    for source, path_posteriors, _ in generate_cases():
        posterior, likelihood, acoustic = compute_frame_posteriors(source)
        assert_frame_sums(posterior, path_posteriors)
        assert math.exp(likelihood) == pytest.approx(sum(math.exp(-path.cost) for path, _ in path_posteriors))
        assert acoustic == pytest.approx(
            -sum(probability * path.acoustic for path, probability in path_posteriors)
        )


def test_arc_posteriors_of_a_small_lattice():
    source = parse_lattice("0 1 1 1,0,1_1; 0 1 2 0,1,2_2; 0 3 5 0,0,1; 1 2 3 7,7,3; 2")
    table = kaldilat.Lattice.from_text(format_lattice(source).replace(";", "\n")).arc_posteriors(
        acoustic_scale=1
    )
    assert table.tolist() == [(1, 0, 2, 0.5), (2, 0, 2, 0.5), (3, 2, 3, 1)]
    assert len(compute_arc_posteriors(source, 0.5)) == 1


@pytest.mark.parametrize("one_class", [False, True])
@pytest.mark.parametrize("by_pdf", [False, True])
def test_accuracy_posteriors_matches_brute_force(by_pdf, one_class):
    def is_correct(hypothesis, expected):
        units = PDFS if by_pdf else PHONES
        if one_class:
            return units[hypothesis] == units[expected] or {PHONES[hypothesis], PHONES[expected]} <= set(
                SILENCE
            )
        return units[hypothesis] == units[expected] and PHONES[hypothesis] not in SILENCE

    units = FrameUnits(MODEL, SILENCE, by_pdf)
    for source, path_posteriors, alignment in generate_cases():
        correct = {
            path: sum(map(is_correct, path.ids, alignment, strict=True)) for path, _ in path_posteriors
        }
        mean = sum(probability * correct[path] for path, probability in path_posteriors)
        posterior, expected_correct = compute_accuracy_posteriors(source, alignment, units, one_class)
        assert expected_correct == pytest.approx(mean)
        assert_frame_sums(
            posterior, [(path, probability * (correct[path] - mean)) for path, probability in path_posteriors]
        )


def test_boosting_matches_brute_force():
    def count_errors(hypothesis, expected):
        return 0 if PHONES[hypothesis] == PHONES[expected] else 0.5 if PHONES[hypothesis] in SILENCE else 1

    for source, path_posteriors, alignment in generate_cases():
        boosted = boost_lattice(source, alignment, FrameUnits(MODEL, SILENCE), 0.5, 0.5)
        paths = [
            path._replace(graph=path.graph - sum(map(count_errors, path.ids, alignment, strict=True)) / 2)
            for path, _ in path_posteriors
        ]
        assert boosted.compact
        assert list_all_paths(boosted) == sorted(paths)
