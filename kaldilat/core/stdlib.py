"""The few names from `typing`, `collections.abc`, `functools` and `signal` that start-up needs at run time.

Those modules take longer to load than a Kaldi program takes to run. `lazy import` cannot defer them for a
compiled module, since Cython lacks it, nor for a base class. Type checkers see the real names.
"""

# Type checkers take this name to be true.
TYPE_CHECKING = False

if TYPE_CHECKING:
    import signal
    from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Mapping, Sequence
    from functools import partial
    from typing import Any, Generic, NamedTuple, Protocol, TypeVar
else:
    import _signal as signal
    from _collections import _tuplegetter
    from _collections_abc import Callable, Collection, Hashable, Iterable, Iterator, Mapping, Sequence
    from _functools import partial

    Any = object

    def TypeVar(*_, **__):
        return object

    class Generic:
        __slots__ = ()

        def __class_getitem__(cls, _):
            return cls

    Protocol = Generic

    class NamedTuple(tuple):
        __slots__ = ()

        def __init_subclass__(cls):
            cls._fields = tuple(cls.__annotations__)
            cls._field_defaults = {name: vars(cls)[name] for name in cls._fields if name in vars(cls)}
            for index, name in enumerate(cls._fields):
                setattr(cls, name, _tuplegetter(index, None))

        def __new__(cls, *values, **named):
            if named or len(values) != len(cls._fields):
                rest = cls._fields[len(values) :]
                defaults = cls._field_defaults | named
                if len(values) > len(cls._fields) or not named.keys() <= set(rest) <= defaults.keys():
                    raise TypeError(f"{cls.__name__} has the fields {', '.join(cls._fields)}")
                values += tuple([defaults[name] for name in rest])
            return tuple.__new__(cls, values)

        def __getnewargs__(self):
            return tuple(self)

        def __repr__(self):
            fields = ", ".join(f"{name}={value!r}" for name, value in self._asdict().items())
            return f"{type(self).__name__}({fields})"

        def _asdict(self):
            return dict(zip(self._fields, self, strict=True))

        def _replace(self, **changes):
            return type(self)(**self._asdict() | changes)
