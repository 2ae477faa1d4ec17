import math

import numpy as np
import pytest

import kaldilat

WORDS = {"a": 1, "b": 2, "c": 3}
LOG_PROBABILITIES = {"a": -9.0, "b": -1.0, "c": -4.0}


def make_parallel_arcs(*words):
    arcs = [(0, 1, word, rank, 2) for rank, word in enumerate(words)]
    return kaldilat.Lattice(arcs, [1], symbols=WORDS)


def score_sentences(sentences):
    return np.array([LOG_PROBABILITIES[sentence] for sentence in sentences], np.float32)


def test_scores_are_added_to_the_graph_cost_and_rerank():
    ((key, paths),) = kaldilat.rescore_nbest(
        {"u": make_parallel_arcs(*"abc")}, score_sentences, weight=0.5, acoustic_scale=0.25
    )
    assert key == "u"
    assert [(x.text, x.graph_cost, x.acoustic_cost, x.cost) for x in paths] == [
        ("b", 1.5, 2, 2),
        ("c", 4, 2, 4.5),
        ("a", 4.5, 2, 5),
    ]
    probabilities = np.exp([-2, -4.5, -5])
    assert [path.posterior for path in paths] == pytest.approx(probabilities / probabilities.sum())


@pytest.mark.parametrize("batch_size", [1, 2, 4, 100])
def test_batches_are_full_across_utterances(batch_size):
    batches = []
    lattices = {
        "none": make_parallel_arcs(),
        "u1": make_parallel_arcs(*"abc"),
        "u2": make_parallel_arcs(*"aac"),
        "empty": make_parallel_arcs(),
        "u3": make_parallel_arcs("a"),
    }
    expected = [("none", ""), ("u1", "bca"), ("u2", "caa"), ("empty", ""), ("u3", "a")]
    ranked = kaldilat.rescore_nbest(
        lattices, lambda x: batches.append(x) or score_sentences(x), batch_size=batch_size
    )
    assert [(key, "".join(path.text for path in paths)) for key, paths in ranked] == expected
    assert batches == [list("abcaca")[first : first + batch_size] for first in range(0, 6, batch_size)]


def test_lattices_are_read_lazily():
    lattices = iter([(key, make_parallel_arcs(*"ab")) for key in "uvw"])
    assert next(kaldilat.rescore_nbest(lattices, score_sentences, batch_size=2))[0] == "u"
    assert len(list(lattices)) == 2


def test_an_ngram_scorer_matches_lattice_rescoring(demo):
    words = kaldilat.SymbolTable("words.txt")
    old, new = kaldilat.LanguageModel("G.fst"), kaldilat.LanguageModel("G.carpa")

    def compute_ngram_score(sentence):
        arcs = [(state, state + 1, word) for state, word in enumerate(sentence.split())]
        return -kaldilat.Lattice(arcs, [len(arcs)], symbols=words).rescore(new).best_path().graph_cost

    key, unpruned = next(kaldilat.read_lattices("lat.1.gz", symbols=words))
    lattice = unpruned.prune(2, acoustic_scale=0.1)
    ranked = kaldilat.rescore_nbest(
        {key: lattice},
        lambda batch: map(compute_ngram_score, batch),
        weight=0.5,
        old_lm=old,
        acoustic_scale=0.1,
    )
    expected = lattice.rescore(old, weight=-0.5).rescore(new, weight=0.5).n_best(100, acoustic_scale=0.1)
    assert 3 < len(expected) < 100
    assert [(x.text, x.posterior) for x in next(ranked)[1]] == [
        (x.text, pytest.approx(x.posterior, rel=0.01)) for x in expected
    ]


@pytest.mark.parametrize(
    ("returned", "message"),
    [
        ([0.0], "1 values, expected 2"),
        ([0.0, math.nan], "the score of 'b' must be finite"),
        (np.zeros((2, 1)), "the score of 'a' must be a number"),
        (None, "the result of score must be a list of numbers"),
    ],
)
def test_invalid_scores_are_rejected(returned, message):
    with pytest.raises((TypeError, ValueError), match=message):
        list(kaldilat.rescore_nbest({"u": make_parallel_arcs(*"ab")}, lambda _: returned))


def test_sentences_need_a_symbol_table():
    with pytest.raises(ValueError, match="needs a symbol table"):
        list(kaldilat.rescore_nbest({"u": make_parallel_arcs("a").with_symbols(None)}, score_sentences))


def test_a_word_missing_from_old_lm_keeps_its_path(tmp_path):
    kaldilat.Fst.from_text("0 0 1 1 2\n0 0 2 2 2\n0\n").save(tmp_path / "G.fst")
    old_lm = kaldilat.LanguageModel(tmp_path / "G.fst")
    with pytest.warns(kaldilat.KaldilatWarning, match="lacks word id 3"):
        [(_, paths)] = kaldilat.rescore_nbest(
            {"u": make_parallel_arcs(*"ac")}, score_sentences, old_lm=old_lm
        )
    assert {path.text: path.graph_cost for path in paths} == pytest.approx(
        {"a": 9 - 2, "c": 1 + 4 - math.log(3)}
    )
