from kaldilat.cli.command import kaldi_command
from kaldilat.cli.commands.graphs._fsts import FST_ARGUMENTS, declare_delta, transform_fst
from kaldilat.cli.run import Run
from kaldilat.fst.stochastic import push_evenly


@kaldi_command(example="LG_min.fst LG.fst", threads=False)
@declare_delta("How far apart the states' total costs may end up.")
@FST_ARGUMENTS
def command(run: Run, delta: float, fst_rxfilename: str, fst_wxfilename: str) -> int:
    """Move the costs of an FST along its paths, so that the same total probability leaves every state."""
    return transform_fst(fst_rxfilename, fst_wxfilename, lambda fst: push_evenly(fst, delta))
