"""Language models and hotwords with Chinese, punctuation, byte-level tokens and models of tokens."""

import string
import unicodedata

import numpy as np
import pytest

import kaldilat
from tests.support.ctc import format_arpa, make_spaced_emissions

CHINESE = ["<blank>", *"我去北京经恤"]
PUNCTUATED = ["<blk>", "▁book", "▁Book", "▁a", "▁se", *"aet.,?-'\"", '▁"', "▁?", "t.", "▁", "s"]
LETTERS = ["<blank>", "|", *string.ascii_lowercase]
# The characters that NFKC preserves, from U+0100 on, stand for the bytes outside printable ASCII.
ESCAPES = (chr(code) for code in range(0x100, 0x200) if unicodedata.normalize("NFKC", chr(code)) == chr(code))
ICEFALL_ALPHABET = [chr(byte) if 32 <= byte < 127 else next(ESCAPES) for byte in range(256)]


@pytest.fixture
def write_lm(tmp_path):
    def write(unigrams, bigrams=None):
        (tmp_path / "lm.arpa").write_text(format_arpa(unigrams, bigrams, backoff=5))
        return tmp_path / "lm.arpa"

    return write


@pytest.fixture(params=["lm", "hotwords"])
def favour_words(request, write_lm):
    """Returns the options under which the language model or the hotwords contain `words`."""

    def create_options(*words):
        return {"lm": write_lm(dict.fromkeys(words, 2))} if request.param == "lm" else {"hotwords": words}

    return create_options


def decode_text(tokens, sequence, **options):
    return kaldilat.Recognizer(tokens, **options).recognize(make_spaced_emissions(tokens, sequence)).text


def encode_icefall(data):
    return "".join(ICEFALL_ALPHABET[byte] for byte in data)


@pytest.mark.parametrize(
    ("extra_tokens", "sequence", "expected"),
    [
        (["|"], "我 去 北 经/京", "我 去 北京"),
        (["|"], "我 | 去 | 北 | 经/京 |", "我 去 北京"),
        (["▁", "▁se", "a", "e", "t"], "▁ 我 ▁se e/a t 北 经/京 ▁se e/a t", "我 seat 北京 seat"),
        (["<space>", *"seat"], "我 s e e/a t 北 经/京", "我 seat 北京"),
        (["se@@", "at", "et"], "我 se@@ et/at 北 经/京", "我 seat 北京"),
        (["se", "##at", "##et"], "se ##et/##at 北 经/京", "seat 北京"),
        (["▁北", "▁t"], "▁北 经/京 ▁t 恤", "北京 t恤"),
        (["|", "。", "、"], "我 、 北 经/京 。", "我、 北京。"),
        (["。", "、"], "我 、 北 经/京 。", "我、 北京。"),
    ],
)
def test_word_marks_are_optional_around_ideographs(extra_tokens, sequence, expected, favour_words):
    words = [word for word in ("北京", "seat", "t恤") if word in expected]
    assert decode_text([*CHINESE, *extra_tokens], sequence, **favour_words(*words)) == expected


def test_thai_words_are_found_inside_a_phrase(favour_words):
    tokens = ["<pad>", "|", *"ไปมานต"]
    assert decode_text(tokens, "ไ ป ม น/า | ต น", **favour_words("ไป", "มา")) == "ไป มา ตน"


def test_thai_subword_tokens_do_not_merge_known_words_into_an_unknown_one(write_lm):
    tokens = ["<blk>", "▁", "ไปมา", "ตลาด", "ตลอด", "บ้าน"]
    lm = write_lm(dict.fromkeys(["ไปมา", "ตลาด", "บ้าน"], 7))
    assert decode_text(tokens, "▁ ไปมา ตลอด/ตลาด บ้าน", lm=lm) == "ไปมา ตลาด บ้าน"


@pytest.mark.parametrize(
    ("hotword", "sequence", "expected"),
    [
        ("seat", "S e e/a t", "Seat"),
        ("nasa", "N A S E/A", "NASA"),
        ("MARILLA", "M a r e/i l l a", "Marilla"),
        ("LONDON", "L o n d e/o n", "London"),
        ("Marilla", "m a r e/i l l a", "marilla"),
        ("US", "a s/n | u p/s", "as up"),
    ],
)
def test_hotwords_match_other_letter_cases_with_a_cased_language_model(hotword, sequence, expected, write_lm):
    lm = write_lm({"seat": 9, "London": 12, "as": 2, "up": 2, "us": 2, "US": 2})
    assert decode_text([*LETTERS, *string.ascii_uppercase], sequence, lm=lm, hotwords=[hotword]) == expected


def test_one_error_lists_all_unspellable_hotwords():
    with pytest.raises(kaldilat.KaldilatError, match=r"hotword '上海', and 2 more, including '南京', '东京'"):
        kaldilat.Recognizer(CHINESE, hotwords=["上海", "北京", "南京", "东京"])


def test_icefall_byte_level_tokens(favour_words):
    first, second, competitor = (encode_icefall(character.encode()) for character in "北京经")
    tokens = [
        "<blk>",
        "<unk>",
        "▁",
        f"▁{first}",
        f"▁{second}",
        f"▁{competitor}",
        "▁seat",
        *ICEFALL_ALPHABET[33:],
    ]
    rare_bytes = " ".join(encode_icefall("𠀀龘".encode()))
    assert decode_text(tokens, f"▁{first} ▁ {rare_bytes} ▁seat") == "北 𠀀 龘 seat"
    assert decode_text(tokens, f"▁{first} ▁{competitor}/▁{second}", **favour_words("北京")) == "北京"
    assert decode_text(tokens, f"▁{first} ▁ {' '.join(second)}", **favour_words("北京")) == "北京"


def test_latvian_letters_are_not_bytes():
    tokens = ["<blk>", "▁r", *"āčēģīķļņšūžĀČĒĢĪĶĻŅŠŪŽga"]
    assert decode_text(tokens, "▁r ī g ā") == "rīgā"


def test_non_linguistic_symbols_and_spaces():
    tokens = ["<blank>", "▁a", "b", "{NOISE}", "<space>", "\u3000"]
    assert decode_text(tokens, "▁a {NOISE} b <space> b") == "ab b"
    assert decode_text(["", "⁇", " ", "a"], "a ⁇ a") == "aa"


@pytest.mark.parametrize(
    ("sequence", "expected"),
    [
        ("▁se e/a t .", "seat."),
        ("▁se e/a t , ▁a ▁se e/a t ?", "seat, a seat?"),
        ('▁" ▁se e/a t . "', '" seat."'),
        ('▁" s e e/a t ? " ▁a', '"seat?" a'),
        ("▁se e/a t ▁? ▁a", "seat ? a"),
        ("▁se e/a t. ▁a", "seat. a"),
        ("▁se e/a t - ▁a", "seat- a"),
        ("▁se e t ' s . ▁a . t .", "seet's. a.t."),
    ],
)
def test_punctuation_does_not_hide_a_word(sequence, expected, favour_words):
    assert decode_text(PUNCTUATED, sequence, **favour_words("seat")) == expected


def test_context_continues_across_punctuation(write_lm):
    lm = write_lm({"book": 2, "seat": 6, "seet": 6}, {"book seat": 1})
    assert decode_text(PUNCTUATED, "▁book , ▁se e/a t", lm=lm) == "book, seat"
    assert decode_text(PUNCTUATED, "▁book ▁? ▁se e/a t", lm=lm) == "book ? seat"
    assert decode_text(PUNCTUATED, "▁book , ▁se e/a t .", hotwords=["book seat"]) == "book, seat."


@pytest.mark.filterwarnings("ignore:.*beam is")
def test_punctuation_in_noise_gives_a_small_lattice(write_lm):
    scores = np.random.default_rng(0).normal(0, 0.1, (60, len(PUNCTUATED)))
    [lattice] = kaldilat.Recognizer(PUNCTUATED, lm=write_lm({"a": 1, "seat": 2})).recognize(scores).lattices
    assert 0 < lattice.num_arcs < 50_000


def test_search_ignores_punctuation_and_initial_capitals(sh):
    sh.write("tokens.txt", "\n".join(PUNCTUATED))
    sequences = {"u": "▁Book ▁a , ▁se a t .", "v": '▁book ▁? ▁a ▁" s e a t "', "w": "▁se a t ' s ▁se a t"}
    for key, sequence in sequences.items():
        np.save(sh.directory / key, make_spaced_emissions(PUNCTUATED, sequence))
    sh("kaldilat decode tokens.txt ?.npy --frame-shift 0.01 --out decode")

    def search_term(term):
        return [line.split()[:3] for line in sh(f"kaldilat search decode '{term}'").out.splitlines()[1:]]

    assert search_term("seat") == [["u", "0.09", "0.19"], ["v", "0.09", "0.25"], ["w", "0.15", "0.22"]]
    assert search_term("book a seat") == [["u", "0.00", "0.19"], ["v", "0.00", "0.25"]]
    assert search_term("seat.") == [["u", "0.09", "0.19"]]
    assert len(search_term("SEAT!")) == 3


def test_kaldi_letter_names_and_markers_are_not_punctuated_words():
    symbols = {"<eps>": 0, "a.": 1, "!SIL": 2, "th-": 3, "seat.": 4}
    with pytest.warns(kaldilat.KaldilatWarning):
        assert kaldilat.Terms(["a", "SIL", "th", "seat"], symbols).unknown == ["a", "SIL", "th"]


@pytest.mark.parametrize("boundary", ["|", "<space>", "▁", "_", ""])
@pytest.mark.parametrize("recase", [str.lower, str.upper])
def test_language_model_of_letters(boundary, recase, write_lm):
    units = [*recase(string.ascii_lowercase), *filter(None, [boundary])]
    lm = write_lm(dict.fromkeys(units, 3), {recase("e a"): 0.5})
    assert decode_text(LETTERS, "a | s e e/a t", lm=lm) == "a seat"


@pytest.mark.parametrize("is_nemo", [False, True])
def test_language_model_of_subword_tokens(is_nemo, write_lm):
    tokens = ["<blk>", "▁a", "▁se", "at", "et"]
    units = {token: chr(100 + column) if is_nemo else token for column, token in enumerate(tokens) if column}
    lm = write_lm(dict.fromkeys(units.values(), 3), {f"{units['▁se']} {units['at']}": 0.5})
    assert decode_text(tokens, "▁a ▁se et/at", lm=lm) == "a seat"


@pytest.mark.parametrize("units", [[*"abest|"], ["▁the", "▁of", "ing", "▁a"]])
def test_language_model_of_other_tokens_is_refused(units, write_lm):
    with pytest.raises(kaldilat.KaldilatError, match="model of letters or subword tokens, but lacks"):
        decode_text(["<blk>", "▁a", "▁se", "at", "et", "s"], "▁a", lm=write_lm(dict.fromkeys(units, 3)))


def test_language_model_of_tokens_is_not_subtracted_as_one_of_words(sh):
    sh.write("tokens.txt", "\n".join(LETTERS))
    sh.write("letters.arpa", format_arpa(dict.fromkeys(LETTERS[1:], 3)))
    sh.write("words.arpa", format_arpa({"a": 1}))
    np.save(sh.directory / "u", make_spaced_emissions(LETTERS, "a"))
    decode = "kaldilat decode tokens.txt u.npy --lm letters.arpa"
    assert "is a model of tokens" in sh.get_error(f"{decode} --unknown-cost 3")
    sh(f"{decode} --out decode")
    assert "language model of tokens" in sh.get_error(
        "kaldilat rescore decode --lm words.arpa --out rescored"
    )
