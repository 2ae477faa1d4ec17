import itertools
import re
from xml.etree import ElementTree

import pytest

from kaldilat.core.errors import KaldilatError
from kaldilat.core.symbols import SymbolTable
from kaldilat.visualization.dot import to_dot
from kaldilat.visualization.graphviz import GraphvizNotFoundError, render_dot
from tests.support.lattices import SEEDS, make_random_lattice, parse_lattice

SPECIAL_WORDS = ["<unk>", '"', "a&b", "&amp;", "\\", "\\N\\G\\n", "语音", "<b>x</b>", "]]>", "'", "{a|b}"]


def extract_texts(dot):
    """Returns each text element of the rendered SVG, with its x and y coordinates."""
    elements = ElementTree.fromstring(render_dot(dot)).iter("{http://www.w3.org/2000/svg}text")
    return [(element.text, float(element.get("x")), float(element.get("y"))) for element in elements]


def make_chain(words):
    return parse_lattice(
        "; ".join(f"{state} {state + 1} {word} 0,0,1" for state, word in enumerate(words)) + f"; {len(words)}"
    )


@pytest.mark.parametrize(
    ("word", "expected"),
    [
        *zip(SPECIAL_WORDS, SPECIAL_WORDS, strict=True),
        ("\udcd3\x01", "\\xd3\\x01"),
        ("a" * 99, "a" * 79 + "…"),
    ],
)
def test_words_and_titles_are_escaped(word, expected, graphviz):
    dot = to_dot(make_chain([1]), SymbolTable({word: 1}), title=word)
    assert [text for text, *_ in extract_texts(dot)].count(expected) == 2


def test_time_runs_left_to_right(graphviz):
    for seed in SEEDS[:25]:
        texts = extract_texts(to_dot(make_random_lattice(seed, timed=True), frame_shift=1))
        times = sorted((float(text), x) for text, x, _ in texts if text.endswith(".00"))
        assert all(
            x <= later_x + 3
            for (time, x), (later_time, later_x) in itertools.combinations(times, 2)
            if time < later_time
        )


def test_a_long_utterance_wraps_into_rows_in_reading_order(graphviz):
    words = [
        (y, x, int(text))
        for text, x, y in extract_texts(to_dot(make_chain(range(100, 160))))
        if text.isdigit()
    ]
    assert [word for *_, word in sorted(words)] == list(range(100, 160))
    assert len({y for y, *_ in words}) == 4


def test_an_epsilon_chain_is_one_edge():
    dot = to_dot(make_chain([0, 0, 0, 7, 0, 0]))
    assert re.findall('label="(.*?)"', dot) == ["0.00", "0.03", "0.04", "0.06"]


def test_the_caption_reports_a_lattice_without_a_path(graphviz):
    assert "no complete path" in [text for text, *_ in extract_texts(to_dot(parse_lattice("0 1 5")))]


def test_a_graphviz_failure_includes_its_stderr(graphviz):
    with pytest.raises(KaldilatError, match="syntax error"):
        render_dot("digraph {")


def test_missing_graphviz_raises_with_an_install_hint(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(GraphvizNotFoundError, match="install graphviz"):
        render_dot(to_dot(make_chain([1])))
