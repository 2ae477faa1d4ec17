from kaldilat.cli import log
from kaldilat.cli.command import kaldi_command
from kaldilat.cli.commands.decoding._align import (
    FRAME_LOG_LIKES,
    OUTPUTS,
    TRANSITION_SCALES,
    AlignerOptions,
    declare_aligner_options,
    write_alignments,
)
from kaldilat.cli.commands.decoding._nnet3 import COMPUTATION_OPTIONS, NetworkOptions, open_network_inputs
from kaldilat.cli.options import arguments, option
from kaldilat.cli.run import Run
from kaldilat.formats.fst import FST
from kaldilat.formats.matrix import MATRIX
from kaldilat.loaders.acoustic_model import read_acoustic_model


@kaldi_command(
    example="--self-loop-scale=0.1 --beam=10 --retry-beam=40 --online-ivectors=scp:ivector_online.scp "
    "--online-ivector-period=10 final.mdl ark:graphs.fsts ark:feats.ark ark:1.ali"
)
@declare_aligner_options(acoustic_scale=0.1)
@TRANSITION_SCALES
@FRAME_LOG_LIKES
@option(
    "use-gpu",
    "yes",
    "Accepted for Kaldi's scripts; the network always runs on the CPU.",
    choices=("yes", "no", "optional", "wait", "true", "false"),
)
@COMPUTATION_OPTIONS
@arguments(f"model_rxfilename graphs_rspecifier features_rspecifier {OUTPUTS}")
def command(
    run: Run,
    options: AlignerOptions,
    network: NetworkOptions,
    use_gpu: str,
    model_rxfilename: str,
    graphs_rspecifier: str,
    features_rspecifier: str,
) -> int:
    """Align features with each utterance's training graph, using an nnet3 or chain model."""
    if use_gpu not in ("no", "false"):
        log.info(f"--use-gpu={use_gpu} has no effect: the network runs on the CPU.")
    model = read_acoustic_model(model_rxfilename, needs_network=True)
    pairs = run.join_table(
        run.read_table(graphs_rspecifier, FST), run.open_lookup(features_rspecifier, MATRIX)
    )
    bind_inputs = open_network_inputs(run, network, model)
    jobs = run.map_serially(pairs, lambda key, pair: (pair[0], bind_inputs(key, pair[1])))
    return write_alignments(run, options, model.transitions, jobs, lambda job: (job[0], job[1]()))
