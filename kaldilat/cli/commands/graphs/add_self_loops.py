from kaldilat.cli.command import kaldi_command
from kaldilat.cli.commands.graphs._fsts import IN_AND_OUT, read_labels, transform_fst
from kaldilat.cli.graph_options import declare_self_loop_scale
from kaldilat.cli.options import arguments, option
from kaldilat.cli.run import Run
from kaldilat.formats.transition_model import read_transition_model
from kaldilat.graph.self_loops import add_self_loops
from kaldilat.tables.inputs import read_file


@kaldi_command(example="--self-loop-scale=0.1 final.mdl HCLGa.fst HCLG.fst", threads=False)
@declare_self_loop_scale(1.0)
@option("disambig-syms", "", "The list of the input labels that are disambiguation symbols.")
@option("reorder", True, "Put each self-loop after the transition out of its state, which decodes faster.")
@arguments(f"model_rxfilename {IN_AND_OUT}")
def command(
    run: Run,
    self_loop_scale: float,
    disambig_syms: str,
    reorder: bool,
    model_rxfilename: str,
    fst_rxfilename: str,
    fst_wxfilename: str,
) -> int:
    """Add the self-loops of the HMM states, and their probabilities, to a graph of transition-ids."""
    disambiguation, model = read_labels(disambig_syms), read_file(model_rxfilename, read_transition_model)
    return transform_fst(
        fst_rxfilename,
        fst_wxfilename,
        lambda fst: add_self_loops(
            fst, model, self_loop_scale, reorder=reorder, disambiguation=disambiguation
        ),
    )
