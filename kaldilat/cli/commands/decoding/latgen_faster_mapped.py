from kaldilat.cli.command import kaldi_command
from kaldilat.cli.commands.decoding._latgen import FASTER_OPTIONS, OUTPUTS, DecoderOptions, generate_lattices
from kaldilat.cli.options import arguments
from kaldilat.cli.run import Run
from kaldilat.decoder.scores import MatrixScores
from kaldilat.formats.transition_model import read_transition_model
from kaldilat.tables.inputs import read_file


@kaldi_command(example="--max-active=7000 --acoustic-scale=1 final.mdl HCLG.fst ark:loglikes.ark ark:1.lats")
@FASTER_OPTIONS
@arguments(f"model_rxfilename graph loglikes_rspecifier {OUTPUTS}")
def command(
    run: Run, options: DecoderOptions, model_rxfilename: str, graph: str, loglikes_rspecifier: str
) -> int:
    """Decode per-pdf log-likelihoods, such as a neural network's, into lattices.

    The graph is one FST, or a table with a graph for each utterance.
    """
    model = read_file(model_rxfilename, read_transition_model)
    return generate_lattices(run, options, model, MatrixScores, graph, loglikes_rspecifier)
