import random
import unicodedata

import pytest

from kaldilat.core.errors import FormatError, KaldilatWarning
from kaldilat.formats.dictionary import DictionaryEntry, read_dictionary
from tests.support.lattices import make_source

PHONE_IDS = {"a": 1, "b": 2, "ç": 3, "1": 4, "long-phone-name": 5}
TEXT = (
    ";;; comment\nab\t0.99\t0.2\t1.5\t0.8\ta b\n\nAB  b # comment\nfaçade ç long-phone-name\n"
    "ab(2) 0.5 b\nab a b\ntone 1 a\nrare 0.0 0.0 a\n"
)


def parse_dictionary(text, encoding="utf-8"):
    return read_dictionary(make_source(text.encode(encoding, "surrogateescape")), PHONE_IDS)


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (TEXT, "utf-8"),
        (TEXT.replace("\n", "\r\n"), "utf-8-sig"),
        (TEXT.replace("\n", "\r"), "utf-16"),
        (unicodedata.normalize("NFD", TEXT).replace("tone", "\ufefftone"), "utf-8"),
    ],
)
def test_entries_of_every_form(text, encoding):
    dictionary = parse_dictionary(text, encoding)
    assert list(dictionary.words) == ["ab", "AB", "façade", "tone", "rare"]
    assert dictionary.find_entries("ab") == [((1, 2), 0.99, 0.2, 1.5, 0.8), DictionaryEntry((2,), 0.5)]
    assert dictionary.find_entries("rare") == [DictionaryEntry((1,), 0.01)]
    assert dictionary.find_entries("Ab") == []
    assert list(dictionary)[2:5] == [("AB", (2,)), ("façade", (3, 5)), ("tone", (4, 1))]


@pytest.mark.parametrize("seed", range(20))
def test_random_dictionaries_are_read_as_written(seed):
    rng = random.Random(seed)
    lines, expected = ["unknown 0.5 a z"], {}
    for _ in range(40):
        word, phones = (
            rng.choice("uvwxé"),
            rng.choices(["a", "b", "ç", "long-phone-name"], k=rng.randint(1, 3)),
        )
        numbers = rng.choices(["0.25", "1.0", "1.00", ".5", "1e-3"], k=rng.randint(0, 4))
        fields = [word + rng.choice(["", "(3)"]), *numbers, *phones]
        lines.append(rng.choice(["", " "]) + rng.choice([" ", "\t", "  "]).join(fields))
        entry = DictionaryEntry(tuple(map(PHONE_IDS.get, phones)), *map(float, numbers))
        expected.setdefault(word, {}).setdefault(entry.phones, entry)
    with pytest.warns(KaldilatWarning, match="skipped 1 entries .* such as 'z' on line 1"):
        dictionary = parse_dictionary("\n".join(lines))
    actual = {word: dictionary.find_entries(word) for word in dictionary.words}
    assert actual == {word: list(entries.values()) for word, entries in expected.items()}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "0 pronunciations"),
        ("x a\ny\n", "line 2 is 'y', expected a word and its tokens"),
        ("x 1.5 a\n", "line 1 has the probability 1.5"),
        ("x 0.5 2.0 a\n", "line 1 has the probability 2"),
        ("x 0.5 0.5 1e999 a\n", "infinite correction"),
        ("x a\ny AH0\nz AH0\n", "such as 'AH0' on line 2; is this the dictionary of another model"),
        ("y AH0\n" * 3000 + "x a\n" * 5000, "another model"),
        ("x a\ncaf\udce9 a\n", "line 2 is not valid UTF-8"),
        ("x\0 \0a\0", "zero bytes"),
    ],
    ids=lambda value: ascii(value[:20]),
)
def test_an_invalid_dictionary_is_reported(text, message):
    with pytest.raises(FormatError, match=message):
        parse_dictionary(text)
