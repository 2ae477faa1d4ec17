from kaldilat.cli.command import kaldi_command
from kaldilat.cli.options import arguments
from kaldilat.cli.run import Run
from kaldilat.formats.gmm import read_gmm_model
from kaldilat.formats.matrix import MATRIX, Matrix
from kaldilat.hmm.gmm import check_features
from kaldilat.tables.inputs import read_file


@kaldi_command(example="final.mdl ark:feats.ark ark:loglikes.ark")
@arguments("model_rxfilename features_rspecifier loglikes_wspecifier")
def command(run: Run, model_rxfilename: str, features_rspecifier: str, loglikes_wspecifier: str) -> int:
    """Write each frame's log-likelihood under each pdf of a GMM model."""
    _, gmms = read_file(model_rxfilename, read_gmm_model)

    def process_utterance(_: str, features: Matrix) -> Matrix:
        check_features(features, gmms.dimension)
        return gmms.compute_log_likelihoods(features)

    run.map_table(features_rspecifier, loglikes_wspecifier, MATRIX, process_utterance)
    return 0
