import math
import random
from collections import defaultdict

import pytest

from kaldilat.core.errors import CycleError, KaldilatError
from kaldilat.formats.kws_index import INDEX
from kaldilat.fst.labels import make_linear_acceptor
from kaldilat.kws.indexing import index_lattice, merge_indexes
from kaldilat.kws.lookup import IndexSearcher
from kaldilat.kws.optimize import union_indexes
from tests.support.keyword_search import TERMS, find_occurrences, list_timed_paths
from tests.support.lattices import SEEDS, make_random_lattice, make_source, parse_fst, parse_lattice

TOLERANCE = 0.004


def find_hits(index, term):
    return sorted(hit[:4] for hit in IndexSearcher(index).search([make_linear_acceptor(term)]))


def assert_same_hits(index, expected):
    for term in TERMS:
        assert find_hits(index, term) == [
            pytest.approx(hit, abs=TOLERANCE) for hit in find_hits(expected, term)
        ]


def find_cluster(arc, arcs):
    """The earliest arcs of the word that do not overlap are heads; an arc joins the one it overlaps most."""
    heads = []
    for other in sorted(other for other in arcs if other[0] == arc[0]):
        if not heads or heads[-1][2] <= other[1]:
            heads.append(other)
    return max(heads, key=lambda head: max(min(head[2], arc[2]) - max(head[1], arc[1]), 0))


def list_cluster_sequences(source, term, max_silence):
    paths = list_timed_paths(source)
    all_arcs = {arc for _, arcs in paths for arc in arcs}
    runs = defaultdict(list)
    for probability, arcs in paths:
        for run in find_occurrences(arcs, term):
            if all(word or end - start <= max_silence for word, start, end in run):
                clusters = tuple(find_cluster(arc, all_arcs) for arc in run if arc[0])
                runs[clusters].append((run[0][1], run[-1][2], probability))
    columns = [list(zip(*instances, strict=True)) for instances in runs.values()]
    return [(1, min(starts), max(ends), -math.log(sum(shares))) for starts, ends, shares in columns]


@pytest.mark.parametrize("max_silence", [1, 50])
def test_hits_are_cluster_sequences(max_silence):
    """Sequences with the same end subset merge into their best hit, so only the overall best is certain."""
    num_checked = 0
    for seed in SEEDS:
        source = make_random_lattice(seed, timed=True)
        index, _ = index_lattice(source, 1, max_silence)
        for term in TERMS:
            actual, runs = find_hits(index, term), list_cluster_sequences(source, term, max_silence)
            assert all(pytest.approx(hit, abs=TOLERANCE) in runs for hit in actual)
            best = min((run[3] for run in runs), default=math.inf)
            assert min((hit[3] for hit in actual), default=math.inf) == pytest.approx(best, abs=TOLERANCE)
            num_checked += len(actual)
    assert num_checked > 1000


@pytest.mark.parametrize("allow_partial", [True, False])
def test_a_limit_on_states_changes_no_hit(allow_partial):
    reached = 0
    for seed in SEEDS:
        source = make_random_lattice(seed, timed=True)
        limited, reached_limit = index_lattice(source, 1, 50, 1 + seed % 5, allow_partial)
        assert_same_hits(limited, index_lattice(source, 1)[0])
        reached += reached_limit
    assert reached > 30


@pytest.mark.parametrize("max_states", [-1, 3, 40])
def test_a_union_finds_what_its_parts_find(max_states):
    parts = [
        index_lattice(make_random_lattice(seed, timed=True), seed + 1, 50, seed % 9)[0] for seed in SEEDS
    ]
    union, reached_limit = merge_indexes(parts, max_states)
    assert reached_limit == (max_states > 0)
    for term in TERMS:
        expected = sorted(hit for part in parts for hit in find_hits(part, term))
        assert find_hits(union, term) == expected
    assert_same_hits(union_indexes(parts), union)
    assert_same_hits(merge_indexes([union_indexes(parts[:70]), merge_indexes(parts[70:])[0]])[0], union)


@pytest.mark.parametrize("binary", [True, False])
def test_an_index_round_trips(binary):
    for seed in SEEDS[:40]:
        index, _ = index_lattice(make_random_lattice(seed, timed=True), 3)
        assert_same_hits(INDEX.read(make_source(INDEX.encode(index, binary))), index)


def test_a_corrupt_index_is_rejected_or_searched_safely():
    data = INDEX.encode(
        merge_indexes(index_lattice(make_random_lattice(s, timed=True), s)[0] for s in (5, 6, 9))[0], True
    )
    rng, num_rejected = random.Random(0), 0
    for _ in range(2000):
        corrupt = bytearray(data)
        corrupt[rng.randrange(len(data))] = rng.choice([0, 1, 2, 127, 255])
        try:
            index, _ = merge_indexes([INDEX.read(make_source(bytes(corrupt)))])
            find_hits(index, (1, 2))
        except KaldilatError:
            num_rejected += 1
    assert num_rejected > 300


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("0 0 5 0\n0 1 1 1\n1\n\n", "cycle"),
        ("0 1 1 0\n1\n\n", "numbered 0"),
        ("0 7 1 1\n1\n\n", "leads to state 7"),
        ("0 1 1 1 nan,0,0\n1\n\n", "magnitude nan"),
        ("0 1 1 1 0,0\n1\n\n", "neither an arc"),
        ("0 1 1 1\n1\n", "truncated"),
    ],
)
def test_malformed_text_indexes_are_rejected(text, message):
    with pytest.raises(KaldilatError, match=message):
        INDEX.read(make_source("\n" + text))


def test_keywords_may_loop_but_not_without_words():
    searcher = IndexSearcher(index_lattice(parse_lattice("0 1 5 0,0,1; 1 2 6 0,0,1; 2 3 6 0,0,1; 3"), 1)[0])
    assert [hit[:4] for hit in searcher.search([parse_fst("0 1 5 5; 1 1 6 6 1; 1 1 0 0 1; 1")])] == [
        (1, 0, 1, 0),
        (1, 0, 2, 1),
        (1, 0, 3, 2),
    ]
    with pytest.raises(CycleError):
        searcher.search([parse_fst("0 0 0 0 -1; 0 1 5 5; 1")])
    with pytest.raises(CycleError):
        searcher.trace([parse_fst("0 0 0 0 1; 0 1 5 5; 1")])
