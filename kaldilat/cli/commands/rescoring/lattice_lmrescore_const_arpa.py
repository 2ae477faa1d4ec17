from kaldilat.algorithms.rescoring.model_costs import add_model_costs
from kaldilat.cli.command import kaldi_command
from kaldilat.cli.options import arguments
from kaldilat.cli.run import Run
from kaldilat.cli.shared_options import MODEL_SCALE
from kaldilat.core.lattice import Lattice
from kaldilat.formats.lattice import COMPACT_LATTICE
from kaldilat.loaders.language_model import read_const_arpa


@kaldi_command(example="ark:in.lats G.carpa ark:out.lats")
@MODEL_SCALE
@arguments("lattice_rspecifier const_arpa_rxfilename lattice_wspecifier")
def command(
    run: Run, lm_scale: float, lattice_rspecifier: str, const_arpa_rxfilename: str, lattice_wspecifier: str
) -> int:
    """Add the costs of a const-ARPA language model to the graph costs.

    A word that the model lacks is scored as its unknown word; without one, the word's paths are lost.
    The result is determinized.
    """
    model = read_const_arpa(const_arpa_rxfilename)

    def process_utterance(key: str, lattice: Lattice) -> Lattice:
        return add_model_costs(lattice, model, lm_scale).unwrap(key)

    return run.map_table(lattice_rspecifier, lattice_wspecifier, COMPACT_LATTICE, process_utterance)
