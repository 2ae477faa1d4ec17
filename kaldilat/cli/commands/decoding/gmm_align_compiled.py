from kaldilat.cli.command import kaldi_command
from kaldilat.cli.commands.decoding._align import (
    FRAME_LOG_LIKES,
    OUTPUTS,
    TRANSITION_SCALES,
    AlignerOptions,
    declare_aligner_options,
    write_alignments,
)
from kaldilat.cli.options import arguments
from kaldilat.cli.run import Run
from kaldilat.decoder.scores import GmmScores
from kaldilat.formats.fst import FST
from kaldilat.formats.gmm import read_gmm_model
from kaldilat.formats.matrix import MATRIX
from kaldilat.tables.inputs import read_file


@kaldi_command(
    example="--acoustic-scale=0.1 --self-loop-scale=0.1 --beam=10 --retry-beam=40 final.mdl ark:graphs.fsts "
    "ark:feats.ark ark:1.ali"
)
@declare_aligner_options()
@TRANSITION_SCALES
@FRAME_LOG_LIKES
@arguments(f"model_rxfilename graphs_rspecifier features_rspecifier {OUTPUTS}")
def command(
    run: Run, options: AlignerOptions, model_rxfilename: str, graphs_rspecifier: str, features_rspecifier: str
) -> int:
    """Align features with each utterance's training graph, using a GMM model."""
    # The tables' commands start first, to run while the model loads.
    jobs = run.join_table(
        run.read_table(graphs_rspecifier, FST), run.open_lookup(features_rspecifier, MATRIX)
    )
    model, gmms = read_file(model_rxfilename, read_gmm_model)
    return write_alignments(run, options, model, jobs, lambda job: (job[0], GmmScores(gmms, job[1])))
