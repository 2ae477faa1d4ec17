"""OpenFst's `olabel_lookahead` files, such as HCLr.fst: a const FST and its label reachability data."""

import cython
from cython.cimports.kaldilat.core.fst import Fst
from cython.cimports.kaldilat.core.pages import prefer_huge_pages
from cython.cimports.kaldilat.formats.raw import load_int, load_long, store_int, store_long
from cython.cimports.kaldilat.formats.source import Source
from cython.cimports.kaldilat.fst.label_set import WordSet
from cython.cimports.kaldilat.fst.reachability import ReachableWords
from cython.cimports.libcpp.vector import vector

from kaldilat.core.errors import FormatError
from kaldilat.core.stdlib import Iterator
from kaldilat.formats.fst import encode_fst_chunks, read_fst_body, read_fst_header
from kaldilat.formats.fst_header import EXPANDED, OUTPUT_SORTED, encode_header

ADD_ON_MAGIC = b"\x5a\xd1\x9f\x1a"
# It has an add-on, no input table and an output table, which does not reach inputs.
ADD_ON_FLAGS = [1, 0, 1, 0]
STATES_PER_CHUNK = 1 << 14
CORRUPT = "the look-ahead table is corrupt: "


def read_lookahead_fst(source: Source) -> tuple[Fst, ReachableWords | None]:
    """Reads the FST and its reachability data, which a vector or const file does not have."""
    origin = source.tell()
    header = read_fst_header(source, ("olabel_lookahead", "vector", "const"))
    if header.fst_type != "olabel_lookahead":
        return read_fst_body(source, header, origin), None
    if (magic := bytes(source.read(4))) != ADD_ON_MAGIC:
        raise FormatError(f"found {magic!r}, expected the look-ahead FST that the header declares")
    fst = read_fst_body(source, read_fst_header(source, ("const",)), origin)
    if (flags := list(source.read(4))) != ADD_ON_FLAGS:
        raise FormatError(
            f"the add-on flags are {flags}, expected {ADD_ON_FLAGS} for output label look-ahead"
        )
    if source.take(1)[0]:
        # Skip the relabeling pairs, which have already been applied to the grammar.
        if (num_pairs := load_long(source.take(8))) < 0:
            raise FormatError(f"{CORRUPT}it declares {num_pairs} labels, expected at least 0")
        for _ in range(num_pairs):
            source.take(8)
    return fst, _read_reachability(source, fst.num_states)


def encode_lookahead_chunks(fst: Fst, reachable: ReachableWords) -> Iterator[bytes]:
    """Yields the file of `fst`, whose outputs are the word indexes of `reachable` and are sorted."""
    yield encode_header("standard", -1, 0, fst_type=b"olabel_lookahead", properties=EXPANDED | OUTPUT_SORTED)
    yield ADD_ON_MAGIC
    yield from encode_fst_chunks(fst, "const", properties=OUTPUT_SORTED)
    # The last flag says that there are no relabeling pairs.
    yield bytes([*ADD_ON_FLAGS, 0]) + int(reachable.end_word).to_bytes(4, "little")
    yield int(fst.num_states).to_bytes(8, "little")
    for begin in range(0, fst.num_states, STATES_PER_CHUNK):
        yield _encode_reachability(reachable, begin, min(begin + STATES_PER_CHUNK, fst.num_states))


@cython.cfunc
def _encode_reachability(reachable: ReachableWords, begin: cython.int, end: cython.int) -> bytes:
    size: cython.size_t = 0
    for state in range(begin, end):
        size += 12 + 8 * cython.cast(cython.size_t, _count_intervals(reachable.by_state[state]))
    result = bytearray(size)
    out = cython.cast(cython.p_char, result)
    for state in range(begin, end):
        words = reachable.by_state.data() + state
        intervals = reachable.pool.data() + ~words[0].begin if words[0].begin < 0 else words
        count = _count_intervals(words[0])
        out = store_long(out, count)
        num_words: cython.int = 0
        for index in range(count):
            out = store_int(store_int(out, intervals[index].begin), intervals[index].end)
            num_words += intervals[index].end - intervals[index].begin
        out = store_int(out, num_words)
    return bytes(result)


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _count_intervals(words: WordSet) -> cython.int:
    return words.end - ~words.begin if words.begin < 0 else words.begin > 0


@cython.cfunc
def _read_reachability(source: Source, num_states: cython.int) -> ReachableWords:
    reachable = ReachableWords()
    reachable.end_word = load_int(source.take(4))
    num_sets = load_long(source.take(8))
    if num_sets != num_states:
        raise FormatError(f"{CORRUPT}it has {num_sets} states, expected the FST's {num_states}")
    reachable.by_state.reserve(num_states)
    prefer_huge_pages(reachable.by_state.data(), num_states * cython.sizeof(WordSet))
    reachable.by_state.resize(num_states)
    intervals = vector[WordSet]()
    for state in range(num_states):
        count = load_long(source.take(8))
        if count < 0:
            raise FormatError(f"{CORRUPT}state {state} declares {count} intervals, expected at least 0")
        intervals.clear()
        previous_end: cython.int = 1
        for _ in range(count):
            bounds = source.take(8)
            interval = WordSet(begin=load_int(bounds), end=load_int(bounds + 4))
            if not previous_end <= interval.begin < interval.end:
                raise FormatError(f"{CORRUPT}state {state}'s interval at {interval.begin} is out of order")
            intervals.push_back(interval)
            previous_end = interval.end
        source.take(4)  # the number of words in them
        reachable.store_set(cython.address(intervals), reachable.by_state.data() + state)
    return reachable
