from kaldilat.cli.command import kaldi_command
from kaldilat.cli.commands.decoding._rescore import ACOUSTIC_OPTIONS, AcousticOptions, rescore_table
from kaldilat.cli.options import arguments
from kaldilat.cli.run import Run
from kaldilat.core.stdlib import partial
from kaldilat.decoder.scores import GmmScores
from kaldilat.formats.gmm import read_gmm_model
from kaldilat.tables.inputs import read_file


@kaldi_command(example="final.mdl ark:1.lats ark:feats.ark ark:rescored.lats")
@ACOUSTIC_OPTIONS
@arguments("model_rxfilename lattice_rspecifier features_rspecifier lattice_wspecifier")
def command(run: Run, options: AcousticOptions, model_rxfilename: str, features_rspecifier: str) -> int:
    """Replace the acoustic costs of lattices from features and a GMM model."""
    model, gmms = read_file(model_rxfilename, read_gmm_model)
    make_scores = partial(GmmScores, gmms)
    return rescore_table(run, options, model, make_scores, features_rspecifier, allow_longer=True)
