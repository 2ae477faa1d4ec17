from kaldilat.algorithms.rescoring.model_costs import add_model_costs
from kaldilat.cli import log
from kaldilat.cli.command import kaldi_command
from kaldilat.cli.options import arguments, tuning_option
from kaldilat.cli.run import Run
from kaldilat.cli.shared_options import MODEL_SCALE
from kaldilat.core.convert import merge_chains, move_final_ids_to_arcs
from kaldilat.core.lattice import Lattice
from kaldilat.formats.lattice import COMPACT_LATTICE, LATTICE
from kaldilat.loaders.language_model import read_fst_model


@kaldi_command(example="--lm-scale=-1 ark:in.lats G.fst ark:out.lats")
@MODEL_SCALE
@tuning_option("num-states-cache", 50000)
@arguments("lattice_rspecifier fst_rxfilename lattice_wspecifier")
def command(
    run: Run, lm_scale: float, lattice_rspecifier: str, fst_rxfilename: str, lattice_wspecifier: str
) -> int:
    """Add the cost of the shortest path through a language model FST to the graph costs.

    A G.fst or Gr.fst need not be projected: its #0 is read as epsilon. The result is determinized.
    """
    model = read_fst_model(fst_rxfilename, project=False)
    if model.deleted_label:
        log.warning(
            f"{fst_rxfilename!r} is used as a transducer that deletes the input label {model.deleted_label}. "
            "If that label marks backoff arcs, run fstproject --project_type=output first."
        )

    def process_utterance(key: str, lattice: Lattice) -> Lattice:
        if lm_scale == 0:
            return merge_chains(move_final_ids_to_arcs(lattice))
        return add_model_costs(lattice, model, lm_scale).unwrap(key)

    lattices = run.read_table(lattice_rspecifier, LATTICE)
    return run.write_results(lattices, process_utterance, lattice_wspecifier, COMPACT_LATTICE)
