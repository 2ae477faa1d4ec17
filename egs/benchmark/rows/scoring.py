"""Depth, oracle paths, word alignments of texts, and confidence intervals."""

from egs.benchmark.compare import compare_bytes, compare_lattices
from egs.benchmark.row import Row

INPUTS = {
    "second.hyp": "lattice-best-path --acoustic-scale=0.0625 ark:lat.ark ark,t:{out}",
    # A whole test set as one sentence, as when long recordings are scored.
    "joined.ref": "cut -s -d ' ' -f 2- text.int | paste -s -d ' ' | sed 's/^/all /' >{out}",
    "joined.hyp": "cut -s -d ' ' -f 2- hyp.int | paste -s -d ' ' | sed 's/^/all /' >{out}",
}

ROWS = [
    Row("lattice-depth ark:lat.ark ark,t:{out}", compare_bytes),
    Row("lattice-depth-per-frame ark:lat.ark ark,t:{out}", compare_bytes),
    Row(
        "lattice-limit-depth --acoustic-scale=0.0714 --max-arcs-per-frame=20 ark:lat.ark ark:{out}",
        compare_lattices,
    ),
    Row("lattice-oracle ark:pruned.ark ark:text.int ark,t:- ark,t:- >{out}", compare_bytes),
    Row(
        "lattice-oracle --write-lattices=ark:{out} ark:pruned.ark ark:text.int ark:/dev/null",
        compare_lattices,
        variant="paths",
    ),
    Row("align-text ark:many.ref ark:many.hyp ark,t:{out}", compare_bytes),
    Row("align-text ark:joined.ref ark:joined.hyp ark,t:{out}", compare_bytes, variant="one long sentence"),
    Row("compute-wer ark:joined.ref ark:joined.hyp >{out}", compare_bytes, variant="one long sentence"),
    Row("compute-wer-bootci --mode=present ark:text.int ark:hyp.int ark:second.hyp >{out}", compare_bytes),
]
