"""Models and comparisons for the tests of rescoring."""

import random

import pytest

import kaldilat
from kaldilat.formats.fst import encode_fst
from tests.support.lattices import parse_fst
from tests.support.shell import DEMO

BIG_LM = "$DEMO/big.arpa.gz"
COMPILE_LM = f"arpa-to-const-arpa --word-symbol-table=$DEMO/words.txt {BIG_LM} G.carpa"


def have_equal_costs(sh, first, second):
    expected = compute_best_costs(sh.directory / second)
    return compute_best_costs(sh.directory / first) == pytest.approx(expected, abs=0.01)


class UniformByteModel:
    """A neural model stub that gives each byte the same cost, and records the requests."""

    def __init__(self):
        self.requests = []

    def tokenize(self, text, is_first):
        return list(text.encode())

    def predict(self, prefixes, candidates):
        self.requests += [
            (prefix, token) for prefix, row in zip(prefixes, candidates, strict=True) for token in row
        ]
        return [[-0.5] * len(row) for row in candidates]


RESCORE = "kaldilat rescore --lmwt 12 --overwrite"
UNIFORM_FST = encode_fst(parse_fst("".join(f"0 0 {word} {word} 4.8\n" for word in range(2, 124)) + "0\n"))


def perturb_grammar(sh, name, fraction):
    """Writes the demo's G.fst with a random change to `fraction` of its arc costs."""
    rng, lines = random.Random(0), []
    for line in kaldilat.Fst(DEMO / "G.fst").to_text().splitlines():
        fields = line.split()
        if len(fields) == 5 and rng.random() < fraction:
            fields[4] = str(float(fields[4]) + rng.uniform(0.5, 2))
        lines.append(" ".join(fields))
    sh.write(name, encode_fst(parse_fst("\n".join(lines))))


def remove_digests(sh, directory):
    """Leaves the settings that release 0.2.0 wrote."""
    sh(f"sed -i -E '/-(sha256|case)=/d' {directory}/kaldilat.conf")


def compute_best_costs(path):
    """Returns the costs of each utterance's three best paths."""
    entries = kaldilat.DecodeDir(path).lattices()
    paths = [best for _, lattice in entries for best in lattice.n_best(3, acoustic_scale=1 / 14)]
    return [best.graph_cost + best.acoustic_cost / 14 for best in paths]
