"""Decoders, acoustic rescoring and the determinizers that follow decoding."""

from egs.benchmark.archives import Lattice
from egs.benchmark.compare import Comparison, compare_lattices, compare_matrices, make_lattice_comparison
from egs.benchmark.fingerprint import is_close
from egs.benchmark.row import Row

SCALE = 0.083333
SIMPLE = f"--acoustic-scale={SCALE} --beam=11 --lattice-beam=6 --allow-partial=true"
FASTER = f"--acoustic-scale={SCALE} --beam=13 --max-active=7000 --lattice-beam=6 --allow-partial=true"
DETERMINIZE = f"--acoustic-scale={SCALE} --beam=6"


def compute_best_path(lattice: Lattice, scale: float = SCALE) -> tuple[float, tuple[int, ...]]:
    best = {lattice.start: (0.0, ())}
    for state in lattice.compute_topological_order():
        for arc in lattice.states[state] if state in best else ():
            cost, words = best[state]
            extended = (cost + arc.graph + scale * arc.acoustic, (*words, arc.word) if arc.word else words)
            best[arc.dest] = min(best.get(arc.dest, extended), extended)
    return best[-1]


def make_best_cost_comparison(scale: float) -> Comparison:
    """Which hypotheses lie just outside a beam depends on the order of search, so lattices differ at their
    edges. Homophones tie, so the best path is judged by its cost.
    """
    return make_lattice_comparison(
        lambda actual, expected: is_close(
            compute_best_path(actual, scale)[0], compute_best_path(expected, scale)[0]
        )
    )


compare_best_costs = make_best_cost_comparison(SCALE)

INPUTS = {
    "decoded.ark": f"latgen-faster-mapped {FASTER} final.mdl HCLG.fst ark:loglikes.ark ark:{{out}}",
    # With pdfs plus one as its input labels, the graph needs no model: the same search, with CTC's labels.
    "pdf_graph.fst": "ids=$(gmm-info final.mdl | awk '/transition-ids/ { print $NF }') && "
    "echo ids $(seq $ids) | ali-to-pdf final.mdl ark:- ark,t:- | "
    "awk '{ for (i = 2; i <= NF; i++) print i - 1, $i + 1 }' >pdf_labels && "
    "fstconvert --fst_type=vector HCLG.fst | fstrelabel --relabel_ipairs=pdf_labels | "
    "fstconvert --fst_type=const >{out}",
    # Rescoring one pass of the utterances that have features is too quick to time.
    "decoded5.ark": "for i in 1 2 3 4 5; do cat decoded.ark; done >{out}",
}

ROWS = [
    Row("gmm-compute-likes final.mdl ark:feats.ark ark:{out}", compare_matrices),
    Row(
        f"latgen-simple {SIMPLE} final.mdl HCLG.fst ark:loglikes.ark ark:{{out}}",
        compare_best_costs,
        kaldi_command=f"gmm-latgen-simple {SIMPLE} final.mdl HCLG.fst ark:feats.ark ark:{{out}}",
        min_agreement=0.95,
    ),
    Row(
        f"gmm-latgen-simple {SIMPLE} final.mdl HCLG.fst ark:feats.ark ark:{{out}}",
        compare_best_costs,
        min_agreement=0.95,
    ),
    *(
        Row(
            f"{program} {FASTER} final.mdl HCLG.fst ark:{scores} ark:{{out}}",
            compare_best_costs,
            min_agreement=0.95,
        )
        for program, scores in [
            ("gmm-latgen-faster", "feats.ark"),
            ("gmm-latgen-faster-parallel", "feats.ark"),
            ("latgen-faster-mapped", "loglikes.ark"),
            ("latgen-faster-mapped-parallel", "loglikes.ark"),
        ]
    ),
    Row(
        f"latgen-ctc {FASTER} pdf_graph.fst ark:loglikes.ark ark:{{out}}",
        compare_best_costs,
        kaldi_command=f"latgen-faster-mapped {FASTER} final.mdl HCLG.fst ark:loglikes.ark ark:{{out}}",
        min_agreement=0.95,
    ),
    Row(f"lattice-determinize-pruned-parallel {DETERMINIZE} ark:raw.ark ark:{{out}}", compare_lattices),
    Row(
        f"lattice-determinize-phone-pruned {DETERMINIZE} final.mdl ark:raw.ark ark:{{out}}", compare_lattices
    ),
    Row(
        f"lattice-determinize-phone-pruned-parallel {DETERMINIZE} final.mdl ark:raw.ark ark:{{out}}",
        compare_lattices,
    ),
    Row("lattice-rescore-mapped final.mdl ark:decoded.ark ark:loglikes.ark ark:{out}", compare_lattices),
    Row("gmm-rescore-lattice final.mdl ark:decoded5.ark ark:feats.ark ark:{out}", compare_lattices),
]
