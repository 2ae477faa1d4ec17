"""FSTs, models, matrices and the small value types."""

import io
import os
import subprocess
import sys

import numpy as np
import pytest

from kaldilat.core.errors import KaldilatError
from kaldilat.formats import basic
from kaldilat.formats.fst import FST, encode_fst, read_fst
from kaldilat.formats.gmm import read_gmm_model
from kaldilat.formats.matrix import MATRIX
from kaldilat.formats.source import Source
from kaldilat.formats.symbols import encode_symbol_table, read_symbol_table
from kaldilat.formats.transition_model import read_transition_model
from kaldilat.formats.word_boundaries import read_word_boundaries
from kaldilat.tables.inputs import read_file
from kaldilat.tables.sequential import SequentialReader
from tests.support.lattices import make_source, parse_fst
from tests.support.phones import CHAIN_MODEL
from tests.support.shell import DEMO

GRAPH = "0\t1\t1\t2\t0.5\n0\t2\t2\t0\n1\t2\t0\t1\t-1.25\n1\t3\n2\n"


def read_table(rspecifier, codec):
    with SequentialReader(rspecifier, codec) as reader:
        return dict(reader)


@pytest.mark.parametrize(
    "convert",
    [
        "cat",
        "fstconvert --fst_type=const",
        "fstconvert --fst_type=const --fst_align",
        "fstsymbols --isymbols=s --osymbols=s",
    ],
)
def test_reads_every_openfst_layout(convert, kaldi, tmp_path):
    kaldi.write("s", "<eps> 0\na 1\nb 2\n")
    kaldi(f"fstcompile - vector.fst && {convert} vector.fst >graph.fst", GRAPH)
    assert FST.encode(read_file(str(tmp_path / "graph.fst"), read_fst), False).decode() == f"\n{GRAPH}\n"


def test_openfst_reads_our_fst(kaldi):
    assert kaldi("fstprint", FST.encode(parse_fst(GRAPH), True)).out == GRAPH


def test_read_fst_rejects_text():
    with pytest.raises(KaldilatError, match="fstcompile"):
        read_fst(make_source(GRAPH))


def test_a_chain_model_has_its_own_self_loop_pdfs():
    model = read_transition_model(make_source(CHAIN_MODEL + "<Nnet3> anything"))
    assert (model.pdfs()[1:], model.phones()[1:], model.num_pdfs) == ([1, 0, 3, 2], [1, 1, 2, 2], 4)
    with pytest.raises(KaldilatError, match="no transition-id 5"):
        model.check_alignment([1, 5])
    with pytest.raises(KaldilatError, match="neural model"):
        read_gmm_model(make_source(CHAIN_MODEL + "<Nnet3> anything"))


def test_a_binary_chain_model_reads_as_its_text(kaldi):
    binary = kaldi("copy-transition-model - -", CHAIN_MODEL).stdout
    assert read_transition_model(make_source(binary)).pdfs()[1:] == [1, 0, 3, 2]


def test_text_and_binary_models_give_kaldis_pdfs_and_the_same_scores(kaldi):
    text = kaldi("gmm-copy --binary=false $DEMO/final.mdl -").stdout
    models = [read_gmm_model(make_source(data)) for data in (text, (DEMO / "final.mdl").read_bytes())]
    ids = " ".join(map(str, range(1, models[0][0].num_transition_ids + 1)))
    pdfs = kaldi("ali-to-pdf $DEMO/final.mdl ark:- ark,t:-", f"a {ids}\n").out.split()[1:]
    assert models[0][0].pdfs()[1:] == models[1][0].pdfs()[1:] == list(map(int, pdfs))
    frames = np.ones((3, 39), np.float32)
    assert np.allclose(*(gmms.compute_log_likelihoods(frames) for _, gmms in models), rtol=1e-5)


@pytest.mark.parametrize(
    "writer",
    [
        "copy-feats ark:in.txt ark:-",
        "copy-feats ark:in.txt ark,t:-",
        *(f"copy-feats --compress --compression-method={method} ark:in.txt ark:-" for method in (2, 3, 5)),
    ],
)
def test_matrices_read_exactly_as_in_kaldi(writer, kaldi, tmp_path):
    values = np.random.default_rng(0).normal(size=(300, 5)).astype(np.float32)
    kaldi.write("in.txt", b"a " + MATRIX.encode(values, False))
    kaldi(f"{writer} >packed.ark && copy-feats ark:packed.ark ark:float.ark")
    actual = read_table(f"ark:{tmp_path}/packed.ark", MATRIX)["a"]
    assert b"a " + MATRIX.encode(actual, True) == (tmp_path / "float.ark").read_bytes()
    assert b"a " + MATRIX.encode(actual, False) == kaldi("copy-feats ark:float.ark ark,t:-").stdout


def test_double_and_large_matrices():
    values = np.arange(600_000).reshape(1000, 600)
    header = b"\0BDM \4" + (1000).to_bytes(4, "little") + b"\4" + (600).to_bytes(4, "little")
    for data in (header + values.astype(np.float64).tobytes(), MATRIX.encode(values, True)):
        source = Source(io.BytesIO(data + b"next"))
        assert np.array_equal(MATRIX.read(source), values)
        assert (source.tell(), source.read_token()) == (len(data), b"next")


@pytest.mark.parametrize(
    ("selection", "expected"), [("1:2", [[3, 4], [5, 6]]), ("2:5,1:1", [[6]]), (":,0:0", [[1], [3], [5]])]
)
def test_ranges_are_inclusive_and_may_exceed_the_last_row(selection, expected):
    assert MATRIX.select(MATRIX.read(make_source("[ 1 2\n3 4\n5 6 ]")), selection).tolist() == expected


@pytest.mark.parametrize("selection", ["0:6", "2:1", "0:1,0:2", "x", "3:3", "0:0,0:0,0:0"])
def test_invalid_ranges_are_rejected(selection):
    with pytest.raises(KaldilatError, match="range"):
        MATRIX.select(np.zeros((3, 2), np.float32), selection)


def test_importing_kaldi_io_has_no_side_effects():
    script = (
        "import os; before = dict(os.environ); from kaldilat.formats.matrix import MATRIX;"
        "MATRIX.encode([[1.0]], True); import sys;"
        "assert 'kaldi_io' in sys.modules and dict(os.environ) == before"
    )
    environment = {name: value for name, value in os.environ.items() if name != "KALDI_ROOT"}
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, env=environment, check=True)
    assert result.stderr == b""


@pytest.mark.parametrize(
    ("codec", "value", "text"),
    [
        (basic.INT, -3, b"-3 \n"),
        (basic.INT_VECTOR, [0, 12, -7, 2**31 - 1], b"0 12 -7 2147483647 \n"),
        (basic.INT_VECTOR, [], b"\n"),
        (basic.FLOAT, 1234.5625, b"1234.562 \n"),
        (basic.TOKEN, "caf\xe9", b"caf\xc3\xa9\n"),
        (basic.TOKEN_VECTOR, ["a\u3000b", "\udcc4\udce3"], b"a\xe3\x80\x80b \xc4\xe3 \n"),
    ],
)
def test_basic_codecs_round_trip(codec, value, text):
    assert codec.encode(value, False) == text
    assert codec.encode(codec.read(make_source(text)), False) == text
    assert codec.read(make_source(codec.encode(value, True))) == value


@pytest.mark.parametrize("text", ["0x1p3", "nan(1)"])
def test_a_double_is_decimal(text):
    with pytest.raises(KaldilatError, match="expected a decimal number"):
        basic.DOUBLE.read(make_source(text))


@pytest.mark.parametrize("text", ["1 two", "1.5", "3000000000", "1,2"])
def test_an_integer_vector_holds_only_integers(text):
    with pytest.raises(KaldilatError, match="32-bit integer"):
        basic.INT_VECTOR.read(make_source(text))


def test_a_word_may_be_listed_twice_or_hold_a_carriage_return():
    table = read_symbol_table(make_source("a 1\nb\r 2\nb 3\na 4\nc 3\n"))
    assert table.get_symbols([1, 2, 3, 4]) == ["a", "b\r", "b", "a"]
    assert table.ids == {"a": 1, "b\r": 2, "b": 3, "c": 3}
    assert encode_symbol_table(table) == b"a 1\nb\r 2\nb 3\nc 3\na 4\n"


def test_a_word_boundary_file_may_list_phone_zero():
    assert read_word_boundaries(make_source("0 nonword\n1 begin\n")).positions[1] == "begin"


def test_symbol_table_text_variants():
    table = read_symbol_table(make_source(b"\xef\xbb\xbf<eps> 0\r\n\r\nword\t1"))
    assert table.get_symbols([0, 1]) == ["<eps>", "word"]
    for text in ("a\n", "a b\n", "a 1 2\n", "a -1\n", "a 2147483648\n", "a 1\rb 2\r", "a\0 1\n"):
        with pytest.raises(KaldilatError, match="line"):
            read_symbol_table(make_source(text))


def test_a_large_graph_reads_from_a_pipe_as_from_a_file(tmp_path):
    arcs = [f"{state} {state + 1} {label} 2" for state in range(30_000) for label in range(1 + state // 3000)]
    data = encode_fst(parse_fst("\n".join([*arcs, "30000"])))
    (tmp_path / "G.fst").write_bytes(data)
    for rxfilename in (f"{tmp_path}/G.fst", f"cat {tmp_path}/G.fst|"):
        assert encode_fst(read_file(rxfilename, read_fst)) == data
