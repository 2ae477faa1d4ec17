"""The lazy exports of `kaldilat` behave like ordinary module attributes."""

import inspect
import pickle
import pydoc
import typing

import pytest

import kaldilat


def test_all_lists_exactly_the_exported_names():
    namespace = {}
    exec("from kaldilat import *", namespace)
    public = {name for name in dir(kaldilat) if name[0] != "_"}
    expected = {name for name in public if not inspect.ismodule(getattr(kaldilat, name))}
    assert namespace.keys() - {"__builtins__"} == expected


@pytest.mark.parametrize("name", kaldilat.__all__)
def test_introspection_and_pickling_resolve_lazy_imports(name):
    value = getattr(kaldilat, name)
    assert pickle.loads(pickle.dumps(value)) is value
    assert value.__doc__.splitlines()[0] in pydoc.render_doc(value)
    callables = [value]
    if isinstance(value, type):
        # Exceptions inherit a C constructor, which has no signature.
        callables = [] if issubclass(value, Exception) else [value]
        for member_name, member in inspect.getmembers(value):
            function = getattr(member, "fget", None) or getattr(member, "func", member)
            if member_name[0] != "_" or member_name == "__init__":
                callables.append(function)
    for function in callables:
        if callable(function) and getattr(function, "__module__", "").startswith("kaldilat"):
            parameters = inspect.signature(function).parameters
            hints = typing.get_type_hints(function)
            if inspect.isroutine(function):
                assert parameters.keys() - {"self"} <= hints.keys(), function
