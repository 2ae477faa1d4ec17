from kaldilat.cli.command import kaldi_command
from kaldilat.cli.commands.graphs._fsts import FST_ARGUMENTS, declare_delta, transform_fst
from kaldilat.cli.options import option, record
from kaldilat.cli.run import Run
from kaldilat.core.errors import KaldilatError, LatticeError
from kaldilat.core.fst import Fst
from kaldilat.formats.fst import FST
from kaldilat.fst.determinize import determinize
from kaldilat.fst.options import DeterminizeOptions
from kaldilat.runtime.result import SkipUtterance
from kaldilat.tables.specifiers import is_specifier


@kaldi_command(example="--use-log=true LG.fst LG_det.fst")
@option("use-log", False, "Add the probabilities of paths, in the log semiring, instead of keeping the best.")
@declare_delta("The tolerance within which costs are equal.")
@option("max-states", -1, "Fail once the result has more states than this; -1 for no limit.")
@record("options", DeterminizeOptions)
@FST_ARGUMENTS
def command(run: Run, options: DeterminizeOptions, fst_rxfilename: str, fst_wxfilename: str) -> int:
    """Determinize a transducer and remove its input epsilons.

    The arguments may also be an rspecifier and a wspecifier; an FST that cannot be determinized is then
    skipped. The message gives the cause.
    """
    if is_specifier(fst_wxfilename) != is_specifier(fst_rxfilename):
        raise KaldilatError("the output must be a table, such as ark:-, exactly if the input is")
    if not is_specifier(fst_rxfilename):
        return transform_fst(fst_rxfilename, fst_wxfilename, lambda fst: determinize(fst, options))

    def process_utterance(_: str, fst: Fst) -> Fst:
        try:
            return determinize(fst, options)
        except LatticeError as error:
            raise SkipUtterance(str(error)) from None

    status = run.map_table(fst_rxfilename, fst_wxfilename, FST, process_utterance)
    # As in Kaldi, an empty table is no failure.
    return status if run.num_failed else 0
