from kaldilat.cli.command import kaldi_command
from kaldilat.cli.commands.decoding._rescore import ACOUSTIC_OPTIONS, AcousticOptions, rescore_table
from kaldilat.cli.options import arguments
from kaldilat.cli.run import Run
from kaldilat.decoder.scores import MatrixScores
from kaldilat.formats.transition_model import read_transition_model
from kaldilat.tables.inputs import read_file


@kaldi_command(example="final.mdl ark:1.lats ark:loglikes.ark ark:rescored.lats")
@ACOUSTIC_OPTIONS
@arguments("model_rxfilename lattice_rspecifier loglikes_rspecifier lattice_wspecifier")
def command(run: Run, options: AcousticOptions, model_rxfilename: str, loglikes_rspecifier: str) -> int:
    """Replace the acoustic costs of lattices from per-pdf log-likelihoods."""
    model = read_file(model_rxfilename, read_transition_model)
    return rescore_table(run, options, model, MatrixScores, loglikes_rspecifier, allow_longer=False)
