import itertools
from collections import Counter

import pytest

from kaldilat.algorithms.paths.nbest import compute_n_best
from kaldilat.core.errors import CycleError
from kaldilat.kws.spotting import Hit, find_terms
from tests.support.keyword_search import TERMS, find_occurrences, list_timed_paths, make_terms
from tests.support.lattices import SEEDS, make_random_lattice, parse_lattice


def generate_timed_lattices():
    """Yields random lattices in which every word has at least one frame."""
    for seed in range(4 * len(SEEDS)):
        candidate = make_random_lattice(seed, timed=True)
        if all(end > start for _, arcs in list_timed_paths(candidate) for word, start, end in arcs if word):
            yield candidate


def find_hits_by_brute_force(source, term, max_silence):
    """Takes the likeliest occurrence left, and sums the paths that have one left at its middle frame."""
    overlaps_itself = any(term[:size] == term[-size:] for size in range(1, len(term)))
    paths = []
    for probability, arcs in list_timed_paths(source):
        runs = [[arc for arc in run if arc[0]] for run in find_occurrences(arcs, term)]
        runs = [run for run in runs if all(b[1] - a[2] <= max_silence for a, b in itertools.pairwise(run))]
        paths.append((probability, {(run[0][1], run[-1][2], run[-overlaps_itself][1]) for run in runs}))
    spans = Counter()
    for probability, path_spans in paths:
        spans.update(dict.fromkeys(path_spans, probability))
    while spans:
        start, end, anchor = min(spans, key=lambda span: (-round(spans[span], 12), span))
        taken = {span for span in spans if span[2] <= (anchor + end) // 2 < span[1]}
        yield start, end, sum(probability for probability, path_spans in paths if path_spans & taken)
        spans = {span: value for span, value in spans.items() if span not in taken}


@pytest.mark.parametrize("max_silence", [1, 50])
def test_posteriors_and_times_agree_with_brute_force(max_silence):
    terms, num_checked = make_terms(TERMS), 0
    for source in generate_timed_lattices():
        hits = find_terms([source], terms, max_silence)
        for index, term in enumerate(TERMS):
            actual = sorted(hit[1:] for hit in hits if hit.term == index)
            assert actual == [
                pytest.approx(hit) for hit in sorted(find_hits_by_brute_force(source, term, max_silence))
            ]
            num_checked += len(actual)
    assert num_checked > 1000


def test_a_complete_nbest_list_gives_the_sums_of_its_lattice():
    def sum_posteriors(hits):
        return [sum(hit.posterior for hit in hits if hit.term == index) for index in range(len(TERMS))]

    terms = make_terms(TERMS)
    for source in generate_timed_lattices():
        entries = compute_n_best(source, 10_000)
        assert sum_posteriors(find_terms(entries, terms)) == pytest.approx(
            sum_posteriors(find_terms([source], terms))
        )


def test_a_repeated_digit_gives_one_hit_for_each_pair():
    digits = parse_lattice("0 1 7 0,0,1_1; 1 2 7 0,0,1_1; 2 3 7 0,0,1_1; 3")
    assert find_terms([digits], make_terms([[7, 7]])) == [Hit(0, 0, 4, 1), Hit(0, 2, 6, 1)]


def test_a_pause_is_measured_across_its_arcs():
    paused = parse_lattice("0 1 7 0,0,1; 1 2 0 0,0,1_1; 2 3 0 0,0,1_1; 3 4 8 0,0,1; 4")
    assert [len(find_terms([paused], make_terms([[7, 8]]), limit)) for limit in (3, 4)] == [0, 1]


def test_cycles_are_refused_and_pathless_lattices_have_no_hits():
    with pytest.raises(CycleError):
        find_terms([parse_lattice("0 0 1 0,0,1; 0")], make_terms([[1]]))
    assert find_terms([parse_lattice(""), parse_lattice("0 1 1 0,0,1")], make_terms([[1]])) == []
