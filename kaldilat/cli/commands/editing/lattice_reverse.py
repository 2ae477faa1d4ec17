from kaldilat.algorithms.editing.reverse import reverse
from kaldilat.cli.command import kaldi_command
from kaldilat.cli.options import arguments
from kaldilat.cli.run import Run
from kaldilat.formats.lattice import LATTICE


@kaldi_command(example="ark:forward.lats ark:backward.lats")
@arguments("lattice_rspecifier lattice_wspecifier")
def command(run: Run, lattice_rspecifier: str, lattice_wspecifier: str) -> int:
    """Write reversed non-compact lattices, for a backward language model."""
    return run.map_table(lattice_rspecifier, lattice_wspecifier, LATTICE, lambda _, lattice: reverse(lattice))
