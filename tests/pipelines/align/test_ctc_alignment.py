"""Alignment with hand-made CTC scores, whose right answer can be read off the frames."""

import json

import numpy as np
import pytest

import kaldilat
from tests.support.ctc import LETTERS, make_emissions

SHIFT = 0.02
PAUSE = " _" * 15


def make_scores(text, tokens=LETTERS):
    """Each letter takes a frame and then a blank, and a pause follows each word."""
    frames = PAUSE + "".join("".join(f" {letter} _" for letter in word) + PAUSE for word in text.split())
    return make_emissions(tokens, frames, margin=12)


def align_text(spoken, text, **options):
    return kaldilat.ForcedAligner(LETTERS, frame_shift=SHIFT, **options).align(make_scores(spoken), text)


def list_words(alignment):
    return [word.word for word in alignment.words]


def get_times(alignment):
    return {word.word: pytest.approx((word.start, word.end)) for word in alignment.words}


def test_a_word_spans_its_letters_with_a_margin():
    alignment = align_text("cat sees", "cat sees")
    # The letters of `cat` are in the frames 15 to 19, and those of `sees` in 36 to 42.
    assert get_times(alignment) == {"cat": (14 * SHIFT, 24 * SHIFT), "sees": (35 * SHIFT, 47 * SHIFT)}
    assert alignment.score > 0.99
    assert (alignment.findings, alignment.phones) == ([], [])


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('"The CAT, sees."', ['"The', "CAT,", 'sees."']),
        ("— The cat … « sees » !", ["—The", "cat…", "«sees»!"]),
        ("\ufeffthe\r\n\tcát\xa0sees\n", ["the", "cát", "sees"]),
        ("the cat-sees", ["the", "cat-sees"]),
        ("the—cat--sees", ["the—", "cat--", "sees"]),
        ("the cat/sees", ["the", "cat/", "sees"]),
        ("the [cat sees]", ["the", "[cat", "sees]"]),
        ("the <eps> <unspoken:cat> sees", ["the", "cat", "sees"]),
    ],
)
def test_the_output_keeps_spelling_and_punctuation(text, expected):
    alignment = align_text("the cat sees", text)
    assert (list_words(alignment), alignment.findings) == (expected, [])


def test_a_doubled_letter_needs_a_blank():
    aligner = kaldilat.ForcedAligner(LETTERS, frame_shift=SHIFT, verbatim=True)
    doubled, single = (make_emissions(LETTERS, frames) for frames in ("s e _ e", "s e e e"))
    assert aligner.align(doubled, "see").score > 0.99 > aligner.align(single, "see").score


def test_a_subword_model_takes_any_tokenization():
    tokens = ["<blk>", "▁the", "▁c", "at", "▁ca", "t", "s", "▁"]
    aligner = kaldilat.ForcedAligner(tokens, frame_shift=SHIFT)
    for frames in ("▁the _ ▁c at", "▁the _ ▁ca t"):
        assert aligner.align(make_emissions(tokens, frames), "The cat").score > 0.99


def test_a_model_of_phones_takes_a_dictionary(tmp_path):
    tokens = ["<blk>", "K", "AE", "T"]
    (tmp_path / "dictionary").write_text("cat K AE T\nact AE K T\n")
    aligner = kaldilat.ForcedAligner(tokens, frame_shift=SHIFT, dictionary=tmp_path / "dictionary")
    alignment = aligner.align(make_emissions(tokens, "AE K T _ K AE T"), "act cat")
    assert alignment.words[1].start == pytest.approx(3 * SHIFT)
    assert alignment.score > 0.99


def test_omitted_speech_is_marked_and_shifts_nothing():
    spoken = "the cat is based in london the old lion"
    alignment, full = align_text(spoken, "the cat old lion"), align_text(spoken, spoken)
    assert list_words(alignment) == ["the", "cat", "<untranscribed>", "old", "lion"]
    assert alignment.words[:2] + alignment.words[3:] == full.words[:2] + full.words[-2:]
    assert [finding.kind for finding in alignment.findings] == ["untranscribed"]


def test_unspoken_text_is_marked_and_shifts_nothing():
    alignment = align_text("cat lion", "cat who is the bored lion")
    assert list_words(alignment)[1:-1] == [f"<unspoken:{word}>" for word in ("who", "is", "the", "bored")]
    assert alignment.words[::5] == align_text("cat lion", "cat lion").words
    assert [(finding.kind, finding.text) for finding in alignment.findings] == [
        ("unspoken", "who is the bored")
    ]
    assert alignment.score < 0.5


def test_verbatim_keeps_every_word_with_a_low_score():
    alignment = align_text("cat lion", "cat bored lion", verbatim=True)
    assert list_words(alignment) == ["cat", "bored", "lion"]
    assert [(finding.kind, finding.text) for finding in alignment.findings] == [("low-score", "bored")]


def test_a_word_that_the_model_misses_is_kept_if_its_gap_can_hold_it():
    aligner = kaldilat.ForcedAligner(LETTERS, frame_shift=SHIFT)
    for num_blanks, expected in ((20, "bored"), (6, "<unspoken:bored>")):
        scores = make_emissions(LETTERS, f"c a t s {'_ ' * num_blanks} l i o n s", margin=12)
        assert list_words(aligner.align(scores, "cats bored lions")) == ["cats", expected, "lions"]


def test_an_abbreviation_takes_its_speech_with_a_low_score():
    alignment = align_text("cat nineteenth lion", "cat Dr. lion")
    assert list_words(alignment) == ["cat", "Dr.", "lion"]
    assert [finding.kind for finding in alignment.findings] == ["low-score"]


def test_words_that_noise_hides_are_kept():
    scores = make_scores("cat watches the bored lion")
    hidden = slice(36, 100)
    scores[hidden] = scores[hidden] / 6 + 4 * np.eye(len(LETTERS))[0]
    alignment = kaldilat.ForcedAligner(LETTERS, frame_shift=SHIFT).align(scores, "cat watches the bored lion")
    assert list_words(alignment) == ["cat", "watches", "the", "bored", "lion"]


@pytest.mark.parametrize(("token", "kinds"), [("1984", ["unpronounceable"]), ("[noise]", [])])
def test_a_token_without_a_pronunciation_takes_the_speech_between_its_neighbors(token, kinds):
    alignment = align_text("cat nineteen lion", f"cat {token} lion")
    assert list_words(alignment) == ["cat", token, "lion"]
    assert alignment.words[1][1:3] == align_text("cat nineteen lion", "cat nineteen lion").words[1][1:3]
    assert [finding.kind for finding in alignment.findings] == kinds


def test_tokens_that_fit_any_speech_are_reported():
    assert align_text("cat nineteen lion", "cat 1984 lion").words[1].confidence == 0.25
    alignment = align_text(f"cat {'nineteen' * 8} lion", "cat [noise] lion")
    assert [finding.kind for finding in alignment.findings] == ["long-marker"]


def test_an_empty_transcript_or_recording():
    assert list_words(align_text("cat watches", "")) == ["<untranscribed>"]
    assert list_words(align_text("", "the cat")) == ["<unspoken:the>", "<unspoken:cat>"]
    no_frames = np.zeros((0, len(LETTERS)), np.float32)
    assert list_words(kaldilat.ForcedAligner(LETTERS, frame_shift=SHIFT).align(no_frames, "a")) == [
        "<unspoken:a>"
    ]


@pytest.mark.parametrize("seed", range(2))
def test_a_long_recording_with_passages_missing_on_both_sides(seed):
    generator = np.random.default_rng(seed)
    words = list(dict.fromkeys("".join(generator.choice(list("abcdehilnorstw"), 6)) for _ in range(1500)))
    omitted, unspoken = (range(first, first + generator.integers(5, 300)) for first in (200, 900))
    spoken = " ".join(word for index, word in enumerate(words) if index not in unspoken)
    alignment = align_text(spoken, " ".join(word for index, word in enumerate(words) if index not in omitted))
    actual, expected = get_times(alignment), align_text(spoken, spoken).words
    for word, start, end, _ in expected[: omitted.start] + expected[omitted.stop :]:
        assert actual[word] == (start, end)
    assert [word for word in actual if word.startswith("<unspoken")] == [
        f"<unspoken:{words[index]}>" for index in unspoken
    ]


def test_saved_scores_in_files_or_a_table(sh):
    sh.write("vocab.json", json.dumps({token: column for column, token in enumerate(LETTERS)}))
    np.save(sh.directory / "one.npy", scores := make_scores("the cat"))
    sh.write("one.lab", "The cat.")
    sh.write("scores.ark", "one [\n" + "\n".join(" ".join(map(str, row)) for row in scores) + " ]\n")
    sh.write("text", "one The cat.\n")
    assert "--frame-shift" in sh.get_error("kaldilat align vocab.json one.npy --out out")
    align = "kaldilat align vocab.json --frame-shift 0.02"
    assert "--text" in sh.get_error(f"{align} ark:scores.ark --out out")
    sh(f"{align} one.npy --out file; {align} ark:scores.ark --text text --out table")
    for directory in ("file", "table"):
        ctm = sh(f"kaldilat transcribe {directory} --format ctm").out
        assert ctm == "one 1 0.28 0.20 The 1.00\none 1 0.70 0.20 cat. 1.00\n"
