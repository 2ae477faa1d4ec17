from kaldilat.cli.command import kaldi_command
from kaldilat.cli.commands.decoding._align import AlignerOptions, declare_aligner_options, write_alignments
from kaldilat.cli.commands.graphs._training import (
    MODEL_ARGUMENTS,
    CompilerOptions,
    declare_compiler_options,
    load_compiler,
)
from kaldilat.cli.options import arguments
from kaldilat.cli.run import Run
from kaldilat.core.fst import Fst
from kaldilat.decoder.scores import GmmScores, Scores
from kaldilat.formats.basic import INT_VECTOR
from kaldilat.formats.gmm import read_gmm_model
from kaldilat.formats.matrix import MATRIX, Matrix
from kaldilat.tables.inputs import read_file


@kaldi_command(
    example="--acoustic-scale=0.1 --self-loop-scale=0.1 --beam=10 --retry-beam=40 tree final.mdl L.fst "
    "ark:feats.ark ark:text.int ark:1.ali"
)
@declare_compiler_options(default_scale=1.0)
@declare_aligner_options()
@arguments(f"{MODEL_ARGUMENTS} features_rspecifier transcripts_rspecifier alignments_wspecifier")
def command(
    run: Run,
    options: AlignerOptions,
    compiler_options: CompilerOptions,
    features_rspecifier: str,
    transcripts_rspecifier: str,
) -> int:
    """Align features with transcripts of word ids, using a GMM model.

    It is compile-train-graphs and gmm-align-compiled in one process.
    """
    model, gmms = read_file(compiler_options.model_rxfilename, read_gmm_model)
    compiler, lexicon = load_compiler(compiler_options, model)
    features = run.read_table(features_rspecifier, MATRIX)
    jobs = run.join_table(features, run.open_lookup(transcripts_rspecifier, INT_VECTOR))

    def make_operands(job: tuple[Matrix, list[int]]) -> tuple[Fst, Scores]:
        return compiler.compile_transcript(lexicon, job[1]), GmmScores(gmms, job[0])

    # The compiler has added the transition costs already.
    settings = options.settings._replace(transition_scale=0, self_loop_scale=0)
    return write_alignments(run, options._replace(settings=settings), model, jobs, make_operands)
