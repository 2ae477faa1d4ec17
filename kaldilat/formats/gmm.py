"""A GMM acoustic model: the transition model, then a mixture for each pdf."""

from kaldilat.core.errors import FormatError
from kaldilat.formats.objects import FloatRows, ObjectReader
from kaldilat.formats.source import Source
from kaldilat.formats.transition_model import parse_transition_model
from kaldilat.hmm.gmm import DiagonalGmms
from kaldilat.hmm.transition_model import TransitionModel

GMMS_TOKEN = b"<DIMENSION>"


def read_gmm_model(source: Source) -> tuple[TransitionModel, DiagonalGmms]:
    reader = ObjectReader(source)
    model = parse_transition_model(reader)
    if (token := source.read_token()) != GMMS_TOKEN:
        raise FormatError(f"found {token[:40]!r}, expected the GMMs' <DIMENSION>; is this a neural model?")
    return model, parse_gmms(reader, model)


def parse_gmms(reader: ObjectReader, model: TransitionModel) -> DiagonalGmms:
    """Reads the GMMs of `model`, starting after the <DIMENSION> token."""
    reader.source.skip(b" ")
    dimension = reader.read_count()
    reader.expect_token("<NUMPDFS>")
    if (num_pdfs := reader.read_count()) != model.num_pdfs or num_pdfs == 0 or dimension == 0:
        raise FormatError(f"there are {num_pdfs} GMMs of dimension {dimension} for {model.num_pdfs} pdfs")
    gmms = DiagonalGmms(dimension)
    for _ in range(num_pdfs):
        weights, means, precisions = read_mixture(reader)
        gmms.add_pdf(weights, means.values, precisions.values, num_pdfs)
    return gmms


def read_mixture(reader: ObjectReader) -> tuple[memoryview[float], FloatRows, FloatRows]:
    """Reads a GMM's weights, means over variances and inverse variances. Skips the gconsts, as Kaldi does."""
    # Old models have the tokens <DiagGMMBegin> and <DiagGMMEnd>.
    reader.read_choice("<DiagGMM>", "<DiagGMMBegin>")
    if reader.read_choice("<GCONSTS>", "<WEIGHTS>") == "<GCONSTS>":
        reader.read_vector()
        reader.expect_token("<WEIGHTS>")
    weights = reader.read_vector()
    reader.expect_token("<MEANS_INVVARS>")
    means = reader.read_matrix()
    reader.expect_token("<INV_VARS>")
    precisions = reader.read_matrix()
    reader.read_choice("</DiagGMM>", "<DiagGMMEnd>")
    return weights, means, precisions
