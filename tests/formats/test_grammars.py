"""Phrase lists and JSGF, checked by the word sequences that they accept."""

import itertools
import math
import random
import re

import pytest

from kaldilat.core.errors import KaldilatError
from kaldilat.formats.grammars import read_grammar
from kaldilat.lm import rules
from kaldilat.lm.rules import compile_rules, find_phrase_ends
from kaldilat.pipelines.grammar import PhraseSplitter, load_grammar
from tests.support.lattices import make_source

HEADER = "#JSGF V1.0;\ngrammar test.commands;\n"


def compile_file(content):
    data = content.encode() if isinstance(content, str) else content
    return compile_rules(read_grammar(make_source(data)), str.split)


def list_phrases(acceptor, max_length=3):
    sequences = (itertools.product(acceptor.words, repeat=length) for length in range(1, max_length + 1))
    return {
        " ".join(words)
        for words in itertools.chain.from_iterable(sequences)
        if len(words) in find_phrase_ends(acceptor, words, 0)
    }


def compute_cost(acceptor, phrase):
    state, total = acceptor.start, 0
    for word in phrase.split():
        cost, state = acceptor.arcs[state][word]
        total += cost
    return total + acceptor.final_costs[state]


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("public <r> = a b | c;", "a b, c"),
        ("public <r> = a (b | c) [d];", "a b, a c, a b d, a c d"),
        ("public <r> = a b*;", "a, a b, a b b"),
        ("public <r> = a+ | b;", "a, a a, a a a, b"),
        (r"public <r> = a {x \} ; y} {z} b+ {};", "a b, a b b"),
        (r'public <r> = "a b" | "c;\"";', 'a b, c;"'),
        ("/** public <s> = c; */ public <r> = a // | c\n /* | d */ b;", "a b"),
        ("public <r> = a <NULL> b | c <VOID>;", "a b"),
        ("public <r> = <s> <commands.s> <test.commands.s>; <s> = a; <unused> = b;", "a a a"),
        ("public <r> = a; public <s> = public | import;", "a, public, import"),
        ("public <r> = a | b <r>;", "a, b a, b b a"),
        ("public <r> = <s> c; <s> = a [<t>]; <t> = b <s> {tag} | b;", "a c, a b c"),
        ("public <r> = /1/ a | /0/ b;", "a"),
    ],
)
def test_jsgf_accepts_exactly_its_phrases(body, expected):
    assert list_phrases(compile_file(HEADER + body)) == set(expected.split(", "))


def test_a_weight_is_relative_to_the_highest():
    acceptor = compile_file(HEADER + "public <r> = /8/ a b | /2.0f/ a c | /1e0/ d;")
    actual = [compute_cost(acceptor, phrase) for phrase in ("a b", "a c", "d")]
    assert actual == pytest.approx([0, math.log(4), math.log(8)], abs=0.01)


def make_random_expansion(generator, depth):
    """Returns JSGF text and the equivalent regular expression."""
    if depth == 0:
        return generator.choice([("a", "a"), ("b", "b"), ("<NULL>", ""), ("<VOID>", "x")])
    operands = [make_random_expansion(generator, generator.randrange(depth)) for _ in range(2)]
    forms = [("({} {})", "({}{})"), ("({} | {})", "({}|{})"), ("[{}]", "({})?")]
    formats = generator.choice([*forms, ("({})*", "({})*"), ("({})+", "({})+")])
    return [form.format(*texts) for form, texts in zip(formats, zip(*operands, strict=True), strict=True)]


@pytest.mark.parametrize("seed", range(100))
def test_random_rules_match_regular_expressions(seed):
    expansion, pattern = make_random_expansion(random.Random(seed), 5)
    acceptor = compile_file(f"{HEADER}public <r> = {expansion} | c;")
    sequences = [words for length in range(1, 5) for words in itertools.product("ab", repeat=length)]
    expected = {" ".join(words) for words in sequences if re.fullmatch(pattern, "".join(words))}
    assert list_phrases(acceptor, 4) == expected | {"c"}


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("import <other.*>;", "line 3: imports are not supported"),
        ("public <r> = <r> a | a;", "line 3: <r> refers to itself before its end"),
        ("public <r> = a <s> b | c;\n<s> = <r>;", "line 4: <r> refers to itself before its end"),
        ("public <r> = <other.s>; <s> = a;", "the rule <other.s> is not defined"),
        ("public <r> = a; <r> = b;", "<r> is already defined"),
        ("<r> = a;", "no public rule"),
        ("public <r> = a", "found the end of the file, expected ';'"),
        ("public <r> = a | ;", "found ';', expected a word"),
        ("public <r> = (a];", "found ']', expected ')'"),
        ("public <r> = a; /* b", "unclosed comment"),
        ("public <r> = /1/ a | b;", "1 of 2 alternatives have a weight"),
        ("public <r> = /-1/ a;", "the weight is '-1'"),
        ("public <r> = /0/ a;", "every weight is 0"),
        ("public <r> = <VOID>;", "accepts no words"),
        ("public <r> = <NULL>;", "accepts no words"),
        ("public <r> = (/1/ a | /2/ c)* b | (/2/ a | /1/ c)* d;", "no deterministic form"),
        (f"public <r> = {'(' * 200}a{')' * 200};", "nested more than 100"),
        (
            "public " + "".join(f"<{n}> = <{n + 1}>;" for n in range(500)) + "<500> = a;",
            "more than 400 levels",
        ),
    ],
    ids=lambda value: value[:30],
)
def test_invalid_jsgf_is_an_error(body, message):
    with pytest.raises(KaldilatError, match=re.escape(message)):
        compile_file(HEADER + body)


def test_exponential_expansion_stops_at_the_limit(monkeypatch):
    monkeypatch.setattr(rules, "MAX_EXPANSION_STEPS", 1000)
    body = "".join(f"<{n}> = <{n + 1}> <{n + 1}>;" for n in range(50))
    with pytest.raises(KaldilatError, match="more than 1000 words"):
        compile_file(f"{HEADER}public {body}<50> = a;")


def test_rules_without_a_header_are_not_taken_for_phrases():
    with pytest.raises(KaldilatError, match="must start with a header"):
        compile_file("grammar test;\npublic <r> = a;\n")


def test_the_header_names_the_encoding():
    text = "#JSGF V1.0 ISO8859-1 fr;\ngrammar test; public <r> = été;"
    assert compile_file(text.encode("latin-1")).words == ["été"]


def test_a_phrase_list_skips_comments_and_blank_lines():
    assert list_phrases(compile_file("\ufeff# a\r\na b\r\n\r\n  c\r\na b")) == {"a b", "c"}


def test_phrases_take_the_spelling_of_the_vocabulary():
    splitter = PhraseSplitter(["LIGHTS", "ON", "[unk]"])
    acceptor = load_grammar(["Lights on, Zorp!", "[unk]"], splitter)
    assert list_phrases(acceptor) == {"LIGHTS ON ZORP"}
    with pytest.raises(KaldilatError, match=r"\[1\]: '5' is not a word"):
        load_grammar(["on", "lights 5"], splitter)


@pytest.mark.parametrize("content", ['["a b", "c"]', '\n[\n "a b",\n "c"\n]\n', "a b # first\n#second\nc"])
def test_a_list_may_be_a_json_array_or_have_comments(content):
    assert list_phrases(compile_file(content)) == {"a b", "c"}


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("a\nturn (on | off)", "line 2: .* such as '\\|'"),
        ("turn on/off", "such as '/'"),
        ("[please] stop", "use JSGF"),
        ('["a", "b"', "is not valid"),
        ('["a", 1]', "not only of strings"),
    ],
)
def test_a_list_that_would_be_misread_as_one_phrase_is_an_error(content, cause):
    with pytest.raises(KaldilatError, match=cause):
        compile_file(content)
