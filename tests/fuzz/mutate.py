"""Seeded mutations of bytes, which target the counts, indices and costs that parsers must check."""

import re
import struct

NUMBERS = [0, 1, 2, 3, 5, 7, -1, -2, 127, 255, 65536, 10**6, 2**24, 2**30, 2**31 - 1, -(2**31)]
COSTS = [float("nan"), float("inf"), float("-inf"), 3e38, -3e38, 1e20, -1e20, 1e-45, -5.0, 0.0]
BINARY_VALUES = [
    *(struct.pack("<i", number) for number in NUMBERS),
    *(struct.pack("<q", number) for number in [*NUMBERS, 2**40, 2**63 - 1, -(2**63)]),
    *(struct.pack("<f", cost) for cost in COSTS),
]
TEXT_VALUES = [
    *(str(value).encode() for value in [*NUMBERS, *COSTS, 2**31, 10**30, *range(8)]),
    *(b"", b" ", b"\n", b"\n\n", b"\r", b",", b"_", b"=", b'"', b"\\", b"\0", b"\xff", b"1e999", b"9" * 5000),
]


def mutate_bytes(data, rng):
    data = bytearray(data)
    mutators = _BINARY_MUTATORS if b"\0" in data[:200] else _TEXT_MUTATORS
    for _ in range(rng.choice([1, 1, 1, 2, 2, 3, 6])):
        if data:
            # Half of the mutations are near the start, where the headers of large files are.
            mutator = rng.choice(mutators)
            mutator(data, rng.randrange(len(data) if rng.random() < 0.5 else min(len(data), 600)), rng)
    return bytes(data)


def _perturb_byte(data, offset, rng):
    data[offset] = (data[offset] + rng.choice([1, -1, 2, -2, 128, rng.randrange(256)])) % 256


def _overwrite_value(data, offset, rng):
    value = rng.choice(BINARY_VALUES)
    data[offset : offset + len(value)] = value


def _change_small_int(data, offset, rng):
    """Finds a field that looks like a state, label or count, so that the result often still parses."""
    if field := re.compile(rb"[^\0][\0-\7]\0\0").search(data, offset):
        data[field.start() : field.end()] = struct.pack("<i", rng.choice([*NUMBERS, *range(8)]))


def _delete_range(data, offset, rng):
    del data[offset : rng.choice([len(data), offset + 1, offset + 4, offset + rng.randrange(40)])]


def _copy_range(data, offset, rng):
    start = rng.randrange(len(data))
    chunk = data[start : start + rng.choice([4, 8, 20, 24, 100])]
    data[offset : offset + rng.choice([0, len(chunk)])] = chunk


def _replace_field(data, offset, rng):
    if field := re.compile(rb"[-.0-9]+" if rng.random() < 0.8 else rb"[^\s,=]+").search(data, offset):
        data[field.start() : field.end()] = rng.choice(TEXT_VALUES)


def _move_line(data, _, rng):
    lines = bytes(data).split(b"\n")
    line = rng.choice(lines) if rng.random() < 0.5 else lines.pop(rng.randrange(len(lines)))
    if rng.random() < 0.7:
        lines.insert(rng.randint(0, len(lines)), line)
    data[:] = b"\n".join(lines)


_BINARY_MUTATORS = [
    _perturb_byte,
    _perturb_byte,
    _overwrite_value,
    _change_small_int,
    _change_small_int,
    _change_small_int,
    _delete_range,
    _copy_range,
]
_TEXT_MUTATORS = [
    _perturb_byte,
    _replace_field,
    _replace_field,
    _replace_field,
    _replace_field,
    _move_line,
    _delete_range,
    _copy_range,
]
