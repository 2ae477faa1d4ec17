"""Decoding with a grammar, and with hotwords or a language model for a Kaldi model."""

import math

import numpy as np
import pytest

import kaldilat
from tests.support.ctc import LETTERS, format_arpa, make_emissions, make_spaced_emissions
from tests.support.recordings import CLIPS, RATE, read_clip
from tests.support.shell import DEMO

SENTENCES = [line.split(maxsplit=1)[1] for line in (DEMO / "text").read_text().splitlines()]
PAUSE = " _" * 20
CTC_PHRASES = ["the cat sat", "the bird sat", "hello"]


def recognize_letters(text, grammar=CTC_PHRASES, **options):
    """In `text`, a comma is a pause."""
    frames = " ".join({" ": "|", ",": PAUSE}.get(letter, f"{letter} _") for letter in text)
    recognizer = kaldilat.Recognizer(LETTERS, grammar=grammar, frame_shift=0.02, **options)
    return recognizer.recognize(make_emissions(LETTERS, frames, margin=12))


@pytest.mark.parametrize(
    ("spoken", "expected"),
    [
        ("the cat sat", "the cat sat"),
        ("the bird sad", "<unk>"),
        ("the, cat sat", "the cat sat"),
        ("the cat", "<unk>"),
        ("sat the cat", "<unk>"),
        ("the cat wonders", "<unk>"),
        ("whistle hello world", "<unk>"),
        ("hello the cat sat", "<unk>"),
        ("hello, the cat sat", "hello the cat sat"),
        ("winter, winds, hello, world", "<unk> hello <unk>"),
    ],
)
def test_ctc_gives_whole_phrases_or_the_unknown_word(spoken, expected):
    assert recognize_letters(spoken).text == expected


def test_speech_that_a_path_reads_as_blanks_is_no_pause():
    emissions = make_emissions(LETTERS, "h _ e _ l _ l _ o | " + "w _ d _ " * 8, margin=12)
    emissions[10:] /= 20
    assert kaldilat.Recognizer(LETTERS, grammar=CTC_PHRASES).recognize(emissions).text == "<unk>"


def test_the_unknown_word_spans_the_rejected_speech():
    words = recognize_letters("winter winds, hello").words()
    assert [word.word for word in words] == ["<unk>", "hello"]
    assert (words[0].start, words[0].end) == pytest.approx((0, 0.44))


def test_an_infinite_unknown_cost_forces_the_nearest_phrase():
    assert recognize_letters("the coot sits", unknown_cost=math.inf).text == "the cat sat"


def test_jsgf_repetition_needs_no_pauses():
    grammar = ["#JSGF V1.0;", "grammar test;", "public <r> = dial (one | two)+;"]
    assert recognize_letters("dial two one two", grammar).text == "dial two one two"
    assert recognize_letters("two dial", grammar).text == "<unk>"


def test_ctc_punctuation_and_letter_case_do_not_prevent_a_match():
    tokens = ["<blk>", "▁Go", "▁ho", "me", ",", ".", "▁no"]
    recognizer = kaldilat.Recognizer(tokens, grammar=["go home"])
    assert recognizer.recognize(make_spaced_emissions(tokens, "▁Go , ▁ho me .")).text == "go home"


def test_a_ctc_lexicon_supplies_the_filler(tmp_path):
    (lexicon := tmp_path / "lexicon").write_text("one a b c\ntwo d e h\n")
    results = [recognize_letters(text, ["one"], lexicon=lexicon).text for text in ("abc", "deh")]
    assert results == ["one", "<unk>"]
    with pytest.raises(kaldilat.KaldilatError, match="the lexicon lacks the grammar's word 'three'"):
        recognize_letters("abc", ["three"], lexicon=lexicon)


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        (LETTERS, {"grammar": ["a fox"]}, "cannot spell the grammar's word 'fox'"),
        (LETTERS, {"grammar": []}, "accepts no words"),
        (LETTERS, {"grammar": ["a"], "hotwords": ["a"]}, "`hotwords` cannot be given with it"),
        (DEMO, {"grammar": ["a"], "lm": "lm.arpa"}, "`lm` cannot be given with it"),
        (DEMO, {"unknown_cost": 1}, "only with a `grammar`"),
        (DEMO, {"grammar": ["to ж"]}, "the letter 'ж'"),
        (DEMO, {"hotwords": ["route 66"]}, "'66' is not a word"),
    ],
)
def test_invalid_options_are_errors(model, options, message):
    with pytest.raises(kaldilat.KaldilatError, match=message):
        kaldilat.Recognizer(model, **options)


@pytest.mark.parametrize("removed_file", ["align_lexicon.int", "word_boundary.int"])
def test_a_static_graph_gives_a_self_contained_directory(sh, removed_file):
    sh.write("phrases.txt", "".join(f"{sentence.capitalize()}.\n" for sentence in SENTENCES[:10]))
    sh(f"mkdir model; ln -s $DEMO/* model; rm model/{removed_file}")
    printed = sh("kaldilat decode model $DEMO/audio --grammar phrases.txt --out out; rm -r model").out
    actual = [line.split(maxsplit=1)[1] for line in printed.splitlines()]
    assert actual == SENTENCES[:10] + ["<unk>"] * 10
    assert sh("kaldilat transcribe out").out == printed
    sh("kaldilat transcribe out words.ctm")
    rows = [line.split() for line in sh.read("words.ctm").splitlines()]
    assert [row[4] for row in rows] == " ".join(actual).split()
    assert all(float(row[3]) > 1 for row in rows if row[4] == "<unk>")
    assert "decoded with a grammar" in sh.get_error("kaldilat rescore out --lm $DEMO/big.arpa.gz --out new")


def test_phrases_between_pauses_are_all_found():
    pause = np.zeros(RATE // 2, read_clip(0).dtype)
    samples = np.concatenate([read_clip(0), pause, read_clip(12), pause, read_clip(1)])
    actual = kaldilat.Recognizer(DEMO, grammar=SENTENCES[:2]).recognize(samples, RATE).text
    assert actual == f"{SENTENCES[0]} <unk> {SENTENCES[1]}"


def test_jobs_with_different_grammars_are_not_mixed(sh):
    command = "kaldilat decode $DEMO $DEMO/audio --grammar phrases.txt --out out --job"
    sh(f"echo {SENTENCES[0]} >phrases.txt; {command} 1/2")
    assert "other models, options" in sh.get_error(f"echo {SENTENCES[1]} >phrases.txt; {command} 1/2")


def test_an_arpa_model_replaces_the_graphs_and_is_recorded(sh):
    sh.write("lm.arpa", format_arpa({word.upper(): 3 for word in SENTENCES[0].split()}))
    printed = sh(f"kaldilat decode $DEMO {CLIPS[0]} {CLIPS[1]} --lm lm.arpa --out out").out
    first, second = (line.split()[1:] for line in printed.splitlines())
    assert first == SENTENCES[0].split()
    assert set(second) <= set(first)
    assert "lm.arpa" in sh.read("out/kaldilat.conf")


def test_a_hotword_is_added_and_boosted(tmp_path):
    words = SENTENCES[0].split()
    hotword = max(words, key=len)
    (lm := tmp_path / "lm.arpa").write_text(format_arpa({word: 3 for word in words if word != hotword}))
    assert hotword not in kaldilat.Recognizer(DEMO, lm=lm).recognize(CLIPS[0]).text
    recognizer = kaldilat.Recognizer(DEMO, lm=lm, hotwords=[f"{hotword} :12"])
    assert recognizer.recognize(CLIPS[0]).text == SENTENCES[0]


def test_a_lookahead_graph_is_reused_for_known_words(data_dir, monkeypatch):
    monkeypatch.setattr("kaldilat.pipelines.recognize.kaldi_graphs.compile_lexicon_graph", None)
    phrase = "bright sunshine shimmers on the ocean"
    recognizer = kaldilat.Recognizer(data_dir / "english/vosk", grammar=[phrase, "would a tomboy", "[unk]"])
    paths = [next(data_dir.glob(f"english/timit/audio/falk0-{name}.*")) for name in ("sx6", "sx186")]
    assert [recognizer.recognize(path).text for path in paths] == [phrase, "[unk]"]


@pytest.mark.parametrize("removed_file", ["align_lexicon.int", "word_boundary.int"])
def test_an_adapted_model_needs_no_option(sh, removed_file):
    sh.write("phrases.txt", "\n".join(SENTENCES[:2]))
    sh(f"mkdir model; ln -s $DEMO/* model; rm model/{removed_file}")
    sh("kaldilat adapt model --grammar phrases.txt --out adapted; rm phrases.txt")
    pause = np.zeros(RATE // 2, read_clip(0).dtype)
    samples = np.concatenate([read_clip(0), pause, read_clip(12), pause, read_clip(1)])
    actual = kaldilat.Recognizer(sh.directory / "adapted").recognize(samples, RATE).text
    assert actual == f"{SENTENCES[0]} <unk> {SENTENCES[1]}"
    sh("kaldilat adapt adapted --lm $DEMO/big.arpa.gz --lm-scale 1 --out again")
    assert not list(sh.directory.glob("again/**/kaldilat.grammar"))
