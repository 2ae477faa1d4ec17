"""Options and the utterance loop of lattice-push and lattice-minimize."""

lazy from collections.abc import Callable

from kaldilat.cli.options import arguments, group, option
from kaldilat.cli.run import Run
from kaldilat.core.errors import CycleError
from kaldilat.core.lattice import Lattice
from kaldilat.formats.lattice import COMPACT_LATTICE
from kaldilat.runtime.result import SkipUtterance, require_path

PUSHING = group(
    option("push-strings", True, "Push the transition-ids towards the start state."),
    option("push-weights", True, "Push the weights towards the start state."),
    arguments("lattice_rspecifier lattice_wspecifier"),
)


def transform_acyclic(
    run: Run, rspecifier: str, wspecifier: str, operation: Callable[[Lattice], Lattice]
) -> int:
    """Applies `operation` to each lattice, and skips empty and cyclic ones."""

    def process_utterance(_: str, lattice: Lattice) -> Lattice:
        try:
            return require_path(operation(lattice))
        except CycleError as error:
            raise SkipUtterance(str(error)) from None

    return run.map_table(rspecifier, wspecifier, COMPACT_LATTICE, process_utterance)
