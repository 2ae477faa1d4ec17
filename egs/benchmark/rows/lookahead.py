"""On-the-fly composition. The data has no HCL, so its HCLG is composed with the grammar a second time."""

from egs.benchmark.compare import make_lattice_comparison
from egs.benchmark.row import Row
from egs.benchmark.rows.decoding import FASTER, SCALE, compute_best_path

INPUTS = {
    "sorted_G.fst": "fstarcsort --sort_type=ilabel G_words.fst {out}",
    # An HCLG has no disambiguation symbols left.
    "disambig_tid.int": "echo 100000 >{out}",
}

ROWS = [
    Row(
        f"nnet3-latgen-faster-lookahead {FASTER} network.mdl HCLG.fst sorted_G.fst disambig_tid.int "
        "ark:feats.ark ark:{out}",
        # Kaldi has no look-ahead for this pair, so the two beams lose different paths.
        make_lattice_comparison(
            lambda actual, expected: (
                compute_best_path(actual, SCALE)[0] < compute_best_path(expected, SCALE)[0] + 0.1
            )
        ),
        min_agreement=0.8,
    )
]
