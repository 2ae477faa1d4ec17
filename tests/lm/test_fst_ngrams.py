import itertools
import math
import random

import pytest

from kaldilat.core.errors import LatticeError
from kaldilat.formats.arpa import read_arpa
from kaldilat.formats.ngram_fst import read_grammar_fst
from kaldilat.lm.fst_ngrams import recover_ngrams
from kaldilat.lm.ngram_fst import build_ngram_fst
from kaldilat.runtime.reporter import WarningCollector
from kaldilat.tables.inputs import read_file
from tests.support.language_models import BEGIN, END, RandomModel
from tests.support.lattices import make_source, parse_fst
from tests.support.ngram_tries import compute_sentence_cost

SENTENCES = [words for length in range(6) for words in itertools.product((1, 2, 3), repeat=length)]


def recover_model(fst):
    return recover_ngrams(fst, begin=BEGIN, end=END)


def assert_same_costs(actual, expected):
    costs = [compute_sentence_cost(actual, words) for words in SENTENCES]
    assert costs == pytest.approx([expected.cost(words) for words in SENTENCES], abs=1e-4)


def test_a_bigram_model():
    # State 0 is <s>, 1 has the unigrams and 2 is the history of word 1. Label 7 is #0.
    model = recover_model(
        parse_fst("0 2 1 1 1; 0 1 7 0 0.5; 1 1 2 2 3; 1 2 1 1 2; 1 4; 2 1 7 0 0.25; 2 0.75")
    )
    assert model.order == 2
    assert model.compute_costs([BEGIN, 1, END])[1:] == [1, 0.75]
    assert model.compute_costs([BEGIN, 2, 1, 2, END])[1:] == [3.5, 2, 3.25, 4]


def test_sentence_boundaries_may_be_labels():
    model = recover_model(parse_fst("0 1 8 8; 1 2 1 1 1; 1 2 0 0 0.5; 2 2 1 1 2; 2 3 9 9 4; 3"))
    assert model.compute_costs([BEGIN, 1, 1, END])[1:] == [1, 2, 4]


@pytest.mark.parametrize("seed", range(40))
def test_sentences_keep_their_costs(seed):
    expected = RandomModel(seed)
    with WarningCollector():
        trie = read_arpa(make_source(expected.arpa()))
    assert_same_costs(recover_model(expected.fst(backoff_label=seed % 2 * 7)), expected)
    assert_same_costs(recover_model(build_ngram_fst(trie, begin=BEGIN, end=END)), expected)


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize("option", ["", "--disambig-symbol=7"])
def test_the_output_of_arpa2fst(kaldi, tmp_path, seed, option):
    expected = RandomModel(seed)
    # arpa2fst removes the state of a history without n-grams, and moves its backoff cost to other arcs.
    for ngram, (cost, _) in expected.ngrams.items():
        if len(ngram) < expected.order and ngram[-1] != END and ngram not in expected.histories:
            expected.ngrams[ngram] = (cost, random.Random(seed).choice([0, 0.5]))
    kaldi.write("lm.arpa", expected.arpa())
    kaldi.write("words.txt", "<eps> 0\n" + "".join(f"{word} {word}\n" for word in range(1, 10)))
    kaldi(f"arpa2fst --bos-symbol=8 --eos-symbol=9 --read-symbol-table=words.txt {option} lm.arpa G.fst")
    fst, _ = read_file(str(tmp_path / "G.fst"), read_grammar_fst)
    assert_same_costs(recover_model(fst), expected)


def test_a_published_ngram_fst_is_normalized(data_dir):
    fst, _ = read_file(str(data_dir / "english/vosk/graph/Gr.fst"), read_grammar_fst)
    begin, end = fst.max_ilabel + 1, fst.max_ilabel + 2
    model = recover_ngrams(fst, begin=begin, end=end)
    assert model.order == 3
    assert sum(
        math.exp(-model.compute_costs([begin, word])[1]) for word in range(1, end + 1)
    ) == pytest.approx(1, abs=1e-4)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "it has no states"),
        ("0 1 1 1; 1 2 2 2; 2", "state 1 has no backoff arc"),
        ("0 1 0 0; 0 2 0 0; 1; 2", "state 0 has several epsilon-output arcs"),
        ("0 1 0 0; 1 0 0 0; 1", "the backoff arcs from state 0 do not end"),
        ("0 0 1 1; 0 0 1 1 2; 0", r"several arcs for the word ids \[1\]"),
        # Words 1 and 2 share a state, as in a class-based or minimized model.
        (
            "0 1 1 1; 0 1 2 2; 0; 1 0 0 0 1; 1 0 3 3",
            r"the word ids \[2\] lead or back off to state 1, expected 0",
        ),
    ],
)
def test_other_grammars_are_refused(text, message):
    with pytest.raises(LatticeError, match=f"not a backoff n-gram model: .*{message}"):
        recover_model(parse_fst(text))
