from kaldilat.cli.command import kaldi_command
from kaldilat.cli.commands.graphs._fsts import FST_ARGUMENTS, transform_fst
from kaldilat.cli.options import option
from kaldilat.cli.run import Run
from kaldilat.fst.epsilons import remove_local_epsilons


@kaldi_command(example="in.fst out.fst", threads=False)
@option("use-log", False, "Keep the FST equivalent in the log semiring, not the tropical one.")
@option("stochastic-in-log", True, "Keep it stochastic in the log semiring, not the tropical one.")
@FST_ARGUMENTS
def command(
    run: Run, use_log: bool, stochastic_in_log: bool, fst_rxfilename: str, fst_wxfilename: str
) -> int:
    """Remove those epsilons of an FST that can go without adding an arc or a state."""
    return transform_fst(
        fst_rxfilename,
        fst_wxfilename,
        lambda fst: remove_local_epsilons(fst, use_log=use_log, stochastic_in_log=stochastic_in_log),
    )
