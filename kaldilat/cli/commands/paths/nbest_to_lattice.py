from kaldilat.algorithms.combining.union import union
from kaldilat.cli.command import kaldi_command
from kaldilat.cli.nbest_lists import group_nbest
from kaldilat.cli.options import arguments
from kaldilat.cli.run import Run
from kaldilat.formats.lattice import COMPACT_LATTICE


@kaldi_command(example="ark:nbest.lats ark:1.lats")
@arguments("nbest_rspecifier lattice_wspecifier")
def command(run: Run, nbest_rspecifier: str, lattice_wspecifier: str) -> int:
    """Join the entries KEY-1, KEY-2 and so on, which must be adjacent, into one lattice under KEY.

    The result is not determinized.
    """
    entries = run.read_table(nbest_rspecifier, COMPACT_LATTICE)
    # Streaming the paths into the union avoids holding a long list in memory twice.
    joined = ((key, union(paths)) for key, paths in group_nbest(entries, entries.file.name))
    return run.write_results(joined, lambda _, lattice: lattice, lattice_wspecifier, COMPACT_LATTICE)
