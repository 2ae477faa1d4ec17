import pytest

from kaldilat.formats.transition_model import encode_transition_model, read_transition_model
from tests.support import fixtures
from tests.support.lattices import make_source
from tests.support.shell import DEMO

CHAIN_TEXT = (
    fixtures.MODEL_TEXT.replace("<PdfClass> 0", "<ForwardPdfClass> 0 <SelfLoopPdfClass> 1")
    .replace("Triples", "Tuples")
    .replace("1 0 0\n2 0 1\n3 0 2\n", "1 0 0 3\n2 0 1 4\n3 0 2 5\n")
)
MODELS = {"demo": (DEMO / "final.mdl").read_bytes(), "chain": CHAIN_TEXT.encode()}


@pytest.mark.parametrize("name", MODELS)
def test_an_encoded_model_is_read_back(name):
    expected = read_transition_model(make_source(MODELS[name]))
    actual = read_transition_model(make_source(content := encode_transition_model(expected)))
    assert (actual.topology, actual.pdfs()) == (expected.topology, expected.pdfs())
    assert encode_transition_model(actual) == content


@pytest.mark.parametrize("name", MODELS)
def test_kaldi_reads_an_encoded_model(name, kaldi):
    (kaldi.directory / "original.mdl").write_bytes(MODELS[name])
    content = encode_transition_model(read_transition_model(make_source(MODELS[name])))
    actual = kaldi("copy-transition-model --binary=false - -", content).out
    expected = kaldi("copy-transition-model --binary=false original.mdl -").out
    # The topology's entries may be listed in another order.
    assert sorted(actual.splitlines()) == sorted(expected.splitlines())
