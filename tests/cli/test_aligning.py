import itertools
import re
import sys

import pytest

from tests.support.lattices import format_archive
from tests.support.phones import BOUNDARY_TEXT, LEXICON_TEXT, write_lang

COMPLETE = "0 1 7 1,2,2_1_4; 1 2 9 3,4,3_8_7_10; 1 2 10 3,5,3_8_12_11; 2 0,0,2_1"
TRUNCATED = "0 1 9 1,0,10_4; 1 2 8 0,1,3_6; 2"
ALIGNED = "0 1 0 0,0,2_1; 1 2 7 1,2,4_3_8; 2 3 9 0,0,10_9; 3"
ALTERNATIVES = "0 1 7 1,0,4_8; 0 2 8 1.5,0,4_6_8; 1 3 9 0,0,10_9_9; 1 3 10 0,2,12_11_11; 2 3 10 0,1,12_11; 3"
WORDS = "lattice-align-words boundaries model"
LEXICON = "lattice-align-words-lexicon lexicon model"


@pytest.fixture(autouse=True)
def lang(sh):
    write_lang(sh)
    sh.write("lats", format_archive(a=COMPLETE, b=TRUNCATED, c=ALIGNED))
    sh.write("linear", format_archive(c=ALIGNED))
    sh.write("alternatives", format_archive(r=ALTERNATIVES))
    sh.write("ali", "a 2 1 1 10 10 9\nb 1 1 2 10 9 10\nc\nd 4 3 5\n")
    sh.write("start", "r 8 9\n")
    sh.write("times", "r 0 1 ; 2 3\n")


RECORDED = {
    "words": "lattice-align-words --silence-label=20 boundaries model ark:lats ark,t:-",
    "lexicon": f"{LEXICON} ark:lats ark,t:-",
    "phones": "lattice-align-phones --replace-output-symbols model ark:lats ark,t:-",
    "phone ids": "ali-to-phones model ark:ali ark,t:-",
    "phone frames": "ali-to-phones --per-frame model ark:ali ark,t:-",
    "phone lengths": "ali-to-phones --write-lengths model ark:ali ark,t:-",
    "binary lengths": "ali-to-phones --write-lengths model ark:ali ark:- | od -An -tx1",
    "phone ctm": "ali-to-phones --ctm-output --frame-shift=0.03 model ark:ali -",
    "ctm": "nbest-to-ctm --print-silence ark:linear -",
    "coarse ctm": "nbest-to-ctm --frame-shift=0.5 --precision=0 ark:linear -",
    "fine ctm": "nbest-to-ctm --precision=12 ark:linear -",
    "prons": "nbest-to-prons model ark:linear -",
    "mbr": "lattice-mbr-decode --lm-scale=0.5 ark:alternatives ark,t:- ark,t:- ark,t:- ark,t:-",
    "binary times": "lattice-mbr-decode --one-best-times ark:alternatives '' '' '' ark:- | od -An -tx1",
    "confidences": "lattice-to-ctm-conf --inv-acoustic-scale=2 --confidence-digits=4 ark:alternatives -",
    "initial words": "lattice-to-ctm-conf --decode-mbr=false ark:alternatives ark:start ark:times -",
    "margins": "lattice-confidence ark:lats ark,t:-",
}


@pytest.mark.parametrize("case", RECORDED)
def test_output_matches_kaldi(case, sh, recorded):
    assert sh(RECORDED[case]).out == recorded(RECORDED[case])


@pytest.mark.parametrize("command", [WORDS, LEXICON])
def test_partial_lattices_count_as_errors(command, sh):
    result = sh(f"{command} ark:- ark,t:-", format_archive(a=COMPLETE, b=TRUNCATED), status=1)
    assert re.findall(r"^\w+ $", result.out, re.M) == ["a ", "b "]
    assert result.get_messages("WARNING")[0].startswith(
        "Utterance b: the lattice is only partly aligned: word 8 has the phones 2"
    )
    strict = command.replace(" ", " --output-error-lats=false ", 1)
    assert re.findall(r"^\w+ $", sh(f"{strict} ark:lats ark,t:-").out, re.M) == ["a ", "c "]


def test_output_if_empty_passes_the_input_through(sh):
    mismatched = format_archive(w="0 1 7 0,0,10_12_2_2; 1")
    assert sh(f"{LEXICON} ark:- ark,t:-", mismatched, status=1).out == ""
    result = sh(
        "lattice-align-words-lexicon --output-if-empty lexicon model ark:- ark,t:-", mismatched, status=1
    )
    assert result.out == sh("lattice-copy ark:- ark,t:-", mismatched).out


@pytest.mark.parametrize(
    "command",
    [
        f"{WORDS} ark:- ark,t:-",
        f"{LEXICON} ark:- ark,t:-",
        "lattice-align-phones model ark:- ark,t:-",
        "nbest-to-ctm ark:- -",
        "nbest-to-prons model ark:- -",
        "lattice-confidence ark:- ark,t:-",
    ],
)
def test_lattices_without_a_path_are_skipped(command, sh):
    result = sh(command, format_archive(empty="", endless="0 1 9 0,0,10", good=ALIGNED), status=None)
    assert [line.split(":")[0] for line in result.get_messages("WARNING")] == [
        "Skipping utterance empty",
        "Skipping utterance endless",
    ]
    assert result.out.startswith("good ")


@pytest.mark.parametrize(
    "command",
    [
        "lattice-mbr-decode ark:some ark,t:1 ark,t:2 ark,t:3 ark,t:4; cat 1 2 3 4",
        "lattice-to-ctm-conf ark:some -",
        "lattice-to-ctm-conf --decode-mbr=false ark:some 'ark:echo empty 8 9 |' -",
    ],
    ids=["mbr", "ctm", "initial words"],
)
def test_mbr_takes_an_empty_lattice_for_an_empty_sentence(command, sh, recorded):
    sh.write("some", format_archive(empty="", good=ALIGNED))
    result = sh(command)
    assert result.out == recorded(command)
    assert result.get_messages("WARNING")[0].startswith("Utterance empty: the lattice has no complete path")


def test_ctm_errors_name_the_command_to_run(sh):
    assert "run lattice-1best" in sh("nbest-to-ctm ark:alternatives -", status=1).get_messages("WARNING")[0]
    assert (
        "run lattice-align-words"
        in sh("nbest-to-ctm ark:- -", format_archive(u="0 1 9 0,0,10; 1 0,0,9")).get_messages("WARNING")[0]
    )
    assert "file name belongs here" in sh.get_error("lattice-to-ctm-conf ark:alternatives ark:-")


def test_repeated_sentences_need_the_state_level_option(sh):
    duplicates = format_archive(u="0 1 7 1,0,4; 0 1 7 2,0,3; 0 1 8 4,0,4; 1")
    assert sh("lattice-confidence ark:- ark,t:-", duplicates, status=1).out == "u 1 \n"
    assert sh("lattice-confidence --read-compact-lattice=false ark:- ark,t:-", duplicates).out == "u 3 \n"


def test_round_ends_removes_overlaps_in_the_last_digit(sh):
    def count_overlaps(option):
        command = (
            f"lattice-to-ctm-conf {option} --frame-shift=0.013 --acoustic-scale=0.07 ark:$DEMO/lat.1.gz -"
        )
        rows = [line.replace(".", "").split() for line in sh(command).out.splitlines()]
        return sum(a[0] == b[0] and int(a[2]) + int(a[3]) > int(b[2]) for a, b in itertools.pairwise(rows))

    assert count_overlaps("--round-ends") == 0 < count_overlaps("")


def test_missing_transcripts_are_skipped(sh):
    result = sh("cat linear alternatives | lattice-to-ctm-conf ark:- ark:start -")
    assert "utterance c" in result.get_messages("WARNING")[0]
    assert result.out.startswith("r 1 ")


@pytest.mark.parametrize(
    ("command", "name", "text"), [(WORDS, "boundaries", BOUNDARY_TEXT), (LEXICON, "lexicon", LEXICON_TEXT)]
)
def test_lang_files_accept_bom_crlf_and_tabs(command, name, text, sh):
    clean = sh(f"{command} ark:lats ark,t:-").out
    sh.write(name, "\ufeff" + text.strip().replace(" ", "\t ").replace("\n", " \r\n\r\n"))
    assert sh(f"{command} ark:lats ark,t:-").out == clean


@pytest.mark.parametrize(
    ("command", "name", "text", "message"),
    [
        (WORDS, "boundaries", "SIL nonword\n", "word_boundary.int"),
        (WORDS, "boundaries", "1 middle\n", "'1 middle'"),
        (WORDS, "boundaries", "1 begin\n1 end\n", "second position"),
        (WORDS, "boundaries", "", "no phones"),
        (LEXICON, "lexicon", "A A AH_S\n", "align_lexicon.int"),
        (LEXICON, "lexicon", "0 0\n", "'0 0'"),
        (LEXICON, "lexicon", "7 7 2\n7 8 2\n", "both 7 and 8"),
        (LEXICON, "lexicon", "", "empty"),
    ],
)
def test_bad_lang_files_are_named(command, name, text, message, sh):
    sh.write(name, text)
    error = sh.get_error(f"{command} ark:lats ark:/dev/null")
    assert name in error
    assert message in error


def test_kaldi_io_reads_alignments_sausages_and_times(sh):
    def read(reader, name, key):
        script = f"import kaldi_io, numpy; print(numpy.ravel(dict(kaldi_io.{reader}('{name}'))['{key}']))"
        numbers = sh(f"{sys.executable} -", script).out.splitlines()[-1].strip("[]")
        return [float(number) for number in numbers.split()]

    sh("ali-to-phones --per-frame model ark:ali ark:phones")
    sh("lattice-mbr-decode --one-best-times ark:linear '' '' ark:bins ark:spans")
    assert read("read_vec_int_ark", "phones", "a") == [1, 1, 1, 5, 5, 5]
    assert read("read_cnet_ark", "bins", "c") == [0, 1, 7, 1, 0, 1, 9, 1, 0, 1]
    assert read("read_cntime_ark", "spans", "c") == [2, 5, 5, 7]
