"""Training graphs and forced alignment, with the options of steps/align_si.sh."""

import struct
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from egs.benchmark.compare import count_matches
from egs.benchmark.row import Agreement, Row
from egs.benchmark.rows.decoding import make_best_cost_comparison

ALIGN = "--transition-scale=1 --acoustic-scale=0.1 --self-loop-scale=0.1 --beam=10 --retry-beam=40"
COMPILE = "--read-disambig-syms=disambig.int tree final.mdl"
# Minimization rounds each cost to a multiple of 1/1024.
COST_TOLERANCE = 0.002
_VECTOR_HEADER = struct.Struct("<42xqq8x")
_STATE = struct.Struct("<fq")
_ARC = struct.Struct("<iifi")


def read_canonical_graphs(path: Path) -> Iterator[tuple[bytes, list[int], list[float]]]:
    """Yields each key, with its graph's labels and costs in an order that ignores the state ids."""
    data, position = path.read_bytes(), 0
    while position < len(data):
        key = data[position : data.index(b" ", position)]
        start, num_states = _VECTOR_HEADER.unpack_from(data, position + len(key) + 1)
        position += len(key) + 1 + _VECTOR_HEADER.size
        states = []
        for _ in range(num_states):
            final, num_arcs = _STATE.unpack_from(data, position)
            first, position = position + _STATE.size, position + _STATE.size + num_arcs * _ARC.size
            states.append((final, list(_ARC.iter_unpack(data[first:position]))))
        order, new_ids, labels, costs = [start], {start: 0}, [], []
        for state in order:
            final, arcs = states[state]
            labels.append(len(arcs))
            costs.append(final)
            for ilabel, olabel, cost, dest in arcs:
                if dest not in new_ids:
                    new_ids[dest] = len(order)
                    order.append(dest)
                labels += ilabel, olabel, new_ids[dest]
                costs.append(cost)
        yield key, labels, costs


def compare_graph_tables(actual: Path, expected: Path) -> Agreement:
    """Requires isomorphic graphs with their arcs in the same order, as align-equal-compiled does."""
    return count_matches(
        read_canonical_graphs(actual),
        read_canonical_graphs(expected),
        lambda left, right: left[:2] == right[:2] and np.allclose(left[2], right[2], 0, COST_TOLERANCE),
    )


def compare_graph_labels(actual: Path, expected: Path) -> Agreement:
    """Ignores the order of arcs, which differs among those that replace disambiguation symbols."""

    def list_arcs(labels: list[int]) -> list[list[int]]:
        arcs, position = [], 0
        while position < len(labels):
            end = position + 1 + 3 * labels[position]
            arcs += [[labels[position], *labels[index : index + 2]] for index in range(position + 1, end, 3)]
            position = end
        return sorted(arcs)

    return count_matches(
        read_canonical_graphs(actual),
        read_canonical_graphs(expected),
        lambda left, right: (
            (left[0], list_arcs(left[1])) == (right[0], list_arcs(right[1]))
            and np.allclose(sorted(left[2]), sorted(right[2]), 0, COST_TOLERANCE)
        ),
    )


def compare_frames(actual: Path, expected: Path) -> Agreement:
    """Counts the frames of two text tables of alignments that have the same transition-id."""

    def read_frames(path: Path) -> dict[tuple[bytes, int], bytes]:
        rows = map(bytes.split, path.read_bytes().splitlines())
        return {(key, frame): label for key, *labels in rows for frame, label in enumerate(labels)}

    left, right = read_frames(actual), read_frames(expected)
    return Agreement(len(left.items() & right.items()), len(left.keys() | right.keys()))


# Repeats a text table under new keys. Nineteen copies of the features of `books` are an hour.
_REPEAT = 'for i in $(seq 10 28); do sed "s/^[^ ]/$i-&/" %s; done'

INPUTS = {
    "L_no_symbols.fst": "fstrmsymbols disambig.int L_no_loops.fst {out}",
    "aligned_text.int": "gmm-compute-likes final.mdl ark:feats.ark ark,t:- | "
    "awk 'NR == FNR { if ($2 == \"[\") has_features[$1]; next } $1 in has_features' - text.int >{out}",
    "train.fsts": f"compile-train-graphs {COMPILE} L_no_symbols.fst ark:aligned_text.int ark:{{out}}",
    "transcripts.fsts": "transcripts-to-fsts ark:text.int ark:{out}",
    "hour_feats.ark": "copy-feats ark:feats.ark ark,t:feats.txt && "
    f"{_REPEAT % 'feats.txt'} | copy-feats ark:- ark:{{out}}",
    "hour.fsts": f"{_REPEAT % 'aligned_text.int'} | "
    f"compile-train-graphs {COMPILE} L_no_symbols.fst ark:- ark:{{out}}",
    "hour_scaled.fsts": f"{_REPEAT % 'aligned_text.int'} | "
    f"compile-train-graphs --transition-scale=1 --self-loop-scale=0.1 "
    f"{COMPILE} L_no_symbols.fst ark:- ark:{{out}}",
}


def _make_alignment_row(command: str, variant: str = "") -> Row:
    return Row(f"{command} ark,t:{{out}}", compare_frames, variant=variant, min_agreement=0.999)


ROWS = [
    Row(
        f"compile-train-graphs {COMPILE} L_no_symbols.fst ark:text.int ark:{{out}}",
        compare_graph_tables,
        target=8,
    ),
    Row(
        f"compile-train-graphs-fsts {COMPILE} L_disambig.fst ark:transcripts.fsts ark:{{out}}",
        compare_graph_labels,
    ),
    _make_alignment_row(f"gmm-align-compiled {ALIGN} final.mdl ark:train.fsts ark:feats.ark"),
    _make_alignment_row(
        f"gmm-align-compiled {ALIGN} final.mdl ark:hour.fsts ark,s,cs:hour_feats.ark", "an hour"
    ),
    _make_alignment_row(f"gmm-align {ALIGN} {COMPILE} L_no_symbols.fst ark:feats.ark ark:text.int"),
    _make_alignment_row(f"align-compiled-mapped {ALIGN} final.mdl ark:train.fsts ark:loglikes.ark"),
    _make_alignment_row(f"nnet3-align-compiled {ALIGN} network.mdl ark:train.fsts ark:feats.ark"),
    Row(
        "gmm-latgen-faster --acoustic-scale=0.1 --beam=20 --lattice-beam=20 --word-determinize=false "
        "final.mdl ark:hour_scaled.fsts ark,s,cs:hour_feats.ark ark:{out}",
        make_best_cost_comparison(0.1),
        variant="training graphs",
    ),
]
