"""Calls of the Python library, each against the Kaldi command that does the same."""

import shlex
from pathlib import Path

from egs.benchmark.compare import (
    Comparison,
    compare_bytes,
    compare_lattices,
    make_nbest_comparison,
    make_pruning_comparison,
)
from egs.benchmark.hits import compare_indexes
from egs.benchmark.row import Row
from egs.benchmark.rows.decoding import DETERMINIZE, FASTER, compare_best_costs
from egs.benchmark.rows.searching import MIN_AGREEMENT

SCRIPT = shlex.quote(str(Path(__file__).parents[1] / "library.py"))
SCALE = "--acoustic-scale=0.0714"


def make_row(label: str, job: str, kaldi_command: str, compare: Comparison, **options: object) -> Row:
    command = f'"$KALDILAT_PYTHON" -P {SCRIPT} {job} {{out}}'
    return Row(command, compare, kaldi_command=kaldi_command, label=label, **options)


ROWS = [
    make_row("kaldilat.write_lattices", "copy", "lattice-copy ark:lat.ark ark:{out}", compare_lattices),
    make_row(
        "Lattice.prune", "prune", f"lattice-prune {SCALE} --beam=4 ark:lat.ark ark:{{out}}", compare_lattices
    ),
    make_row(
        "Lattice.best_path",
        "best_path",
        f"lattice-best-path {SCALE} ark:lat.ark ark,t:{{out}}",
        compare_bytes,
    ),
    make_row(
        "Lattice.n_best",
        "n_best",
        f"lattice-to-nbest {SCALE} --n=10 ark:lat.ark ark:{{out}}",
        make_nbest_comparison(0.0714),
    ),
    make_row(
        "Lattice.compose", "compose", "lattice-compose ark:lat.ark G_words.fst ark:{out}", compare_lattices
    ),
    make_row(
        "Lattice.determinize",
        "determinize",
        f"lattice-determinize-pruned {DETERMINIZE} ark:raw.ark ark:{{out}}",
        compare_lattices,
    ),
    make_row(
        "Lattice.rescore",
        "rescore_fst",
        "lattice-lmrescore --lm-scale=-1 ark:lat.ark G_words.fst ark:{out}",
        compare_lattices,
        variant="FST",
    ),
    make_row(
        "Lattice.rescore",
        "rescore_const_arpa",
        "lattice-lmrescore-const-arpa ark:no_lm.ark G_big.carpa ark:{out}",
        compare_lattices,
        variant="const-ARPA",
    ),
    make_row(
        "Lattice.rescore_pruned",
        "rescore_pruned",
        f"lattice-lmrescore-pruned {SCALE} --add-const-arpa G.fst G_big.carpa ark:lat.ark ark:{{out}}",
        make_pruning_comparison(0.0714),
    ),
    make_row(
        "Lattice.align_words",
        "align_words",
        "lattice-align-words word_boundary.int final.mdl ark:lat.ark ark:{out}",
        compare_lattices,
    ),
    make_row(
        "Lattice.combine",
        "combine",
        f"lattice-combine {SCALE} --lat-weights=0.6:0.4 ark:lat.ark ark:second.ark ark:{{out}}",
        compare_lattices,
    ),
    make_row(
        "Lattice.boost",
        "boost",
        "lattice-boost-ali --silence-phones=1 final.mdl ark:lat.ark ark:numerator.ali ark:{out}",
        compare_lattices,
    ),
    make_row(
        "KeywordIndex",
        "keyword_index",
        "lattice-to-kws-index ark:kws_utterances.int ark:kws_aligned.ark ark:- | "
        "kws-index-union ark:- ark:{out}",
        compare_indexes,
        min_agreement=MIN_AGREEMENT,
    ),
    make_row("Lattice.mbr", "mbr", f"lattice-mbr-decode {SCALE} ark:lat.ark ark,t:{{out}}", compare_bytes),
    make_row(
        "Lattice.oracle",
        "oracle",
        "lattice-oracle ark:lat.ark ark:text.int ark:/dev/null ark,t:{out}",
        compare_bytes,
    ),
    make_row(
        "Decoder.decode",
        "decode",
        f"latgen-faster-mapped {FASTER} final.mdl HCLG.fst ark:loglikes.ark ark:{{out}}",
        compare_best_costs,
        min_agreement=0.95,
    ),
]
