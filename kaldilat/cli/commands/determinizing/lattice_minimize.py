from kaldilat.algorithms.editing.minimize import minimize
from kaldilat.algorithms.editing.push import push
from kaldilat.cli.command import kaldi_command
from kaldilat.cli.commands.determinizing._pushing import PUSHING, transform_acyclic
from kaldilat.cli.run import Run
from kaldilat.core.lattice import Lattice


@kaldi_command(example="ark:1.lats ark:minimal.lats")
@PUSHING
def command(
    run: Run, push_strings: bool, push_weights: bool, lattice_rspecifier: str, lattice_wspecifier: str
) -> int:
    """Push, and then merge equivalent states.

    Any acyclic lattice keeps its paths, but only a determinized one becomes minimal.
    """

    def minimize_lattice(lattice: Lattice) -> Lattice:
        return minimize(push(lattice, push_strings, push_weights))

    return transform_acyclic(run, lattice_rspecifier, lattice_wspecifier, minimize_lattice)
