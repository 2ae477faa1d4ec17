"""Validates arguments. Each check returns the value to use, or raises a TypeError or ValueError naming it."""

import math
import operator
import reprlib
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from kaldilat.core.rounding import INT_MAX, to_float32

FLOAT_MAX = 3.4028234e38
MAX_PATHS = 1_000_000
MAX_THREADS = 1024
MIN_FRAME_SHIFT, MAX_FRAME_SHIFT = 1e-6, 1e6


def make_type_error(name: str, expected: str, value: object) -> TypeError:
    actual = "None" if value is None else f"the {type(value).__name__} {reprlib.repr(value)}"
    return TypeError(f"{name} must be {expected}, not {actual}")


def check_type[T](name: str, value: object, expected_type: type[T]) -> T:
    if not isinstance(value, expected_type):
        prefix = "" if expected_type is str else "kaldilat."
        raise make_type_error(name, f"a {prefix}{expected_type.__name__}", value)
    return value


def check_bool(name: str, value: object) -> bool:
    if not isinstance(value, bool):
        raise make_type_error(name, "True or False", value)
    return value


def check_int(name: str, value: Any, minimum: int = 0, maximum: int = INT_MAX) -> int:
    """Returns `value` as an int in [`minimum`, `maximum`]. Accepts numpy integers."""
    if isinstance(value, bool) or not hasattr(value, "__index__") or _is_array(value):
        raise make_type_error(name, "an integer", value)
    number = operator.index(value)
    if not minimum <= number <= maximum:
        raise ValueError(f"{name} must be from {minimum} to {maximum}, not {reprlib.repr(number)}")
    return number


def check_float(name: str, value: Any, minimum: float = -FLOAT_MAX, maximum: float = FLOAT_MAX) -> float:
    """Returns `value` rounded to float32, like a command's option. Rejects inf unless `maximum` is inf."""
    if isinstance(value, bool) or not hasattr(value, "__float__") or _is_array(value):
        raise make_type_error(name, "a number", value)
    number = value if isinstance(value, int) else float(value)
    if not minimum <= number <= maximum:
        bounds = [f"at least {minimum:g}"] if minimum > -FLOAT_MAX else []
        bounds += [f"at most {maximum:g}"] if maximum < FLOAT_MAX else ["finite in float32"]
        expected = bounds[0] if maximum == math.inf else " and ".join(bounds)
        raise ValueError(f"{name} must be {expected}, not {reprlib.repr(value)}")
    return to_float32(number) if number <= FLOAT_MAX else math.inf


def check_beam(name: str, value: object) -> float:
    return check_float(name, value, minimum=0, maximum=math.inf)


def check_num_paths(n: object) -> int:
    return check_int("n", n, minimum=1, maximum=MAX_PATHS)


def check_num_threads(num_threads: object) -> int:
    return check_int("num_threads", num_threads, minimum=1, maximum=MAX_THREADS)


def check_alignment(alignment: object) -> list[int]:
    ids = list(check_iterable("alignment", alignment, "a list of transition-ids"))
    # Fast path: a call per transition-id would take longer than the operation itself.
    if set(map(type, ids)) <= {int} and 0 < min(ids, default=1) <= max(ids, default=1) <= INT_MAX:
        return ids
    return [check_int("a transition-id", transition_id, minimum=1) for transition_id in ids]


def check_optional[T](check: Callable[..., T], name: str, value: object, **limits: float) -> T | None:
    return None if value is None else check(name, value, **limits)


def check_labels(name: str, labels: object) -> list[int]:
    return [check_int(f"a label of {name}", label) for label in check_iterable(name, labels, "a list of ids")]


def check_frame_shift(value: Any) -> float:
    """Returns `value` without rounding to float32, so that `Lattice.frame_shift` returns it unchanged."""
    check_float("frame_shift", value, MIN_FRAME_SHIFT, MAX_FRAME_SHIFT)
    return float(value)


def check_iterable(name: str, values: object, expected: str) -> Iterator[Any]:
    """Returns an iterator over `values`. Rejects a string, which would be iterated by character."""
    if isinstance(values, str | bytes | bytearray) or not isinstance(values, Iterable):
        raise make_type_error(name, expected, values)
    return iter(values)


def _is_array(value: object) -> bool:
    """Returns False for a 0-dimensional numpy or torch value, which counts as a scalar."""
    return bool(getattr(value, "ndim", 0))
