from kaldilat.cli.command import kaldi_command
from kaldilat.cli.commands.decoding._latgen import OUTPUTS, DecoderOptions
from kaldilat.cli.commands.decoding._nnet3 import LOOPED_OPTIONS, NetworkOptions, decode_with_network
from kaldilat.cli.options import arguments
from kaldilat.cli.run import Run
from kaldilat.loaders.acoustic_model import read_acoustic_model


@kaldi_command(
    example="--acoustic-scale=1 --frame-subsampling-factor=3 --online-ivectors=scp:ivector_online.scp "
    "--online-ivector-period=10 final.mdl HCLG.fst ark:feats.ark ark:1.lats"
)
@LOOPED_OPTIONS
@arguments(f"model_rxfilename graph features_rspecifier {OUTPUTS}")
def command(
    run: Run,
    options: DecoderOptions,
    network: NetworkOptions,
    model_rxfilename: str,
    graph: str,
    features_rspecifier: str,
) -> int:
    """Decode features into lattices with an nnet3 or chain model, carrying its state between chunks.

    Each chunk takes the online i-vector of the last frame that it reads. The graph is one FST, or a table
    with a graph for each utterance.
    """
    model = read_acoustic_model(model_rxfilename, needs_network=True)
    model.check_chunking(network.chunking, model_rxfilename)
    return decode_with_network(run, options, network, model, graph, features_rspecifier)
