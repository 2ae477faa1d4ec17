import re
import sys

import pytest

from tests.support.lattices import format_archive

# Transition-ids 1 to 18 are the demo model's first silence phone.
GOOD = "0 1 5 1,2,4_16_200; 0 1 6 2,1,4_18_300; 0 2 7 3,1,20_20; 2 1 0 0,0,300; 1 3 8 0.5,0,18; 3 0,1,400"
MODEL = "--silence-phones=1:2 $DEMO/final.mdl"
FRACTION = re.compile(r"(\d+\.\d+)")
COMMANDS = {
    "to-post": "lattice-to-post --lm-scale=0.5 ark:lats ark,t:- ark,t:-",
    "arc-post": "lattice-arc-post --acoustic-scale=0.5 --min-post=0.2 ark:lats -",
    "arc-post phones": "lattice-arc-post --print-alignment $DEMO/final.mdl ark:lats -",
    "mpe": f"lattice-to-mpe-post {MODEL} ark:ali ark:lats ark,t:-",
    "smbr": f"lattice-to-smbr-post --one-silence-class {MODEL} ark:ali ark:lats ark,t:-",
    "boost": f"lattice-boost-ali --b=0.1 --max-silence=0.5 {MODEL} ark:lats ark:ali ark,t:-",
    "no boost": f"lattice-boost-ali --b=0 {MODEL} ark:lats ark:/dev/null ark,t:-",
    "depth": "lattice-depth ark:lats ark,t:-",
    "per-frame": "lattice-depth-per-frame ark:lats ark,t:- ark,t:-",
    "limit": "lattice-limit-depth --acoustic-scale=0.5 --max-arcs-per-frame=2 ark:lats ark,t:-",
    "oracle": "lattice-oracle --write-lattices=ark,t:- ark:lats ark:text ark,t:- ark,t:-",
    "wildcards": "lattice-oracle --wildcard-symbols=8:9 ark:lats ark:text ark,t:- ark,t:-",
}


@pytest.fixture
def sh(sh):
    sh.write("lats", format_archive(good=GOOD))
    sh.write("ali", "good 20 20 300 18 400\nbad 1\n")
    sh.write("text", "good 9 7 8\nbad 1\n")
    return sh


@pytest.mark.parametrize("name", COMMANDS)
def test_output_matches_kaldi(sh, recorded, name):
    actual, expected = (FRACTION.split(text) for text in (sh(COMMANDS[name]).out, recorded(COMMANDS[name])))
    assert actual[::2] == expected[::2]
    assert list(map(float, actual[1::2])) == pytest.approx(list(map(float, expected[1::2])), rel=2e-6)


@pytest.mark.parametrize("name", ["to-post", "mpe", "smbr", "depth", "limit", "oracle"])
def test_lines_that_scripts_parse(sh, recorded, name):
    command = f"{COMMANDS[name]} 2>&1 >/dev/null | grep -w Overall | cut -d ' ' -f 3-"
    assert sh(command).out == recorded(command)


@pytest.mark.parametrize("bad", ["", "0 1 1 0,0,1"], ids=["empty", "no final state"])
@pytest.mark.parametrize("name", COMMANDS)
def test_a_lattice_without_a_path_only_warns(sh, name, bad):
    expected = sh(COMMANDS[name]).out
    sh.write("lats", format_archive(bad=bad, good=GOOD))
    result = sh(COMMANDS[name].replace(" ", " --num-threads=2 ", 1))
    assert result.out.endswith(expected)
    assert result.out.startswith("bad" if name in ("per-frame", "limit") else "good")
    (warning,) = result.get_messages("WARNING")
    assert "bad" in warning
    assert "no complete path" in warning


@pytest.mark.parametrize("name", [name for name in COMMANDS if name != "no boost"])
def test_a_cycle_is_an_error(sh, name):
    sh.write("lats", format_archive(bad="0 0 1 1,0,1; 0"))
    assert sh.get_error(COMMANDS[name]) == "'lats', utterance bad: the lattice has a cycle"


@pytest.mark.parametrize("name", ["mpe", "smbr", "boost"])
def test_mismatched_alignments(sh, name):
    sh.write("ali", "good 1 1\n")
    assert "utterance good: the lattice has 5 frames, but the alignment has 2" in sh.get_error(COMMANDS[name])
    sh.write("ali", "good 1 1 1 1 99999\n")
    assert "the alignment: the model has no transition-id 99999" in sh.get_error(COMMANDS[name])
    sh.write("ali", "other 1\n")
    assert sh(COMMANDS[name], status=1).get_messages("WARNING") == [
        "Skipping utterance good: it is not in 'ali'."
    ]


@pytest.mark.parametrize("name", ["arc-post phones", "mpe", "boost"])
def test_lattices_of_another_model(sh, name):
    sh.write("lats", format_archive(bad="0 1 1 0,0,99999; 1"))
    assert "utterance bad: the model has no transition-id 99999" in sh.get_error(COMMANDS[name])


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("lattice-to-post --acoustic-scale=0 ark:lats ark:-", "cannot be zero"),
        (COMMANDS["mpe"].replace("1:2", "1,2"), "--silence-phones should be ids joined by colons"),
        ("lattice-oracle --wildcard-symbols-list=w ark:lats ark:text ark:-", "needs --word-symbol-table"),
        ("lattice-arc-post ark:lats lats", "lats"),
    ],
)
def test_bad_options(sh, command, message):
    assert message in sh.get_error(command)
    assert sh.read("lats") == format_archive(good=GOOD)


def test_oracle_with_wildcards_by_name(sh):
    sh.write("words", "<eps> 0\nseven 7\neight 8\num 9\n")
    command = "lattice-oracle --word-symbol-table=words --wildcard-symbols-list=- ark:lats ark:text ark,t:-"
    result = sh(command, "\ufeffum\r\n\r\n")
    assert result.out == "good 7 8 \n"
    assert "good (oracle) seven eight \ngood (reference) seven eight \n" in result.err
    assert "line 2 is not a word of the symbol table: 'er'" in sh.get_error(command, "um\ner\n")


def test_oracle_succeeds_on_empty_input(sh):
    assert "Overall %WER nan [ 0 / 0," in sh("lattice-oracle ark:/dev/null ark:text ark:-").err


def test_kaldi_io_reads_our_posteriors(sh):
    sh("lattice-to-post ark:$DEMO/lat.1.gz ark:post")
    frames = "(frame for _, frames in kaldi_io.read_post_ark('post') for frame in frames)"
    script = f"import kaldi_io; print(*(sum(dict(frame).values()) for frame in {frames}))"
    sums = list(map(float, sh(f'{sys.executable} -c "{script}"').out.split()))
    assert len(sums) > 1000
    assert sums == pytest.approx([1] * len(sums), abs=1e-5)
