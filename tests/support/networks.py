"""Tiny networks of every family, trained by Kaldi from tests/networks, and its outputs for them.

`python -m tests.support.networks [NAME...]` trains and records them again, given KALDI_BIN and KALDI_ROOT.
"""

import functools
import gzip
import os
import struct
import sys
import tempfile
from pathlib import Path

import numpy as np

import kaldilat
from egs.benchmark.training import TRAIN_NETWORK, write_matrices, write_training_files
from kaldilat.core.errors import FormatError
from kaldilat.loaders.acoustic_model import parse_acoustic_model
from tests.support.lattices import make_source
from tests.support.shell import DEMO, ROOT, Shell

CONFIGS = {path.stem: path for path in sorted((ROOT / "tests/networks").glob("*config"))}
RECORDED = ROOT / "tests/recorded/nnet3"
NUM_PDFS = 4
PERIOD = 10

# Options of nnet3-compute; `online` is whether the i-vectors are online ones.
SETTINGS = {
    "defaults": {"online": False},
    "chain": {"online": True, "frame_subsampling_factor": 3, "frames_per_chunk": 20},
    "contexts": {
        "online": True,
        "frames_per_chunk": 17,
        "extra_left_context": 11,
        "extra_right_context": 7,
        "extra_left_context_initial": 0,
        "extra_right_context_final": 2,
    },
}

# Options of nnet3-latgen-faster-looped, which refuses the network "descriptors".
LOOPED_SETTINGS = {
    "single": {"online": False, "frames_per_chunk": 24},
    "chain": {"online": True, "frame_subsampling_factor": 3, "frames_per_chunk": 20},
    "short": {"online": True, "frames_per_chunk": 7, "extra_left_context_initial": 4},
}
LOOPED_NETWORKS = [name for name in CONFIGS if name != "descriptors"]

# A model that can be checked by eye. Its output is [x(t - 1) + i, 2 max(x(t + 1), 0)] less the log priors.
TEXT_MODEL = """\
<TransitionModel> <Topology> <TopologyEntry> <ForPhones> 1 2 </ForPhones>
<State> 0 <PdfClass> 0 <Transition> 0 0.5 <Transition> 1 0.5 </State> <State> 1 </State>
</TopologyEntry> </Topology> <Triples> 2 1 0 0 2 0 1 </Triples> <LogProbs> [ 0 -0.7 -0.7 -0.7 -0.7 ]
</LogProbs> </TransitionModel> <Nnet3>\x20
input-node name=input dim=1
input-node name=ivector dim=1
component-node name=relu component=relu input=input
component-node name=tdnn component=tdnn input=Append(Sum(input, ReplaceIndex(ivector, t, 0)), relu)
output-node name=output input=tdnn objective=linear

<NumComponents> 2
<ComponentName> relu <RectifiedLinearComponent> <Dim> 1 <ValueAvg> [ ]
<DerivAvg> [ ]
<Count> 0 </RectifiedLinearComponent>
<ComponentName> tdnn <TdnnComponent> <LearningRate> 0.001 <TimeOffsets> [ -1 1 ]
<LinearParams> [
  1 0 0 0
  0 0 0 2 ]
<BiasParams> [ ]
<OrthonormalConstraint> 0 <UseNaturalGradient> T <NumSamplesHistory> 2000 <AlphaInOut> 4 4 <RankInOut> 1 1
</TdnnComponent>
</Nnet3> <LeftContext> 1 <RightContext> 1 <Priors> [ 1 0.3678794 ]
"""


def encode_integer(value):
    return struct.pack("<bi", 4, value)


def encode_array(values):
    values = np.asarray(values, "<f4")
    return (
        (b"FV " if values.ndim == 1 else b"FM ")
        + b"".join(map(encode_integer, values.shape))
        + values.tobytes()
    )


def encode_demo_network(ivector_dim=0, column_map=None, encode_weights=encode_array):
    """A binary model for the demo's graph: a permutation of 13 MFCCs, then a random affine layer."""
    gmm = (DEMO / "final.mdl").read_bytes()
    num_pdfs = kaldilat.Model(DEMO / "final.mdl").num_pdfs
    weights = np.random.default_rng(0).normal(0, 0.1, (num_pdfs, 13 + ivector_dim))
    affine_input = "Append(p, ReplaceIndex(ivector, t, 0))" if ivector_dim else "p"
    nodes = [
        "input-node name=input dim=13",
        *([f"input-node name=ivector dim={ivector_dim}"] if ivector_dim else []),
        "component-node name=p component=p input=input",
        f"component-node name=a component=a input={affine_input}",
        "output-node name=output input=a",
    ]
    parts = [
        gmm.partition(b"<DIMENSION>")[0],
        "\n".join(["<Nnet3> ", *nodes, "", "<NumComponents> "]).encode() + encode_integer(2),
        b"<ComponentName> p <PermuteComponent> <ColumnMap> ",
        column_map or struct.pack("<b14i", 4, 13, *range(13)),
        b"</PermuteComponent> <ComponentName> a <FixedAffineComponent> <LinearParams> ",
        encode_weights(weights) + b"<BiasParams> " + encode_array(np.zeros(num_pdfs)),
        b"</FixedAffineComponent> </Nnet3> <LeftContext> " + encode_integer(0),
        b"<RightContext> " + encode_integer(0) + b"<Priors> " + encode_array([]),
    ]
    return b"".join(parts)


@functools.cache
def load_demo_features():
    return {key: matrix[:, :8] / 10 for key, matrix in kaldilat.read_matrices(DEMO / "feats.ark")}


def make_utterances(lengths=(1, 5, 62)):
    frames = np.concatenate(list(load_demo_features().values()))
    return {f"frames{length:05}": frames[40 : 40 + length] for length in lengths}


def make_online_ivectors(features):
    return np.sin(np.arange(3 * -(-len(features) // PERIOD), dtype=np.float32)).reshape(-1, 3)


def read_model_bytes(name):
    return gzip.decompress((RECORDED / f"{name}.mdl.gz").read_bytes())


def parse_model(data):
    model = parse_acoustic_model(make_source(data))
    if model.load_error:
        raise FormatError(model.load_error)
    return model


def evaluate_model(model, chunking):
    features = np.ones((23, model.feature_dim), np.float32)
    ivectors = np.ones((3, model.ivector_dim), np.float32) if model.ivector_dim else None
    scores = model.compute_scores(
        features, online_ivectors=ivectors, online_ivector_period=10, chunking=chunking
    )
    scores.get_block(0, scores.num_frames, ())


def compute_outputs(path, features, *, online, **chunking):
    model = kaldilat.Model(path, **chunking)
    outputs = []
    for frames in features.values():
        ivectors = make_online_ivectors(frames)
        options = {"ivectors": ivectors, "ivector_period": PERIOD} if online else {"ivectors": ivectors[-1]}
        outputs.append(model.log_likelihoods(frames, **(options if model.ivector_dim else {})))
    return np.concatenate(outputs)


def write_kaldi_inputs(kaldi, path, features, *, online, **chunking):
    """Writes feats.ark and the i-vectors, and returns the command-line options."""
    write_matrices(kaldi.directory / "feats.ark", features)
    options = [f"--{name.replace('_', '-')}={value}" for name, value in chunking.items()]
    if b"name=ivector" in path.read_bytes():
        ivectors = {key: make_online_ivectors(frames) for key, frames in features.items()}
        write_matrices(kaldi.directory / "online.ark", ivectors)
        lines = (f"{key} [ {' '.join(map(str, rows[-1]))} ]\n" for key, rows in ivectors.items())
        kaldi.write("single.ark", "".join(lines))
        options.append(
            f"--online-ivectors=ark:online.ark --online-ivector-period={PERIOD}"
            if online
            else "--ivectors=ark:single.ark"
        )
    return " ".join(options)


def compute_kaldi_outputs(kaldi, path, features, **settings):
    options = write_kaldi_inputs(kaldi, path, features, **settings)
    kaldi(f"nnet3-compute --use-gpu=no --use-priors=true {options} {path} ark:feats.ark ark:out.ark")
    return np.concatenate([matrix for _, matrix in kaldilat.read_matrices(kaldi.directory / "out.ark")])


def compute_looped_outputs(shell, path, features, **settings):
    """Reads the scores of nnet3-latgen-faster-looped from unpruned lattices, as no command prints them."""
    options = write_kaldi_inputs(shell, path, features, **settings)
    pdfs = kaldilat.Model(path).pdfs()
    arcs = [f"0 0 {pdfs.index(pdf, 1)} {pdf + 1}\n" for pdf in range(NUM_PDFS)]
    kaldilat.Fst.from_text("".join(arcs) + "0\n").save(shell.directory / "loop.fst")
    text = shell(
        f"nnet3-latgen-faster-looped {options} --acoustic-scale=1 --beam=1e5 --lattice-beam=1e5 "
        f"--determinize-lattice=false {path} loop.fst ark:feats.ark ark,t:-"
    ).out
    rows = []
    for lattice in text.strip().split("\n\n"):
        arcs = [fields for line in lattice.splitlines() if len(fields := line.split()) >= 4]
        arcs.sort(key=lambda fields: (int(fields[0]), int(fields[3])))
        rows += [-float(fields[4].split(",")[1]) if len(fields) > 4 else 0 for fields in arcs]
    return np.float32(rows).reshape(-1, NUM_PDFS)


def record_looped_outputs(name, kaldi):
    path = kaldi.directory / "looped.mdl"
    path.write_bytes(read_model_bytes(name))
    outputs = {
        key: compute_looped_outputs(kaldi, path, make_utterances(), **options)
        for key, options in LOOPED_SETTINGS.items()
    }
    write_matrices(RECORDED / f"{name}.looped.ark", outputs)


def record_network(name, kaldi, kaldi_root):
    features = dict(list(load_demo_features().items())[:4])
    write_training_files(kaldi.directory, features, NUM_PDFS)
    write_matrices(
        kaldi.directory / "ivectors.ark", {key: make_online_ivectors(x) for key, x in features.items()}
    )
    kaldi(f"{TRAIN_NETWORK} {kaldi_root} {CONFIGS[name]} final.mdl")
    path = kaldi.directory / "final.mdl"
    outputs = {
        key: compute_kaldi_outputs(kaldi, path, make_utterances(), **options)
        for key, options in SETTINGS.items()
    }
    (RECORDED / f"{name}.mdl.gz").write_bytes(gzip.compress(path.read_bytes(), mtime=0))
    write_matrices(RECORDED / f"{name}.ark", outputs)
    if name in LOOPED_NETWORKS:
        record_looped_outputs(name, kaldi)


if __name__ == "__main__":
    RECORDED.mkdir(exist_ok=True)
    for network in sys.argv[1:] or CONFIGS:
        with tempfile.TemporaryDirectory() as directory:
            shell = Shell(Path(directory), [Path(os.environ["KALDI_BIN"])])
            record_network(network, shell, Path(os.environ["KALDI_ROOT"]))
