from kaldilat.cli.command import kaldi_command
from kaldilat.cli.commands.decoding._latgen import OUTPUTS, SIMPLE_OPTIONS, DecoderOptions, generate_lattices
from kaldilat.cli.options import arguments
from kaldilat.cli.run import Run
from kaldilat.core.stdlib import partial
from kaldilat.decoder.scores import GmmScores
from kaldilat.formats.gmm import read_gmm_model
from kaldilat.tables.inputs import read_file


@kaldi_command(example="--beam=13 --lattice-beam=6 final.mdl HCLG.fst ark:feats.ark ark:1.lats")
@SIMPLE_OPTIONS
@arguments(f"model_rxfilename graph features_rspecifier {OUTPUTS}")
def command(
    run: Run, options: DecoderOptions, model_rxfilename: str, graph: str, features_rspecifier: str
) -> int:
    """Decode features into lattices with a GMM model and a beam search without limits on active tokens."""
    model, gmms = read_file(model_rxfilename, read_gmm_model)
    make_scores = partial(GmmScores, gmms)
    return generate_lattices(run, options, model, make_scores, graph, features_rspecifier, is_simple=True)
