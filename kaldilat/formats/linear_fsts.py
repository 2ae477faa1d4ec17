"""Converts the lines of a text archive of word ids to entries of a binary archive of linear FSTs, in bulk.

Transcripts are so short that passing each through the table reader and writer costs more than its FST does.
"""

import cython
from cython.cimports.kaldilat.formats.digits import scan_int, skip_blanks
from cython.cimports.kaldilat.formats.raw import store_float, store_int, store_long
from cython.cimports.kaldilat.formats.source import Source
from cython.cimports.libc.math import INFINITY
from cython.cimports.libc.string import memchr
from cython.cimports.libcpp.vector import vector

from kaldilat.formats.fst_header import encode_header

STATE_SIZE = cython.declare(cython.size_t, 12)
ARC_SIZE = cython.declare(cython.size_t, 16)
# A batch that stays in the CPU cache is written faster.
BATCH_SIZE = cython.declare(cython.size_t, 1 << 17)


def read_lines_as_acceptors(source: Source) -> tuple[bytes, int]:
    """Returns a batch of buffered lines as FST entries, and their count. Irregular lines stay unread."""
    entries = vector[cython.char]()
    words = vector[cython.int]()
    headers: dict[int, bytes] = {}
    count: cython.int = 0
    entries.reserve(2 * BATCH_SIZE)
    while entries.size() < BATCH_SIZE:
        key = source.data + source.position
        newline = cython.cast(cython.p_char, memchr(key, ord("\n"), source.end - source.position))
        space = _find_key_end(key) if newline else newline
        if not space or _scan_words(space, cython.address(words)) != newline:
            break
        if words.size() not in headers:
            headers[words.size()] = encode_header("standard", start=0, num_states=words.size() + 1)
        header: bytes = headers[words.size()]
        header_data = cython.cast(cython.p_char, header)
        entries.insert(entries.end(), key, space + 1)
        entries.insert(entries.end(), header_data, header_data + len(header))
        _append_states(cython.address(words), cython.address(entries))
        source.position = newline + 1 - source.data
        count += 1
    return cython.cast(bytes, entries.data()[: entries.size()]), count


@cython.cfunc
@cython.exceptval(check=False)
def _find_key_end(key: cython.p_char) -> cython.p_char:
    """Returns the space after a key of printable ASCII, or NULL."""
    end = key
    while ord(" ") < end[0] < 127:
        end += 1
    return end if end != key and end[0] == ord(" ") else cython.NULL


@cython.cfunc
def _scan_words(text: cython.p_char, words: cython.pointer[vector[cython.int]]) -> cython.p_char:
    """Scans ids into `words`, and returns the position after them."""
    word: cython.int = 0
    words[0].clear()
    text = skip_blanks(text)
    while ord("0") <= text[0] <= ord("9") and (end := scan_int(text, cython.address(word))):
        words[0].push_back(word)
        text = skip_blanks(end)
    return text


@cython.cfunc
def _append_states(
    words: cython.pointer[vector[cython.int]], entries: cython.pointer[vector[cython.char]]
) -> cython.int:
    """Appends each state's final cost and arc count, and its arc's two labels, cost and destination."""
    size = entries[0].size()
    entries[0].resize(size + STATE_SIZE + words[0].size() * (STATE_SIZE + ARC_SIZE))
    out = entries[0].data() + size
    for state in range(words[0].size()):
        out = store_long(store_float(out, INFINITY), 1)
        out = store_int(store_int(out, words[0][state]), words[0][state])
        out = store_int(store_float(out, 0), state + 1)
    store_long(store_float(out, 0), 0)
    return 0
