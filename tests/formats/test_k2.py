import re

import pytest

from kaldilat.core.errors import FormatError
from kaldilat.formats.k2.reader import read_k2
from kaldilat.formats.k2.writer import encode_k2
from tests.support.lattices import (
    SEEDS,
    format_lattice,
    list_all_paths,
    make_random_lattice,
    make_source,
    parse_lattice,
)


def read_fsas(text, acceptor=True):
    return list(read_k2(make_source(text.replace("; ", "\n")), acceptor=acceptor))


def read_fsa(text, acceptor=True):
    (fsa,) = read_fsas(text, acceptor)
    return fsa


def test_the_start_becomes_state_zero_and_costs_become_scores():
    fsa = parse_lattice("1 0 7 1,2,4_5; 0 0.5,0,")
    assert encode_k2(fsa) == b"0 1 7 -3\n1 2 -1 -0.5\n2\n"
    assert encode_k2(fsa, acceptor=False) == b"0 1 4 7 -3\n1 2 5 0 0\n2 3 -1 -1 -0.5\n3\n"
    assert encode_k2(parse_lattice("1 0 7; 0 1 8; 0")) == b"0 1 7 0\n1 0 8 0\n1 2 -1 0\n2\n"


@pytest.mark.parametrize("acceptor", [True, False])
def test_text_is_valid_k2_and_round_trips(acceptor):
    for fsa in map(make_random_lattice, SEEDS):
        text = encode_k2(fsa, acceptor=acceptor).decode()
        expected = sorted(
            (path.words, () if acceptor else path.ids, path.cost) for path in list_all_paths(fsa)
        )
        assert [
            (path.words, path.ids, path.graph) for path in list_all_paths(read_fsa(text, acceptor))
        ] == expected
        if expected:
            *arcs, (end,) = [list(map(float, line.split())) for line in text.splitlines()]
            assert [arc[0] for arc in arcs] == sorted(arc[0] for arc in arcs)
            assert all(arc[0] < arc[1] <= end and (arc[1] == end) == (arc[2] == -1) for arc in arcs)


def test_the_unsorted_states_that_release_0_1_wrote_are_read():
    assert list_all_paths(read_fsa("0 2 4 7 -3; 1 3 -1 -1 -0.5; 2 1 5 0 0; 3", acceptor=False)) == [
        ((7,), (4, 5), 3.5, 0)
    ]


def test_scores_are_optional_and_windows_files_read_the_same():
    assert (
        format_lattice(read_fsa("\ufeff\r\n  0\t1 7\r\n0 1 8 -inf\r\n1 2 -1 0.5\r\n2")) == "0 1 7; 1 -0.5,0,"
    )


def test_a_printed_fsa_with_ragged_words():
    text = 'k2.Fsa: 0 1 3 [ 7 8 ] -1; 1 2 0 [ ] 0; 2 3 -1 [ 9 -1 ] -2; 3; properties_str = "Valid".; aux: []'
    assert list_all_paths(read_fsa(text, False)) == [((7, 8, 9), (3,), 3, 0)]


INTEGERS = "tensor([3, -1], dtype=torch.int32)"


@pytest.mark.parametrize(
    ("columns", "attributes", "acceptor", "word"),
    [
        ("4 5", "", False, 4),
        ("-4 [ 5 ] [ 6 ]", "", False, 5),
        (
            "4 [ 5 ]",
            f"; phones: RaggedTensor([[5],;  []], dtype=torch.int32); aux_labels: {INTEGERS}",
            False,
            4,
        ),
        ("4 5", f"; aux_labels: {INTEGERS}; lm_scores: tensor([0.5, 0.]); arc_map: {INTEGERS}", False, 5),
        ("4", f"; tokens: {INTEGERS}", True, 3),
    ],
)
def test_the_words_are_found_among_other_attributes(columns, attributes, acceptor, word):
    final = re.sub(r"-?\d", "-1", columns)
    text = f'k2.Fsa: 0 1 3 {columns} -1; 1 2 -1 {final} 0; 2; properties_str = "Valid".{attributes}'
    assert [(path.words, path.graph) for path in list_all_paths(read_fsa(text, acceptor))] == [((word,), 1)]


def test_vectors_and_several_prints_give_each_fsa():
    first, second = "0 1 7 -1; 1 2 -1 0; 2; ", "0 1 8 0; 1 2 -1 0; 2; "
    vector = f'k2.FsaVec: ; FsaVec[0]: {first}FsaVec[1]: FsaVec[2]: {second}properties_str = "Valid".; '
    actual = read_fsas(f"2024-05-01 INFO [decode.py:9] {vector}k2.Fsa: {first}properties_str = .")
    assert [[path.words for path in list_all_paths(fsa)] for fsa in actual] == [[(7,)], [], [(8,)], [(7,)]]
    with pytest.raises(FormatError, match="line 5, '0 1 x 0'"):
        read_fsas(vector.replace("8", "x"))


def test_printed_acceptor_scores_are_not_parsed_as_words():
    with pytest.raises(FormatError, match="is this an acceptor"):
        read_fsa("k2.Fsa: 0 1 7 2; 1 2 -1 0; 2", acceptor=False)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("0 1 7 0; 1 2 -1 0", "truncated"),
        ("0 1 7 7 0; 1", "line 1, .*is this a transducer"),
        ("0 1 word 0; 1", "line 1"),
        ("0 1 -1\r1\r", "line feed"),
        ("0 1 -2; 1", "line 1"),
        ("0 1 7 nan; 1", "line 1"),
        ("0 2 7; 2 1 -1; 1", "final state is 1, expected state 2"),
        ("0 1 -1; 0 2 -1; 2", "two states, 1 and 2"),
        ("0 1 -1; 1; 0 1 -1; 1", "one FSA"),
        ("0 2000000000 -1; 2000000000", "too large"),
    ],
)
def test_invalid_text_error_messages(text, message):
    with pytest.raises(FormatError, match=message):
        read_fsa(text)
