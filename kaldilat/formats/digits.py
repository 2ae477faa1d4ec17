"""Numbers to and from decimal text, exactly as C's printf and strtof do it but several times faster.

A `put_` function returns the position after what it wrote, and needs 16 bytes of capacity per number.
A `scan_` function returns the position after what it read, or NULL; the text must end in a newline.
"""

import cython
from cython.cimports.kaldilat.core.bits import count_trailing_zeros, to_bit_pattern
from cython.cimports.kaldilat.core.characters import is_space
from cython.cimports.kaldilat.formats.raw import count_leading_zeros, load_long, store_byte, store_long
from cython.cimports.libc.limits import INT_MAX
from cython.cimports.libc.math import fabs, rint
from cython.cimports.libc.stdio import snprintf
from cython.cimports.libc.stdlib import strtof
from cython.cimports.libcpp.vector import vector

POWERS_OF_TEN = cython.declare(vector[cython.double])
for _power in range(12):
    POWERS_OF_TEN.push_back(float(f"1e{_power}"))

# Eight characters are handled at once, as a little-endian word: the first is its lowest byte.
EVERY_BYTE = cython.declare(cython.ulonglong, 0x0101010101010101)
# The text of each number below 10,000, with leading zeros.
FOUR_DIGITS = cython.declare(vector[cython.uint])


@cython.cfunc
def _fill_digit_table() -> cython.void:
    FOUR_DIGITS.resize(10_000)
    for value in range(FOUR_DIGITS.size()):
        digits = value // 1000 | (value // 100 % 10) << 8 | (value // 10 % 10) << 16 | (value % 10) << 24
        FOUR_DIGITS[value] = digits + 0x30303030


_fill_digit_table()


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def put_int(out: cython.p_char, value: cython.int) -> cython.p_char:
    magnitude: cython.uint = value
    if value < 0:
        out[0] = ord("-")
        out += 1
        magnitude = -magnitude
    if magnitude < 100_000_000:
        return _put_short_int(out, magnitude)
    out = _put_short_int(out, magnitude // 100_000_000)
    return store_long(out, _format_eight_digits(magnitude % 100_000_000))


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def put_ints(
    out: cython.p_char, values: cython.p_int, count: cython.int, separator: cython.char
) -> cython.p_char:
    """Writes `count` of `values`, each followed by `separator`."""
    for index in range(count):
        value: cython.uint = values[index]
        if value < 10_000:
            out = _put_without_zeros(out, FOUR_DIGITS[value], length=4)
        elif value < 100_000_000:
            out = _put_short_int(out, value)
        else:
            out = put_int(out, values[index])
        out = store_byte(out, separator)
    return out


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _format_eight_digits(value: cython.uint) -> cython.ulonglong:
    base: cython.uint = 10_000
    low: cython.ulonglong = FOUR_DIGITS[value % base]
    return FOUR_DIGITS[value // base] | low << 32


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _put_short_int(out: cython.p_char, value: cython.uint) -> cython.p_char:
    return _put_without_zeros(out, _format_eight_digits(value), length=8)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _put_without_zeros(out: cython.p_char, text: cython.ulonglong, length: cython.int) -> cython.p_char:
    """Writes `text` without its leading zeros, branch-free. The last digit always stays."""
    last: cython.ulonglong = cython.cast(cython.ulonglong, 1) << 8 * (length - 1)
    zeros: cython.int = count_trailing_zeros(text & 0x0F * EVERY_BYTE | last) >> 3
    return store_long(out, text >> 8 * zeros) - 8 + length - zeros


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def put_float(out: cython.p_char, value: cython.float, digits: cython.int) -> cython.p_char:
    """Writes `value` as `%g` does, with at most 7 significant `digits`."""
    magnitude: cython.double = fabs(value)
    if not 0.001 <= magnitude < POWERS_OF_TEN[digits] - 1:
        if magnitude == 0 and 1 / value > 0:
            return put_int(out, 0)
        return out + snprintf(out, 16, b"%.*g", digits, cython.cast(cython.double, value))
    # A float32 times a power of ten this small is exact in a double, so `rint` rounds as printf does.
    decimals: cython.int = 0
    for power in range(9):
        decimals += magnitude * POWERS_OF_TEN[power] < POWERS_OF_TEN[digits - 1]
    scaled = cython.cast(cython.uint, rint(magnitude * POWERS_OF_TEN[decimals]))
    unit = cython.cast(cython.uint, POWERS_OF_TEN[decimals])
    out[0] = ord("-")
    out = _put_short_int(out + (value < 0), scaled // unit)
    if scaled % unit == 0:
        return out
    out = store_byte(out, ord("."))
    if decimals > 8:
        out, decimals = store_byte(out, ord("0")), 8
    fraction: cython.ulonglong = _format_eight_digits(scaled % unit) >> 8 * (8 - decimals)
    return store_long(out, fraction) - (count_leading_zeros(fraction & 0x0F * EVERY_BYTE) >> 3)


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def scan_int(text: cython.p_char, value: cython.p_int) -> cython.p_char:
    is_negative: cython.bint = text[0] == ord("-")
    if is_negative or text[0] == ord("+"):
        text += 1
    if not _is_digit(text[0]):
        return cython.NULL
    total: cython.longlong = 0
    while _is_digit(text[0]):
        total = 10 * total + (text[0] - ord("0"))
        if total - is_negative > INT_MAX:
            return cython.NULL
        text += 1
    value[0] = -total if is_negative else total
    return text


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def scan_float(text: cython.p_char, value: cython.p_float) -> cython.p_char:
    first = text + 1 if text[0] == ord("-") else text
    end: cython.p_char = first
    point: cython.p_char = cython.NULL
    mantissa: cython.longlong = 0
    while end - first < 12:
        if _is_digit(end[0]):
            mantissa = 10 * mantissa + (end[0] - ord("0"))
        elif end[0] == ord(".") and not point:
            point = end + 1
        else:
            break
        end += 1
    if _is_digit(first[0]) and (end[0] == ord(",") or 0 <= end[0] <= ord(" ")):
        # Both operands are exact, so this rounds as strtof does unless it falls halfway between floats.
        quotient: cython.double = mantissa / POWERS_OF_TEN[end - point if point else 0]
        if to_bit_pattern(quotient) & 0x1FFFFFFF != 0x10000000:
            value[0] = quotient if first == text else -quotient
            return end
    if text[0] <= ord(" "):
        return cython.NULL
    value[0] = strtof(text, cython.address(end))
    return end if end != text else cython.NULL


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def scan_int_field(text: cython.p_char, value: cython.p_int) -> cython.p_char:
    """Scans an integer and the blanks that must follow. NULL propagates, so calls can be nested."""
    end = scan_int(text, value) if text else text
    return skip_blanks(end) if end and skip_blanks(end) != end else cython.NULL


def scan_ids(text: cython.p_char, ids: cython.pointer[vector[cython.int]]) -> cython.p_char:
    """Appends the ids of a string such as `4_7_7`, which may be empty. The text must lie in a `Source`."""
    value: cython.int = 0
    while _is_digit(text[0]):
        digits: cython.ulonglong = load_long(text) ^ ord("0") * EVERY_BYTE
        non_digits: cython.ulonglong = (digits + (0x80 - 10) * EVERY_BYTE | digits) & 0x80 * EVERY_BYTE
        if non_digits:
            length: cython.int = count_trailing_zeros(non_digits) >> 3
            value = _join_digits(digits << 8 * (8 - length))
            text += length
        elif not (text := scan_int(text, cython.address(value))):
            break
        ids[0].push_back(value)
        if text[0] != ord("_") or not _is_digit(text[1]):
            break
        text += 1
    return text


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _join_digits(digits: cython.ulonglong) -> cython.int:
    """Returns the value of eight decimal digits, one per byte, by combining adjacent groups three times."""
    pairs: cython.ulonglong = 10 * digits + (digits >> 8)
    pairs &= cython.cast(cython.ulonglong, 0x00FF00FF00FF00FF)
    quads: cython.ulonglong = 100 * pairs + (pairs >> 16)
    quads &= cython.cast(cython.ulonglong, 0x0000FFFF0000FFFF)
    return cython.cast(cython.uint, 10_000 * quads + (quads >> 32))


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def skip_field(text: cython.p_char) -> cython.p_char:
    while not is_space(text[0]):
        text += 1
    return text


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def skip_blanks(text: cython.p_char) -> cython.p_char:
    """Skips white space within a line."""
    while text[0] == ord(" ") or text[0] == ord("\t") or text[0] == ord("\r"):
        text += 1
    return text


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _is_digit(byte: cython.char) -> cython.bint:
    return ord("0") <= byte <= ord("9")
