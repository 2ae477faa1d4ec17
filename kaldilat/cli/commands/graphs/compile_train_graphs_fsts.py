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
from kaldilat.formats.fst import FST
from kaldilat.formats.transition_model import read_transition_model
from kaldilat.runtime.reporter import warn
from kaldilat.tables.inputs import read_file


@kaldi_command(
    example="--read-disambig-syms=disambig.int tree final.mdl L_disambig.fst ark:G.fsts ark:graphs.fsts"
)
@declare_compiler_options(default_scale=0.0)
@tuning_option("batch-size", 250)
@arguments(f"{MODEL_ARGUMENTS} grammars_rspecifier graphs_wspecifier")
def command(
    run: Run, compiler_options: CompilerOptions, grammars_rspecifier: str, graphs_wspecifier: str
) -> int:
    """Compile a graph for each utterance's own grammar, an FST over word ids.

    By default the graphs have no transition probabilities; set both scales to decode with them.
    """
    model = read_file(compiler_options.model_rxfilename, read_transition_model)
    compiler, lexicon = load_compiler(compiler_options, model)
    if not compiler.disambiguation:
        warn(
            "there are no disambiguation symbols; most grammars need L_disambig.fst and --read-disambig-syms"
        )
    write_graphs(run, grammars_rspecifier, FST, partial(compiler.compile_grammar, lexicon), graphs_wspecifier)
    # Kaldi's program succeeds on an empty table too.
    return 1 if run.num_failed and not run.num_done else 0
