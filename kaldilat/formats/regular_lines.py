"""Reads the regular lines of a text archive in bulk, for tables of very many short entries."""

import cython
from cython.cimports.kaldilat.formats.source import Source

BLOCK_SIZE = cython.declare(cython.int, 256)


def read_regular_lines(source: Source) -> bytes:
    """Consumes complete buffered lines, up to any control character or byte-order mark.

    The archive reader handles those. It also gets the preceding line, whose key it names in errors.
    """
    text = cython.cast(cython.p_uchar, source.data + source.position)
    available: cython.Py_ssize_t = source.end - source.position
    length: cython.Py_ssize_t = 0
    while length + BLOCK_SIZE <= available and _is_regular_block(text + length):
        length += BLOCK_SIZE
    while length < available and (
        32 <= text[length] < 0xEF or _is_regular(text + length, available - length)
    ):
        length += 1
    while length > 0 and text[length - 1] != ord("\n"):
        length -= 1
    while length > 0 and text[length - 1] <= ord(" "):
        length -= 1
    while length > 0 and text[length - 1] != ord("\n"):
        length -= 1
    return cython.cast(bytes, source.take(length)[:length])


@cython.cfunc
@cython.exceptval(check=False)
def _is_regular_block(text: cython.p_uchar) -> cython.bint:
    """Applies a stricter, branch-free version of `_is_regular` to BLOCK_SIZE bytes."""
    is_irregular: cython.uchar = 0
    for index in range(BLOCK_SIZE):
        is_irregular |= (text[index] == 0xEF) | ((text[index] < 32) & (text[index] != ord("\n")))
    return not is_irregular


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _is_regular(text: cython.p_uchar, available: cython.Py_ssize_t) -> cython.bint:
    if text[0] == 0xEF:
        return available > 2 and not (text[1] == 0xBB and text[2] == 0xBF)
    if text[0] == ord("\r"):
        return available > 1 and text[1] == ord("\n")
    return text[0] == ord("\n") or text[0] == ord("\t") or text[0] >= 32
