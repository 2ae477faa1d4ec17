from kaldilat.algorithms.rescoring.model_costs import PRUNED_BEAM, PRUNED_MAX_ARCS, replace_model_costs
from kaldilat.algorithms.scales import Scales
from kaldilat.cli.command import kaldi_command
from kaldilat.cli.options import arguments, option
from kaldilat.cli.run import Run
from kaldilat.cli.shared_options import ACOUSTIC_SCALE
from kaldilat.core.lattice import Lattice
from kaldilat.formats.lattice import COMPACT_LATTICE
from kaldilat.loaders.language_model import read_const_arpa, read_fst_model


@kaldi_command(example="--acoustic-scale=0.1 --add-const-arpa G.fst G.carpa ark:in.lats ark:out.lats")
@ACOUSTIC_SCALE
@option("lm-scale", 1.0, "Weight of the new model's costs, and of the old ones that are subtracted.")
@option("add-const-arpa", False, "The new model is a const-ARPA file rather than an FST.")
@option(
    "lattice-compose-beam", PRUNED_BEAM, "Keep the paths this close to the best, after scaling.", minimum=0
)
@option("max-arcs", PRUNED_MAX_ARCS, "Narrow the beam for a result that would have more arcs.", minimum=1)
@arguments("old_lm_rxfilename new_lm_rxfilename lattice_rspecifier lattice_wspecifier")
def command(
    run: Run,
    acoustic_scale: float,
    lm_scale: float,
    add_const_arpa: bool,
    lattice_compose_beam: float,
    max_arcs: int,
    old_lm_rxfilename: str,
    new_lm_rxfilename: str,
    lattice_rspecifier: str,
    lattice_wspecifier: str,
) -> int:
    """Replace one language model's costs by another's, keeping only the paths within a beam.

    FSTs are projected on their output here, so G.fst can be used unchanged.
    """
    scales = Scales(acoustic_scale).check_invertible()
    old = read_fst_model(old_lm_rxfilename, project=True)
    new = (
        read_const_arpa(new_lm_rxfilename)
        if add_const_arpa
        else read_fst_model(new_lm_rxfilename, project=True)
    )

    def process_utterance(key: str, lattice: Lattice) -> Lattice:
        result = replace_model_costs(
            lattice, old, new, scales, weight=lm_scale, beam=lattice_compose_beam, max_arcs=max_arcs
        )
        return result.unwrap(key)

    return run.map_table(lattice_rspecifier, lattice_wspecifier, COMPACT_LATTICE, process_utterance)
