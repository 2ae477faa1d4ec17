from kaldilat.cli.command import kaldi_command
from kaldilat.cli.commands.decoding._align import (
    OUTPUTS,
    TRANSITION_SCALES,
    AlignerOptions,
    declare_aligner_options,
    write_alignments,
)
from kaldilat.cli.options import arguments, option
from kaldilat.cli.run import Run
from kaldilat.decoder.scores import MatrixScores
from kaldilat.formats.fst import FST
from kaldilat.formats.matrix import MATRIX
from kaldilat.formats.transition_model import read_transition_model
from kaldilat.tables.inputs import read_file


@kaldi_command(
    example="--acoustic-scale=0.1 --self-loop-scale=0.1 --beam=10 --retry-beam=40 final.mdl ark:graphs.fsts "
    "ark:loglikes.ark ark:1.ali"
)
@declare_aligner_options()
@TRANSITION_SCALES
@option("binary", True, "Accepted and unused, as in Kaldi: the wspecifier selects the format.", used=False)
@arguments(f"model_rxfilename graphs_rspecifier loglikes_rspecifier {OUTPUTS}")
def command(
    run: Run, options: AlignerOptions, model_rxfilename: str, graphs_rspecifier: str, loglikes_rspecifier: str
) -> int:
    """Align per-pdf log-likelihoods, such as a neural network's, with each utterance's training graph."""
    model = read_file(model_rxfilename, read_transition_model)
    jobs = run.join_table(
        run.read_table(loglikes_rspecifier, MATRIX), run.open_lookup(graphs_rspecifier, FST)
    )
    # The aligner edits its graph, and a lookup returns the same one for a repeated key.
    return write_alignments(run, options, model, jobs, lambda job: (job[1].copy(), MatrixScores(job[0])))
