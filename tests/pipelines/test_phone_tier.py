import itertools
import json
import re

import pytest

import kaldilat
from kaldilat.algorithms.paths.word_phones import find_word_phones
from kaldilat.formats.textgrid import encode_textgrid
from kaldilat.formats.textgrid_reader import read_textgrid
from kaldilat.formats.timed_text import Transcript
from tests.support import fixtures
from tests.support.lattices import make_source, parse_lattice
from tests.support.shell import DEMO

FIRST = "awb0-test0000"


def read_words(sh, arguments):
    lines = sh(f"kaldilat transcribe --format json {arguments}").out.splitlines()
    return [word for line in lines for word in json.loads(line)["words"]]


def get_names(word):
    return [phone["name"] for phone in word["phones"]]


def check_pronunciations(words):
    entries = {tuple(line.split()) for line in (DEMO / "lexicon.txt").read_text().splitlines()}
    assert words
    assert [word for word in words if (word["word"], *get_names(word)) not in entries] == []


@pytest.mark.parametrize("options", ["--lmwt 14", "--lmwt 20 --decode-mbr true --frame-shift 0.03"])
@pytest.mark.parametrize("alignment_file", ["word_boundary.int", "align_lexicon.int"])
def test_phones_spell_their_words_and_fill_them(options, alignment_file, sh):
    sh(f"mkdir decode && cp $DEMO/{{lat.1.gz,final.mdl,words.txt,phones.txt,{alignment_file}}} decode")
    check_pronunciations(words := read_words(sh, f"{options} decode"))
    for word in words:
        starts, ends = ([phone[field] for phone in word["phones"]] for field in ("start", "end"))
        assert [word["start"], *ends] == [*starts, word["end"]] == sorted([word["start"], *ends])


def test_the_phones_of_a_single_path_have_the_times_of_ali_to_phones(sh):
    sh(
        "mkdir decode && cp $DEMO/{final.mdl,words.txt,phones.txt,word_boundary.int} decode && "
        "lattice-1best --acoustic-scale=0.1 ark:$DEMO/lat.1.gz 'ark:|gzip >decode/lat.1.gz'"
    )
    ctm = sh(
        "nbest-to-linear ark:decode/lat.1.gz ark:- | ali-to-phones --ctm-output $DEMO/final.mdl ark:- -"
    ).out
    positions = dict(map(str.split, (DEMO / "word_boundary.int").read_text().splitlines()))
    rows = [row for row in map(str.split, ctm.splitlines()) if positions[row[4]] != "nonword"]
    phones = itertools.chain(*kaldilat.DecodeDir(sh.directory / "decode").timed_phones().values())
    assert [f"{phone.start:.2f} {phone.end - phone.start:.2f}" for phone in phones] == [
        f"{float(row[2]):.2f} {float(row[3]):.2f}" for row in rows
    ]


@pytest.mark.parametrize("table", ["", "corrupt"])
def test_phones_without_names_have_the_ids_of_their_base_phones(table, sh):
    sh("mkdir decode && cp $DEMO/{lat.1.gz,final.mdl,words.txt,word_boundary.int} decode")
    if table:
        (sh.directory / "decode/phones.txt").write_text(table)
        assert "named by their ids" in sh("kaldilat transcribe decode out.json").err
    numbered, named = (read_words(sh, f"--lmwt 14 {path}") for path in ("decode", "$DEMO"))
    pairs = set(zip(*(itertools.chain(*map(get_names, words)) for words in (numbered, named)), strict=True))
    ids = dict(map(str.split, (DEMO / "phones.txt").read_text().splitlines()))
    assert [(number, name) for number, name in pairs if ids[f"{name}_B"] != number] == []


@pytest.mark.parametrize(
    ("command", "cause"),
    [("head -20", "it has no phone 20"), ("sed s/_B/_S/", "but has the word position 'begin'")],
)
def test_the_phone_table_of_another_model_is_not_used(command, cause, sh):
    sh("mkdir decode && cp $DEMO/{lat.1.gz,final.mdl,words.txt,word_boundary.int} decode")
    expected = read_words(sh, "decode")
    sh(f"{command} $DEMO/phones.txt >decode/phones.txt")
    (warning,) = sh("kaldilat transcribe decode out.json").get_messages("WARNING")
    assert cause in warning
    assert read_words(sh, "decode") == expected


def test_aligned_lattices_take_phones_only_from_a_model_that_fits(sh):
    sh(
        "mkdir -p exp/decode && cp $DEMO/{words.txt,phones.txt} exp/decode && cp $DEMO/final.mdl exp && "
        "lattice-align-words $DEMO/word_boundary.int exp/final.mdl ark:$DEMO/lat.1.gz "
        "'ark:|gzip >exp/decode/lat.1.gz'"
    )
    check_pronunciations(read_words(sh, "--aligned exp/decode"))
    # These other ids are still in the range of the model's.
    lines = sh("lattice-copy ark:exp/decode/lat.1.gz ark,t:-").out
    sh.write(
        "relabeled", re.sub(r"(?m)(?<=[,_])\d+(?=_|\s*$)", lambda match: str(int(match[0]) // 2 + 1), lines)
    )
    sh("lattice-copy ark:relabeled 'ark:|gzip >exp/decode/lat.1.gz'")
    result = sh("kaldilat transcribe --format json --aligned exp/decode")
    assert "does not fit the lattices" in result.get_messages("WARNING")[0]
    assert '"words"' in result.out and '"phones"' not in result.out


@pytest.mark.parametrize(
    "command", [f"decode $DEMO $DEMO/audio/{FIRST}.flac", "rescore $DEMO --lm $DEMO/G.fst"]
)
def test_a_users_phone_table_and_report_do_not_prevent_overwriting(command, sh):
    """The directory is made into one of release 0.4.0, which wrote neither file."""
    command = f"kaldilat {command} --overwrite --out out"
    sh(f"{command} && sed -i 's/,phones.txt//' out/kaldilat.conf && echo notes >out/report.tsv")
    assert "phones.txt" not in sh(command).err
    check_pronunciations(read_words(sh, "out"))
    sh.write("out/phones.txt", "other 1\n")
    assert "differs from the model's phone table" in sh(command).err
    assert sh("cat out/phones.txt out/report.tsv").out == "other 1\nnotes\n"


def test_an_unaligned_lattice_has_no_phones(sh):
    sh(
        "mkdir decode && cp $DEMO/{lat.1.gz,final.mdl,words.txt} decode && "
        "awk '{ print $1, $2, 1 }' $DEMO/align_lexicon.int >decode/align_lexicon.int"
    )
    result = sh(f"kaldilat transcribe --format json --lang decode --only {FIRST} decode", status=1)
    assert "approximate times" in result.err
    assert {len(word["phones"]) for word in json.loads(result.out)["words"]} == {0}


@pytest.mark.parametrize("options", ["", "--grammar phrases.txt"])
def test_decoding_stores_what_phones_need(options, sh):
    sh(f"grep {FIRST} $DEMO/text | cut -d' ' -f2- >phrases.txt")
    sh(f"kaldilat decode $DEMO $DEMO/audio/{FIRST}.flac {options} --out out")
    check_pronunciations(read_words(sh, "out"))


def test_rescoring_keeps_the_phones(sh):
    sh("kaldilat rescore $DEMO --lm $DEMO/big.arpa.gz --out out")
    check_pronunciations(read_words(sh, "out"))


def test_a_word_takes_the_arc_of_the_best_path_near_its_frames():
    # Word 1 has the frames 0-4 on the best path, and 0-3 or 0-1 on the others.
    lattice = parse_lattice(
        "0 3 1 0,0,3_3_4_6; 0 1 1 1,0,4_5_6; 1 3 0 0,0,2; 0 2 1 2,0,6; 2 3 0 0,0,1_1_2; 3"
    )

    def find_phones(word, start, end):
        return find_word_phones(lattice, fixtures.MODEL, [word], [(start, end)])[0]

    assert find_phones(1, 0, 3.1) == [(2, 0, 3), (3, 3, 1)]
    assert find_phones(1, 0, 1.2) == [(3, 0, 1)]
    assert find_phones(1, 5, 6) == [(2, 0, 3), (3, 3, 1)]
    assert find_phones(2, 0, 4) == []


def test_each_word_tier_is_followed_by_its_phones():
    def make_transcript(start, channel):
        phones = [
            ("a", start, start + 0.0002),
            ("b", start + 0.0002, start + 0.5),
            ("c", start + 0.5, start + 1),
        ]
        return Transcript("u", "r", [("w", start, start + 1, 1)], 2, channel, [phones])

    transcripts = [make_transcript(0, 0), make_transcript(0.5, 0), make_transcript(1, 1)]
    tiers = dict(read_textgrid(make_source(encode_textgrid(transcripts))))
    assert list(tiers) == ["words-A", "phones-A", "words-A-2", "phones-A-2", "words-B", "phones-B"]
    assert tiers["phones-A-2"] == [(0, 0.5, ""), (0.5, 1, "b"), (1, 1.5, "c"), (1.5, 2, "")]
