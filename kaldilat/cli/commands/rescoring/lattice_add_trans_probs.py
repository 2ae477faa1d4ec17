from kaldilat.algorithms.rescoring.graph_costs import add_transition_costs
from kaldilat.cli.command import kaldi_command
from kaldilat.cli.options import arguments, option
from kaldilat.cli.run import Run
from kaldilat.core.lattice import Lattice
from kaldilat.formats.lattice import COMPACT_LATTICE, LATTICE
from kaldilat.formats.transition_model import read_transition_model
from kaldilat.tables.inputs import read_file


@kaldi_command(example="--self-loop-scale=0.1 final.mdl ark:in.lats ark:out.lats")
@option("transition-scale", 1.0, "Weight of the choice among the transitions that leave an HMM state.")
@option("self-loop-scale", 1.0, "Weight of the choice between staying in an HMM state and leaving it.")
@arguments("model_rxfilename lattice_rspecifier lattice_wspecifier")
def command(
    run: Run,
    transition_scale: float,
    self_loop_scale: float,
    model_rxfilename: str,
    lattice_rspecifier: str,
    lattice_wspecifier: str,
) -> int:
    """Add the costs of the HMM transitions to the graph costs.

    To get the costs of a decoding graph back, give the scales that it was built with.
    """
    model = read_file(model_rxfilename, read_transition_model)

    def process_utterance(_: str, lattice: Lattice) -> Lattice:
        return add_transition_costs(lattice, model, transition_scale, self_loop_scale)

    lattices = run.read_table(lattice_rspecifier, LATTICE)
    return run.write_results(lattices, process_utterance, lattice_wspecifier, COMPACT_LATTICE)
