"""Keyword search."""

import math
import re
from collections import Counter
from pathlib import Path

from egs.benchmark.compare import compare_bytes
from egs.benchmark.hits import compare_hits, compare_indexes
from egs.benchmark.row import Agreement, Row

# Hits of a phrase are merged if their costs agree to 1/1024, so rounding decides a few in a million.
MIN_AGREEMENT = 0.9995

# As if there were ten times the utterances, since scoring one set is over before it can be timed.
TEN_TIMES = "awk '{ for (i = 0; i < 10; i++) { print; $2 += 1000 } }' %s >{out}"

INPUTS = {
    "kws_utterances.int": "awk '{ print $1, NR }' text >{out}",
    "kws_aligned.ark": "lattice-align-words word_boundary.int final.mdl ark:lat.ark ark:- | "
    "lattice-scale --acoustic-scale=0.0714 ark:- ark:{out}",
    # Runs of one to three words from the transcripts: at most 500, spread over the set.
    "kws_terms.int": 'awk \'{ for (i = 2; i <= NF; i++) { term = ""; '
    'for (j = i; j <= NF && j < i + 3; j++) if (!seen[term = term " " $j]++) terms[++n] = term } } '
    'END { for (i = 1; i <= n; i += int(n / 500) + 1) print "KW" i terms[i] }\' text.int >{out}',
    "kws_terms.fsts": "transcripts-to-fsts ark:kws_terms.int ark:{out}",
    "kws_lattices.idx": "lattice-to-kws-index ark:kws_utterances.int ark:kws_aligned.ark ark:{out}",
    "kws_global.idx": "kws-index-union ark:kws_lattices.idx ark:{out}",
    "kws_words.int": "awk '{ for (i = 2; i <= NF; i++) if (!seen[$i]++) print $i, $i }' text.int >{out}",
    "kws_words.fsts": "transcripts-to-fsts ark:kws_words.int ark:{out}",
    "kws_words.txt": "awk 'NR == FNR { word[$2] = $1; next } { print word[$1] }' "
    "words.txt kws_words.int >{out}",
    "kws_detections.txt": "kws-search ark:kws_global.idx ark:kws_words.fsts ark,t:- | "
    "awk '{ $5 = exp(-$5); print }' | sort -k1,1 -k5,5gr >{out}",
    # The sets have no reference times, so each reference word gets those of its best detection, if any.
    "kws_references.txt": 'awk \'NR == FNR { if (!(($1, $2) in at)) at[$1, $2] = $3 " " $4; next } '
    '{ for (i = 2; i <= NF; i++) print $i, FNR, (($i, FNR) in at ? at[$i, FNR] : "0 9"), 1 }\' '
    "kws_detections.txt text.int >{out}",
    "kws_many.ref": TEN_TIMES % "kws_references.txt",
    "kws_many.hyp": TEN_TIMES % "kws_detections.txt",
}

INDEX_AND_SEARCH = (
    "lattice-to-kws-index ark:kws_utterances.int {} ark:- | kws-index-union ark:- ark:- | kws-search ark:-"
)


def compare_fsts(actual: Path, expected: Path) -> Agreement:
    """Compares the bytes, except for the property bits."""
    actual_bytes, expected_bytes = (
        re.sub(rb"(?s)(standard.{8}).{8}", rb"\1", path.read_bytes()) for path in (actual, expected)
    )
    return Agreement(int(actual_bytes == expected_bytes), int(bool(expected_bytes)))


def compare_expected_counts(actual: Path, expected: Path) -> Agreement:
    """Our table and Kaldi's stats group a word's arcs differently, but give an utterance the same sum."""
    utterance_ids = dict(map(bytes.split, (actual.parent / "kws_utterances.int").read_bytes().splitlines()))
    word_ids = dict(map(bytes.split, (actual.parent / "words.txt").read_bytes().splitlines()))
    actual_counts, expected_counts = Counter(), Counter()
    for utterance, _, _, posterior, word in map(bytes.split, actual.read_bytes().splitlines()[1:]):
        actual_counts[word_ids[word], utterance_ids[utterance]] += float(posterior)
    for word, utterance, _, _, cost, *_ in map(bytes.split, expected.read_bytes().splitlines()):
        expected_counts[word, utterance] += math.exp(-float(cost))
    keys = actual_counts.keys() | expected_counts.keys()
    return Agreement(
        sum(
            math.isclose(actual_counts[key], expected_counts[key], rel_tol=0.003, abs_tol=0.001)
            for key in keys
        ),
        len(keys),
    )


ROWS = [
    Row(
        "lattice-to-kws-index ark:kws_utterances.int ark:kws_aligned.ark ark:{out}",
        compare_indexes,
        min_agreement=MIN_AGREEMENT,
    ),
    Row("kws-index-union ark:kws_lattices.idx ark:{out}", compare_indexes),
    Row("kws-search ark:kws_global.idx ark:kws_terms.fsts ark,t:{out}", compare_hits),
    Row(
        "kws-search ark:kws_global.idx ark:kws_words.fsts ark:/dev/null ark,t:{out}",
        compare_hits,
        variant="stats",
    ),
    Row(
        INDEX_AND_SEARCH.format("ark:kws_aligned.ark") + " ark:kws_terms.fsts ark,t:{out}",
        compare_hits,
        variant="with union and search",
    ),
    Row("transcripts-to-fsts ark:many.ref ark:{out}", compare_fsts),
    Row("compute-atwv 36000 ark:kws_many.ref ark:kws_many.hyp >{out}", compare_bytes),
    Row(
        "kaldilat search --acoustic-scale=0.0714 --model=final.mdl --word-boundary=word_boundary.int "
        "--terms-file=kws_words.txt words.txt pruned.ark >{out}",
        compare_expected_counts,
        kaldi_command="lattice-align-words word_boundary.int final.mdl ark:pruned.ark ark:- | "
        "lattice-scale --acoustic-scale=0.0714 ark:- ark:- | "
        + INDEX_AND_SEARCH.format("ark:-")
        + " ark:kws_words.fsts ark:/dev/null ark,t:{out}",
    ),
]
