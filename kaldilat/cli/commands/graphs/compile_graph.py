from kaldilat.cli import log
from kaldilat.cli.command import kaldi_command
from kaldilat.cli.commands.graphs._fsts import read_labels
from kaldilat.cli.graph_options import NONTERMINAL_OFFSET, TRANSITION_SCALE, declare_self_loop_scale
from kaldilat.cli.options import arguments, option
from kaldilat.cli.run import Run
from kaldilat.core.errors import KaldilatError
from kaldilat.formats.transition_model import read_transition_model
from kaldilat.formats.tree import read_tree
from kaldilat.graph.compile import GraphCompiler, GraphOptions
from kaldilat.loaders.fst_file import FstFile, read_fst_file, write_fst_file
from kaldilat.runtime.reporter import get_reporter, warn
from kaldilat.tables.inputs import format_rxfilename, read_file


@kaldi_command(
    example="--read-disambig-syms=disambig.int tree final.mdl L_disambig.fst G.fst HCLG.fst", threads=False
)
@option("read-disambig-syms", "", "The list of the lexicon's input labels that are disambiguation symbols.")
@TRANSITION_SCALE
@declare_self_loop_scale(1.0, "; utils/mkgraph.sh has 0.1")
@NONTERMINAL_OFFSET
@arguments("tree_rxfilename model_rxfilename lexicon_rxfilename grammar_rxfilename hclg_wxfilename")
def command(
    run: Run,
    read_disambig_syms: str,
    transition_scale: float,
    self_loop_scale: float,
    nonterm_phones_offset: int,
    tree_rxfilename: str,
    model_rxfilename: str,
    lexicon_rxfilename: str,
    grammar_rxfilename: str,
    hclg_wxfilename: str,
) -> int:
    """Compile HCLG in one process. `kaldilat mkgraph` does the same for whole directories."""
    tree, model = read_file(tree_rxfilename, read_tree), read_file(model_rxfilename, read_transition_model)
    if not (disambiguation := read_labels(read_disambig_syms)):
        warn("there are no disambiguation symbols; L_disambig.fst needs --read-disambig-syms")
    lexicon, grammar = read_fst_file(lexicon_rxfilename).fst, read_fst_file(grammar_rxfilename).fst
    options = GraphOptions(transition_scale, self_loop_scale, nonterm_phones_offset)
    with get_reporter().start_progress() as progress:
        try:
            compiler = GraphCompiler(tree, model, disambiguation, options, on_progress=progress.set_fraction)
            graph = compiler.compile_hclg(lexicon, grammar, clear_inputs=True)
        except KaldilatError as error:
            names = tree_rxfilename, model_rxfilename, lexicon_rxfilename, grammar_rxfilename
            raise error.with_context(", ".join(map(format_rxfilename, names))) from None
    write_fst_file(hclg_wxfilename, FstFile(graph), "const")
    log.info(f"Wrote a graph with {graph.num_states} states to {hclg_wxfilename}")
    return 0
