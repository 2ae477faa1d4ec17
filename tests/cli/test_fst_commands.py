"""What the FST commands add to the operations: tables, embedded symbols, exit statuses and ARPA options."""

import pytest

import kaldilat
from tests.support.fsts import Relation, format_fst, make_fst
from tests.support.lattices import format_archive
from tests.support.shell import DEMO

ARPA = """\\data\\
ngram 1=5
ngram 2=3
\\1-grams:
-99 <s> -0.5
-1 </s>
-0.5 a -0.25
-0.75 b -1
-2 c
\\2-grams:
-0.25 <s> a
-0.5 a b
-0.125 a </s>
\\end\\
"""
WORDS = "<eps> 0\na 1\nb 2\n#0 3\n<s> 4\n</s> 5\n"
LN_10 = 2.302585


def save_fst(sh, name, text):
    make_fst(text).save(sh.directory / name)


def read_fst(sh, name):
    return kaldilat.Fst(sh.directory / name)


def test_tables_compose_with_a_file_on_either_side_or_by_key(sh):
    save_fst(sh, "swap.fst", "0 0 1 2; 0 0 2 1; 0")
    sh.write("first", format_archive(a="0 1 1 1; 1", b="0 1 2 2; 1", c="0 1 2 2; 1"))
    sh.write("second", format_archive(a="0 1 1 7; 1", b="0 1 1 7; 1"))
    assert sh("fsttablecompose swap.fst ark:second ark,t:-").out.split()[:6] == ["a", "0", "1", "2", "7", "1"]
    assert sh("fsttablecompose ark:first swap.fst ark,t:-").out.split()[:6] == ["a", "0", "1", "1", "2", "1"]
    joined = sh("fsttablecompose ark:first ark:second ark,t:-")
    assert joined.out.split() == ["a", "0", "1", "1", "7", "1"]
    assert len(joined.get_messages("WARNING")) == 2
    assert "exactly if one of the inputs" in sh.get_error("fsttablecompose swap.fst ark:second out.fst")


def test_a_table_skips_the_fsts_that_cannot_be_determinized(sh):
    sh.write("in", format_archive(bad="0 1 1 5; 0 1 1 6; 1", good="0 1 1 5 1; 0 1 1 5; 1"))
    result = sh("fstdeterminizestar ark:in ark,t:-")
    assert result.out.split() == ["good", "0", "1", "1", "5", "1"]
    assert "utterance bad: the FST cannot be determinized" in result.get_messages("WARNING")[0]
    assert sh("fstdeterminizestar ark:/dev/null ark:-").out == ""


def test_a_failure_names_the_file_and_keeps_the_old_output(sh):
    save_fst(sh, "in.fst", "0 1 1 5; 0 1 1 6; 1")
    sh.write("out.fst", "old")
    assert sh.get_error("fstdeterminizestar in.fst out.fst").startswith("'in.fst': the FST cannot be")
    assert sh.read("out.fst") == "old"


@pytest.mark.parametrize(
    ("options", "expected", "status"),
    [("", "0.5 -0.693147", 1), ("--test-in-log=false", "0 0.5", 1), ("--delta=0.7", "0.5 -0.693147", 0)],
)
def test_the_extremes_are_in_kaldis_order(sh, options, expected, status):
    save_fst(sh, "in.fst", "0 0 1 1; 0 1 2 2; 1 0.5")
    assert sh(f"fstisstochastic {options} <in.fst", status=status).out == f"{expected}\n"


def test_a_grammar_reads_backoff_symbols_and_skips_unknown_words(sh):
    sh.write("lm.arpa", ARPA)
    sh.write("words.txt", WORDS)
    result = sh("arpa2fst --disambig-symbol=#0 --read-symbol-table=words.txt lm.arpa G.fst")
    assert (
        "1 of the model's 5 words, such as 'c', are not in the word table"
        in result.get_messages("WARNING")[0]
    )
    grammar = read_fst(sh, "G.fst")
    # The history `b` has no n-gram, so its backoff weight is on the arcs into it.
    for inputs, words, log_prob in [((1,), (1,), 0.375), ((1, 2), (1, 2), 2.75), ((3, 2, 1, 3), (2, 1), 4)]:
        assert Relation(grammar).list_paths(inputs) == [(words, pytest.approx(log_prob * LN_10, abs=1e-4))]
    with pytest.warns(kaldilat.KaldilatWarning):
        compiled = kaldilat.Fst.from_arpa(sh.directory / "lm.arpa", sh.directory / "words.txt")
    assert format_fst(compiled) == format_fst(grammar)


def test_without_a_disambiguation_symbol_the_sentence_boundaries_are_words(sh):
    sh.write("lm.arpa", ARPA.replace("<s>", "BOS").replace("</s>", "EOS"))
    sh("arpa2fst --bos-symbol=BOS --eos-symbol=EOS --write-symbol-table=words.txt lm.arpa G.fst")
    assert sh.read("words.txt") == "<eps>\t0\nBOS\t1\nEOS\t2\na\t3\nb\t4\nc\t5\n"
    costs = [cost for _, cost in Relation(read_fst(sh, "G.fst")).list_paths((1, 3, 2))]
    assert min(costs) == pytest.approx(0.375 * LN_10, abs=1e-4)


@pytest.mark.parametrize(
    ("arpa", "words", "cause"),
    [
        (ARPA, WORDS.replace("#0 3\n", ""), "has no symbol '#0'"),
        (ARPA, WORDS.replace("a", "A").replace("b", "B"), "differ in letter case"),
        (ARPA.replace(" c", " #0"), WORDS, "'#0' is a unigram"),
        (ARPA.replace("<s>", "start"), WORDS, "no unigram for '<s>'"),
    ],
)
def test_a_model_that_does_not_fit_the_table_is_an_error(sh, arpa, words, cause):
    sh.write("lm.arpa", arpa)
    sh.write("words.txt", words)
    assert cause in sh.get_error("arpa2fst --disambig-symbol=#0 --read-symbol-table=words.txt lm.arpa G.fst")


def test_embedded_tables_that_disagree_stop_a_composition(sh):
    sh.write("lm.arpa", ARPA)
    sh("arpa2fst lm.arpa first.fst && sed 's/ a/ z/' lm.arpa | arpa2fst - second.fst")
    sh("fsttablecompose first.fst first.fst /dev/null")
    assert "the label 3 is 'a' among" in sh.get_error("fsttablecompose first.fst second.fst /dev/null")


def test_openfst_prints_the_symbols_that_pass_through_a_pipeline(sh, kaldi):
    sh.write("lm.arpa", ARPA)
    pipeline = (
        "arpa2fst --disambig-symbol=#0 lm.arpa | fstdeterminizestar | fstminimizeencoded | fstrmepslocal"
    )
    sh(f"{pipeline} >actual.fst")
    kaldi(f"{pipeline} >expected.fst")
    actual, expected = (
        kaldi(f"fstprint {name}.fst | cut -s -f 3- | sort").out for name in ("actual", "expected")
    )
    assert actual == expected
    assert "#0\t<eps>" in actual


@pytest.mark.parametrize("options", ["", "--reorder=false", "--self-loop-scale=0"])
def test_openfst_verifies_the_properties_of_our_files(sh, kaldi, options):
    save_fst(sh, "in.fst", "0 1 20 5; 0 1 22 6; 1 0 24 0; 1")
    sh(f"add-self-loops {options} {DEMO}/final.mdl in.fst out.fst")
    assert (
        "error                                             n"
        in kaldi("fstinfo --fst_verify_properties out.fst").out
    )
