import json

import pytest

from kaldilat.core.errors import KaldilatError
from kaldilat.ctc.options import Hotword
from kaldilat.formats.hotwords import read_hotwords
from kaldilat.formats.pronunciations import read_pronunciations
from kaldilat.formats.tokens import read_token_names
from tests.support.lattices import make_source

NAMES = ["<blk>", "▁a", "b"]
COLUMN_BY_NAME = {name: column for column, name in enumerate(NAMES)}


@pytest.mark.parametrize(
    "text",
    [
        json.dumps(COLUMN_BY_NAME),
        "\ufeff" + json.dumps(dict(reversed(COLUMN_BY_NAME.items())), indent=1, ensure_ascii=False),
        json.dumps(NAMES),
        json.dumps({"eng": COLUMN_BY_NAME}),
        json.dumps({"labels": NAMES, "is_bpe": True}),
        json.dumps({"model": {"vocab": COLUMN_BY_NAME}}),
        json.dumps({"model": {"vocab": [[name, -1.5] for name in NAMES]}}),
        "<blk> 0\n▁a 1\nb 2\n#0 3\n#1 4\n",
        "<eps> 0\n<blk> 1\n▁a 2\nb 3\n#0 4\n",
        "▁a\t1\r\n\r\n b 2 ",
        "<blk>\n▁a\nb\n",
        "<blk>\r\r\n▁a\r\r\nb\r\r\n",
        "<blk>\t0\n▁a\t-0\nb\t-3.25\n",
    ],
)
def test_token_list_formats(text):
    assert read_token_names(make_source(text)) == NAMES


@pytest.mark.parametrize("text", ["<blk> 0\n  1\n7 2\n", "<blk>\n \n7\n", "<blk>\r\n\r\n7\r\n\r\n"])
def test_a_space_and_a_digit_are_tokens(text):
    assert read_token_names(make_source(text)) == ["<blk>", " ", "7"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "there are 0 tokens"),
        ("<blk> 0\n| 94802\nE 51860\n", "no token has the id 1"),
        ("a 1\nb 2\nc 4\n", "no token has the id 3"),
        ("<blk>\n|\n\na\n", "line 3 is empty"),
        ("<blk>\n\na\nb\n\nc\n", "line 2 is empty"),
        ("a 0\nb 0\n", "both have the id 0"),
        ("a 0\nb c 1\n", "'b c 1' should be a token and its id"),
        ('{"a": 0,}', "not valid JSON"),
        ('{"a": "0"}', "expected a token id"),
        ('["a", 0]', "neither a list"),
        ('{"eng": {"a": 0}, "fra": {"a": 0}}', "2 languages"),
        ("a 0\n".encode("utf-16"), "UTF-16"),
        ("é 0\n".encode("latin-1"), "not valid UTF-8"),
    ],
)
def test_invalid_token_lists_are_rejected(text, cause):
    with pytest.raises(KaldilatError, match=cause):
        read_token_names(make_source(text))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("# Labels.\n# One a line.\n \na\n\\#\n\n# The end.\n", [" ", "a", "#"]),
        ("# Labels.\n\na\n'\n# The end.\n", [" ", "a", "'"]),
        ("#labels\na\n \n", ["a", " "]),
        ("a\n#\n##s\n", ["a", "#", "##s"]),
        ("a 0\n# 1\n", ["a", "#"]),
        ("<blk>\n#include\nĠa\n", ["<blk>", "#include", "Ġa"]),
    ],
)
def test_deepspeech_comments_are_not_tokens(text, expected):
    assert read_token_names(make_source(text)) == expected


@pytest.mark.parametrize(
    "text",
    [
        "| 94802\nE 51860\n",
        "| 1\nE 1\n",
        "| 70\nE 900\n",
        "| 0\nE 900\n",
        "| 9 #fairseq:overwrite\nE 3\n",
    ],
)
def test_fairseq_dictionary_follows_four_special_columns(text):
    assert read_token_names(make_source(text)) == ["<blk>", "<pad>", "</s>", "<unk>", "|", "E"]


def test_greek_epsilon_in_a_fairseq_dictionary_is_a_letter():
    letters = ["\u03b1", "ε"]
    assert read_token_names(make_source(f"{letters[0]} 900\n{letters[1]} 80\n"))[4:] == letters


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("seat:7.5,new york:3\n", [(("seat",), 7.5), (("new", "york"), 3)]),
        ('北京: 100\n"new york": 4\n', [(("北京",), 10), (("new", "york"), 4)]),
        ("北京 20\nnew york 4\n", [(("北京",), 10), (("new", "york"), 4)]),
        ("route 66\napollo 13\n", [(("route", "66"), None), (("apollo", "13"), None)]),
        ("at 10:30\nwell, yes\n", [(("at", "10:30"), None), (("well,", "yes"), None)]),
        ("▁NE W ▁YORK :20\n", [(("NEW", "YORK"), 20)]),
    ],
)
def test_hotword_formats_of_other_toolkits(text, expected):
    assert read_hotwords(make_source(text)) == expected


def test_hotwords():
    text = "# names\nAvonlea\n\n new  york :2.5\nroute 66\nmarilla\t8\n"
    assert read_hotwords(make_source(text)) == [
        Hotword(("Avonlea",)),
        Hotword(("new", "york"), 2.5),
        Hotword(("route", "66")),
        Hotword(("marilla",), 8),
    ]
    with pytest.raises(KaldilatError, match="line 2: the boost -1 "):
        read_hotwords(make_source("a\nb :-1\n"))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("a\n", "expected a word and its tokens"),
        ("a X\nb Y\nc A\n", "another model"),
        ("a 2.0 A\n", "probability 2"),
        ("", "0 pronunciations"),
    ],
)
def test_invalid_lexicons_are_rejected(text, cause):
    with pytest.raises(KaldilatError, match=cause):
        read_pronunciations(make_source(text), {"A": 1})
