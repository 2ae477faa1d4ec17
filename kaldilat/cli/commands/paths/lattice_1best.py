from kaldilat.algorithms.paths.best_path import compute_best_path
from kaldilat.algorithms.scales import Scales
from kaldilat.cli.command import kaldi_command
from kaldilat.cli.options import arguments, option
from kaldilat.cli.run import Run
from kaldilat.cli.shared_options import SCALES
from kaldilat.core.lattice import Lattice
from kaldilat.formats.lattice import COMPACT_LATTICE
from kaldilat.runtime.result import require_path


@kaldi_command(example="--acoustic-scale=0.1 ark:1.lats ark:1best.lats")
@SCALES
@option("word-ins-penalty", 0.0, "The cost of each word during the search; the output does not keep it.")
@arguments("lattice_rspecifier lattice_wspecifier")
def command(
    run: Run, scales: Scales, word_ins_penalty: float, lattice_rspecifier: str, lattice_wspecifier: str
) -> int:
    """Write each lattice's best path as a linear lattice under the same key."""
    scales = scales._replace(word_penalty=word_ins_penalty).check_invertible()

    def process_utterance(_: str, lattice: Lattice) -> Lattice:
        return require_path(scales.run_scaled(compute_best_path, lattice))

    return run.map_table(lattice_rspecifier, lattice_wspecifier, COMPACT_LATTICE, process_utterance)
