"""Rescoring, and the steps of neural rescoring."""

from egs.benchmark.compare import compare_bytes, compare_lattices, make_pruning_comparison
from egs.benchmark.row import Row
from egs.benchmark.rows.basics import WORD_ID

COMPILE = (
    f"arpa-to-const-arpa --bos-symbol={WORD_ID % '<s>'} --eos-symbol={WORD_ID % '</s>'} "
    f"--unk-symbol={WORD_ID % '<unk>'} big.int.arpa {{out}}"
)

INPUTS = {
    "big.int.arpa": "gunzip -c big.arpa.gz | awk 'NR == FNR { id[$1] = $2; next } "
    "/-grams:/ { order = substr($1, 2) + 0 } "
    "order && NF > order { for (i = 2; i <= order + 1; i++) $i = id[$i] } { print }' words.txt - >{out}",
    "G_big.fst": "gunzip -c big.arpa.gz | "
    "arpa2fst --disambig-symbol='#0' --read-symbol-table=words.txt - {out}",
    "G_big_words.fst": "fstproject --project_type=output G_big.fst {out}",
    "G_big.carpa": COMPILE,
    "no_lm.ark": "lattice-lmrescore --lm-scale=-1 ark:lat.ark G_words.fst ark:{out}",
    # Pruning with so wide a beam only sorts the states.
    "sorted_expanded.ark": "lattice-expand --acoustic-scale=0.0714 ark:lat.ark ark:- | "
    "lattice-prune --beam=100000 ark:- ark:{out}",
    # A synthetic cost for every arc and final state.
    "arc_scores.txt": "lattice-copy ark:sorted_expanded.ark ark,t:- | awk '/ $/ { key = $1; next } "
    "NF { print key, $1, (NF > 2 ? $2 : $1), NR % 997 / 83 }' >{out}",
}

ROWS = [
    Row(COMPILE, compare_bytes),
    Row("lattice-lmrescore --lm-scale=-1 ark:lat.ark G_words.fst ark:{out}", compare_lattices),
    Row(
        "lattice-lmrescore ark:pruned.ark G_big_words.fst ark:{out}", compare_lattices, variant="large model"
    ),
    Row("lattice-lmrescore-const-arpa ark:no_lm.ark G_big.carpa ark:{out}", compare_lattices),
    Row(
        "lattice-lmrescore-const-arpa --lm-scale=0.5 ark:pruned.ark G_big.carpa ark:{out}",
        compare_lattices,
        variant="scaled",
    ),
    Row(
        "lattice-lmrescore-pruned --acoustic-scale=0.0714 G.fst G_big.fst ark:lat.ark ark:{out}",
        make_pruning_comparison(0.0714),
    ),
    Row(
        "lattice-lmrescore-pruned --acoustic-scale=0.0714 --lm-scale=0.8 --add-const-arpa "
        "G.fst G_big.carpa ark:lat.ark ark:{out}",
        make_pruning_comparison(0.0714),
        variant="const-ARPA",
    ),
    Row(
        "lattice-lmrescore-pruned --acoustic-scale=0.0714 G.fst G.fst ark:raw.ark ark:{out}",
        make_pruning_comparison(0.0714),
        variant="undeterminized",
    ),
    Row("lattice-add-trans-probs --self-loop-scale=0.1 final.mdl ark:lat.ark ark:{out}", compare_lattices),
    Row("lattice-to-phone-lattice final.mdl ark:lat.ark ark:{out}", compare_lattices),
    Row(
        "lattice-to-phone-lattice --replace-words=false final.mdl ark:lat.ark ark,t:{out}",
        compare_bytes,
        variant="alignments",
    ),
    Row("lattice-expand --acoustic-scale=0.0714 --epsilon=0.05 ark:lat.ark ark:{out}", compare_lattices),
    Row("lattice-expand-ngram --n=3 ark:lat.ark ark:{out}", compare_lattices),
    Row(
        "lattice-path-cover --acoustic-scale=0.0714 ark:pruned.ark ark,t:- ark,t:- ark,t:- >{out}",
        compare_bytes,
    ),
    Row(
        "lattice-add-nnlmscore --lm-scale=0.8 ark:sorted_expanded.ark arc_scores.txt ark:{out}",
        compare_lattices,
    ),
]
