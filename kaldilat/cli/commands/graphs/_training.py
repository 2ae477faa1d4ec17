"""The options and the utterance loop of the commands that compile training graphs."""

lazy from collections.abc import Callable

from kaldilat.cli import log
from kaldilat.cli.commands.graphs._fsts import read_labels
from kaldilat.cli.graph_options import declare_self_loop_scale, declare_transition_scale
from kaldilat.cli.options import Declarations, group, option, record
from kaldilat.cli.run import Run
from kaldilat.core.errors import KaldilatError
from kaldilat.core.fst import Fst
from kaldilat.core.stdlib import NamedTuple
from kaldilat.formats.codec import Codec
from kaldilat.formats.fst import FST, read_fst
from kaldilat.formats.tree import read_tree
from kaldilat.fst.compose import LeftOperand
from kaldilat.graph.compile import GraphOptions
from kaldilat.graph.training import TrainingGraphCompiler
from kaldilat.hmm.transition_model import TransitionModel
from kaldilat.tables.inputs import format_rxfilename, read_file

MODEL_ARGUMENTS = "tree_rxfilename model_rxfilename lexicon_rxfilename"


class CompilerOptions(NamedTuple):
    read_disambig_syms: str
    transition_scale: float
    self_loop_scale: float
    reorder: bool
    rm_eps: bool
    tree_rxfilename: str
    model_rxfilename: str
    lexicon_rxfilename: str


def declare_compiler_options(default_scale: float) -> Declarations:
    return group(
        option("read-disambig-syms", "", "The list of the lexicon's inputs that are disambiguation symbols."),
        declare_transition_scale(default_scale),
        declare_self_loop_scale(default_scale),
        option("reorder", True, "Put each self-loop after the transition that leaves its HMM state."),
        option("rm-eps", False, "Remove most of the epsilons that replace disambiguation symbols."),
        record("compiler_options", CompilerOptions),
    )


def load_compiler(
    options: CompilerOptions, model: TransitionModel
) -> tuple[TrainingGraphCompiler, LeftOperand]:
    """Returns the compiler and the indexed lexicon."""
    tree, disambiguation = (
        read_file(options.tree_rxfilename, read_tree),
        read_labels(options.read_disambig_syms),
    )
    scales = GraphOptions(options.transition_scale, options.self_loop_scale)
    try:
        compiler = TrainingGraphCompiler(
            tree, model, disambiguation, scales, reorder=options.reorder, remove_epsilons=options.rm_eps
        )
    except KaldilatError as error:
        names = filter(None, [options.tree_rxfilename, options.model_rxfilename, options.read_disambig_syms])
        raise error.with_context(", ".join(map(format_rxfilename, names))) from None
    return compiler, LeftOperand(read_file(options.lexicon_rxfilename, read_fst))


def write_graphs[T](
    run: Run, rspecifier: str, codec: Codec[T], compile_graph: Callable[[T], Fst], wspecifier: str
) -> None:
    entries = run.read_table(rspecifier, codec)
    graphs = run.open_writer(wspecifier, FST)
    for key, graph in run.map_utterances(entries, lambda _, entry: compile_graph(entry)):
        graphs.write(key, graph)
    run.close_files()
    log.info(f"compile-train-graphs: succeeded for {run.num_done} graphs, failed for {run.num_failed}")
