import math

import pytest

import kaldilat

ARPA = """\\data\\
ngram 1=5
ngram 2=2

\\1-grams:
-99 <s> -0.5
-1 </s>
-2 <unk>
-0.7 a -0.25
-0.9 b

\\2-grams:
-0.1 <s> a
-0.2 a b

\\end\\
"""
WORDS = {"<eps>": 0, "b": 1, "a": 2, "c": 3, "<unk>": 4, "<s>": 5, "</s>": 6}


@pytest.fixture
def arpa(tmp_path):
    (tmp_path / "lm.arpa").write_text(ARPA)
    return tmp_path / "lm.arpa"


@pytest.mark.parametrize("symbols", [None, WORDS])
@pytest.mark.parametrize(
    ("sentence", "log10"),
    [
        ("a b", -0.1 - 0.2 - 1),
        ("b a", -0.5 - 0.9 - 0.7 - 0.25 - 1),
        ("", -0.5 - 1),
        ("a z", -0.1 - 0.25 - 2 - 1),
    ],
)
def test_scores_match_manual_calculation(arpa, symbols, sentence, log10):
    assert kaldilat.LanguageModel(arpa, symbols=symbols).score(sentence) == pytest.approx(
        log10 * math.log(10)
    )


def test_an_unknown_word_is_impossible_without_unk(arpa):
    arpa.write_text(ARPA.replace("-2 <unk>\n", "").replace("1=5", "1=4"))
    assert kaldilat.LanguageModel(arpa).score("a z") == -math.inf


def test_a_saved_model_gives_the_same_scores(arpa, tmp_path):
    model = kaldilat.LanguageModel(arpa, symbols=WORDS)
    model.save(tmp_path / "G.carpa")
    assert kaldilat.LanguageModel(tmp_path / "G.carpa", symbols=WORDS).score("b a c") == model.score("b a c")


def test_an_fst_scores_as_it_rescores(demo):
    model = kaldilat.LanguageModel("G.fst", symbols="words.txt")
    path = kaldilat.Lattice.linear("find a train to vienna", symbols="words.txt").rescore(model).best_path()
    assert model.score(path.text) == -path.graph_cost < -5


def test_a_model_with_other_ids_cannot_rescore(arpa):
    lattice = kaldilat.Lattice.linear("a b", symbols=WORDS)
    with pytest.raises(ValueError, match="has its own word ids"):
        lattice.rescore(kaldilat.LanguageModel(arpa))
    with pytest.raises(ValueError, match="different symbol tables"):
        lattice.rescore(kaldilat.LanguageModel(arpa, symbols=WORDS | {"a": 1, "b": 2}))
