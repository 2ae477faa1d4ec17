from kaldilat.cli.command import kaldi_command
from kaldilat.cli.commands.decoding._latgen import FASTER_OPTIONS, OUTPUTS, DecoderOptions, generate_lattices
from kaldilat.cli.options import arguments, tuning_option
from kaldilat.cli.run import Run
from kaldilat.core.stdlib import partial
from kaldilat.decoder.scores import GmmScores
from kaldilat.formats.gmm import read_gmm_model
from kaldilat.tables.inputs import read_file


@kaldi_command(example="--max-active=7000 --beam=13 final.mdl HCLG.fst ark:feats.ark ark:1.lats")
@FASTER_OPTIONS
@tuning_option("log-sum-exp-prune", 0.0)
@arguments(f"model_rxfilename graph features_rspecifier {OUTPUTS}")
def command(
    run: Run, options: DecoderOptions, model_rxfilename: str, graph: str, features_rspecifier: str
) -> int:
    """Decode features into lattices with a GMM model.

    The graph is one FST, or a table with a graph for each utterance.
    """
    model, gmms = read_file(model_rxfilename, read_gmm_model)
    make_scores = partial(GmmScores, gmms)
    return generate_lattices(run, options, model, make_scores, graph, features_rspecifier)
