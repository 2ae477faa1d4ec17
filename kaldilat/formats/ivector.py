"""The files of an i-vector extractor, among them the LDA matrix and the global CMVN statistics."""

import numpy as np

from kaldilat.core.errors import FormatError
from kaldilat.features.cmvn import CmvnStats
from kaldilat.features.ivectors import Floats, Subspace, Ubm
from kaldilat.formats.gmm import read_mixture
from kaldilat.formats.matrix import MATRIX
from kaldilat.formats.numbers import read_floats
from kaldilat.formats.objects import ObjectReader
from kaldilat.formats.source import Source

# Far above any trained value, and low enough that products of a few stay within single precision.
MAX_PARAMETER = 1e8
MAX_IVECTOR_DIM = 1000


def read_subspace(source: Source) -> Subspace:
    """Reads the total variability model, final.ie."""
    reader = ObjectReader(source)
    reader.expect_token("<IvectorExtractor>")
    reader.expect_token("<w>")
    if reader.read_matrix().values:
        raise FormatError("the mixture weights depend on the i-vector, as only in speaker recognition")
    reader.expect_token("<w_vec>")
    reader.read_vector()
    reader.expect_token("<M>")
    projections = [_read_matrix(reader) for _ in range(reader.read_count())]
    shapes = sorted({matrix.shape for matrix in projections})
    if len(shapes) != 1 or not projections[0].size:
        raise FormatError(f"the projections have the shapes {shapes[:3]}, expected one non-empty shape")
    feature_dim, ivector_dim = projections[0].shape
    if ivector_dim > MAX_IVECTOR_DIM:
        raise FormatError(f"the i-vectors have {ivector_dim} dimensions, expected at most {MAX_IVECTOR_DIM}")
    reader.expect_token("<SigmaInv>")
    triangles = np.array([_read_lower_triangle(reader, feature_dim) for _ in projections])
    reader.expect_token("<IvectorOffset>")
    if not abs(prior_offset := reader.read_float()) <= MAX_PARAMETER:
        raise FormatError(f"the prior offset is {prior_offset}, expected a magnitude up to {MAX_PARAMETER:g}")
    reader.expect_token("</IvectorExtractor>")
    precisions = np.empty((len(projections), feature_dim, feature_dim), np.float32)
    rows, columns = np.tril_indices(feature_dim)
    precisions[:, rows, columns] = precisions[:, columns, rows] = _check_range(
        triangles, "an inverse covariance"
    )
    return Subspace(_check_range(np.array(projections), "a projection"), precisions, prior_offset)


def read_ubm(source: Source) -> Ubm:
    """Reads the diagonal UBM, final.dubm."""
    weights, means, precisions = read_mixture(ObjectReader(source))
    if means[:2] != precisions[:2] or means.num_columns == 0:
        raise FormatError(f"the means have the shape {means[:2]}, the inverse variances {precisions[:2]}")
    if not len(weights) == means.num_rows > 0:
        raise FormatError(f"there are {len(weights)} weights and {means.num_rows} means, expected N > 0 each")
    ubm = Ubm(
        _check_range(np.array(weights), "a weight"),
        _check_range(np.array(means.values), "a mean").reshape(len(weights), -1),
        _check_range(np.array(precisions.values), "an inverse variance").reshape(len(weights), -1),
    )
    if ubm.weights.min() <= 0:
        raise FormatError(f"a weight is {ubm.weights.min():g}, expected a positive number")
    if (minimum := ubm.precisions.min()) < 1 / MAX_PARAMETER:
        raise FormatError(f"an inverse variance is {minimum:g}, expected at least {1 / MAX_PARAMETER:g}")
    return ubm


def read_transform(source: Source) -> Floats:
    """Reads the LDA matrix, final.mat."""
    if not (matrix := np.asarray(MATRIX.read(source))).size:
        raise FormatError("the matrix has 0 elements, expected at least 1")
    return _check_range(matrix, "an element")


def read_cmvn_stats(source: Source) -> CmvnStats:
    """Reads the global CMVN statistics, global_cmvn.stats."""
    stats = np.asarray(MATRIX.read(source)).astype(np.float64)
    if len(stats) != 2 or stats.shape[1] < 2:
        raise FormatError(f"the CMVN statistics have the shape {stats.shape}, expected (2, dimension + 1)")
    if not np.isfinite(stats).all():
        raise FormatError(f"a CMVN statistic is {stats[~np.isfinite(stats)][0]}, expected a finite number")
    if stats[0, -1] < 1:
        raise FormatError(f"the CMVN frame count is {stats[0, -1]:g}, expected at least 1")
    _check_range((stats[0] / stats[0, -1]).astype(np.float32), "a mean")
    return stats


def _read_matrix(reader: ObjectReader) -> Floats:
    rows = reader.read_matrix()
    return np.asarray(rows.values, np.float32).reshape(rows.num_rows, rows.num_columns)


def _read_lower_triangle(reader: ObjectReader, dimension: int) -> Floats:
    if reader.binary:
        type_code, num_rows = reader.read_array_type("P"), reader.read_count()
        values = read_floats(reader.source, type_code, num_rows * (num_rows + 1) // 2)
    else:
        values = reader.read_vector()
    if len(values) != dimension * (dimension + 1) // 2:
        raise FormatError(f"an inverse covariance has {len(values)} elements, expected dimension {dimension}")
    return np.asarray(values, np.float32)


def _check_range(values: Floats, name: str) -> Floats:
    if not (values.min() >= -MAX_PARAMETER and values.max() <= MAX_PARAMETER):
        raise FormatError(f"{name} has the magnitude {abs(values).max():g}, expected up to {MAX_PARAMETER:g}")
    return values
