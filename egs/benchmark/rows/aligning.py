"""Word and phone alignment, CTM output and minimum Bayes risk decoding."""

from egs.benchmark.compare import compare_bytes, compare_lattices, make_numeric_comparison
from egs.benchmark.row import Row

# Kaldi subtracts float32 path costs of several thousand, whose last bit is worth 0.0005.
compare_margins = make_numeric_comparison(0.005)

INPUTS = {
    "beam5.ark": "lattice-prune --acoustic-scale=0.0714 --beam=5 ark:lat.ark ark:{out}",
    "aligned_beam5.ark": "lattice-align-words word_boundary.int final.mdl ark:beam5.ark ark:{out}",
    "aligned_nbest.ark": "lattice-to-nbest --acoustic-scale=0.0714 --n=50 ark:lat.ark ark:- | "
    "lattice-align-words word_boundary.int final.mdl ark:- ark:{out}",
    "nbest_frames.ali": "nbest-to-linear ark:aligned_nbest.ark ark:{out}",
}

ROWS = [
    Row("lattice-align-words word_boundary.int final.mdl ark:lat.ark ark:{out}", compare_lattices),
    Row("lattice-align-words-lexicon align_lexicon.int final.mdl ark:beam5.ark ark:{out}", compare_lattices),
    Row("lattice-align-phones final.mdl ark:beam5.ark ark:{out}", compare_lattices),
    Row(
        "lattice-align-phones --replace-output-symbols=true final.mdl ark:beam5.ark ark:{out}",
        compare_lattices,
        variant="phone labels",
    ),
    Row(
        "lattice-align-phones --remove-epsilon=false final.mdl ark:beam5.ark ark:{out}",
        compare_lattices,
        variant="with epsilons",
    ),
    Row("ali-to-phones final.mdl ark:nbest_frames.ali ark:{out}", compare_bytes),
    Row(
        "ali-to-phones --per-frame final.mdl ark:nbest_frames.ali ark:{out}",
        compare_bytes,
        variant="per frame",
    ),
    Row(
        "ali-to-phones --write-lengths final.mdl ark:nbest_frames.ali ark,t:{out}",
        compare_bytes,
        variant="lengths",
    ),
    Row("ali-to-phones --ctm-output final.mdl ark:nbest_frames.ali {out}", compare_bytes, variant="CTM"),
    Row("nbest-to-ctm ark:aligned_nbest.ark {out}", compare_bytes),
    Row("nbest-to-prons --print-lengths-per-phone final.mdl ark:aligned_nbest.ark {out}", compare_bytes),
    Row("lattice-mbr-decode --acoustic-scale=0.0714 ark:lat.ark ark,t:{out}", compare_bytes),
    Row(
        "lattice-mbr-decode --acoustic-scale=0.0714 ark:aligned_beam5.ark "
        "ark,t:- ark,t:- ark,t:- ark,t:- >{out}",
        make_numeric_comparison(1e-5),
        variant="all outputs",
    ),
    Row("lattice-to-ctm-conf --acoustic-scale=0.0714 ark:aligned_beam5.ark {out}", compare_bytes),
    Row(
        "lattice-to-ctm-conf --acoustic-scale=0.0714 --decode-mbr=false --print-silence "
        "ark:aligned_beam5.ark ark:hyp.int {out}",
        compare_bytes,
        variant="given words",
    ),
    Row("lattice-confidence --acoustic-scale=0.0714 ark:lat.ark ark,t:{out}", compare_margins),
    Row(
        "lattice-confidence --acoustic-scale=0.0714 --read-compact-lattice=false ark:raw.ark ark,t:{out}",
        compare_margins,
        variant="state-level",
    ),
]
