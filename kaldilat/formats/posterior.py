"""The codec for tables of posteriors and confusion networks (sausages)."""

import cython
from cython.cimports.kaldilat.core.posterior import Posterior
from cython.cimports.kaldilat.formats.digits import put_float, put_int, scan_float, scan_int, skip_blanks
from cython.cimports.kaldilat.formats.raw import load_float, load_int, store_byte, store_float, store_int
from cython.cimports.kaldilat.formats.source import Source
from cython.cimports.libcpp.vector import vector

from kaldilat.core.errors import FormatError
from kaldilat.core.text import to_text
from kaldilat.formats.codec import Codec, is_binary
from kaldilat.formats.objects import ObjectReader


def read_posterior(source: Source) -> Posterior:
    if is_binary(source):
        return _read_binary(source)
    return _parse_line(source.read_line().rstrip() + b"\n")


def encode_posterior(posterior: Posterior, binary: cython.bint) -> bytes:
    data = vector[cython.char]()
    with cython.nogil:
        data.resize(32 + 5 * posterior.first_entry.size() + (10 if binary else 28) * posterior.ids.size())
        end = _put_binary(data.data(), posterior) if binary else _put_text(data.data(), posterior)
    return cython.cast(bytes, data.data()[: end - data.data()])


POSTERIOR = Codec("posterior", read_posterior, encode_posterior, one_line=True)


@cython.cfunc
def _read_binary(source: Source) -> Posterior:
    reader = ObjectReader(source)
    posterior = Posterior()
    for _frame in range(reader.read_count()):
        for _entry in range(reader.read_count()):
            pair = source.take(10)
            if pair[0] != 4 or pair[5] != 4:
                raise FormatError(f"an entry has the size tags {pair[0]} and {pair[5]}, expected 4 and 4")
            posterior.add_entry(load_int(pair + 1), load_float(pair + 6))
        posterior.end_frame()
    return posterior


@cython.cfunc
def _parse_line(line: bytes) -> Posterior:
    posterior = Posterior()
    id: cython.int = 0
    weight: cython.float = 0
    stop = cython.cast(cython.p_char, line) + len(line) - 1
    text = skip_blanks(cython.cast(cython.p_char, line))
    while text < stop:
        if text[0] != ord("["):
            raise _make_field_error(text, stop, "'[' to start a frame; are these alignments, not posteriors?")
        text = skip_blanks(text + 1)
        while text[0] != ord("]"):
            end = scan_int(text, cython.address(id))
            has_blank: cython.bint = end != cython.NULL and skip_blanks(end) != end
            end = scan_float(skip_blanks(end), cython.address(weight)) if has_blank else cython.NULL
            if not end or (end[0] != ord("]") and skip_blanks(end) == end):
                raise _make_field_error(text, stop, "an id and its weight, or ']'")
            posterior.add_entry(id, weight)
            text = skip_blanks(end)
        posterior.end_frame()
        text = skip_blanks(text + 1)
    return posterior


@cython.cfunc
def _make_field_error(text: cython.p_char, stop: cython.p_char, expected: str) -> FormatError:
    actual = to_text(cython.cast(bytes, text[: min(stop - text, 20)]))
    return FormatError(f"found {repr(actual) if actual else 'the end of the line'}, expected {expected}")


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _put_binary(out: cython.p_char, posterior: Posterior) -> cython.p_char:
    out = store_byte(store_byte(out, 0), ord("B"))
    out = store_int(store_byte(out, 4), posterior.first_entry.size() - 1)
    for frame in range(posterior.first_entry.size() - 1):
        out = store_int(store_byte(out, 4), posterior.first_entry[frame + 1] - posterior.first_entry[frame])
        for entry in range(posterior.first_entry[frame], posterior.first_entry[frame + 1]):
            out = store_int(store_byte(out, 4), posterior.ids[entry])
            out = store_float(store_byte(out, 4), posterior.weights[entry])
    return out


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _put_text(out: cython.p_char, posterior: Posterior) -> cython.p_char:
    for frame in range(posterior.first_entry.size() - 1):
        out = store_byte(store_byte(out, ord("[")), ord(" "))
        for entry in range(posterior.first_entry[frame], posterior.first_entry[frame + 1]):
            out = store_byte(put_int(out, posterior.ids[entry]), ord(" "))
            out = store_byte(put_float(out, posterior.weights[entry], digits=7), ord(" "))
        out = store_byte(store_byte(out, ord("]")), ord(" "))
    return store_byte(out, ord("\n"))
