lazy from collections.abc import Iterator, Sequence

from kaldilat.algorithms.paths.linear import make_linear_lattice
from kaldilat.cli.command import kaldi_command
from kaldilat.cli.options import arguments
from kaldilat.cli.run import Run
from kaldilat.core.errors import KaldilatError
from kaldilat.formats.basic import FLOAT, INT_ARRAY
from kaldilat.formats.lattice import COMPACT_LATTICE
from kaldilat.tables.random_access import RandomAccessReader


@kaldi_command(example="ark:1.ali ark:words.int ark:lm.costs ark:acoustic.costs ark:nbest.lats")
@arguments("alignments_rspecifier words_rspecifier lm_cost_rspecifier ac_cost_rspecifier nbest_wspecifier")
def command(
    run: Run,
    alignments_rspecifier: str,
    words_rspecifier: str,
    lm_cost_rspecifier: str,
    ac_cost_rspecifier: str,
    nbest_wspecifier: str,
) -> int:
    """Make linear lattices of alignments, words and costs; the inverse of nbest-to-linear.

    Pass '' for a table of costs to make them zero. Every key of the alignments must be in the other tables.
    Word times are invalid until lattice-align-words has run.
    """
    alignments = run.read_table(alignments_rspecifier, INT_ARRAY)
    words = run.open_lookup(words_rspecifier, INT_ARRAY)
    costs = [
        run.open_lookup(name, FLOAT) if name else None for name in (lm_cost_rspecifier, ac_cost_rspecifier)
    ]

    def join_tables() -> Iterator[tuple[str, tuple[Sequence[int], Sequence[int], float, float]]]:
        for key, alignment in alignments:
            transcript = _require_entry(words, key)
            graph, acoustic = [_require_entry(table, key) if table else 0.0 for table in costs]
            yield key, (transcript, alignment, graph, acoustic)

    return run.write_results(
        join_tables(), lambda _, fields: make_linear_lattice(*fields), nbest_wspecifier, COMPACT_LATTICE
    )


def _require_entry[T](table: RandomAccessReader[T], key: str) -> T:
    if (value := table.get(key)) is None:
        raise KaldilatError(f"utterance {key} has an alignment, but is not in {table.file.name}")
    return value
