"""The JSpeech Grammar Format (JSGF) 1.0, without imports. Tags are parsed and ignored."""

import math
import re
from collections.abc import Iterator
from typing import NamedTuple

from kaldilat.core.errors import FormatError
from kaldilat.lm.rules import (
    Alternatives,
    Concatenation,
    Expansion,
    Repetition,
    RuleReference,
    RuleSet,
    Text,
    make_optional,
)

MAX_NESTING = 100

HEADER = re.compile(r"\s*#JSGF[ \t]+(?P<version>[^\s;]+)(?:[ \t]+(?P<encoding>[^\s;]+))?[^;\n]*;", re.I)
_TOKEN = re.compile(
    r"""(?P<space>\s+|//[^\n]*|/\*.*?\*/)
    |<(?P<rule>[^\s<>]+)>
    |"(?P<quoted>(?:[^"\\\n]|\\.)*+)"
    |\{(?P<tag>(?:[^}\\]|\\.)*+)\}
    |/(?P<weight>[^/*\n]+)/
    |(?P<operator>[;=|*+()\[\]])
    |(?P<word>[^\s;=|*+()\[\]<>{}/"]+)""",
    re.S | re.X,
)
_WEIGHT = re.compile(r"\s*((?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][-+]?[0-9]+)?)[fFdD]?\s*")
_UNCLOSED = {"<": "rule name", '"': "quoted token", "{": "tag", "/": "comment or weight"}
_SPECIAL_RULES: dict[str, Expansion] = {"NULL": Concatenation(()), "VOID": Alternatives(())}


class _Token(NamedTuple):
    kind: str  # a group name of _TOKEN, the operator itself, or "end"
    text: str
    location: str


def parse_jsgf(text: str) -> RuleSet:
    """Returns the rules of `text`, with the union of its public rules as the root."""
    if not (header := HEADER.match(text)):
        raise FormatError(
            "a JSGF grammar must start with a header such as '#JSGF V1.0;', with its ';', before any comment"
        )
    if header["version"].upper().removeprefix("V") != "1.0":
        raise FormatError(f"the JSGF version is {header['version']!r}, expected V1.0")
    return _Parser(_split_tokens(text, header.end())).parse_grammar()


def _split_tokens(text: str, position: int) -> Iterator[_Token]:
    line_number = 1 + text.count("\n", 0, position)
    while position < len(text):
        if not (match := _TOKEN.match(text, position)):
            character = text[position]
            cause = f"starts an unclosed {_UNCLOSED[character]}" if character in _UNCLOSED else "is unmatched"
            raise FormatError(f"line {line_number}: {character!r} {cause}")
        if (kind := str(match.lastgroup)) != "space":
            yield _Token(match[0] if kind == "operator" else kind, match[kind], f"line {line_number}")
        position, line_number = match.end(), line_number + match[0].count("\n")
    yield _Token("end", "", f"line {line_number}")


class _Parser:
    """A recursive-descent parser. `_token` is the next token."""

    def __init__(self, tokens: Iterator[_Token]) -> None:
        self._tokens, self._token = tokens, next(tokens)
        self._grammar_name = ""
        self._references: list[RuleReference] = []

    def parse_grammar(self) -> RuleSet:
        if not self._accept_keyword("grammar"):
            raise self._make_error("a declaration such as 'grammar commands;'")
        self._grammar_name = self._expect_token("word", "the grammar's name").text
        self._expect_token(";")
        rules: dict[str, Expansion] = {}
        public_rules: list[tuple[float, Expansion]] = []
        while self._token.kind != "end":
            location = self._token.location
            if self._accept_keyword("import"):
                raise FormatError(f"{location}: imports are not supported; copy the rules into this file")
            is_public = self._accept_keyword("public")
            name = self._expect_token("rule", "a rule definition such as '<name> = ...;'").text
            if name in rules or name in _SPECIAL_RULES:
                raise FormatError(f"{location}: the rule <{name}> is already defined")
            self._expect_token("=")
            rules[name] = self._parse_alternatives(depth=0)
            self._expect_token(";")
            if is_public:
                public_rules.append((0, RuleReference(name, location)))
        for name, location in self._references:
            if name not in rules:
                raise FormatError(f"{location}: the rule <{name}> is not defined")
        if not public_rules:
            raise FormatError("the grammar has no public rule")
        return RuleSet(Alternatives(tuple(public_rules)), rules)

    def _parse_alternatives(self, depth: int) -> Expansion:
        """A weight becomes a cost relative to the highest one, so the number of choices costs nothing."""
        location = self._token.location
        if depth > MAX_NESTING:
            raise FormatError(f"{location}: groups are nested more than {MAX_NESTING} levels deep")
        choices = [(self._parse_weight(), self._parse_sequence(depth))]
        while self._accept_token("|"):
            choices.append((self._parse_weight(), self._parse_sequence(depth)))
        weights = [weight for weight, _ in choices if weight is not None]
        if not weights:
            return (
                choices[0][1] if len(choices) == 1 else Alternatives(tuple((0, item) for _, item in choices))
            )
        if len(weights) < len(choices):
            raise FormatError(
                f"{location}: {len(weights)} of {len(choices)} alternatives have a weight, expected all"
            )
        if not any(weights):
            raise FormatError(f"{location}: every weight is 0, expected at least one above 0")
        max_log_weight = math.log(max(weights))
        return Alternatives(
            tuple((max_log_weight - math.log(weight), item) for weight, item in choices if weight)
        )

    def _parse_weight(self) -> float | None:
        if not (token := self._accept_token("weight")):
            return None
        if not (match := _WEIGHT.fullmatch(token.text)) or math.isinf(weight := float(match[1])):
            raise FormatError(
                f"{token.location}: the weight is {token.text[:40]!r}, expected a finite number of at least 0"
            )
        return weight

    def _parse_sequence(self, depth: int) -> Expansion:
        items = [self._parse_item(depth)]
        while self._token.kind in ("word", "quoted", "rule", "(", "["):
            items.append(self._parse_item(depth))
        return items[0] if len(items) == 1 else Concatenation(tuple(items))

    def _parse_item(self, depth: int) -> Expansion:
        item = self._parse_operand(depth)
        operators = set()
        while self._token.kind in ("*", "+", "tag"):
            operators.add(self._expect_token(self._token.kind).kind)
        if "*" in operators:
            return make_optional(Repetition(item))
        return Repetition(item) if "+" in operators else item

    def _parse_operand(self, depth: int) -> Expansion:
        if token := self._accept_token("word"):
            return Text(token.text, token.location)
        if token := self._accept_token("quoted"):
            return Text(re.sub(r"\\(.)", r"\1", token.text), token.location)
        if token := self._accept_token("rule"):
            return self._make_reference(token)
        if not (token := self._accept_token("(") or self._accept_token("[")):
            raise self._make_error("a word, a rule name or a group")
        item = self._parse_alternatives(depth + 1)
        self._expect_token(")" if token.kind == "(" else "]")
        return item if token.kind == "(" else make_optional(item)

    def _make_reference(self, token: _Token) -> Expansion:
        if token.text in _SPECIAL_RULES:
            return _SPECIAL_RULES[token.text]
        qualifier, _, name = token.text.rpartition(".")
        is_local = qualifier in (self._grammar_name, self._grammar_name.rpartition(".")[2])
        self._references.append(reference := RuleReference(name if is_local else token.text, token.location))
        return reference

    def _accept_token(self, kind: str) -> _Token | None:
        if (token := self._token).kind != kind:
            return None
        self._token = next(self._tokens)
        return token

    def _accept_keyword(self, keyword: str) -> bool:
        return self._token.text == keyword and bool(self._accept_token("word"))

    def _expect_token(self, kind: str, description: str = "") -> _Token:
        if not (token := self._accept_token(kind)):
            raise self._make_error(description or repr(kind))
        return token

    def _make_error(self, expected: str) -> FormatError:
        found = "the end of the file" if self._token.kind == "end" else repr(self._token.text[:40])
        return FormatError(f"{self._token.location}: found {found}, expected {expected}")
