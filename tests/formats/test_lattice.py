import random
import struct

import pytest

from kaldilat.algorithms.paths.linear import Path
from kaldilat.core.convert import to_non_compact
from kaldilat.core.errors import KaldilatError
from kaldilat.formats.fst_header import encode_header
from kaldilat.formats.lattice import COMPACT_LATTICE, LATTICE, NONCOMPACT_LATTICE
from tests.support.lattices import (
    SEEDS,
    format_archive,
    format_lattice,
    make_random_lattice,
    make_source,
    parse_lattice,
)

EDGE_CASE_LATTICES = format_archive(
    late_start="2 0 5 1.5,-2.25,1_22_333; 2 1 0; 0 3 6 0,0,4444;"
    "1 3 7 1e-07,1.23457e+08,; 3 0,0,55555_2147483647",
    dead_end="0 1 1 -0,0.5,; 0 2 2; 2 0.125,100000,",
    plain="0 1 5 6; 1 2 7 0 1,2; 2 3 0 0 0.1,0.2; 3 1,1",
    cyclic="0 1 1 1,0,3; 1 0 2 1,0,4; 1",
    empty="",
)


def encode_single_arc(graph=0.0, count=0, word=1, dest=1, num_arcs=1, num_states=2, start=0):
    body = struct.pack("<ffiq", float("inf"), float("inf"), 0, num_arcs)
    body += struct.pack("<iiffii", word, word, graph, 0, count, dest) + struct.pack("<ffiq", 0, 0, 0, 0)
    return encode_header("compactlattice44", start, num_states) + body


@pytest.mark.parametrize("compact", ["true", "false"])
def test_text_is_what_kaldi_prints(compact, sh, recorded):
    copy = f"lattice-copy --write-compact={compact} ark:-"
    command = f"{copy} ark:- | {copy} ark,t:-"
    assert sh(command, EDGE_CASE_LATTICES).out == recorded(command, EDGE_CASE_LATTICES)


@pytest.mark.parametrize("compact", ["true", "false"])
@pytest.mark.parametrize("flags", ["", ",t"])
def test_archives_are_interchangeable_with_kaldi(compact, flags, sh, kaldi):
    write, show = f"lattice-copy --write-compact={compact} ark:- ark{flags}:-", "lattice-copy ark:- ark,t:-"
    actual, expected = sh(write, EDGE_CASE_LATTICES).stdout, kaldi(write, EDGE_CASE_LATTICES).stdout
    assert kaldi(show, actual).out == sh(show, expected).out == kaldi(show, expected).out


@pytest.mark.parametrize("binary", [True, False])
def test_round_trip(binary):
    for seed in SEEDS:
        for value in (make_random_lattice(seed), to_non_compact(make_random_lattice(seed))):
            assert format_lattice(LATTICE.read(make_source(LATTICE.encode(value, binary)))) == format_lattice(
                value
            )


def test_costs_print_and_parse_as_in_c():
    rng = random.Random(1)
    costs = [rng.choice([-1, 1]) * 10 ** rng.uniform(-6, 8) for _ in range(3000)]
    costs += [0.5, 99999.95, 999999.5, 999999.4, 100000.5, 0.001, 0.00099999994, 1.0000005, 2.5e-5, 16777217]
    for cost in costs:
        exact = struct.unpack("f", struct.pack("f", cost))[0]
        assert (
            format_lattice(LATTICE.read(make_source(encode_single_arc(graph=cost))))
            == f"0 1 1 {exact:g},0,; 1"
        )
        text = f"{exact:g}"
        assert LATTICE.encode(parse_lattice(f"0 1 1 {text},0,; 1"), True) == encode_single_arc(
            graph=float(text)
        )


def test_reads_double_costs_and_an_unknown_state_count():
    body = struct.pack("<ddq", 0.5, 2, 0)
    assert format_lattice(LATTICE.read(make_source(encode_header("lattice8", 0, -1) + body))) == "0 0.5,2"


def test_an_arc_of_infinite_cost_is_no_arc():
    assert format_lattice(parse_lattice("0 1 1 Infinity,Infinity,; 0 1 2; 1")) == "0 1 2; 1"


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"graph": float("nan")}, "cost nan"),
        ({"graph": float("-inf")}, "cost -inf"),
        ({"count": -1}, "declares -1 transition-ids"),
        ({"count": 2**31 - 1}, "truncated"),
        ({"word": -5}, "negative label"),
        ({"dest": 2}, "leads to 2"),
        ({"dest": -1}, "leads to -1"),
        ({"num_arcs": 2**40}, "declares 1099511627776 arcs"),
        ({"num_states": 2**30}, "truncated"),
        ({"num_states": 2**40}, "declares 1099511627776 states"),
        ({"start": 2}, "start state is 2"),
    ],
)
def test_corrupt_binary_error_messages(overrides, message):
    with pytest.raises(KaldilatError, match=message):
        LATTICE.read(make_source(encode_single_arc(**overrides)))


def test_every_truncation_of_a_binary_lattice_is_detected():
    data = LATTICE.encode(parse_lattice("0 1 1 1,2,3_4; 1 0,0,5"), True)
    for length in range(len(data)):
        with pytest.raises(KaldilatError):
            LATTICE.read(make_source(data[:length]))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("0 2000000000 1; 2000000000", "too large"),
        ("0 -1 1; 0", "negative"),
        ("0 1 1 nan,0,; 1", "cost nan"),
        ("0 1 1; 1 2 1; 1 inf,-inf,; 2", "final cost inf,-inf"),
        ("0 1 1; 1 2 1; 1 inf,nan,; 2", "final cost inf,nan"),
        ("0 1 1 BadNumber,0,; 1", "line 1"),
        ("0 1 hello 1,2,; 1", "line 1"),
        ("0 1 1 1,2,3__4; 1", "line 1"),
        ("0 1 1 1,2,3_; 1", "line 1"),
        ("0 1 1 1,2,99999999999; 1", "line 1"),
        ("0 1 1 1,2,3; 1 2 3 4 1,2; 2", "line 2"),
        ("0 1 1 1,2; 1", "line 1"),
        ("0 1 1 1,2,; 1; next_key; 0", "blank line"),
        ("0 1", "line 1"),
    ],
)
def test_invalid_text_error_messages(text, message):
    with pytest.raises(KaldilatError, match=message):
        parse_lattice(text)


def test_final_blank_line_is_optional_unless_text_is_truncated():
    assert format_lattice(LATTICE.read(make_source("\n0 1 5 1,2,3\n1"))) == "0 1 5 1,2,3; 1"
    for truncated in ("\n", "\n0 1 5 1,2,3", "\n0 1 5 1,2,3\n0 2 5\n1\n"):
        with pytest.raises(KaldilatError, match="truncated"):
            LATTICE.read(make_source(truncated))


def test_ids_of_every_length_print_and_parse():
    ids = [*range(1, 12_000), *(10**power + step for power in range(4, 10) for step in (-1, 0, 1)), 2**31 - 1]
    text = f"\n0\t1\t{2**31 - 1}\t1,2,{'_'.join(map(str, ids))}\n1\n\n".encode()
    lattice = LATTICE.read(make_source(text))
    assert Path(lattice).alignment == ids
    assert LATTICE.encode(lattice, False) == text


@pytest.mark.parametrize("codec", [COMPACT_LATTICE, NONCOMPACT_LATTICE])
@pytest.mark.parametrize("binary", [True, False])
def test_a_long_lattice_is_written_in_chunks(codec, binary):
    arcs = [f"{state + 1} {state} 5 1,2,{'_'.join(['7'] * (state % 40))}" for state in range(6000)]
    lattice = codec.read(make_source("\n".join(["", *reversed(arcs), "0", "", ""])))
    chunks = list(codec.encode_chunks(lattice, binary))
    assert len(chunks) > 1
    assert format_lattice(codec.read(make_source(b"".join(chunks)))) == format_lattice(lattice)
