"""One-pass scoring and transcripts, against the pipelines that Kaldi's scripts run for them."""

import itertools
import operator
from pathlib import Path

from egs.benchmark.compare import compare_bytes, compare_paths, count_matches, make_numeric_comparison
from egs.benchmark.row import Agreement, Row

LATTICES = "'ark:gunzip -c lat.*.gz|'"


def compare_ctms(actual: Path, expected: Path) -> Agreement:
    """Compares CTM files by utterance. Of two words that overlap by rounding, the first is shortened."""

    def read_ctm(path: Path) -> list[list[list[bytes]]]:
        groups = itertools.groupby(map(bytes.split, path.read_bytes().splitlines()), operator.itemgetter(0))
        utterances = [list(words) for _, words in groups]
        for word, next_word in itertools.chain.from_iterable(map(itertools.pairwise, utterances)):
            word[3] = b"%.2f" % min(float(word[3]), float(next_word[2]) - float(word[2]))
        return utterances

    return count_matches(read_ctm(actual), read_ctm(expected), operator.eq)


def format_int2sym(first: str, last: str) -> str:
    """Returns a command that maps the ids in the fields `first` to `last` to words."""
    return (
        "awk 'NR == FNR { word[$2] = $1; next } "
        f"{{ for (i = {first}; i <= {last}; i++) $i = word[$i]; print }}' words.txt -"
    )


def make_scoring_row(variant: str, weights: range, penalties: list[str], mbr: bool) -> Row:
    """Both sides write each cell's hypotheses and error rates."""
    search = "lattice-prune --beam=6 ark:- ark:- | lattice-mbr-decode" if mbr else "lattice-best-path"
    cells = f"for p in {' '.join(penalties)}; do for w in {' '.join(map(str, weights))}; do"
    return Row(
        f"kaldilat score --min-lmwt {weights[0]} --max-lmwt {weights[-1]} --decode-mbr {str(mbr).lower()} "
        f"--word-ins-penalty {','.join(penalties)} . . . && "
        f"{cells} cat scoring_kaldi/penalty_$p/$w.txt; tail -n 3 wer_${{w}}_$p; done; done >{{out}}",
        make_numeric_comparison(0),
        variant=variant,
        kaldi_command=f"{cells} lattice-scale --inv-acoustic-scale=$w {LATTICES} ark:- | "
        f"lattice-add-penalty --word-ins-penalty=$p ark:- ark:- | {search} ark:- ark,t:- | "
        f"{format_int2sym('2', 'NF')} | tee {{out}}.cell && "
        "compute-wer --mode=present ark:text ark:{out}.cell || exit; done; done >{out}",
    )


ROWS = [
    make_scoring_row("", range(7, 18), ["0.0", "0.5", "1.0"], False),
    make_scoring_row("MBR", range(14, 15), ["0.0", "0.5"], True),
    Row(
        "kaldilat transcribe --format=ctm --decode-mbr=true --lmwt=14 --word-ins-penalty=0 "
        "--frame-shift=0.01 --lang=. --model=final.mdl ark:lat.ark {out}",
        compare_ctms,
        variant="CTM",
        # The statistics of MBR change in close calls when the same aligned paths come in another order.
        min_agreement=0.98,
        # The words are the stock scorer's, which decodes the lattices before they are aligned.
        kaldi_command="lattice-scale --inv-acoustic-scale=14 ark:lat.ark ark:- | "
        "lattice-prune --beam=6 ark:- ark:- | lattice-mbr-decode ark:- ark:{out}.words && "
        "lattice-prune --inv-acoustic-scale=14 --beam=5 ark:lat.ark ark:- | "
        "lattice-align-words word_boundary.int final.mdl ark:- ark:- | "
        "lattice-to-ctm-conf --decode-mbr=false --inv-acoustic-scale=14 ark:- ark:{out}.words - | "
        f"{format_int2sym('5', '5')} >{{out}}",
    ),
    Row(
        "kaldilat transcribe --lmwt 14 --word-ins-penalty 0 . {out}",
        compare_bytes,
        variant="text",
        kaldi_command=f"lattice-scale --inv-acoustic-scale=14 {LATTICES} ark:- | "
        f"lattice-best-path ark:- ark,t:- | {format_int2sym('2', 'NF')} >{{out}}",
    ),
    # Both sides write a gzipped archive, as steps/lmrescore_const_arpa.sh does, and unpack it to be compared.
    Row(
        "kaldilat rescore . --old-lm G.fst --lm G_big.carpa --lmwt 14 --out {out}.dir --overwrite && "
        "gunzip -c {out}.dir/lat.1.gz >{out}",
        compare_paths,
        kaldi_command=f"lattice-lmrescore --lm-scale=-1 {LATTICES} G_words.fst ark:- | "
        "lattice-lmrescore-const-arpa ark:- G_big.carpa 'ark:|gzip -c >{out}.gz' && "
        "gunzip -c {out}.gz >{out}",
    ),
]
