from kaldilat.cli.command import kaldi_command
from kaldilat.cli.commands.graphs._fsts import IN_AND_OUT, read_labels, transform_fst
from kaldilat.cli.options import arguments, option
from kaldilat.cli.run import Run
from kaldilat.core.fst import Fst
from kaldilat.fst.label_edits import remove_labels

_NO_PENALTY = float("-inf")


@kaldi_command(example="disambig_tid.int in.fst out.fst", threads=False)
@option("apply-to-output", False, "Look for the symbols among the output labels, not the input labels.")
@option("remove-from-output", False, "The older name of --apply-to-output.")
@option("remove-arcs", False, "Delete the arcs that have the symbols, and then trim the FST.")
@option("penalty", _NO_PENALTY, "Keep the symbols, and add this to the costs of their arcs.")
@arguments(f"symbols_rxfilename {IN_AND_OUT}")
def command(
    run: Run,
    apply_to_output: bool,
    remove_from_output: bool,
    remove_arcs: bool,
    penalty: float,
    symbols_rxfilename: str,
    fst_rxfilename: str,
    fst_wxfilename: str,
) -> int:
    """Replace the symbols in a list of ids with epsilon, or delete or penalize their arcs."""

    def edit_fst(fst: Fst) -> None:
        remove_labels(
            fst,
            labels,
            on_output=apply_to_output or remove_from_output,
            remove_arcs=remove_arcs,
            penalty=None if penalty == _NO_PENALTY else penalty,
        )

    labels = read_labels(symbols_rxfilename or "-")
    return transform_fst(fst_rxfilename, fst_wxfilename, edit_fst)
