"""On-the-fly composition, against brute force and against static composition."""

import itertools
import math
import random
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from kaldilat.algorithms.determinize.pruned import determinize
from kaldilat.algorithms.paths.best_path import compute_best_path
from kaldilat.algorithms.paths.linear import Path
from kaldilat.core.errors import KaldilatError
from kaldilat.decoder import decode
from kaldilat.decoder.composer import ComposedGraph, Composer
from kaldilat.decoder.decode import Decoder
from kaldilat.decoder.scores import MatrixScores
from kaldilat.formats.arpa import read_arpa
from kaldilat.fst.labels import remove_input_labels
from kaldilat.lm.ngram_fst import build_ngram_fst
from tests.support.graphs import (
    UNPRUNED,
    compute_best_costs,
    enumerate_paths,
    format_graph,
    make_random_graph,
)
from tests.support.lattices import format_lattice, list_all_paths, make_source, parse_fst

BEGIN, END = 8, 9


def decode_scores(graph, scores, settings=UNPRUNED):
    return Decoder(graph, None, settings).decode(MatrixScores(np.array(scores, np.float32)))


def make_random_grammar(rng):
    """A transducer that is not deterministic, with up to three epsilon arcs from a state."""
    arcs = []
    for source in range(4):
        for _ in range(rng.randint(2, 4)):
            dest = rng.randrange(4)
            word = rng.randint(0 if dest > source else 1, 2)
            arcs.append((source, dest, word, word and rng.choice([0, word, 5]), rng.randint(-1, 8) / 4))
    return arcs, {state: rng.randint(0, 4) / 4 for state in rng.sample(range(4), 2)}


def transduce_words(arcs, finals, words):
    """Yields the output and cost of each path of the grammar that reads `words`."""
    stack = [(0, 0, (), 0)]
    while stack:
        state, position, output, total = stack.pop()
        if position == len(words) and state in finals:
            yield output, total + finals[state]
        for source, dest, word, olabel, cost in arcs:
            if source == state and (word == 0 or words[position : position + 1] == (word,)):
                stack.append((dest, position + (word > 0), output + (olabel,) * (olabel > 0), total + cost))


def test_any_two_fsts_compose_as_brute_force_does():
    num_paths = 0
    for seed in range(250):
        scores = np.random.default_rng(seed).integers(-8, 0, (3, 3)) / 4
        left, right = make_random_graph(seed), make_random_grammar(random.Random(seed))
        expected = compute_best_costs(
            (output, ids, graph + cost, acoustic)
            for words, ids, graph, acoustic in enumerate_paths(*left, scores)
            for output, cost in transduce_words(*right, words)
        )
        result = decode_scores(
            ComposedGraph(parse_fst(format_graph(*left)), parse_fst(format_graph(*right))), scores
        )
        assert result.reached_final == bool(expected)
        if expected:
            assert compute_best_costs(list_all_paths(result.lattice)) == pytest.approx(expected, abs=1e-3)
            num_paths += len(expected)
    assert num_paths > 500


def make_random_ngrams(rng, words, order):
    """Log-probabilities and backoff weights by n-gram. Suffixes may be missing, as in pruned models."""
    ngrams = {(word,): (-rng.uniform(0.3, 2), -rng.uniform(-0.2, 1)) for word in [*words, BEGIN, END]}
    for length in range(1, order):
        for history in [ngram for ngram in ngrams if len(ngram) == length and ngram[-1] != END]:
            for word in rng.sample([*words, END], 2):
                ngrams[*history, word] = (-rng.uniform(0.1, 2), -rng.uniform(-0.2, 1))
    return {ngram: (value, backoff * (len(ngram) < order)) for ngram, (value, backoff) in ngrams.items()}


def build_ngram_grammar(ngrams, **options):
    order = max(map(len, ngrams))
    sections = [[ngram for ngram in ngrams if len(ngram) == length + 1] for length in range(order)]
    lines = ["\\data\\", *(f"ngram {len(section[0])}={len(section)}" for section in sections)]
    for section in sections:
        lines.append(f"\\{len(section[0])}-grams:")
        for ngram in section:
            fields = [ngrams[ngram][0], *ngram, *ngrams[ngram][1:][: len(ngram) < order]]
            lines.append(" ".join(map(str, fields)))
    trie = read_arpa(make_source("\n".join([*lines, "\\end\\", ""])))
    return build_ngram_fst(trie, begin=BEGIN, end=END, **options)


def compute_sentence_cost(ngrams, words):
    def compute_log_prob(ngram):
        return (
            ngrams[ngram][0]
            if ngram in ngrams
            else ngrams.get(ngram[:-1], (0, 0))[1] + compute_log_prob(ngram[1:])
        )

    marked = (BEGIN, *words, END)
    return -math.log(10) * sum(compute_log_prob(marked[: end + 1]) for end in range(1, len(marked)))


def build_prefix_tree(spellings):
    """Each letter may repeat. A word is written on an epsilon arc back to the root."""
    states, arcs = {(): 0}, []
    for word, letters in spellings:
        for length in range(1, len(letters) + 1):
            if (prefix := letters[:length]) not in states:
                states[prefix] = state = len(states)
                arcs += [
                    (states[prefix[:-1]], state, prefix[-1], 0, 0.25),
                    (state, state, prefix[-1], 0, 0.5),
                ]
        arcs.append((states[letters], 0, 0, word, 0))
    return arcs, {0: 0}


SPELLINGS = [(1, (1,)), (2, (1, 2)), (3, (2, 1)), (4, (3,)), (2, (3, 3)), (5, (1, 2))]


@pytest.mark.parametrize("order", [1, 2, 3, 4])
def test_exact_backoff_gives_the_costs_of_an_arpa_model(order):
    left = build_prefix_tree(SPELLINGS)
    for seed in range(5):
        ngrams = make_random_ngrams(random.Random(seed), range(1, 6), order)
        scores = np.random.default_rng(seed).normal(size=(4, 3))
        expected = compute_best_costs(
            (words, ids, graph + compute_sentence_cost(ngrams, words), acoustic)
            for words, ids, graph, acoustic in enumerate_paths(*left, scores)
        )
        graph = ComposedGraph(parse_fst(format_graph(*left)), build_ngram_grammar(ngrams), exact_backoff=True)
        assert compute_best_costs(list_all_paths(decode_scores(graph, scores).lattice)) == pytest.approx(
            expected, abs=1e-3
        )


def test_labels_can_be_scored_as_other_words_or_not_at_all():
    ngrams = make_random_ngrams(random.Random(0), [1, 2], 3)
    left = build_prefix_tree([(1, (1,)), (3, (2,)), (4, (3,)), (5, (3,))])
    scores = np.zeros((3, 3))
    expected = compute_best_costs(
        (
            words,
            ids,
            graph + compute_sentence_cost(ngrams, [min(word, 2) for word in words if word != 4]),
            acoustic,
        )
        for words, ids, graph, acoustic in enumerate_paths(*left, scores)
        if 5 not in words
    )
    graph = ComposedGraph(
        parse_fst(format_graph(*left)),
        build_ngram_grammar(ngrams),
        exact_backoff=True,
        scored_as={3: 2, 4: 0},
    )
    assert compute_best_costs(list_all_paths(decode_scores(graph, scores).lattice)) == pytest.approx(
        expected, abs=1e-3
    )


@pytest.mark.parametrize("word", [2, 3])
def test_an_extra_unigram_is_added_or_replaces_the_models_own(word):
    ngrams = {(BEGIN,): (-99, -1), (END,): (-1, 0), (1,): (-1, 0), (2,): (-99, 0), (BEGIN, 1): (-1, 0)}
    graph = ComposedGraph(
        parse_fst(f"0 1 1 {word}; 1"), build_ngram_grammar(ngrams, extra_unigrams={word: 7})
    )
    (path,) = list_all_paths(decode_scores(graph, [[0]]).lattice)
    assert (path.words, path.graph) == ((word,), pytest.approx(7 + 2 * math.log(10), abs=1e-3))


def compose(left, right):
    """Returns the static composition, for a right side whose epsilons are backoff arcs."""
    size = 1 + max(arc[0] for arc in right[0])
    arcs = [
        (state * size + source, state * size + dest, 0, 0, cost)
        for source, dest, word, _, cost in right[0]
        for state in left[1]
        if word == 0
    ]
    for source, dest, letter, word, cost in left[0]:
        moves = (
            [arc for arc in right[0] if arc[2] == word] if word else [(h, h, 0, 0, 0) for h in range(size)]
        )
        arcs += [
            (source * size + arc[0], dest * size + arc[1], letter, arc[3], cost + arc[4]) for arc in moves
        ]
    finals = {a * size + b: left[1][a] + right[1][b] for a, b in itertools.product(left[1], right[1])}
    return sorted(arcs), finals


@pytest.fixture(scope="module")
def bigram_task():
    """A tree of 300 words, a bigram model whose state 1 has the unigrams, and peaked scores."""
    rng = random.Random(0)
    words = rng.sample(range(1, 1000), 300)
    left = build_prefix_tree([(word, tuple(rng.choices(range(1, 7), k=rng.randint(2, 4)))) for word in words])
    arcs = []
    for state in [0, *range(2, 12)]:
        arcs.append((state, 1, 0, 0, rng.uniform(0, 2)))
        arcs += [(state, 2 + word % 10, word, word, rng.uniform(1, 5)) for word in rng.sample(words, 40)]
    arcs += [(1, 2 + word % 10, word, word, rng.uniform(4, 9)) for word in words]
    scores = np.log(np.random.default_rng(0).dirichlet([0.3] * 6, size=(6, 25)) + 1e-6)
    return left, (arcs, {1: 2}), scores


def compute_sequence_costs(lattice, beam):
    paths = list_all_paths(determinize(lattice, beam).lattice)
    best = min(path.cost for path in paths)
    return {path.words: path.cost for path in paths if path.cost < best + beam - 0.01}


def test_lattices_hold_what_those_of_the_static_composition_do(bigram_task):
    left, right, utterances = bigram_task
    settings = UNPRUNED._replace(beam=25, lattice_beam=2)
    static = parse_fst(format_graph(*compose(left, right)))
    composed = ComposedGraph(parse_fst(format_graph(*left)), parse_fst(format_graph(*right)))
    for scores in utterances:
        expected = compute_sequence_costs(decode_scores(static, scores, settings).lattice, beam=2)
        assert compute_sequence_costs(
            decode_scores(composed, scores, settings).lattice, beam=2
        ) == pytest.approx(expected, abs=0.01)


def test_look_ahead_keeps_the_word_that_the_grammar_will_favour():
    """With one token a frame, the choice falls at the first letter, two frames before the word is written."""
    left = parse_fst("0 1 1 0; 1 2 1 0; 2 5 1 7; 0 3 2 0; 3 4 1 0; 4 5 1 8; 5")
    graph = ComposedGraph(left, parse_fst("0 1 7 7 9; 0 1 8 8 1; 1"))
    result = decode_scores(graph, [[0, -2], [0, 0], [0, 0]], UNPRUNED._replace(beam=1, min_active=0))
    assert [(path.words, path.cost) for path in list_all_paths(result.lattice)] == [((8,), pytest.approx(3))]


def test_every_word_is_found_among_clustered_and_scattered_arcs():
    """The cluster fills one bucket of the history's word index, which is then bisected."""
    explicit = {*range(100, 140), 1, 777, 2000}
    left = "; ".join(f"0 1 1 {word}" for word in range(1, 2001)) + "; 1"
    right = [f"0 2 {word} {word} 1" for word in sorted(explicit)] + ["0 1 0 0 2"]
    right += [f"1 2 {word} {word} 1" for word in range(1, 2001)] + ["2"]
    graph = ComposedGraph(parse_fst(left), parse_fst("; ".join(right)), exact_backoff=True)
    costs = {path.words: path.cost for path in list_all_paths(decode_scores(graph, [[0]]).lattice)}
    assert costs == pytest.approx({(word,): 1 if word in explicit else 3 for word in range(1, 2001)})


def test_neither_threads_nor_the_cache_change_a_lattice(bigram_task, monkeypatch):
    left, right, utterances = bigram_task
    graph = ComposedGraph(parse_fst(format_graph(*left)), parse_fst(format_graph(*right)))
    settings = UNPRUNED._replace(beam=9, lattice_beam=4, max_active=60, min_active=5)
    matrices = [MatrixScores(scores.astype(np.float32)) for scores in utterances]
    shared = Decoder(graph, None, settings)
    with ThreadPoolExecutor(3) as pool:
        lattices = [result.lattice for result in pool.map(shared.decode, matrices)]
    assert all(Path(compute_best_path(lattice)).num_frames == 25 for lattice in lattices)
    monkeypatch.setattr(decode, "Composer", lambda graph: Composer(graph, cache_size=1))
    single_threaded = [Decoder(graph, None, settings).decode(matrix).lattice for matrix in matrices]
    assert list(map(format_lattice, single_threaded)) == list(map(format_lattice, lattices))


def test_backoff_through_a_disambiguation_symbol():
    left = parse_fst("0 0 99 3; 0 1 1 1; 0 1 2 2; 1")
    remove_input_labels(left, [99])
    graph = ComposedGraph(left, parse_fst("0 2 1 11 1; 0 1 3 0 2; 1 2 2 12 4; 2"))
    paths = list_all_paths(decode_scores(graph, [[0, 0]]).lattice)
    assert compute_best_costs(paths) == pytest.approx({((11,), (1,)): 1, ((12,), (2,)): 6}, abs=1e-3)


@pytest.mark.parametrize(
    ("grammar", "message"),
    [
        ("", "the grammar is empty"),
        ("0 1 0 5; 1", "writes the word 5 without reading one"),
        ("0 1 0 0; 1 0 0 0; 1", "cycle of epsilon arcs"),
    ],
)
def test_a_grammar_that_cannot_be_composed_is_refused(grammar, message):
    with pytest.raises(KaldilatError, match=message):
        ComposedGraph(parse_fst("0 0 1 1; 0"), parse_fst(grammar))


@pytest.mark.parametrize("num_words", [6, 150, 700])
def test_the_look_ahead_is_the_summed_probability_of_the_reachable_words(num_words):
    """Each letter leads to a scattered set of words. The search stops there, with the look-ahead added."""
    rng = random.Random(num_words)
    words = range(1, num_words + 1)
    branches = [words, words[2:-1], *(rng.sample(words, num_words // divisor + 1) for divisor in (2, 3, 30))]
    left = [(0, letter, letter, 0, 0) for letter in range(1, 6)]
    left += [(letter, 6, 1, word, 0) for letter, branch in enumerate(branches, 1) for word in branch]
    unigrams = {word: rng.uniform(8, 12) for word in words}
    for num_bigrams in (1, num_words // 10, num_words - 1):
        bigrams = {word: rng.uniform(7, 9) for word in rng.sample(words, num_bigrams)}
        right = [(0, 1, 0, 0, 0.5)] + [
            (state, 1, word, word, cost)
            for state, costs in enumerate([bigrams, unigrams])
            for word, cost in costs.items()
        ]
        graph = ComposedGraph(parse_fst(format_graph(left, {6: 0})), parse_fst(format_graph(right, {1: 0})))
        actual = {
            path.ids: path.graph for path in list_all_paths(decode_scores(graph, np.zeros((1, 5))).lattice)
        }
        expected = {
            (letter,): -math.log(
                sum(
                    math.exp(-bigrams.get(word, math.inf)) + math.exp(-0.5 - unigrams[word])
                    for word in branch
                )
            )
            for letter, branch in enumerate(branches, 1)
        }
        assert actual == pytest.approx(expected, abs=1e-3)


def test_a_grammar_whose_every_word_costs_more_than_the_beam_still_starts():
    graph = ComposedGraph(parse_fst("0 1 0 0; 1 2 1 7; 2"), parse_fst("0 1 7 7 30; 1"))
    (path,) = list_all_paths(decode_scores(graph, [[0]], UNPRUNED._replace(beam=10, min_active=200)).lattice)
    assert path.cost == pytest.approx(30)
