import json
import math
import re

import pytest

from tests.support.lattices import format_archive
from tests.support.shell import ROOT

DEMO = "--acoustic-scale=0.0714 --model=$DEMO/final.mdl $DEMO/words.txt"
ALIGNED = f"--word-boundary=$DEMO/word_boundary.int {DEMO}"
HEADER = "utterance\tstart\tend\tposterior\tterm\n"


@pytest.fixture
def small_inputs(sh):
    sh.write("words", b'<eps> 0\nnew 1\nYork 2\nknew 3\ncaf\xe9" 4\n')
    sh.write(
        "lats", format_archive(u="0 1 1 0,0,1_1; 0 1 3 0,10,1_1; 1 2 2 0,0,1_1_1; 2 3 4 0,0,1; 3", none="")
    )


@pytest.mark.parametrize("lattices", ["lats", "ark:lats", "'cat lats|'", "- <lats"])
def test_table(lattices, small_inputs, sh):
    result = sh(f"kaldilat search words {lattices} 'new  York' knew knew")
    assert result.out == HEADER + "u\t0.00\t0.02\t0.2689\tknew\nu\t0.00\t0.05\t0.7311\tnew York\n"
    assert result.get_messages("WARNING") == ["Skipping utterance none: the lattice has no complete path."]


def test_json_keeps_any_bytes(small_inputs, sh):
    sh.write("terms", b'\xef\xbb\xbfknew\r\n\r\nYork\tcaf\xe9"')
    result = sh(
        "kaldilat search words lats --terms-file terms --format json --frame-shift 0.03 --min-posterior 0.5"
    )
    hit = {"utterance": "u", "start": 0.06, "end": 0.18, "posterior": 1, "term": 'York caf\udce9"'}
    assert [json.loads(line) for line in result.stdout.splitlines()] == [hit]


def test_words_outside_the_vocabulary_are_named(small_inputs, sh):
    warnings = sh("kaldilat search words lats 'new york city' '<eps>' new").get_messages("WARNING")
    assert warnings[:2] == [
        "Skipping the term 'new york city': the vocabulary lacks 'city'.",
        "Skipping the term '<eps>': the vocabulary lacks '<eps>'.",
    ]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("words lats", "there are no terms"),
        ("words lats city", "every term has a word that is not in 'words'"),
        ("words lats new --word-boundary=a --lexicon=b", "one of --word-boundary and --lexicon"),
        ("words lats new --nbest-lists", "does not end in a rank"),
    ],
)
def test_invalid_arguments_are_reported(words, message, small_inputs, sh):
    assert message in sh.get_error(f"kaldilat search {words}")


def test_nbest_lists_are_searched_as_utterances(small_inputs, sh):
    sh("lattice-to-nbest --n=5 ark:lats ark:nbest")
    terms = "new knew 'new York' --word-ins-penalty=1"
    assert (
        sh(f"kaldilat search --nbest-lists words nbest {terms}").out
        == sh(f"kaldilat search words lats {terms}").out
    )


def test_aligning_gives_what_aligned_lattices_give(sh):
    sh("lattice-align-words $DEMO/word_boundary.int $DEMO/final.mdl ark:$DEMO/lat.1.gz ark:aligned")
    sh("cut -d ' ' -f 3,4 $DEMO/text >terms")
    expected = sh("kaldilat search --acoustic-scale=0.0714 $DEMO/words.txt aligned --terms-file=terms").out
    assert expected.count("\n") > 20
    assert sh(f"kaldilat search {ALIGNED} $DEMO/lat.1.gz --terms-file=terms --num-threads=2").out == expected
    assert (
        sh(f"kaldilat search --lexicon=$DEMO/align_lexicon.int {DEMO} $DEMO/lat.1.gz --terms-file=terms").out
        == expected
    )


KWLIST = """<kwlist ecf_filename="demo.ecf.xml" version="1" language="english" encoding="UTF-8">
<kw kwid="KW-1"><kwtext>seattle</kwtext></kw>
<kw kwid="KW-2"><kwtext>quiet car</kwtext><kwinfo><attr><name>x</name></attr></kwinfo></kw>
</kwlist>
"""
TERM_LIST = re.sub(r"\bkw", "term", KWLIST)


@pytest.mark.parametrize(
    "content", ["KW-1\tseattle\nKW-2\tquiet car\n", "KW-1 seattle\r\nKW-2  quiet\tcar", KWLIST, TERM_LIST]
)
def test_keyword_lists_give_their_ids(content, sh):
    sh.write("terms", content)
    result = sh("kaldilat search --acoustic-scale 0.0714 --min-posterior 0.8 --terms-file terms $DEMO")
    assert result.out.splitlines()[:3] == [
        "utterance\tstart\tend\tposterior\tterm\tkwid",
        "rms1-test0005\t0.70\t1.59\t0.9953\tquiet car\tKW-2",
        "rms1-test0005\t3.06\t3.65\t0.8698\tseattle\tKW-1",
    ]


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("new\tYork\n", ["new York"]),
        ("old new\nnew York\n", ["new York"]),
        ("old new\n", []),
        ("1 knew\n2 KNEW\n3 knew\n", ["knew\t1", "knew\t3", "KNEW\t2"]),
        ("# my list\nA1 knew\nA2 York\nnew\nA3 York\n", ["knew\tA1", "new\t", "York\tA2", "York\tA3"]),
        ("TERM_A knew\nTERM_B York\n", ["knew\tTERM_A", "York\tTERM_B"]),
        ("first\tknew\n", ["knew\tfirst"]),
    ],
)
def test_ids_are_distinguished_from_words(content, expected, small_inputs, sh):
    sh.write("terms", content)
    lines = sh("kaldilat search words lats --terms-file terms", status=None).out.splitlines()[1:]
    assert [line.split("\t", 4)[4] for line in lines] == expected


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (KWLIST[:-9], "not well-formed"),
        (KWLIST.replace("kwid", "id"), "needs a kwid"),
        ("<?xml version='1.0'?><a/>", "not a <kwlist>"),
    ],
)
def test_a_malformed_kwlist_is_reported(content, message, small_inputs, sh):
    sh.write("terms", content)
    assert message in sh.get_error("kaldilat search words lats --terms-file terms")


def search_lattice(sh, words, lattice, terms):
    sh.write(
        "words", "".join(f"{word} {word_id}\n" for word_id, word in enumerate(["<eps>", *words.split()]))
    )
    sh.write("lats", format_archive(u=lattice))
    lines = sh(f"kaldilat search --format json --lmwt 1 words lats {terms}").out.splitlines()
    return [(hit["term"], hit["end"], round(hit["posterior"], 2)) for hit in map(json.loads, lines)]


def test_another_case_matches_unless_the_vocabulary_has_the_typed_one(sh):
    lattice = f"0 1 1 0,0,1; 0 1 2 {math.log(3)},0,1; 1 2 3 0,0,1; 2"
    assert search_lattice(sh, "us US L'ÉTÉ", lattice, "us US Us 'uS l\u2019e\u0301te\u0301'") == [
        ("us", 0.01, 0.75),
        ("US", 0.01, 0.25),
        ("Us", 0.01, 1),
        ("uS l\u2019e\u0301te\u0301", 0.02, 1),
    ]


@pytest.mark.parametrize(
    ("words", "term"),
    [
        ("北京大学 北京 大学 大 学 海", "北京大学"),
        ("北京大学 北京 大学 大 学 海", "北\u3000京大 学"),
        ("โรงเรียนดี โรง เรียนดี เรียน ดี มา", "โรงเรียนดี"),
        ("卡拉OK厅 卡拉 OK厅 OK 厅 海", "卡拉ok厅"),
    ],
)
def test_text_without_spaces_matches_every_spelling_as_one_hit(words, term, sh):
    # Four equally likely paths, of which three spell the term.
    lattice = "0 3 1 0,0,1_1_1; 0 1 2 0,0,1; 1 3 3 0,0,1_1; 1 2 4 0,0,1; 2 3 5 0,0,1; 2 3 6 0,0,1; 3"
    assert search_lattice(sh, words, lattice, f"'{term}'") == [(" ".join(term.split()), 0.03, 0.75)]


def test_words_with_spaces_are_not_run_together_and_long_terms_stay_quick(sh):
    assert search_lattice(sh, "car pet carpet", "0 1 1 0,0,1; 1 2 2 0,0,1; 2", "carpet") == []
    chain = (
        "; ".join(f"{n} {n + 1} 1 0,0,1; {n} {n + 2} 2 0,0,1_1" for n in range(79)) + "; 79 80 1 0,0,1; 80"
    )
    assert search_lattice(sh, "哈 哈哈", chain, "哈" * 80) == [("哈" * 80, 0.8, 1)]


def test_lattices_recall_more_than_nbest_lists_and_best_paths(sh):
    rows = [line.split(" | ") for line in sh(f"{ROOT}/egs/search/run.sh").out.splitlines()[4:]]
    best_path, nbest, lattice = (float(row[2].rstrip("%")) for row in rows if row[1] == "0")
    assert 50 < best_path < nbest < lattice <= 100
