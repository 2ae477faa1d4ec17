lazy from typing import Any

from kaldilat.cli.command import kaldi_command
from kaldilat.cli.commands.decoding._latgen import ACTIVE_LIMITS, FASTER_TUNING, OUTPUTS, search_options
from kaldilat.cli.commands.decoding._nnet3 import NETWORK_OPTIONS, decode_with_network
from kaldilat.cli.commands.determinizing._pruned import PASSES
from kaldilat.cli.options import arguments
from kaldilat.cli.run import Run
from kaldilat.loaders.acoustic_model import read_acoustic_model


@kaldi_command(
    example="--acoustic-scale=1 --frame-subsampling-factor=3 --online-ivectors=scp:ivector_online.scp "
    "--online-ivector-period=10 final.mdl HCLG.fst ark:feats.ark ark:1.lats"
)
@search_options()
@ACTIVE_LIMITS
@PASSES
@FASTER_TUNING
@NETWORK_OPTIONS
@arguments(f"model_rxfilename graph features_rspecifier {OUTPUTS}")
def command(run: Run, model_rxfilename: str, graph: str, features_rspecifier: str, **options: Any) -> int:
    """Decode features into lattices with an nnet3 or chain model.

    The graph is one FST, or a table with a graph for each utterance.
    """
    model = read_acoustic_model(model_rxfilename, needs_network=True)
    return decode_with_network(run, model, graph, features_rspecifier, **options)
