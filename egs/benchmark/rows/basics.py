"""Copying, scaling, pruning, paths, composition and scoring."""

from egs.benchmark.compare import compare_bytes, compare_lattices, make_nbest_comparison
from egs.benchmark.row import Row

WORD_ID = "$(awk 'tolower($1) == \"%s\" { print $2 }' words.txt)"
BACKOFF = WORD_ID % "#0"

INPUTS = {
    "lat.ark": "gunzip -c lat.*.gz >{out}",
    "lat.txt": "lattice-copy ark:lat.ark ark,t:{out}",
    "HCLG.fst": "gunzip -c HCLG.fst.gz >{out}",
    "text.int": "awk 'NR == FNR { id[$1] = $2; next } "
    "{ for (i = 2; i <= NF; i++) $i = ($i in id) ? id[$i] : 1; print }' words.txt text >{out}",
    "G_words.fst": "fstproject --project_type=output G.fst {out}",
    "loglikes.ark": "gmm-compute-likes final.mdl ark:feats.ark ark:{out}",
    "raw.ark": "latgen-faster-mapped --acoustic-scale=0.083333 --beam=13 --max-active=7000 --lattice-beam=8 "
    "--allow-partial=true --determinize-lattice=false final.mdl HCLG.fst ark:loglikes.ark ark:{out}",
    "pruned.ark": "lattice-prune --acoustic-scale=0.0714 --beam=3 ark:lat.ark ark:{out}",
    "words.ark": "lattice-project ark:pruned.ark ark:{out}",
    "hyp.int": "lattice-best-path --acoustic-scale=0.0714 ark:lat.ark ark,t:{out}",
    # A hundred copies, since scoring one test set is over before it can be timed.
    "many.ref": 'for i in $(seq 100 199); do sed "s/^/$i-/" text.int; done >{out}',
    "many.hyp": 'for i in $(seq 100 199); do sed "s/^/$i-/" hyp.int; done >{out}',
}

ROWS = [
    Row("lattice-copy ark:lat.ark ark:{out}", compare_lattices),
    Row("lattice-copy ark:lat.ark ark,t:{out}", compare_bytes, variant="to text"),
    Row("lattice-copy ark:lat.txt ark:{out}", compare_lattices, variant="from text"),
    Row("lattice-copy ark:lat.txt ark,t:{out}", compare_bytes, variant="text to text"),
    Row("lattice-copy ark:raw.ark ark,t:{out}", compare_bytes, variant="non-compact to compact"),
    Row(
        "lattice-copy --write-compact=false ark:pruned.ark ark,t:{out}",
        compare_bytes,
        variant="compact to non-compact",
    ),
    Row(
        "lattice-scale --inv-acoustic-scale=14 --acoustic2lm-scale=0.01 ark:lat.ark ark,t:{out}",
        compare_bytes,
        variant="to text",
    ),
    Row("lattice-scale --inv-acoustic-scale=14 ark:lat.ark ark:{out}", compare_lattices),
    Row(
        "lattice-add-penalty --word-ins-penalty=0.5 ark:lat.ark ark,t:{out}", compare_bytes, variant="to text"
    ),
    Row("lattice-add-penalty --word-ins-penalty=0.5 ark:lat.ark ark:{out}", compare_lattices),
    Row("lattice-prune --acoustic-scale=0.0714 --beam=4 ark:lat.ark ark:{out}", compare_lattices),
    Row("lattice-best-path --acoustic-scale=0.0714 ark:lat.ark ark,t:- ark,t:- >{out}", compare_bytes),
    Row(
        "lattice-1best --acoustic-scale=0.0714 --word-ins-penalty=0.5 ark:lat.ark ark:{out}", compare_lattices
    ),
    Row(
        "lattice-to-nbest --acoustic-scale=0.0714 --n=10 ark:lat.ark ark:{out}", make_nbest_comparison(0.0714)
    ),
    Row("lattice-compose ark:lat.ark G_words.fst ark:{out}", compare_lattices, variant="FST"),
    Row(
        f"lattice-compose --phi-label={BACKOFF} ark:lat.ark G.fst ark:{{out}}",
        compare_lattices,
        variant="phi",
    ),
    Row("lattice-compose ark:lat.ark ark:words.ark ark:{out}", compare_lattices, variant="lattices"),
    Row(
        "lattice-determinize-pruned --acoustic-scale=0.083333 --beam=6 ark:raw.ark ark:{out}",
        compare_lattices,
    ),
    Row("compute-wer --mode=present ark:many.ref ark:many.hyp >{out}", compare_bytes),
]
