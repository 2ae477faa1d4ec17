from kaldilat.cli.command import kaldi_command
from kaldilat.cli.commands.decoding._latgen import OUTPUTS, DecoderOptions
from kaldilat.cli.commands.decoding._nnet3 import NETWORK_OPTIONS, NetworkOptions, decode_with_network
from kaldilat.cli.options import arguments
from kaldilat.cli.run import Run
from kaldilat.decoder.decode import Decoder, SearchSettings
from kaldilat.loaders.acoustic_model import read_acoustic_model
from kaldilat.loaders.lookahead_graph import read_lookahead_decoder


@kaldi_command(
    example="--acoustic-scale=1 --frame-subsampling-factor=3 --online-ivectors=scp:ivector_online.scp "
    "--online-ivector-period=10 final.mdl HCLr.fst Gr.fst disambig_tid.int ark:feats.ark ark:1.lats"
)
@NETWORK_OPTIONS
@arguments(
    f"model_rxfilename hcl_rxfilename grammar_rxfilename disambig_rxfilename features_rspecifier {OUTPUTS}"
)
def command(
    run: Run,
    options: DecoderOptions,
    network: NetworkOptions,
    model_rxfilename: str,
    hcl_rxfilename: str,
    grammar_rxfilename: str,
    disambig_rxfilename: str,
    features_rspecifier: str,
) -> int:
    """Decode with an nnet3 model, with on-the-fly composition of HCL and the grammar.

    The two FSTs are those of utils/mkgraph_lookahead.sh or a small Vosk model, or any vector or const
    files. The list of disambiguation symbols names HCL's input labels that count as epsilon.
    """
    model = read_acoustic_model(model_rxfilename, needs_network=True)

    def load_decoder(settings: SearchSettings) -> Decoder:
        return read_lookahead_decoder(
            hcl_rxfilename,
            grammar_rxfilename,
            model.transitions,
            settings,
            disambiguation=disambig_rxfilename,
        ).decoder

    return decode_with_network(run, options, network, model, load_decoder, features_rspecifier)
