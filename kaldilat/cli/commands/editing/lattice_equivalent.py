import math

from kaldilat.algorithms.combining.equivalence import Counterexample, find_counterexample
from kaldilat.cli import log
from kaldilat.cli.command import kaldi_command
from kaldilat.cli.options import arguments, option
from kaldilat.cli.run import Run
from kaldilat.core.errors import KaldilatError
from kaldilat.core.lattice import Lattice
from kaldilat.core.rounding import to_float32
from kaldilat.formats.lattice import LATTICE


@kaldi_command(example="ark:1.lats ark:2.lats")
@option("delta", 0.1, "The tolerance for a path's total cost.", minimum=0)
@option("num-paths", 20, "Random paths to try for each utterance.", minimum=1)
@option(
    "max-error-proportion",
    0.0,
    "The fraction of utterances that may differ, and the fraction that may be missing.",
    minimum=0,
    maximum=1,
)
@arguments("first_rspecifier second_rspecifier")
def command(
    run: Run,
    delta: float,
    num_paths: int,
    max_error_proportion: float,
    first_rspecifier: str,
    second_rspecifier: str,
) -> int:
    """Test on random paths whether two tables hold the same words, alignments and total costs.

    The exit status is 0 if they do, 1 if too many lattices differ, and 255 if too many are missing.
    """

    def process_utterance(_: str, pair: tuple[Lattice, Lattice]) -> Counterexample | None:
        return find_counterexample(*pair, num_paths, delta)

    pairs = run.join_table(
        run.read_table(first_rspecifier, LATTICE), run.open_lookup(second_rspecifier, LATTICE)
    )
    num_unequal = 0
    for key, counterexample in run.map_utterances(pairs, process_utterance):
        if counterexample is None:
            log.info(f"Lattices were equivalent for utterance {key}")
        else:
            num_unequal += 1
            log.info(f"Lattices were inequivalent for utterance {key}: {_describe_path(counterexample)}.")
    run.finish()
    num_equal = run.num_done - num_unequal
    log.info(f"{num_equal} were equivalent, {num_unequal} were not, and {run.num_missing} were missing.")
    max_errors = int(to_float32(max_error_proportion * (run.num_done + run.num_missing)))
    if run.num_missing > max_errors:
        raise KaldilatError(
            f"{second_rspecifier!r} lacks {run.num_missing} utterances of {first_rspecifier!r}"
        )
    return int(num_unequal > max_errors)


def _describe_path(example: Counterexample) -> str:
    path = f"a path with the words [{' '.join(map(str, example.words))}]"
    if math.inf in (example.first_cost, example.second_cost):
        operand = "first" if example.second_cost == math.inf else "second"
        return f"{path} is, with its alignment, only in the {operand}"
    return f"{path} costs {example.first_cost:.8g} in the first and {example.second_cost:.8g} in the second"
