import random
import re
import struct

import pytest

from kaldilat.algorithms.rescoring.exact import rescore
from kaldilat.core.errors import FormatError, KaldilatError
from kaldilat.core.symbols import SymbolTable
from kaldilat.formats.arpa import read_arpa, read_arpa_with_words
from kaldilat.formats.const_arpa import encode_const_arpa, parse_const_arpa
from kaldilat.runtime.reporter import WarningCollector
from tests.support.language_models import ARPA, RandomModel, compile_const_arpa
from tests.support.lattices import make_source, parse_lattice

LOOP_LATTICE = parse_lattice("0 0 1; 0 0 2; 0 0 3; 0")


def encode_model(model):
    return b"".join(encode_const_arpa(model))


@pytest.mark.parametrize(
    "text",
    [
        ARPA.replace("\n", "\r\n"),
        ARPA.replace("\t", "  "),
        ARPA.replace(" ", "\t"),
        ARPA.replace("\n", " \n\n "),
        ARPA.replace("=", " = "),
        ARPA.replace("2=4", "2=999999999999"),
        "\ufeff" + ARPA,
        "Made on Monday.\nngram 7=1\n\\1-grams:\n" + ARPA,
        ARPA.rstrip(),
        ARPA.replace("2=4", "2=3"),
        ARPA.replace("8 1 2\n", "8 1 2\t0.0000\n").replace("1 2 1\n", "1 2 1\t-0.5\n"),
        ARPA.replace("\\end\\", ""),
        ARPA.replace("-1.5\t1 3", "-7\t1 3\t-1\n-1.5\t1 3").replace("-2\t3", "-3\t3\n-2\t3"),
        ARPA.replace("-0.375", "-1\t2 2 1\n-1\t7 2 1\n-0.375"),
        ARPA.replace("-0.375", "# pruned\n-0.375").replace("3=2", "3=2 # trigrams"),
        ARPA.upper(),
        ARPA.replace("-0.125", "-1.25000000000000000e-01").replace("-0.375", "-.375"),
    ],
    ids=[
        *("crlf", "spaces", "tabs", "blanks", "equals", "overcount", "bom", "preamble", "no last newline"),
        *("undercount", "top backoffs", "no end", "repeats", "no history", "comments", "capitals", "digits"),
    ],
)
def test_text_variants_give_the_same_model(text):
    assert encode_model(compile_const_arpa(text)) == encode_model(compile_const_arpa(ARPA))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("\\data\\", "", "no .data. line"),
        ("-0.375\t1 2 1\n\n\\end\\", "", "ends before .end.; is it truncated"),
        ("\\2-grams:", "\\3-grams:", "line 13: found '.3-grams:', expected .2-grams:"),
        ("\\data\\", "iARPA\n\\data\\", "IRSTLM's own formats"),
        ("\\data\\", "mmap lm http", "KenLM binary"),
        ("\n", "\r", "line feed"),
        ("3=2", "300=2", "order 300"),
        ("-1\t9", "-1\t</s>", "line 8: found '</s>', expected a word id .*map_arpa_lm"),
        ("-1\t9", "-1\t0", "word id 0"),
        ("-1\t9", "-1\t2000000000", "word id 2000000000"),
        ("-1\t9", "nan\t9", "'nan', expected a log-probability"),
        ("-1\t9", "-1", "found the end of the line"),
        ("1 2 1", "1 2 1 -0.5 0", "end of the 3-gram's line"),
    ],
)
def test_invalid_arpa_error_messages(old, new, message):
    with pytest.raises(FormatError, match=message):
        compile_const_arpa(ARPA.replace(old, new))


def test_duplicate_and_orphan_ngrams_are_reported():
    with WarningCollector() as warnings:
        read_arpa(make_source(ARPA.replace("1 2 1", "2 2 1").replace("\t1 3", "\t1 2")))
    assert warnings[0] == "the 2-gram [1, 2] appears twice; the later entry counts"
    assert warnings[1].startswith("1 of the 3-grams, the first on line 21, are skipped")


def test_an_order_without_ngrams_needs_no_section():
    empty = ARPA.replace("3=2", "3=2\nngram 4=0")
    assert encode_model(compile_const_arpa(empty)) == encode_model(
        compile_const_arpa(empty.replace("\\end", "\\4-grams:\n\\end"))
    )
    with pytest.raises(FormatError, match="truncated"):
        compile_const_arpa(empty[: empty.index("-0.375")])


WORDS = {"<eps>": 0, "a": 1, "internationalisation": 2, "<unk>": 3, "<s>": 8, "</s>": 9}


def map_ids_to_words(text, ids=WORDS):
    names = {str(word_id): word for word, word_id in ids.items()}
    return re.sub(r"(?<=[\t ])[1-9](?=\s)", lambda match: names[match[0]], text)


def read_word_arpa(text, ids=None):
    return read_arpa_with_words(make_source(text), ids and SymbolTable(ids))


@pytest.mark.parametrize("seed", range(10))
def test_words_give_the_model_that_their_ids_give(seed):
    text = RandomModel(seed).arpa()
    with WarningCollector():
        model, _ = read_word_arpa(map_ids_to_words(text), WORDS)
    assert encode_model(model) == encode_model(compile_const_arpa(text, unknown=3))


def test_without_a_table_the_unigrams_are_numbered_in_order():
    model, symbols = read_word_arpa(map_ids_to_words(ARPA).upper())
    assert list(symbols.ids) == ["<eps>", "<S>", "</S>", "A", "INTERNATIONALISATION", "<UNK>"]
    assert model.parts.special == (1, 2, 5)
    assert encode_model(model) == encode_model(read_word_arpa(map_ids_to_words(ARPA).upper(), symbols.ids)[0])


def test_ngrams_with_oov_words_are_skipped():
    ids = {word: word_id for word, word_id in WORDS.items() if word_id != 2}
    expected_text = "".join(line for line in ARPA.splitlines(True) if "2" not in line.split())
    assert encode_model(read_word_arpa(map_ids_to_words(ARPA), ids)[0]) == encode_model(
        compile_const_arpa(expected_text, unknown=3)
    )


def test_special_words_need_not_be_in_the_table_or_the_model():
    with WarningCollector() as warnings:
        model, _ = read_word_arpa(map_ids_to_words(ARPA).replace("-1\t</s>\n", ""), {"a": 1})
    assert model.parts.special == (2, 4, 3)
    assert warnings == ["the model has no unigram for </s>"]


def test_a_table_in_another_letter_case_is_refused():
    with pytest.raises(FormatError, match=r"none of the symbol table's words.*letter case"):
        read_word_arpa(map_ids_to_words(ARPA).upper(), WORDS)


def test_legacy_const_arpa_layout_is_read():
    model = compile_const_arpa(ARPA, max_distance=0)
    special, order, *arrays = model.parts
    data = b"\0B" + b"".join(struct.pack("<bi", 4, value) for value in (*special, order))
    for array, size in zip(arrays, (4, 8, 8), strict=True):
        data += struct.pack("<bi", 4, len(array) // size)
        data += b"".join(
            bytes([size]) + array[offset : offset + size] for offset in range(0, len(array), size)
        )
    assert encode_model(parse_const_arpa(memoryview(data))) == encode_model(model)


def test_every_truncation_of_a_model_is_refused():
    data = encode_model(compile_const_arpa(ARPA))
    for length in range(len(data)):
        with pytest.raises(FormatError):
            parse_const_arpa(memoryview(data[:length]))


def test_corrupt_models_never_crash():
    rng = random.Random(0)
    messages = set()
    for _ in range(3000):
        data = bytearray(encode_model(compile_const_arpa(ARPA, max_distance=rng.choice([0, 99]))))
        for _ in range(3):
            data[rng.randrange(25, len(data))] = rng.choice([0, 1, 3, 127, 128, 255])
        try:
            rescore(LOOP_LATTICE, parse_const_arpa(memoryview(data)))
        except KaldilatError as error:
            messages.add(str(error))
    assert any("const-ARPA model is" in message and "n-gram" in message for message in messages)
