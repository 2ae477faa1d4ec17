from kaldilat.algorithms.editing.word_fst import to_word_fst
from kaldilat.cli.command import kaldi_command
from kaldilat.cli.options import arguments, option
from kaldilat.cli.run import Run
from kaldilat.core.fst import Fst
from kaldilat.core.lattice import Lattice
from kaldilat.formats.fst import FST
from kaldilat.formats.lattice import LATTICE


@kaldi_command(example="--lm-scale=1 --acoustic-scale=0.1 ark:1.lats ark:1.fsts")
@option("acoustic-scale", 0.0, "Weight of the acoustic costs in the FST's weights.")
@option("lm-scale", 0.0, "Weight of the graph costs in the FST's weights.")
@option("rm-eps", True, "Remove the epsilons that can be removed without adding arcs.")
@arguments("lattice_rspecifier fst_wspecifier")
def command(
    run: Run,
    acoustic_scale: float,
    lm_scale: float,
    rm_eps: bool,
    lattice_rspecifier: str,
    fst_wspecifier: str,
) -> int:
    """Write each lattice's words as a tropical-semiring acceptor. Both scales default to zero."""

    def process_utterance(_: str, lattice: Lattice) -> Fst:
        return to_word_fst(lattice, lm_scale, acoustic_scale, rm_eps)

    return run.write_results(
        run.read_table(lattice_rspecifier, LATTICE), process_utterance, fst_wspecifier, FST
    )
