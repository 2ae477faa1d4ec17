"""`gmms_as_network.py GMM_MODEL OUTPUT` writes an nnet3 model that scores each pdf by its best Gaussian.

It lets the nnet3 decoders run on any data set that has only GMMs, with no training and without Kaldi.
With a third argument, `--add-deltas`, the network takes normalized MFCCs and computes their deltas itself.
"""

import struct
import sys
from pathlib import Path

import numpy as np

from kaldilat.features.extraction import Deltas
from kaldilat.formats.gmm import read_mixture
from kaldilat.formats.objects import ObjectReader
from kaldilat.formats.transition_model import parse_transition_model
from kaldilat.tables.inputs import read_file

NODES = """<Nnet3> 
input-node name=input dim={dim}
{delta_node}component-node name=squares component=squares input=Append({features}, {features})
component-node name=gaussians component=gaussians input=Append({features}, squares)
component-node name=best component=best input=gaussians
output-node name=output input=best objective=linear

"""  # noqa: W291
# The score of the Gaussians that pad each mixture to the size of the largest.
PADDING_SCORE = -1e10


def read_gaussians(source):
    """Returns the transition model's byte length, and each pdf's rows that multiply [x, x squared, 1]."""
    reader = ObjectReader(source)
    num_pdfs = parse_transition_model(reader).num_pdfs
    length = source.tell()
    for token in ("<DIMENSION>", "<NUMPDFS>"):
        reader.expect_token(token)
        reader.read_count()
    mixtures = []
    for _ in range(num_pdfs):
        weights, *matrices = read_mixture(reader)
        means, precisions = (np.reshape(matrix.values, (len(weights), -1)) for matrix in matrices)
        constants = np.log(weights) + (np.log(precisions / (2 * np.pi)) - means**2 / precisions).sum(1) / 2
        mixtures.append(np.column_stack([means, -precisions / 2, constants]))
    return length, mixtures


def encode_items(*items):
    """Encodes tokens, integers, floats and arrays, in Kaldi's binary form."""
    chunks = []
    for item in items:
        if isinstance(item, np.ndarray):
            chunks += [
                encode_items("FM" if item.ndim == 2 else "FV", *item.shape),
                item.astype("<f4").tobytes(),
            ]
        elif isinstance(item, str):
            chunks.append(f"{item} ".encode())
        else:
            chunks.append(b"\4" + struct.pack("<i" if isinstance(item, int) else "<f", item))
    return b"".join(chunks)


def encode_component(name, kind, **fields):
    items = [item for field, value in fields.items() for item in (f"<{field}>", value)]
    return encode_items("<ComponentName>", name, f"<{kind}Component>", *items, f"</{kind}Component>")


def make_delta_layer(dim):
    """Returns the node and the component that compute `dim` features from a third as many."""
    deltas, input_dim = Deltas(delta_order=2, delta_window=2), dim // 3
    offsets = range(-deltas.left_context, deltas.right_context + 1)
    impulses = np.eye(len(offsets) * input_dim, dtype=np.float32).reshape(-1, len(offsets), input_dim)
    weights = np.array([deltas.apply(frames)[deltas.left_context] for frames in impulses]).T
    inputs = ", ".join(f"Offset(input, {offset})" for offset in offsets)
    return (
        f"component-node name=deltas component=deltas input=Append({inputs})\n",
        encode_component("deltas", "FixedAffine", LinearParams=weights, BiasParams=np.zeros(dim)),
    )


def main(model, output, add_deltas=""):
    length, mixtures = read_file(model, read_gaussians)
    size, dim = max(map(len, mixtures)), mixtures[0].shape[1] // 2
    rows = np.zeros((size, len(mixtures), 2 * dim + 1))
    rows[..., -1] = PADDING_SCORE
    for pdf, mixture in enumerate(mixtures):
        rows[: len(mixture), pdf] = mixture
    rows = rows.reshape(-1, 2 * dim + 1)
    pools = {"Input{}Dim": (size, len(mixtures), 1), "Pool{}Size": (size, 1, 1), "Pool{}Step": (1, 1, 1)}
    pooling = {name.format(axis): sizes["XYZ".index(axis)] for name, sizes in pools.items() for axis in "XYZ"}
    delta_node, delta_component = make_delta_layer(dim) if add_deltas else ("", b"")
    input_dim, features = (dim // 3, "deltas") if add_deltas else (dim, "input")
    Path(output).write_bytes(
        Path(model).read_bytes()[:length]
        + NODES.format(dim=input_dim, delta_node=delta_node, features=features).encode()
        + encode_items("<NumComponents>", 3 + bool(add_deltas))
        + delta_component
        + encode_component("squares", "ElementwiseProduct", InputDim=2 * dim, OutputDim=dim)
        + encode_component("gaussians", "FixedAffine", LinearParams=rows[:, :-1], BiasParams=rows[:, -1])
        + encode_component("best", "Maxpooling", **pooling)
        + encode_items("</Nnet3>", "<LeftContext>", 0, "<RightContext>", 0, "<Priors>", np.zeros(0))
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
