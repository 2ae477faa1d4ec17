from kaldilat.algorithms.editing.push import push
from kaldilat.cli.command import kaldi_command
from kaldilat.cli.commands.determinizing._pushing import PUSHING, transform_acyclic
from kaldilat.cli.run import Run


@kaldi_command(example="--push-weights=false ark:1.lats ark:pushed.lats")
@PUSHING
def command(
    run: Run, push_strings: bool, push_weights: bool, lattice_rspecifier: str, lattice_wspecifier: str
) -> int:
    """Push transition-ids and weights towards the start state. Every path stays the same."""
    return transform_acyclic(
        run, lattice_rspecifier, lattice_wspecifier, lambda lattice: push(lattice, push_strings, push_weights)
    )
