"""The inputs of train_network.sh for a network that need not recognize anything."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from kaldilat.formats.matrix import MATRIX

TRAIN_NETWORK = Path(__file__).with_name("train_network.sh")

_TRANSITIONS = """<TransitionModel> <Topology> <TopologyEntry> <ForPhones> {phones} </ForPhones>
<State> 0 <PdfClass> 0 <Transition> 0 0.5 <Transition> 1 0.5 </State> <State> 1 </State>
</TopologyEntry> </Topology> <Triples> {count} {triples} </Triples>
<LogProbs> [ 0 {log_probs} ]
</LogProbs> </TransitionModel>
"""


def write_matrices(path: Path, matrices: Mapping[str, np.ndarray]) -> None:
    path.write_bytes(b"".join(f"{key} ".encode() + MATRIX.encode(matrices[key], True) for key in matrices))


def write_training_files(directory: Path, features: Mapping[str, np.ndarray], num_pdfs: int) -> None:
    """Each pdf is a phone of one state, and a frame's target is its largest feature."""
    phones = range(1, num_pdfs + 1)
    (directory / "transitions.mdl").write_text(
        _TRANSITIONS.format(
            phones=" ".join(map(str, phones)),
            count=num_pdfs,
            triples=" ".join(f"{phone} 0 {phone - 1}" for phone in phones),
            log_probs=" ".join(["-0.6931472"] * 2 * num_pdfs),
        )
    )
    write_matrices(directory / "train.ark", features)
    targets = {key: " ".join(map(str, frames.argmax(1) % num_pdfs)) for key, frames in features.items()}
    (directory / "pdfs.ark").write_text("".join(f"{key} {pdfs}\n" for key, pdfs in targets.items()))
