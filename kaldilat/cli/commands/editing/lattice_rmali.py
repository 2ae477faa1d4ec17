from kaldilat.algorithms.editing.relabel import remove_alignments
from kaldilat.cli.command import kaldi_command
from kaldilat.cli.options import arguments
from kaldilat.cli.run import Run
from kaldilat.formats.lattice import LATTICE


@kaldi_command(example="ark:1.lats ark:small.lats")
@arguments("lattice_rspecifier lattice_wspecifier")
def command(run: Run, lattice_rspecifier: str, lattice_wspecifier: str) -> int:
    """Remove the transition-ids, and with them the times. Words and costs stay."""
    return run.map_table(
        lattice_rspecifier, lattice_wspecifier, LATTICE, lambda _, value: remove_alignments(value)
    )
