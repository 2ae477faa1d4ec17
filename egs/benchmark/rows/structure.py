"""Determinizing, pushing, projecting, combining, and splitting n-best lists."""

from egs.benchmark.compare import compare_bytes, compare_lattices, compare_paths
from egs.benchmark.row import Row

VERDICTS = "2>&1 | grep -oE '(in)?equivalent for utterance [^ :]+' >{out}"
LINEAR_TABLES = "ark:ranked.ali ark:ranked.words ark:ranked.lm ark:ranked.acoustic"

INPUTS = {
    # Narrow enough that Kaldi determinizes it in full, without running out of memory and narrowing its beam.
    "narrow-raw.ark": "latgen-faster-mapped --acoustic-scale=0.083333 --beam=12 --max-active=3000 "
    "--lattice-beam=4 --allow-partial=true --determinize-lattice=false "
    "final.mdl HCLG.fst ark:loglikes.ark ark:{out}",
    # Other costs and fewer paths, as a second system would give.
    "second.ark": "lattice-add-penalty --word-ins-penalty=1.5 ark:lat.ark ark:- | "
    "lattice-prune --acoustic-scale=0.1 --beam=6 ark:- ark:- | "
    "lattice-scale --lm-scale=0.8 ark:- ark:{out}",
    "winners.ark": "lattice-1best --acoustic-scale=0.0714 ark:lat.ark ark:{out}",
    "pushed.ark": "lattice-push ark:pruned.ark ark:{out}",
    "ranked.ark": "lattice-to-nbest --acoustic-scale=0.0714 --n=50 ark:lat.ark ark:{out}",
    "ranked.ali": "nbest-to-linear ark:ranked.ark ark:{out}",
    "ranked.words": "nbest-to-linear ark:ranked.ark '' ark,t:{out}",
    "ranked.lm": "nbest-to-linear ark:ranked.ark '' '' ark,t:{out}",
    "ranked.acoustic": "nbest-to-linear ark:ranked.ark '' '' '' ark,t:{out}",
}

ROWS = [
    Row("lattice-determinize --acoustic-scale=0.0714 ark:lat.ark ark:{out}", compare_paths),
    Row(
        "lattice-determinize --acoustic-scale=0.083333 ark:narrow-raw.ark ark:{out}",
        compare_paths,
        variant="state level",
    ),
    Row(
        "lattice-determinize-non-compact --acoustic-scale=0.083333 --prune=true --beam=3 --minimize=true "
        "ark:narrow-raw.ark ark:{out}",
        compare_paths,
        # Which paths outside the beam survive depends on the order in which nearly equal states are merged.
        min_agreement=0.9,
    ),
    Row("lattice-push ark:lat.ark ark:{out}", compare_lattices),
    Row("lattice-minimize ark:lat.ark ark:{out}", compare_lattices),
    Row("lattice-minimize ark:lat.ark ark,t:{out}", compare_bytes, variant="to text"),
    Row("lattice-project ark:lat.ark ark:{out}", compare_lattices),
    Row("lattice-project --project-output=false ark:pruned.ark ark,t:{out}", compare_bytes, variant="ids"),
    Row("lattice-reverse ark:pruned.ark ark:{out}", compare_lattices),
    Row("lattice-rmali ark:lat.ark ark:{out}", compare_lattices),
    Row("lattice-to-fst --lm-scale=1 --acoustic-scale=0.0714 ark:lat.ark ark,t:{out}", compare_bytes),
    Row("lattice-to-fst --lm-scale=1 ark:raw.ark ark,t:{out}", compare_bytes, variant="state level"),
    Row(f"lattice-equivalent --num-paths=4 ark:pruned.ark ark:pushed.ark {VERDICTS}", compare_bytes),
    Row("lattice-union ark:pruned.ark ark:winners.ark ark:{out}", compare_paths),
    Row("lattice-interp --alpha=0.7 ark:lat.ark ark:second.ark ark:{out}", compare_lattices),
    Row(
        "lattice-combine --inv-acoustic-scale=14 --lat-weights=0.6:0.4 ark:lat.ark ark:second.ark ark:{out}",
        compare_lattices,
    ),
    Row("lattice-difference ark:lat.ark ark:winners.ark ark:{out}", compare_lattices),
    Row("lattice-copy-backoff ark:lat.ark ark:second.ark ark:{out}", compare_lattices),
    Row("nbest-to-linear ark:ranked.ark ark:- ark,t:- ark,t:- ark,t:- >{out}", compare_bytes),
    Row(f"linear-to-nbest {LINEAR_TABLES} ark:{{out}}", compare_lattices),
    Row("nbest-to-lattice ark:ranked.ark ark:{out}", compare_lattices),
]
