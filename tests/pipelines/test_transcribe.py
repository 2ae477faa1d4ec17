import itertools
import json
import re

import pytest

from kaldilat.formats.subtitles import Cue, encode_srt, encode_vtt, make_cues
from kaldilat.formats.textgrid import encode_textgrid
from kaldilat.formats.timed_text import Transcript, encode_ctm, encode_json
from kaldilat.pipelines.transcribe.files import FORMATS
from kaldilat.pipelines.transcribe.transcription import compute_word_times, find_best_words
from kaldilat.recipe.decode_dir.weighting import Weighting
from kaldilat.runtime.result import LatticeResult
from tests.support.keys import SPECIAL_KEYS
from tests.support.lattices import parse_lattice

FIRST, SECOND = "awb0-test0000", "awb1-test0004"
SPECIAL_WORDS = ["<unk>", '"', "a&b", "&lt;", "你好", "{\\an8}", "-->", "caf\udce9"]


@pytest.fixture
def exp(sh):
    """The demo set, laid out as a recipe leaves it."""
    sh(
        "mkdir -p exp/decode exp/graph/phones && cp $DEMO/lat.1.gz exp/decode && cp $DEMO/final.mdl exp && "
        "cp $DEMO/words.txt exp/graph && cp $DEMO/{word_boundary,align_lexicon}.int exp/graph/phones"
    )
    return sh


def read_records(sh, options=""):
    output = sh(f"kaldilat transcribe --format json {options} exp/decode").out
    return [json.loads(line) for line in output.splitlines()]


def read_words_by_format(sh, options):
    """Returns all words of the demo set in each format, in the order of the utterances."""

    def transcribe(format, pattern):
        output = f"{format}/ && cat {format}/*" if format in ("srt", "vtt", "textgrid") else ""
        text = sh(f"kaldilat transcribe --format {format} {options} exp/decode {output}").out
        return " ".join(re.findall(pattern, text, re.MULTILINE)).split()

    return {
        "text": transcribe("text", r"^\S+(.*)"),
        "ctm": transcribe("ctm", r"(\S+) \S+$"),
        "json": transcribe("json", r'"word": "(.*?)"'),
        "srt": transcribe("srt", r"^[a-z].*"),
        "vtt": transcribe("vtt", r"^[a-z].*"),
        "textgrid": transcribe("textgrid", r'text = "([a-z].*)"'),
    }


@pytest.mark.parametrize(
    ("score_options", "transcribe_options"),
    [
        ("", "--num-threads 2"),
        ("--lmwt 14 --decode-mbr true", ""),
        ("--lmwt 17 --decode-mbr true --beam 2", ""),
        ("--lmwt 14 --word-ins-penalty 0 --decode-mbr true", "--lmwt 14 --decode-mbr true"),
        ("--lmwt 9 --decode-mbr true --beam 8", "--lmwt 9 --decode-mbr true --beam 8"),
    ],
)
def test_every_format_has_the_words_that_scored_best(score_options, transcribe_options, exp):
    best = exp(f"kaldilat score --stats false {score_options} $DEMO exp/graph exp/decode").out
    weight, penalty = re.search(r"wer_(\d+)_(\S+)", best).groups()
    scored = exp.read(f"exp/decode/scoring_kaldi/penalty_{penalty}/{weight}.txt")
    expected = [word for line in scored.splitlines() for word in line.split()[1:]]
    assert read_words_by_format(exp, transcribe_options) == dict.fromkeys(FORMATS, expected)
    assert exp("kaldilat transcribe --lmwt 2 exp/decode/lat.1.gz").out != scored.replace(" \n", "\n")


def test_the_latest_scoring_decides_between_mbr_and_best_path(exp):
    transcribe = "kaldilat transcribe exp/decode"
    best_path, mbr = (exp(f"{transcribe} --lmwt 14 --decode-mbr {flag}").out for flag in ("false", "true"))
    score = "kaldilat score --lmwt 14 --word-ins-penalty 0 $DEMO exp/decode >/dev/null"
    assert exp(f"{score} --decode-mbr true && {transcribe}").out == mbr != best_path
    assert exp(f"{transcribe} --decode-mbr false").out == exp(f"{transcribe} --lmwt 14").out == best_path
    assert exp(f"{score} && {transcribe}").out == best_path


@pytest.mark.parametrize("mbr", [False, True])
def test_alignment_does_not_change_the_words_of_tied_paths(mbr):
    def reverse_arcs(_):
        return LatticeResult(parse_lattice("0 1 2 0,0,1; 0 1 1 0,0,1; 1"))

    tied, weighting = parse_lattice("0 1 1 0,0,1; 0 1 2 0,0,1; 1"), Weighting(mbr=mbr)
    times = compute_word_times(tied, weighting, reverse_arcs)
    assert (times.words, times.confidences, times.warning) == (find_best_words(tied, weighting), [0.5], "")


def test_a_ctm_is_sorted_by_recording_channel_and_time(exp):
    keys = [line.split()[0] for line in exp("cat $DEMO/text").out.splitlines()]
    segments = ["call 100 105 B", "call 20 25 1", "call 101 106 b", "call 9 14 0", "Talk 5 9", "a-1 0 4 A"]
    segments += [f"é{index} 0 5" for index in range(len(keys) - len(segments))]
    exp.write("segments", "".join(f"{key} {fields}\n" for key, fields in zip(keys, segments, strict=True)))
    exp("kaldilat transcribe --segments segments exp/decode out.ctm && sort -c -s -k1,1 -k2,2 -k3,3n out.ctm")
    channels = exp("cut -d' ' -f1,2 out.ctm | uniq").out.splitlines()
    assert channels[:5] == ["Talk 1", "a-1 A", "call A", "call B", "é0 1"]
    actual = read_records(exp, "--segments segments")
    assert [record.get("channel") for record in actual[:6]] == ["B", "B", "B", "A", None, "A"]
    assert exp.read("out.ctm").count("\n") == sum(len(record["words"]) for record in actual)


def test_subtitles_and_textgrids_name_the_channels_of_a_call(exp):
    def transcribe(format):
        return exp(f"kaldilat transcribe --segments segments --only call --format {format} exp/decode").out

    exp.write("segments", f"{FIRST} call 1 5 B\n{SECOND} call 0 4 A\n")
    assert re.findall(r"^\[(.)\] ", transcribe("srt"), re.MULTILINE) == ["A", "B"]
    assert re.findall(r"^<v (.)>", transcribe("vtt"), re.MULTILINE) == ["A", "B"]
    assert re.findall(r'name = "(words.*)"', transcribe("textgrid")) == ["words-A", "words-B"]
    exp.write("segments", f"{FIRST} call 1 5 B\n{SECOND} call 0 4 B\n")
    assert "[" not in transcribe("srt")
    assert re.findall(r'name = "(words.*)"', transcribe("textgrid")) == ["words", "words2"]


@pytest.mark.parametrize("format", ["srt", "textgrid"])
def test_every_recording_key_gets_a_regular_file(format, exp):
    keys = [line.split()[0] for line in exp("cat $DEMO/text").out.splitlines()]
    lines = (f"{key} {name} 0 5\n" for key, name in zip(keys, itertools.cycle(SPECIAL_KEYS), strict=False))
    exp.write("segments", "".join(lines).encode(errors="surrogateescape"))
    for _ in range(2):
        exp(f"kaldilat transcribe --segments segments --format {format} exp/decode out")
    paths = list((exp.directory / "out").iterdir())
    assert len(paths) == len(SPECIAL_KEYS)
    assert all(path.is_file() and path.stat().st_size for path in paths)
    assert {"a|b", "|touch", "%2E%2E", "caf\udce9"} < {path.stem for path in paths}


def test_a_failure_at_one_recording_replaces_no_subtitle_file(exp):
    exp(f"mkdir -p out/{SECOND}.srt && echo old >out/{FIRST}.srt")
    assert f"{SECOND}.srt" in exp.get_error("kaldilat transcribe --format srt exp/decode out")
    assert exp(f"ls -A out && cat out/{FIRST}.srt").out == f"{FIRST}.srt\n{SECOND}.srt\nold\n"


@pytest.mark.parametrize("setup", ["echo 3 >exp/frame_subsampling_factor", "echo 0.03 >exp/frame_shift"])
def test_times_follow_the_frame_rate(setup, exp):
    baseline = read_records(exp)[0]["words"]
    exp(setup)
    assert [word["end"] for word in read_records(exp)[0]["words"]] == pytest.approx(
        [3 * word["end"] for word in baseline], abs=0.003
    )
    assert read_records(exp, "--frame-shift 0.01")[0]["words"] == baseline


def test_segments_locate_utterances_in_recordings(exp):
    (alone,) = read_records(exp, f"--only {SECOND}")
    exp.write("segments", f"{FIRST} ../talk 3700 3710\n{SECOND} ../talk 60.5 70\n")
    segmented = read_records(exp, "--segments segments --only ../talk")[1]
    assert segmented["words"][0]["start"] == pytest.approx(60.5 + alone["words"][0]["start"])
    exp("kaldilat transcribe --format srt --segments segments --only ../talk exp/decode subtitles")
    starts = re.findall(r"^(\d\d:\d\d):.* --> ", exp.read("subtitles/..%2Ftalk.srt"), re.MULTILINE)
    assert (starts[0], starts[-1]) == ("00:01", "01:01")


def test_another_decoding_names_the_graph_of_rescored_lattices(exp):
    expected = read_records(exp)
    exp("mv exp/graph far && mkdir -p exp/decode_first/log")
    exp.write(
        "exp/decode_first/log/decode.1.log", "# latgen --word-symbol-table=far/words.txt exp/final.mdl\n"
    )
    assert read_records(exp) == expected


@pytest.mark.parametrize(
    ("setup", "arguments", "message"),
    [
        ("rm -r exp/graph", "", "with --lang"),
        ("mkdir exp/graph_b; echo 'a 1' >exp/graph_b/words.txt", "", "several different word tables"),
        ("rm exp/final.mdl", "out.ctm", "with --model"),
        ("rm -r exp/graph/phones", "out.ctm", "word times need phones/word_boundary.int"),
        ("echo x >exp/frame_subsampling_factor", "out.ctm", "should be one integer from 1 to 100"),
        ("truncate -s 9000 exp/decode/lat.1.gz", "", "'exp/decode/lat.1.gz'"),
        ("echo u r 0 1 >segments", "--segments segments out.ctm", "not in the segments file"),
        ("echo u r nan 1 >segments", "--segments segments out.ctm", "'segments': line 1"),
        ("true", "out.srt", "covers one recording"),
        ("true", "out.TextGrid", "covers one recording"),
        ("true", "out.stm", "cannot write a .stm file"),
        ("true", "--only nobody", "no utterance or recording 'nobody'"),
        ("true", "--lmwt 0", "--lmwt: 0 is less than"),
        ("true", "exp/decode/lat.1.gz", "both an input and an output"),
    ],
)
def test_errors_name_the_cause_and_remedy(setup, arguments, message, exp):
    assert message in exp.get_error(f"{setup}; kaldilat transcribe exp/decode {arguments}")


def test_text_needs_no_valid_model(exp):
    assert exp("echo corrupt >exp/final.mdl && kaldilat transcribe exp/decode").out.count("\n") == 20


def test_the_wrong_word_boundaries_fail(exp):
    exp("sed -i 's/ end/ begin/' exp/graph/phones/word_boundary.int")
    assert exp("kaldilat transcribe exp/decode out.ctm", status=1).get_messages("ERROR")


def test_an_utterance_that_does_not_align_keeps_its_words(exp):
    exp("rm exp/graph/phones/word_boundary.int")
    expected = [record["text"] for record in read_records(exp)]
    exp("awk '$1 == \"vienna\" { print $2 }' exp/graph/words.txt >id")
    exp('sed -i "/^$(cat id) /s/$/ 5 5/" exp/graph/phones/align_lexicon.int')
    process = exp("kaldilat transcribe --lang exp/graph --beam 0 --format json exp/decode")
    actual = [json.loads(line) for line in process.out.splitlines()]
    assert [record["text"] for record in actual] == expected
    assert f"Utterance {FIRST} has approximate times" in process.err
    assert 0 < actual[0]["words"][-1]["start"] < actual[0]["words"][-1]["end"] < 4


def test_a_lexicon_that_lacks_the_best_path_does_not_change_the_words(exp):
    exp("rm exp/graph/phones/word_boundary.int")
    expected = [record["text"] for record in read_records(exp)]
    exp("awk '$1 == \"fifteen\" { print $2 }' exp/graph/words.txt >id")
    exp('sed -i "/^$(cat id) /s/$/ 5 5/" exp/graph/phones/align_lexicon.int')
    assert [record["text"] for record in read_records(exp, "--lang exp/graph")] == expected


@pytest.mark.parametrize("options", ["", "--frame-shift 0.03 --decode-mbr true"])
def test_words_in_a_ctm_never_overlap(options, exp):
    lines = [
        line.split()
        for line in exp(f"kaldilat transcribe --format ctm {options} exp/decode").out.splitlines()
    ]
    pairs = [(first, second) for first, second in itertools.pairwise(lines) if first[0] == second[0]]
    gaps = [round(float(second[2]) - float(first[2]) - float(first[3]), 2) for first, second in pairs]
    assert min(gaps) == 0


def test_subtitles_leave_out_silence_and_noise(exp):
    def read_subtitle(name):
        return exp(f"kaldilat transcribe --only {FIRST} exp/decode {name} && tail -n 2 {name}").out.strip()

    exp(
        "sed -i 's/^find /SIL /; s/^train /[noise] /; s/^to /sil /; s/^tonight /<SPOKEN_NOISE> /' "
        "exp/graph/words.txt"
    )
    assert read_subtitle("out.srt") == read_subtitle("out.vtt") == "fifteen sil vienna"
    assert exp.read("out.vtt").startswith("WEBVTT\n\n00:00:00.7")
    # Where the lang directory lists its silence phones, the word's phones decide.
    exp('grep "^$(awk \'$1 == "sil" { print $2 }\' exp/graph/words.txt) " $DEMO/align_lexicon.int >lines')
    exp("cut -d' ' -f3- lines | paste -s | tr ' \\t' :: >exp/graph/phones/silence.csl")
    assert read_subtitle("out.srt") == "SIL fifteen vienna"


def test_a_stale_lexicon_removes_no_word_from_subtitles(exp):
    transcribe = f"kaldilat transcribe --lang exp/graph --only {FIRST} --format srt exp/decode"
    expected = exp(f"cp $DEMO/silence.csl exp/graph/phones && {transcribe}").out
    exp("awk '$1 == \"vienna\" { print $2, $2, 1 }' exp/graph/words.txt >>exp/graph/phones/align_lexicon.int")
    assert "vienna" in exp(transcribe).out == expected


def test_the_extension_chooses_the_format_and_gzip(exp):
    exp(
        f"for name in a.TextGrid a.ctm.gz a.txt; do kaldilat transcribe --only {FIRST} exp/decode $name; done"
    )
    assert exp.read("a.TextGrid").startswith('File type = "ooTextFile"')
    assert exp("gunzip -c a.ctm.gz").out.startswith(f"{FIRST} 1 0.25 ")
    assert exp.read("a.txt").startswith(f"{FIRST} find ")


@pytest.mark.parametrize("name", ["a.txt", "a.ctm", "a.json", "a.srt", "a.vtt", "a.TextGrid"])
def test_an_earlier_output_is_replaced(name, exp):
    exp(f"for key in {FIRST} {SECOND}; do kaldilat transcribe --only $key exp/decode {name} || exit; done")
    assert "vienna" not in exp.read(name)


def test_a_failed_run_leaves_the_old_output(exp):
    exp.get_error(
        "echo old >out.txt; truncate -s -99 exp/decode/lat.1.gz; kaldilat transcribe exp/decode out.txt"
    )
    assert exp.read("out.txt") == "old\n"


def test_a_textgrid_has_no_gaps_and_a_tier_for_each_speaker():
    first = Transcript("a", "r", [('"hi"', 0.5, 1, 1), ("x", 1, 1, 1)], end=2)
    second = Transcript("b", "r", [("oh", 0.75, 1.5, 1)], end=1.5)
    tiers = encode_textgrid([second, first]).decode().split("IntervalTier")[1:]
    assert [re.findall(r"xmin = (.*)\n *xmax = (.*)\n *text = (.*)", tier) for tier in tiers] == [
        [("0.0", "0.5", '""'), ("0.5", "1.0", '"""hi"""'), ("1.0", "1.001", '"x"'), ("1.001", "2.0", '""')],
        [("0.0", "0.75", '""'), ("0.75", "1.5", '"oh"'), ("1.5", "2.0", '""')],
    ]


def test_webvtt_escapes_markup():
    assert encode_vtt([Cue(1, 1, ["a&b <i> -->"])]) == (
        b"WEBVTT\n\n00:00:01.000 --> 00:00:01.001\na&amp;b &lt;i&gt; --&gt;\n\n"
    )


def test_special_words_are_escaped():
    words = [(word, index / 2, index / 2 + 0.2, 0.5) for index, word in enumerate(SPECIAL_WORDS)]
    transcript = Transcript("u", "r", words, end=5)
    assert [word["word"] for word in json.loads(encode_json(transcript).decode())["words"]] == SPECIAL_WORDS
    assert encode_ctm(transcript).decode(errors="surrogateescape").splitlines() == [
        f"r 1 {index / 2:.2f} 0.20 {word} 0.50" for index, word in enumerate(SPECIAL_WORDS)
    ]
    text = encode_srt(make_cues(words)).decode(errors="surrogateescape").split("\n", 2)[2]
    assert text.replace("\u2060", "").split() == SPECIAL_WORDS
    assert not re.search(r"<\w|\{\\|&lt;|-->", text)
