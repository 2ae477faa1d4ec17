from kaldilat.cli.command import kaldi_command
from kaldilat.cli.options import arguments, option
from kaldilat.cli.run import Run
from kaldilat.fst.options import DEFAULT_STOCHASTIC_DELTA
from kaldilat.fst.stochastic import compute_state_cost_range
from kaldilat.loaders.fst_file import read_fst_file


@kaldi_command(example="G.fst", threads=False)
@option("delta", DEFAULT_STOCHASTIC_DELTA, "The largest total cost, of either sign, that is accepted.")
@option("test-in-log", True, "Add probabilities, in the log semiring, instead of taking the best.")
@arguments("[fst_rxfilename]")
def command(run: Run, delta: float, test_in_log: bool, fst_rxfilename: str) -> int:
    """Print the extremes of the total cost that leaves a state, and exit with 0 only if both are about 0.

    In the log semiring the highest cost comes first, and in the tropical one the lowest.
    """
    lowest, highest = compute_state_cost_range(read_fst_file(fst_rxfilename).fst, test_in_log)
    run.print_text(f"{highest:g} {lowest:g}\n" if test_in_log else f"{lowest:g} {highest:g}\n")
    return 0 if max(-lowest, highest) <= delta else 1
