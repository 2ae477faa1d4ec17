"""`kaldilat rescore` on CTC decode directories, whose word times are only the frames on their arcs."""

import json

import numpy as np
import pytest

import kaldilat
from tests.support.ctc import LETTERS, format_arpa, make_emissions

# Neither model has <unk>. Both lack "owl", and only the new one has "bertha".
OLD = format_arpa({"he": 2, "sees": 7, "seas": 6, "the": 2, "berth": 9})
NEW = format_arpa({"he": 2, "sees": 6, "seas": 6, "bertha": 4, "the": 3}, {"he sees": 1}, backoff=0.5)
DECODE = "kaldilat decode vocab.json scores --frame-shift 0.02"
CTM = "kaldilat transcribe --format ctm {} | cut -d' ' -f1-5"


@pytest.fixture
def workspace(sh):
    sh.write("vocab.json", json.dumps({name: column for column, name in enumerate(LETTERS)}))
    sh.write("old.arpa", OLD)
    sh.write("new.arpa", NEW)
    (sh.directory / "scores").mkdir()
    for key, frames in {
        "a": "_ _ h e | _ s e _ a/e s _ | _ b e r r t h a _",
        "b": "t h e | _ _ o w l _",
    }.items():
        np.save(sh.directory / "scores" / key, make_emissions(LETTERS, frames))
    return sh


def read_best_costs(path):
    return [lattice.best_path().graph_cost for _, lattice in kaldilat.DecodeDir(path).lattices()]


@pytest.mark.parametrize("first_pass", ["--lm old.arpa", ""])
def test_rescoring_equals_decoding_with_the_new_model(workspace, first_pass):
    assert "he seas bertha" in workspace(f"{DECODE} {first_pass} --out dec").out
    workspace(f"{DECODE} --lm new.arpa --out direct && kaldilat rescore dec --lm new.arpa --out out")
    assert workspace("kaldilat transcribe out").out == "a he sees bertha\nb the owl\n"
    assert workspace(CTM.format("out")).out == workspace(CTM.format("direct")).out
    if first_pass:
        # "bertha" keeps the uncertainty cost of its spelling, which decoding charges only unknown words.
        rescored, direct = (
            read_best_costs(workspace.directory / "out"),
            read_best_costs(workspace.directory / "direct"),
        )
        assert 0 < rescored[0] - direct[0] < 1 and rescored[1] == pytest.approx(direct[1], abs=1e-3)


def test_a_const_arpa_model_needs_its_symbol_table_and_keeps_oov_words(workspace):
    workspace.write("table", "<eps> 0\nthe 1\nhe 2\nsees 3\nseas 4\nbertha 5\n<s> 6\n</s> 7\n")
    workspace(
        f"{DECODE} --lm old.arpa --out dec && arpa-to-const-arpa --word-symbol-table=table new.arpa G.carpa"
    )
    assert "by --lm-words" in workspace.get_error("kaldilat rescore dec --lm G.carpa --out out")
    workspace("kaldilat rescore dec --lm G.carpa --lm-words table --out out")
    assert workspace("kaldilat transcribe out").out == "a he sees bertha\nb the owl\n"
    workspace("kaldilat rescore out --lm old.arpa --out back")
    assert read_best_costs(workspace.directory / "back") == pytest.approx(
        read_best_costs(workspace.directory / "dec"), abs=1e-3
    )


class TwoSentenceModel:
    """A letter-level model that assigns a high probability to two sentences."""

    def tokenize(self, text, is_first):
        return list(text.encode())

    def predict(self, prefixes, candidates):
        known = b"\nHe sees bertha.\nThe owl."
        return [
            [-0.1 if b"\n" + bytes([*prefix, token]) in known else -5 for token in row]
            for prefix, row in zip(prefixes, candidates, strict=True)
        ]


@pytest.mark.parametrize("first_pass", ["--lm old.arpa", ""])
def test_a_neural_model_keeps_oov_words_and_their_times(workspace, first_pass):
    workspace(f"{DECODE} {first_pass} --out dec && {DECODE} --lm new.arpa --out direct")
    kaldilat.DecodeDir(workspace.directory / "dec").rescore(TwoSentenceModel(), workspace.directory / "out")
    assert workspace(CTM.format("out")).out == workspace(CTM.format("direct")).out


@pytest.mark.parametrize("first_pass", ["--lm old.arpa", ""])
def test_punctuation_is_not_scored_and_the_tokens_are_kept(workspace, first_pass):
    tokens = [*LETTERS, ".", ","]
    workspace.write("vocab.json", json.dumps({name: column for column, name in enumerate(tokens)}))
    np.save(workspace.directory / "scores/a", make_emissions(tokens, "h e , | s e _ a/e s . _"))
    np.save(workspace.directory / "scores/b", make_emissions(tokens, "h e | , | s e _ a/e s _"))
    workspace(f"{DECODE} {first_pass} --out dec && {DECODE} --lm new.arpa --out direct")
    workspace("kaldilat rescore dec --lm new.arpa --out out")
    assert workspace("kaldilat transcribe out").out == "a he, sees.\nb he , sees\n"
    # Without an old model, the bonus for the two words is the directory's penalty and not a graph cost.
    expected = [cost + (0 if first_pass else 2.5) for cost in read_best_costs(workspace.directory / "direct")]
    assert read_best_costs(workspace.directory / "out") == pytest.approx(expected, abs=1e-3)
    assert "--ctc-tokens=" in workspace.read("out/kaldilat.conf")


def test_a_model_of_tokens_is_neither_added_nor_subtracted(workspace):
    workspace.write("letters.arpa", format_arpa(dict.fromkeys(LETTERS[1:], 3)))
    workspace(f"{DECODE} --out plain && {DECODE} --lm letters.arpa --out dec")
    assert "its units are tokens" in workspace.get_error("kaldilat rescore plain --lm letters.arpa --out out")
    assert "a language model of tokens" in workspace.get_error("kaldilat rescore dec --lm new.arpa --out out")
