from kaldilat.cli.command import kaldi_command
from kaldilat.cli.commands.graphs._fsts import write_labels
from kaldilat.cli.graph_options import NONTERMINAL_OFFSET, TRANSITION_SCALE
from kaldilat.cli.options import arguments, option
from kaldilat.cli.run import Run
from kaldilat.core.errors import KaldilatError
from kaldilat.formats.phone_windows import read_phone_windows
from kaldilat.formats.transition_model import read_transition_model
from kaldilat.formats.tree import read_tree
from kaldilat.graph.hmm_transducer import make_hmm_transducer
from kaldilat.loaders.fst_file import FstFile, write_fst_file
from kaldilat.tables.inputs import format_rxfilename, read_file


@kaldi_command(example="--disambig-syms-out=disambig_tid.int ilabels tree final.mdl Ha.fst", threads=False)
@TRANSITION_SCALE
@option("disambig-syms-out", "", "Write the list of the inputs that are disambiguation symbols.", output=True)
@NONTERMINAL_OFFSET
@arguments("ilabels_rxfilename tree_rxfilename model_rxfilename [fst_wxfilename]")
def command(
    run: Run,
    transition_scale: float,
    disambig_syms_out: str,
    nonterm_phones_offset: int,
    ilabels_rxfilename: str,
    tree_rxfilename: str,
    model_rxfilename: str,
    fst_wxfilename: str,
) -> int:
    """Make H, from transition-ids to the labels of fstcomposecontext, without its self-loops."""
    windows, tree = read_file(ilabels_rxfilename, read_phone_windows), read_file(tree_rxfilename, read_tree)
    model = read_file(model_rxfilename, read_transition_model)
    try:
        fst, disambiguation = make_hmm_transducer(
            windows, tree, model, transition_scale, nonterm_phones_offset
        )
    except KaldilatError as error:
        names = map(format_rxfilename, (ilabels_rxfilename, tree_rxfilename, model_rxfilename))
        raise error.with_context(", ".join(names)) from None
    write_labels(disambig_syms_out, disambiguation)
    write_fst_file(fst_wxfilename, FstFile(fst))
    return 0
