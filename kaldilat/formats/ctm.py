"""CTM lines, `utterance 1 start duration label [confidence]`, and the similar lines of nbest-to-prons."""

import cython
from cython.cimports.kaldilat.core.spans import Spans
from cython.cimports.kaldilat.formats.digits import put_int
from cython.cimports.kaldilat.formats.raw import store_byte
from cython.cimports.libc.math import rint
from cython.cimports.libc.stdio import snprintf
from cython.cimports.libc.string import memcpy
from cython.cimports.libcpp.vector import vector

from kaldilat.core.stdlib import Sequence
from kaldilat.core.text import to_bytes

MAX_DECIMALS = 30
# The maximum size of a float32 with MAX_DECIMALS decimals, and the space after it.
FIELD_SIZE = cython.declare(cython.int, 80)


def format_ctm(
    key: str, spans: Spans, frame_shift: cython.float, decimals: cython.int, keep_silence: cython.bint
) -> bytes:
    lines = _LineBuffer(f"{key} 1 ", decimals)
    for index in range(spans.ids.size()):
        if spans.ids[index] or keep_silence:
            lines.begin_timed_line(
                spans.bounds[index], spans.bounds[index + 1], frame_shift, spans.ids[index]
            )
            lines.end_line()
    return lines.to_bytes()


def format_confidence_ctm(
    key: str,
    words: Sequence[int],
    times: Sequence[tuple[float, float]],
    confidences: Sequence[float],
    frame_shift: cython.float,
    decimals: cython.int,
    round_ends: cython.bint,
) -> bytes:
    """Formats CTM lines with `confidences`. `times` are each word's start and end in frames.

    Rounding starts and durations, as Kaldi does, can make neighbours overlap in the last digit. With
    `round_ends` a duration is the rounded end minus the rounded start, so they cannot.
    """
    lines = _LineBuffer(f"{key} 1 ", decimals)
    lines.round_ends = round_ends
    for word, (start, end), confidence in zip(words, times, confidences, strict=True):
        lines.begin_timed_line(start, end, frame_shift, word)
        lines.add_fixed_point(confidence)
        lines.end_line()
    return lines.to_bytes()


def format_pronunciations(key: str, words: Spans, phones: Spans, phone_lengths: cython.bint) -> bytes:
    """Formats `utterance start length word phone...` lines; `phone_lengths` gives a length per phone."""
    lines = _LineBuffer(f"{key} ", 0)
    end: cython.size_t = 0
    for index in range(words.ids.size()):
        first = end
        while end < phones.ids.size() and phones.bounds[end] < words.bounds[index + 1]:
            end += 1
        lines.begin_line()
        lines.add_int(words.bounds[index])
        if phone_lengths and first < end:
            for phone in range(first, end):
                lines.add_int(phones.bounds[phone + 1] - phones.bounds[phone])
                if phone + 1 < end:
                    lines.text[lines.size - 1] = ord(",")
        else:
            lines.add_int(words.bounds[index + 1] - words.bounds[index])
        lines.add_int(words.ids[index])
        for phone in range(first, end):
            lines.add_int(phones.ids[phone])
        lines.end_line()
    return lines.to_bytes()


@cython.final
@cython.cclass
class _LineBuffer:
    """A buffer of lines with one prefix. A space follows each field; `end_line` makes the last a newline."""

    prefix: bytes
    decimals: cython.int
    unit: cython.int  # ten to the power of `decimals`, or 0 if that is too large
    round_ends: cython.bint
    text: vector[cython.char]
    size: cython.size_t

    def __init__(self, prefix: str, decimals: cython.int) -> None:
        if not 0 <= decimals <= MAX_DECIMALS:
            raise ValueError(f"decimals is {decimals}, expected 0 to {MAX_DECIMALS}")
        self.prefix = to_bytes(prefix)
        self.decimals = decimals
        self.unit = decimals <= 8
        for _ in range(decimals):
            self.unit *= 10

    @cython.cfunc
    def reserve_bytes(self, size: cython.size_t) -> cython.p_char:
        if self.size + size > self.text.size():
            self.text.resize(2 * (self.size + size) + 1024)
        return self.text.data() + self.size

    @cython.cfunc
    def begin_line(self) -> cython.void:
        size: cython.size_t = len(self.prefix)
        memcpy(self.reserve_bytes(size), cython.cast(cython.p_char, self.prefix), size)
        self.size += size

    @cython.cfunc
    def begin_timed_line(
        self, start: cython.float, end: cython.float, frame_shift: cython.float, label: cython.int
    ) -> cython.void:
        self.begin_line()
        start_seconds: cython.float = frame_shift * start
        end_seconds: cython.float = frame_shift * end
        duration: cython.float = frame_shift * (end - start)
        if self.round_ends:
            duration = round(end_seconds, self.decimals) - round(start_seconds, self.decimals)
        self.add_fixed_point(start_seconds)
        self.add_fixed_point(duration)
        self.add_int(label)

    @cython.cfunc
    def add_int(self, value: cython.int) -> cython.void:
        end = store_byte(put_int(self.reserve_bytes(FIELD_SIZE), value), ord(" "))
        self.size = end - self.text.data()

    @cython.cfunc
    def add_fixed_point(self, value: cython.float) -> cython.void:
        """A float32 times a small power of ten is exact as a double, so `rint` rounds as printf does."""
        out = self.reserve_bytes(FIELD_SIZE)
        scaled: cython.double = rint(cython.cast(cython.double, value) * self.unit)
        if self.unit > 1 and value >= 0 and scaled < 2e9:
            units = cython.cast(cython.int, scaled)
            point = put_int(out, units // self.unit)
            # The leading 1 keeps the fraction's zeros, and is overwritten by the point.
            end = store_byte(put_int(point, self.unit + units % self.unit), ord(" "))
            point[0] = ord(".")
            self.size = end - self.text.data()
        else:
            self.size += snprintf(out, FIELD_SIZE, b"%.*f ", self.decimals, cython.cast(cython.double, value))

    @cython.cfunc
    @cython.exceptval(check=False)
    def end_line(self) -> cython.void:
        self.text[self.size - 1] = ord("\n")

    @cython.cfunc
    def to_bytes(self) -> bytes:
        return cython.cast(bytes, self.text.data()[: self.size]) if self.size else b""
