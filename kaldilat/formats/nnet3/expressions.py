"""Parses descriptors such as `Append(Offset(input, -1), ReplaceIndex(ivector, t, 0))`."""

import math
import re
from collections.abc import Callable
from typing import NamedTuple

from kaldilat.core.errors import FormatError
from kaldilat.core.text import to_bytes
from kaldilat.formats.nnet3.fields import MAX_DIM, MAX_NESTING
from kaldilat.formats.numbers import parse_floats, parse_ints
from kaldilat.nnet3 import descriptors
from kaldilat.nnet3.descriptors import Descriptor

# The minimum and maximum number of arguments of each function.
FUNCTIONS = {
    "Append": (1, math.inf),
    "Const": (2, 2),
    "Failover": (2, 2),
    "IfDefined": (1, 1),
    "Offset": (2, 3),
    "ReplaceIndex": (3, 3),
    "Round": (2, 2),
    "Scale": (2, 2),
    "Sum": (1, math.inf),
    "Switch": (1, math.inf),
}
COMBINATIONS: dict[str, Callable[..., Descriptor]] = {
    "Failover": descriptors.Failover,
    "IfDefined": descriptors.make_if_defined,
    "Sum": descriptors.Sum,
    "Switch": descriptors.Switch,
}

# Returns the output of a node, given its name and the index x.
type NodeLookup = Callable[[str, int], Descriptor]


class Expression(NamedTuple):
    """A function with its arguments, or a name or number with none."""

    word: str
    arguments: list[Expression]


def parse_expression(text: str) -> Expression:
    tokens = ["", *reversed(re.findall(r"[(),]|[^(),\s]+", text))]
    expression = _parse_tokens(tokens, depth=0)
    if tokens != [""]:
        raise FormatError(f"its input has {tokens[-1][:40]!r} after its end")
    return expression


def _parse_tokens(tokens: list[str], depth: int) -> Expression:
    """Pops one expression from the reversed `tokens`. Nested sums are flattened."""
    word = tokens.pop()
    if word in ("", "(", ")", ",") or depth > 5 * MAX_NESTING:
        raise FormatError("its input is not a well-formed descriptor")
    arguments: list[Expression] = []
    if tokens[-1] != "(":
        return Expression(word, arguments)
    while (separator := tokens.pop()) == ("," if arguments else "("):
        argument = _parse_tokens(tokens, depth + 1)
        is_nested_sum = word == argument.word == "Sum" and argument.arguments
        arguments += argument.arguments if is_nested_sum else [argument]
    min_count, max_count = FUNCTIONS.get(word, (0, 0))
    if separator != ")" or not min_count <= len(arguments) <= max_count:
        raise FormatError(f"its input has an unknown or ill-formed function {word[:40]}")
    return Expression(word, arguments)


def build_parts(expression: Expression, x: int, get_node: NodeLookup) -> list[Descriptor]:
    """Returns the appended parts of `expression`, for one value of Kaldi's extra index `x`.

    As in Kaldi, a function of appended parts applies to each part by itself.
    """
    word, arguments = expression
    if not arguments:
        return [get_node(word, x)]
    if word == "Const":
        value, dim = _parse_float(arguments[0].word), parse_int(arguments[1].word, minimum=1)
        return [descriptors.Constant(dim, value)]
    if word == "Scale":
        scale = _parse_float(arguments[0].word)
        return [part.apply_scale(scale) for part in build_parts(arguments[1], x, get_node)]
    if word == "Append" or word in COMBINATIONS:
        operands = [build_parts(argument, x, get_node) for argument in arguments]
        if word == "Append":
            return [part for parts in operands for part in parts]
        if len(set(map(len, operands))) > 1:
            raise FormatError(f"the arguments of its {word} have different numbers of parts")
        return [COMBINATIONS[word](*parts) for parts in zip(*operands, strict=True)]
    return _build_reindexed_parts(expression, x, get_node)


def _build_reindexed_parts(expression: Expression, x: int, get_node: NodeLookup) -> list[Descriptor]:
    inner, *rest = expression.arguments
    words = [argument.word for argument in rest]
    reindex: Callable[[Descriptor, int], Descriptor] = descriptors.make_offset
    if expression.word == "Offset":
        frames, x = parse_int(words[0]), x + sum(map(parse_int, words[1:]))
    elif expression.word == "Round":
        reindex, frames = descriptors.Round, parse_int(words[0], minimum=1)
    elif words[0] == "t":
        reindex, frames = descriptors.AtTime, parse_int(words[1])
    elif words[0] == "x":
        frames, x = 0, parse_int(words[1])
    else:
        raise FormatError(f"its ReplaceIndex names {words[0][:40]!r}, not t or x")
    return [reindex(part, frames) for part in build_parts(inner, x, get_node)]


def compute_modulus(expression: Expression) -> int:
    """Returns the time period of `expression` as Kaldi computes it, which determines the chunk size."""
    word, arguments = expression
    if word == "ReplaceIndex" or not arguments:
        return 1
    if word == "Round":
        return parse_int(arguments[1].word, minimum=1)
    return math.lcm(len(arguments) if word == "Switch" else 1, *map(compute_modulus, arguments))


def parse_int(word: str, minimum: int = -MAX_DIM) -> int:
    values = parse_ints(to_bytes(word))
    if len(values) != 1 or not minimum <= values[0] <= MAX_DIM:
        raise FormatError(f"found {word[:40]!r} where an integer from {minimum} to {MAX_DIM} should be")
    return values[0]


def _parse_float(word: str) -> float:
    return parse_floats(to_bytes(word))[0]
