"""On-the-fly composition: its files, the command and the library."""

import contextlib
import shutil
import struct
import sys

import numpy as np
import pytest

import kaldilat
from kaldilat.core.errors import FormatError
from kaldilat.decoder.decode import SearchSettings
from kaldilat.formats.codec import FST_MAGIC
from kaldilat.formats.fst import FST
from kaldilat.formats.lookahead_fst import ADD_ON_MAGIC, read_lookahead_fst
from kaldilat.formats.matrix import MATRIX
from kaldilat.formats.ngram_fst import read_grammar_fst
from kaldilat.loaders.lookahead_graph import read_lookahead_decoder
from tests.support.graphs import compute_best_costs
from tests.support.lattices import list_all_paths, make_source, parse_fst, read_archive
from tests.support.shell import ROOT

FILES = ROOT / "tests/recorded/lookahead"
OPTIONS = "--acoustic-scale=1 --beam=50 --lattice-beam=4"
DECODE = f"nnet3-latgen-faster-lookahead {OPTIONS} network.mdl"
GRAPH_FILES = "HCLr.fst Gr.fst disambig_tid.int"
FEATURES = np.random.default_rng(0).normal(size=(8, 7, 2)).astype(np.float32)


@pytest.fixture
def directory(sh, tmp_path):
    shutil.copytree(FILES, tmp_path, dirs_exist_ok=True)
    entries = [b"utt%d " % index + MATRIX.encode(matrix, True) for index, matrix in enumerate(FEATURES)]
    (tmp_path / "feats.ark").write_bytes(b"".join(entries))
    sh(f"{sys.executable} -P {ROOT}/egs/benchmark/gmms_as_network.py final.mdl network.mdl")
    return tmp_path


def compute_sentence_costs(archive):
    """Returns the cost of each word sequence well within the lattice beam, by utterance."""
    costs = {}
    for key, lattice in read_archive(archive).items():
        paths = list_all_paths(lattice)
        cutoff = min(path.cost for path in paths) + 3.9
        costs |= compute_best_costs(
            (path.words, key, path.graph, path.acoustic) for path in paths if path.cost < cutoff
        )
    assert len(costs) > 50
    return costs


def test_an_ngram_file_has_the_arcs_that_openfst_prints():
    grammar, words = read_grammar_fst(make_source((FILES / "Gr.fst").read_bytes()), keep_words=True)
    assert FST.encode(grammar, True) == FST.encode(parse_fst((FILES / "Gr.txt").read_text()), True)
    listed = (line.split() for line in (FILES / "words.txt").read_text().splitlines())
    assert words.ids == {word: int(word_id) for word, word_id in listed}


@pytest.mark.parametrize(("name", "read"), [("HCLr.fst", read_lookahead_fst), ("Gr.fst", read_grammar_fst)])
def test_a_file_cut_off_anywhere_is_refused(name, read):
    data = (FILES / name).read_bytes()
    for size in range(len(data)):
        with pytest.raises(FormatError):
            read(make_source(data[:size]))


def test_lattices_are_those_of_the_graph_that_openfst_composed(sh, directory):
    expected = compute_sentence_costs(
        sh(f"nnet3-latgen-faster {OPTIONS} network.mdl HCLG.fst ark:feats.ark ark:-").stdout
    )
    actual = compute_sentence_costs(sh(f"{DECODE} {GRAPH_FILES} ark:feats.ark ark:-").stdout)
    assert actual == pytest.approx(expected, abs=0.01)


def test_threads_give_the_same_bytes(sh, directory):
    threaded = DECODE.replace(" ", " --num-threads=3 ", 1)
    assert (
        sh(f"{threaded} {GRAPH_FILES} ark:feats.ark ark:-").stdout
        == sh(f"{DECODE} {GRAPH_FILES} ark:feats.ark ark:-").stdout
    )


def test_the_library_finds_the_disambiguation_symbols_and_the_words(sh, directory):
    lines = sh(f"{DECODE} {GRAPH_FILES} ark:feats.ark ark:/dev/null ark,t:-").out.splitlines()
    words = kaldilat.SymbolTable(directory / "words.txt")
    model = kaldilat.Model(directory / "network.mdl")
    decoder = kaldilat.Decoder(
        directory / "HCLr.fst", model, grammar=directory / "Gr.fst", acoustic_scale=1, beam=50
    )
    for features, line in zip(FEATURES, lines, strict=True):
        lattice = decoder.decode_features(features)
        assert lattice.best_path(acoustic_scale=1).text.split() == words.spell(map(int, line.split()[1:]))


@pytest.mark.parametrize(
    ("graph_files", "message"),
    [
        ("Gr.fst HCLr.fst disambig_tid.int", "'HCLr.fst': this is a 'olabel_lookahead' FST"),
        ("HCLr.fst Gr.fst words.txt", "'words.txt': line 1 has '<eps>', expected a symbol id"),
        ("HCLr.fst Gr.fst 'echo 7|'", "the input label 8 is not a transition-id of the model, nor listed in"),
    ],
)
def test_the_wrong_file_is_named(sh, directory, graph_files, message):
    assert message in sh.get_error(f"{DECODE} {graph_files} ark:feats.ark ark:/dev/null")


def encode_word_loop(labels, word_count=0):
    """Returns a one-state vector FST, with a table of `word_count` output symbols unless that is 0."""
    data = FST.encode(parse_fst("".join(f"0 0 {label} {label}\n" for label in labels) + "0"), True)
    if not word_count:
        return data
    table = struct.pack("<iiqq", 2125658996, 0, word_count, word_count)
    table += b"".join(struct.pack("<i6sq", 6, b"%06d" % index, index) for index in range(word_count))
    return data[:30] + struct.pack("<i", 2) + data[34:66] + table + data[66:]


def encode_lookahead_graph(word_count):
    """Returns a one-state `olabel_lookahead` FST that outputs the labels 1 to `word_count`."""

    def encode_header(fst_type):
        fields = (len(fst_type), fst_type, 8, b"standard", 2, 0, 0, 0, 1, word_count)
        return FST_MAGIC + struct.pack(f"<i{len(fst_type)}si8siiQqqq", *fields)

    data = encode_header(b"olabel_lookahead") + ADD_ON_MAGIC + encode_header(b"const")
    data += struct.pack("<f4i", 0, 0, word_count, 0, 0)
    data += b"".join(struct.pack("<iifi", 1, word, 0, 0) for word in range(1, word_count + 1))
    return data + b"\1\0\1\0\0" + struct.pack("<iqqiii", word_count + 1, 1, 1, 1, word_count + 2, 0)


@pytest.mark.parametrize(
    ("labels", "word_count", "message"),
    [
        pytest.param(range(1, 2995), 0, None, id="own grammar"),
        pytest.param([1, 2, 3], 0, None, id="small grammar"),
        pytest.param([7, 1500, 3002, 4000], 0, None, id="words missing from the lexicon"),
        pytest.param(range(1, 2500, 2), 0, None, id="subset"),
        pytest.param(range(1, 1500), 3003, None, id="prefix with the graph's table"),
        pytest.param(range(1, 1500), 0, "from 1 to 1499, and the graph to 3000", id="smaller graph"),
        pytest.param(range(1, 1500), 1503, "from 1 to 1499", id="smaller graph with its table"),
        pytest.param(range(1, 3010), 0, "reads the label 3001", id="larger graph"),
    ],
)
def test_only_the_grammar_of_another_graph_is_refused(tmp_path, labels, word_count, message):
    (tmp_path / "HCLr.fst").write_bytes(encode_lookahead_graph(3000))
    (tmp_path / "Gr.fst").write_bytes(encode_word_loop(labels, word_count))
    with pytest.raises(kaldilat.KaldilatError, match=message) if message else contextlib.nullcontext():
        read_lookahead_decoder(f"{tmp_path}/HCLr.fst", f"{tmp_path}/Gr.fst", None, SearchSettings())


@pytest.mark.parametrize(("graph", "grammar"), [("english", "korean"), ("korean", "english")])
def test_the_grammar_of_another_published_model_is_refused(data_dir, graph, grammar):
    files = f"{data_dir}/{graph}/vosk/graph/HCLr.fst", f"{data_dir}/{grammar}/vosk/graph/Gr.fst"
    with pytest.raises(kaldilat.KaldilatError, match="built for another graph"):
        read_lookahead_decoder(*files, None, SearchSettings())


def get_plugin_environment(kaldi_bin):
    """Kaldi loads OpenFst's rarer file types as plug-ins."""
    return f"LD_LIBRARY_PATH={kaldi_bin.parent}/lib/fst "


def test_lattices_are_kaldis(sh, kaldi, kaldi_bin, directory):
    command = f"{DECODE} {GRAPH_FILES} ark:feats.ark ark:-"
    expected = compute_sentence_costs(kaldi(get_plugin_environment(kaldi_bin) + command).stdout)
    assert compute_sentence_costs(sh(command).stdout) == pytest.approx(expected, abs=0.01)


def test_best_paths_of_a_published_model_are_kaldis(sh, kaldi, kaldi_bin, data_dir):
    model, speech = data_dir / "korean/vosk", data_dir / "breton"
    command = (
        "nnet3-latgen-faster-lookahead --acoustic-scale=1 --frame-subsampling-factor=3 --beam=13 "
        f"--max-active=7000 --lattice-beam=2 --online-ivectors=scp:{speech}/exp/ivectors/ivector_online.scp "
        f"--online-ivector-period=10 {model}/am/final.mdl {model}/graph/HCLr.fst {model}/graph/Gr.fst "
        f"{model}/graph/disambig_tid.int scp:feats.scp ark:/dev/null ark,t:-"
    )
    kaldi(
        f"feat-to-len scp:{speech}/data/test/feats.scp ark,t:- | sort -nk2 | head -n 2 | cut -d' ' -f1 >keys"
    )
    sh(f"grep -Fwf keys {speech}/data/test/feats.scp >feats.scp")
    assert sh(command).out == kaldi(get_plugin_environment(kaldi_bin) + command).out
