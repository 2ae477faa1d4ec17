"""A graph that is compiled from known parts must give those parts back."""

import math
import operator
import random

import pytest

from kaldilat.core.errors import KaldilatError
from kaldilat.fst.editor import FstEditor
from kaldilat.fst.label_edits import add_label_loops
from kaldilat.graph.compile import GraphCompiler, GraphOptions
from kaldilat.graph.fitted_tree import FittedTree
from kaldilat.graph.lexicon import LexiconEntry, make_lexicon_fst, number_homophones
from kaldilat.graph.ngram_recovery import recover_graph_ngrams
from kaldilat.graph.path_costs import PathScorer
from kaldilat.graph.phone_traversal import find_self_loop_scale, list_pronunciations
from kaldilat.graph.word_silence import SilenceCosts, make_word_silence_fst
from kaldilat.hmm.topology import HmmState
from kaldilat.hmm.transition_model import TransitionModel
from kaldilat.hmm.tree import ContextTree
from kaldilat.hmm.word_boundaries import WordBoundaries
from kaldilat.lm.grammar_fst import build_grammar_fst
from kaldilat.lm.kneser_ney import estimate_ngrams
from kaldilat.lm.ngram_fst import build_ngram_fst
from kaldilat.recipe.model_dir.phone_set import PhoneSet

SILENCE, PHONES, SYMBOLS = 1, range(1, 14), range(14, 24)
POSITIONS = ["begin", "end", "internal", "singleton"]
BOUNDARIES = WordBoundaries(
    {SILENCE: "nonword"} | {phone: POSITIONS[(phone - 2) % 4] for phone in PHONES[1:]}
)
PHONE_SET = PhoneSet(PHONES, BOUNDARIES, None)
WORDS, BACKOFF, BEGIN, END = range(1, 9), 9, 10, 11
MODEL = TransitionModel(
    {phone: [HmmState(0, 0, [(0, 0.5), (1, 0.5)]), HmmState(-1, -1, [])] for phone in PHONES},
    [(phone, 0, pdf, pdf) for phone in PHONES for pdf in (2 * phone - 2, 2 * phone - 1)],
    [0, *[math.log(0.7), math.log(0.3)] * 2 * len(PHONES)],
)


def make_tree(context_width, key):
    """Each phone has one pdf for the neighbors 6 to 9 at position `key`, and one for all others."""
    tree = ContextTree(context_width, min(1, context_width - 1))
    splits = [
        tree.add_split(key, range(6, 10), tree.add_leaf(2 * phone - 2), tree.add_leaf(2 * phone - 1))
        for phone in PHONES
    ]
    tree.set_root(tree.add_table(min(1, context_width - 1), [-1, *splits]))
    return tree


def make_entries(rng):
    entries = {
        (word, PHONE_SET.add_positions(rng.choices([2, 6, 10], k=rng.randint(1, 3))))
        for word in [*WORDS, *rng.sample(WORDS, 2)]
    }
    return [LexiconEntry(word, phones) for word, phones in sorted(entries)]


def add_symbols(entries):
    return [
        entry._replace(phones=(*entry.phones, SYMBOLS[number])) if number else entry
        for entry, number in zip(entries, number_homophones(entries), strict=True)
    ]


def compile_graph(rng, tree, entries):
    sentences = [rng.choices(WORDS, k=rng.randint(1, 5)) for _ in range(15)] + [list(WORDS)]
    ngrams = estimate_ngrams(sentences, 3, begin=BEGIN, end=END)
    lexicon = make_lexicon_fst(add_symbols(entries), [SILENCE], 0.5)
    add_label_loops(lexicon, [SYMBOLS[0]], [BACKOFF])
    grammar = build_grammar_fst(ngrams, begin=BEGIN, end=END, backoff_label=BACKOFF)
    return GraphCompiler(tree, MODEL, SYMBOLS, GraphOptions()).compile_hclg(lexicon, grammar), ngrams


def compute_graph_costs(ngrams, sentences, begin=BEGIN, end=END):
    """Returns the costs of the cheapest paths, which may back off past an n-gram, as in a decoding graph."""
    fst = build_ngram_fst(ngrams, begin=begin, end=end)
    editor = FstEditor(fst)
    arcs = [
        {word: (cost, dest) for word, _, cost, dest in editor.pop_arcs(state)}
        for state in range(fst.num_states)
    ]

    def find_cost(state, words):
        cost = math.inf if words else editor.get_final(state)
        for label, rest in [(0, words), *([(words[0], words[1:])] if words else [])]:
            if label in arcs[state]:
                cost = min(cost, arcs[state][label][0] + find_cost(arcs[state][label][1], rest))
        return cost

    return [find_cost(fst.start, words) for words in sentences]


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(("context_width", "key"), [(2, 0), (3, 0), (3, 2)])
def test_a_static_graph_gives_its_lexicon_tree_and_sentence_costs(seed, context_width, key):
    rng = random.Random(seed)
    tree, entries = make_tree(context_width, key), make_entries(rng)
    graph, ngrams = compile_graph(rng, tree, entries)
    for first_word_only in (True, False):
        actual = list_pronunciations(graph, MODEL, BOUNDARIES, WORDS, first_word_only=first_word_only)
        assert sorted(actual) == [entry[:2] for entry in entries]
    fitted = FittedTree(graph, MODEL).tree
    for _, phones, _ in entries:
        for window in zip([SILENCE, *phones], phones, [*phones[1:], SILENCE], strict=False):
            assert fitted.get_pdf(window[: 3 if key == 2 else 2], 0) == tree.get_pdf(
                window[:context_width], 0
            )
    assert find_self_loop_scale(graph, MODEL) == pytest.approx(0.1)
    paths = {word: (phones, math.log(2)) for word, phones, _ in entries}
    recovered = recover_graph_ngrams(
        PathScorer(graph, MODEL, 0.1), paths, SILENCE, math.log(2), begin=BEGIN, end=END
    )
    sentences = [rng.choices(WORDS, k=rng.randint(0, 5)) for _ in range(50)]
    offsets = list(
        map(
            operator.sub,
            compute_graph_costs(recovered, sentences),
            compute_graph_costs(ngrams, sentences),
            strict=True,
        )
    )
    assert max(offsets) - min(offsets) < 0.1


def test_an_unseen_context_gets_the_state_of_the_most_similar_neighbor():
    # The phones 6 and 8 agree before the phones 3 and 7, and only 6 precedes the phone 11.
    spellings = [(6, 3), (6, 7), (6, 11), (2, 3), (2, 7), (2, 11), (2, 8, 3), (2, 8, 7)]
    entries = [LexiconEntry(word, phones) for word, phones in zip(WORDS, spellings, strict=True)]
    tree = make_tree(2, 0)
    fitted = FittedTree(compile_graph(random.Random(0), tree, entries)[0], MODEL)
    assert fitted.tree.get_pdf([8, 11], 0) == tree.get_pdf([6, 11], 0) != tree.get_pdf([2, 11], 0)
    assert fitted.count_unseen_contexts([(2, 8, 11), (6, 11)], SILENCE) == 1


def test_a_lexicon_graph_keeps_the_silence_costs_of_each_word():
    entries = [LexiconEntry(1, (2, 3), 0.5), LexiconEntry(2, (2, 7), 1.5)]
    costs = [SilenceCosts(1, 2), SilenceCosts(-1, 0.25)]
    lexicon = make_word_silence_fst(entries, costs, {True: SILENCE, False: SYMBOLS[0]}, -3, 4)
    graph = GraphCompiler(make_tree(2, 0), MODEL, SYMBOLS, GraphOptions()).compile_hcl(lexicon)
    compute_cost = PathScorer(graph, MODEL, 0.1).compute_cost
    actual = [compute_cost(phones, 2) for phones in [(2, 7), (1, 2, 7), (2, 7, 1), (2, 3)]]
    assert actual == pytest.approx([5.5, 4.5, 5.75, math.inf], abs=0.01)
    assert [compute_cost((), 0), compute_cost([SILENCE], 0)] == pytest.approx([4, 1], abs=0.01)


@pytest.mark.parametrize(("is_crossed", "expected"), [(False, [6, 10]), (True, [8, 8])])
def test_a_crossed_lexicon_exchanges_the_silence_costs_between_words(is_crossed, expected):
    entries, costs = [LexiconEntry(1, (2, 3), 0.5), LexiconEntry(2, (2, 7), 1.5)], [SilenceCosts(-1, 2)] * 2
    symbols = {True: SILENCE, False: SYMBOLS[0]}
    lexicon = make_word_silence_fst(entries, costs, symbols, -3, 4, is_crossed=is_crossed)
    graph = GraphCompiler(make_tree(2, 0), MODEL, SYMBOLS, GraphOptions()).compile_hcl(lexicon)
    compute_cost = PathScorer(graph, MODEL, 0.1).compute_sentence_cost
    actual = [compute_cost([(1, (2, 3)), (2, phones)], ()) for phones in [(2, 7), (SILENCE, 2, 7)]]
    assert actual == pytest.approx(expected, abs=0.01)


def test_phones_without_names_are_grouped_by_their_positions():
    assert PHONE_SET.ids == {"1": 1, "2": 2, "6": 6, "10": 10}
    assert PHONE_SET.add_positions([2, 6, 10]) == (2, 8, 11)
    assert PHONE_SET.remove_positions([2, 8, 11, 13]) == (2, 6, 10, 10)
    with pytest.raises(KaldilatError, match="no phone '1' at the word position 'begin'"):
        PHONE_SET.add_positions([1, 2])
