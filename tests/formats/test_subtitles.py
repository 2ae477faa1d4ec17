"""The segmentation of timed words into cues and lines."""

import itertools
import random

import pytest

from kaldilat.formats.subtitles import Cue, encode_srt, make_cues, make_recording_cues
from kaldilat.formats.timed_text import Transcript


def make_timed_words(text, start=0.0, duration=0.4):
    """A number in `text` is a pause of that many seconds."""
    words = []
    for token in text.split():
        if token[0] == "0":
            start += float(token)
        else:
            words.append((token, start, start + duration, 1.0))
            start += duration
    return words


def get_cue_lines(text, **timing):
    return [cue.lines for cue in make_cues(make_timed_words(text, **timing))]


def test_cues_end_at_pauses_and_when_full():
    long = "x" * 40
    words = [("a", 0, 1), ("b", 1.5, 2), ("c", 3, 4), (long, 4, 5), (long, 5, 6), ("d", 6, 7), ("e", 7, 11)]
    cues = list(make_cues((*word, 1) for word in words))
    assert cues == [Cue(0, 2, ["a b"]), Cue(3, 7, [f"c {long}", f"{long} d"]), Cue(7, 11, ["e"])]
    assert encode_srt([Cue(3599.9996, 3661.5, ["a", "b"])]) == b"1\n01:00:00,000 --> 01:01:01,500\na\nb\n\n"


def test_a_cue_that_overflows_ends_at_its_longest_pause():
    assert get_cue_lines("a b 0.3 c d 0.15 e f g h 0.05 i", duration=0.9) == [["a b"], ["c d e f g h i"]]


def test_a_long_pause_ends_a_cue_unless_it_would_be_displayed_for_less_than_a_second():
    assert get_cue_lines("a b 0.6 c d 0.4 e") == [["a b"], ["c d e"]]
    assert get_cue_lines("a 0.6 b c", duration=0.2) == [["a b c"]]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("我 需要 六个 座位", "我需要六个座位"),
        ("コーヒー を 𠮷田 さん に 。 \uff13 杯", "コーヒーを𠮷田さんに。\uff13杯"),
        ("我 用 Apple Watch 跑步", "我用 Apple Watch 跑步"),
        ("好 OK 。", "好 OK。"),
        ("나는 학교에 간다", "나는 학교에 간다"),
        ("ฉัน กิน ข้าว", "ฉันกินข้าว"),
        ("déjà vu мы тут", "déjà vu мы тут"),
    ],
)
def test_spaces_follow_the_script(text, expected):
    assert get_cue_lines(text) == [[expected]]


def test_wide_characters_take_two_columns():
    assert get_cue_lines("字 " * 43, duration=0.1) == [["字" * 21, "字" * 21], ["字"]]


def test_short_cues_last_a_second_or_until_the_next_one():
    utterances = [
        (0, "yes", 0),
        (0.7, "no", 0),
        (5, "a b c d", 0),
        (5.5, "hm", 1),
        (9, "so", 1),
        (9.5, "x", 0),
    ]
    transcripts = [
        Transcript("utterance", "call", make_timed_words(text, start), 0, channel)
        for start, text, channel in utterances
    ]
    actual = [(cue.start, round(cue.end, 3)) for cue in make_recording_cues(transcripts)]
    assert actual == [(0, 0.7), (0.7, 1.7), (5, 6.6), (5.5, 6.5), (9, 9.5), (9.5, 10.5)]


@pytest.mark.parametrize("seed", range(20))
def test_cues_keep_every_word_within_the_limits(seed):
    rng = random.Random(seed)
    tokens = rng.choices(["a", "word", "extraordinarily", "0.05", "0.2", "0.7"], [8, 8, 4, 2, 2, 1], k=300)
    words = make_timed_words(" ".join(tokens), duration=rng.uniform(0.1, 0.6))
    cues = make_recording_cues([Transcript("utterance", "recording", words, 0)])
    assert " ".join(line for cue in cues for line in cue.lines).split() == [word for word, *_ in words]
    for cue, next_cue in itertools.pairwise(cues):
        assert len(cue.lines) <= 2 and max(map(len, cue.lines)) <= 42
        assert min(1, next_cue.start - cue.start) - 0.001 <= cue.end - cue.start <= 7
        assert cue.end <= next_cue.start


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('He said "go home." Then we left!', ['He said "go home."', "Then we left!"]),
        ("Yes. We met Mrs. Lee at 5 p.m. today", ["Yes. We met Mrs. Lee at 5 p.m. today"]),
        ("a b c d, " + "e " * 15, ["a b c d,", " ".join("e" * 15)]),
    ],
)
def test_the_cues_of_a_forced_alignment_end_at_punctuation(text, expected):
    transcript = Transcript("u", "r", make_timed_words(text), 0, score=1)
    assert [" ".join(cue.lines) for cue in make_recording_cues([transcript])] == expected
