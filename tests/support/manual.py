"""Fixtures for the files that the manual's examples name and the demo set lacks."""

import gzip
import json
import shutil

import numpy as np
import soundfile

import kaldilat
from tests.support.ctc import LETTERS, format_arpa, make_emissions
from tests.support.networks import TEXT_MODEL
from tests.support.shell import DEMO

RECORDING = DEMO / "audio/rms0-test0001.flac"
# With TEXT_MODEL, word 1 is a frame of pdf 0, and word 2 a frame of pdf 1.
GRAPH = "0 0 1 1\n0 0 3 2\n0\n"


def write_recording_and_recipe(sh):
    soundfile.write(sh.directory / "talk.mp3", *soundfile.read(RECORDING))
    sh.write(
        "talk.txt",
        dict(line.split(" ", 1) for line in (DEMO / "text").read_text().splitlines())[RECORDING.stem],
    )
    sh.write("stock_scorer.sh", "# Kaldi's own\n")
    sh.write("path.sh", "export LC_ALL=C")
    sh("ln -s $DEMO MODEL && mkdir local && ln -s ../stock_scorer.sh local/score.sh")


def write_features_and_ivectors(sh):
    sh.write("feats.mat", "[\n 1\n 2\n -3\n 4 ]\n")
    sh.write("ivectors.mat", "[\n 5 ]\n")
    sh.write("feats.scp", "utt feats.mat\n")
    sh.write("ivector_online.scp", "utt ivectors.mat\n")


def write_chain_recipe(sh):
    sh("mkdir -p exp/chain/tdnn exp/chain/graph")
    sh.write("exp/chain/tdnn/final.mdl", TEXT_MODEL)
    kaldilat.Fst.from_text(GRAPH).save(sh.directory / "exp/chain/graph/HCLG.fst")


def write_small_vosk_model(sh):
    sh("mkdir am graph")
    sh.write("am/final.mdl", TEXT_MODEL)
    kaldilat.Fst.from_text(GRAPH).save(sh.directory / "graph/HCLr.fst")
    kaldilat.Fst.from_text("0 0 1 1\n0 0 2 2\n0\n").save(sh.directory / "graph/Gr.fst")
    sh.write("graph/disambig_tid.int", "5\n")


def write_decoding_inputs(sh):
    write_features_and_ivectors(sh)
    write_chain_recipe(sh)
    write_small_vosk_model(sh)


def write_ctc_model(sh):
    tokens = [*LETTERS, "v"]
    sh.write("vocab.json", json.dumps({token: column for column, token in enumerate(tokens)}))
    sh("mkdir emissions")
    np.save(sh.directory / "emissions/one.npy", make_emissions(tokens, "c a t _ | a"))
    sh.write("lm.arpa.gz", gzip.compress(format_arpa({"a": 1, "cat": 2}).encode()))
    shutil.copy(RECORDING, sh.directory / "talk.flac")
    # Over the page's own tokens, this graph has the one word "a".
    kaldilat.Fst.from_text("0 0 1 0\n0 1 3 1\n1 1 3 0\n1 0 2 0\n0\n1\n").save(sh.directory / "TLG.fst")
    sh.write("logprobs.ark", "one [\n0 -9 -9 -9 -9\n-9 -9 0 -9 -9\n-9 0 -9 -9 -9 ]\n")


EXAMPLE_FIXTURES = {
    "ctc.md": write_ctc_model,
    "README.md": write_recording_and_recipe,
    "recipes.md": write_recording_and_recipe,
    "decoding.md": write_decoding_inputs,
}
