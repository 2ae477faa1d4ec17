"""The lines `utterance source destination cost` that neural rescoring scripts write."""

import cython
from cython.cimports.kaldilat.formats.digits import scan_int_field, skip_blanks
from cython.cimports.kaldilat.formats.source import Source
from cython.cimports.kaldilat.lm.arc_scores import ArcScores
from cython.cimports.libc.math import INFINITY, fabs
from cython.cimports.libc.stdlib import strtod
from cython.cimports.libc.string import memcmp

from kaldilat.core.errors import FormatError
from kaldilat.core.text import to_text
from kaldilat.formats.source import BYTE_ORDER_MARK


def read_arc_scores(source: Source) -> dict[str, ArcScores]:
    """Reads the scores of each utterance. The lines may come in any order."""
    scores: dict[str, ArcScores] = {}
    utterance_scores: ArcScores = ArcScores()
    key: bytes = b""
    line_number: cython.longlong = 0
    source.skip(BYTE_ORDER_MARK)
    while length := source.buffer_line():
        line = source.take(length)
        line_number += 1
        text = skip_blanks(line)
        if text[0] == ord("\n"):
            continue
        size: cython.Py_ssize_t = 1
        while not 0 <= text[size] <= ord(" "):
            size += 1
        if size != len(key) or memcmp(text, cython.cast(cython.p_char, key), size) != 0:
            key = cython.cast(bytes, text[:size])
            utterance_scores = scores.setdefault(to_text(key), ArcScores())
        if not _add_score(text + size, utterance_scores):
            excerpt = to_text(cython.cast(bytes, line[: min(length, 80)]).strip())
            raise FormatError(f"line {line_number} is {excerpt!r}, expected 'key state state finite-cost'")
    return scores


@cython.cfunc
def _add_score(text: cython.p_char, scores: ArcScores) -> cython.bint:
    """Parses `source destination cost` into `scores`, and returns whether `text` is valid."""
    source: cython.int = 0
    dest: cython.int = 0
    text = scan_int_field(scan_int_field(skip_blanks(text), cython.address(source)), cython.address(dest))
    if not text or source < 0 or dest < 0 or text[0] <= ord(" "):
        return False
    end: cython.p_char = text
    cost: cython.double = strtod(text, cython.address(end))
    if skip_blanks(end)[0] != ord("\n") or not fabs(cost) < INFINITY:
        return False
    scores.add(source, dest, cost)
    return True
