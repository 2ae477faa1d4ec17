from kaldilat.cli.command import kaldi_command
from kaldilat.cli.commands.graphs._training import (
    MODEL_ARGUMENTS,
    CompilerOptions,
    declare_compiler_options,
    load_compiler,
    write_graphs,
)
from kaldilat.cli.options import arguments, tuning_option
from kaldilat.cli.run import Run
from kaldilat.core.stdlib import partial
from kaldilat.formats.basic import INT_VECTOR
from kaldilat.formats.transition_model import read_transition_model
from kaldilat.tables.inputs import read_file


@kaldi_command(example="tree final.mdl L.fst ark:text.int ark:graphs.fsts")
@declare_compiler_options(default_scale=0.0)
@tuning_option("batch-size", 250)
@arguments(f"{MODEL_ARGUMENTS} transcripts_rspecifier graphs_wspecifier")
def command(
    run: Run, compiler_options: CompilerOptions, transcripts_rspecifier: str, graphs_wspecifier: str
) -> int:
    """Compile a graph for each transcript of word ids, for alignment and training.

    By default the graphs have no transition probabilities, since the aligners add them.
    """
    model = read_file(compiler_options.model_rxfilename, read_transition_model)
    compiler, lexicon = load_compiler(compiler_options, model)
    compile_graph = partial(compiler.compile_transcript, lexicon)
    write_graphs(run, transcripts_rspecifier, INT_VECTOR, compile_graph, graphs_wspecifier)
    return 0 if run.num_done else 1
