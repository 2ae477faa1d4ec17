"""Decorators that declare the options, arguments and records of a command's function."""

lazy from collections.abc import Callable
lazy from typing import Any

from kaldilat.formats.config import Option


class Argument:
    """A positional: `name`, `[optional]` (empty if absent), `several...`, or `name?`, which may be ''.

    Names that end in `wspecifier` or `wxfilename` are outputs. `name!` is a file that is read whole and may
    then be replaced by an output.
    """

    def __init__(self, usage: str) -> None:
        self.name = self.keyword = usage.strip("[].?!")
        self.is_required = not usage.startswith("[")
        self.is_list = "..." in usage
        self.may_be_replaced = "!" in usage
        self.is_output = self.name.endswith(("wspecifier", "wxfilename"))
        self.may_be_empty = usage.endswith(("]", "?")) or not self.name.endswith("wspecifier")


class Record:
    """Passes `factory(...)` as `keyword`, instead of the values that have the names of its `fields`.

    `factory` is a NamedTuple class or a function. A field takes any option or argument of the command, or a
    record that is declared earlier; otherwise it keeps its default.
    """

    def __init__(self, keyword: str, factory: Callable[..., object]) -> None:
        self.keyword = keyword
        self.factory = factory
        code = getattr(factory, "__code__", None)
        self.fields = code.co_varnames[: code.co_argcount] if code else vars(factory)["_fields"]


class Declarations:
    """A decorator that adds `parameters` to a command's function."""

    def __init__(self, *parameters: Option | Argument | Record) -> None:
        self.parameters = parameters

    def __call__[F: Callable[..., Any]](self, function: F) -> F:
        # Decorators apply from the bottom up.
        vars(function).setdefault("parameters", [])[:0] = self.parameters
        return function


def _make_decorator_factory[**P](constructor: Callable[P, Option | Record]) -> Callable[P, Declarations]:
    return lambda *args, **kwargs: Declarations(constructor(*args, **kwargs))


option = _make_decorator_factory(Option)
record = _make_decorator_factory(Record)


def tuning_option(name: str, default: bool | float | str) -> Declarations:
    return option(name, default, "Accepted and unused: it only tunes Kaldi's internals.", used=False)


def arguments(usage: str) -> Declarations:
    return Declarations(*map(Argument, usage.split()))


def group(*members: Declarations) -> Declarations:
    """Concatenates declarations that several commands share."""
    return Declarations(*(parameter for member in members for parameter in member.parameters))
