from kaldilat.cli.command import kaldi_command
from kaldilat.cli.commands.graphs._fsts import FST_ARGUMENTS, declare_delta, transform_fst
from kaldilat.cli.run import Run
from kaldilat.fst.minimize import minimize


@kaldi_command(example="LG_det.fst LG_min.fst", threads=False)
@declare_delta("Costs are rounded to multiples of this.")
@FST_ARGUMENTS
def command(run: Run, delta: float, fst_rxfilename: str, fst_wxfilename: str) -> int:
    """Minimize an FST without moving its labels or costs, so that it stays as stochastic as it was."""
    return transform_fst(fst_rxfilename, fst_wxfilename, lambda fst: minimize(fst, delta))
