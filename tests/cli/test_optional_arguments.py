from typing import NamedTuple

import pytest

from kaldilat.cli.command import kaldi_command
from kaldilat.cli.options import arguments, option, record


@pytest.mark.parametrize(
    ("usage", "words", "expected"),
    [
        ("[a] b c", "x y", {"a": "", "b": "x", "c": "y"}),
        ("[a] b c", "x y z", {"a": "x", "b": "y", "c": "z"}),
        ("a [b] [c] d", "x y", {"a": "x", "b": "", "c": "", "d": "y"}),
        ("a [b] [c] d", "x y z", {"a": "x", "b": "y", "c": "", "d": "z"}),
        ("a [b] [c]", "x y", {"a": "x", "b": "y", "c": ""}),
        ("a... b", "x y z", {"a": ("x", "y"), "b": "z"}),
        ("a [b] [c...]", "x y z", {"a": "x", "b": "y", "c": ("z",)}),
        ("a [b...]", "x", {"a": "x", "b": ()}),
    ],
)
def test_positionals_bind_to_arguments(usage, words, expected):
    actual = {}

    @kaldi_command(example="")
    @arguments(usage)
    def command(_run, **values):
        actual.update(values)
        return 0

    command.call({}, words.split(), ["tool"])
    assert actual == expected


def test_records_take_values_and_earlier_records_by_name():
    class Search(NamedTuple):
        beam: float
        max_active: int = 7

    actual = {}

    @kaldi_command(example="")
    @record("search", Search)
    @record("job", lambda search, graph: (search, graph))
    @option("beam", 1.0, "")
    @option("minimize", False, "")
    @arguments("graph")
    def command(_run, **values):
        actual.update(values)
        return 0

    command.call({"beam": "2"}, ["HCLG.fst"], ["tool"])
    assert actual == {"job": (Search(2, 7), "HCLG.fst"), "minimize": False}
