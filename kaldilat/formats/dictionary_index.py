"""Indexes the lines of a pronunciation dictionary by word, and checks their phones without parsing them."""

from unicodedata import normalize

import cython
from cython.cimports.kaldilat.core.characters import is_space
from cython.cimports.kaldilat.core.containers import IndexMap

from kaldilat.core.stdlib import Callable, Iterable

MAX_NUMBERS = 4
# The first numeric columns are probabilities, and the others are factors.
NUM_PROBABILITIES = 2
MAX_PACKED_LENGTH = cython.declare(cython.Py_ssize_t, 7)
_MAX_NUMBERS = cython.declare(cython.int, MAX_NUMBERS)
_NUM_PROBABILITIES = cython.declare(cython.int, NUM_PROBABILITIES)


def index_lines(
    lines: list[bytes], phones: Iterable[bytes], parse_word: Callable[[int], str | None]
) -> tuple[dict[str, int], list[int]]:
    """Returns the index of each word's last line, and for each line its word's previous one, or -1.

    `parse_word` takes the index of each line that is not plainly valid, and returns None to omit it.
    """
    phone_keys = IndexMap()
    phone: bytes
    for phone in phones:
        if len(phone) <= MAX_PACKED_LENGTH:
            phone_keys.put(_pack_bytes(cython.cast(cython.p_char, phone), len(phone)), 1)
    last_lines: dict[str, int] = {}
    previous_lines = [-1] * len(lines)
    line: bytes
    word: str | None
    index: cython.Py_ssize_t
    for index, line in enumerate(lines):
        text = cython.cast(cython.p_char, line)
        length: cython.Py_ssize_t = _find_field_end(text) - text
        if length and _is_plain_entry(text, length, phone_keys):
            word = cython.cast(bytes, text[:length]).decode("utf-8")
            if len(word) < length:
                word = normalize("NFC", word)
        elif (word := parse_word(index)) is None:
            continue
        previous_lines[index] = last_lines.get(word, -1)
        last_lines[word] = index
    return last_lines, previous_lines


@cython.cfunc
@cython.exceptval(check=False)
def _is_plain_entry(line: cython.p_char, word_length: cython.Py_ssize_t, phone_keys: IndexMap) -> cython.bint:
    """Returns whether `line`, which ends in a zero byte, has no comment, variant number or unknown phone."""
    if line[0] == ord(";") or line[0] == ord("#") or line[word_length - 1] == ord(")"):
        return False
    if cython.cast(cython.uchar, line[0]) == 0xEF:  # may start a byte-order mark
        return False
    num_numbers: cython.int = 0
    has_phone: cython.bint = False
    field = line + word_length
    while True:
        while is_space(field[0]):
            field += 1
        length: cython.Py_ssize_t = _find_field_end(field) - field
        if not length:
            return has_phone
        if length <= MAX_PACKED_LENGTH and phone_keys.get(_pack_bytes(field, length)) > 0:
            has_phone = True
        elif has_phone or not _is_plain_number(field, length, num_numbers):
            return False
        else:
            num_numbers += 1
        field += length


@cython.cfunc
@cython.exceptval(check=False)
def _is_plain_number(field: cython.p_char, length: cython.Py_ssize_t, column: cython.int) -> cython.bint:
    """Returns whether `field` has the form 0.25, and is within the range of the numeric `column`."""
    if length < 3 or field[1] != ord(".") or column >= _MAX_NUMBERS:
        return False
    for index in range(length):
        if index != 1 and not ord("0") <= field[index] <= ord("9"):
            return False
    if field[0] == ord("0") or column >= _NUM_PROBABILITIES:
        return True
    return length == 3 and field[0] == ord("1") and field[2] == ord("0")


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _find_field_end(text: cython.p_char) -> cython.p_char:
    while text[0] and not is_space(text[0]):
        text += 1
    return text


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _pack_bytes(text: cython.p_char, length: cython.Py_ssize_t) -> cython.longlong:
    key: cython.longlong = 0
    for index in range(length):
        key = key << 8 | cython.cast(cython.uchar, text[index])
    return key
