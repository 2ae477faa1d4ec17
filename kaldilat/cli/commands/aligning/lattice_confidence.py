from kaldilat.algorithms.paths.linear import Path
from kaldilat.algorithms.paths.margin import compute_sentence_margin
from kaldilat.algorithms.paths.nbest import compute_n_best
from kaldilat.algorithms.scales import Scales
from kaldilat.cli import log
from kaldilat.cli.command import kaldi_command
from kaldilat.cli.options import arguments, option
from kaldilat.cli.run import Run
from kaldilat.cli.shared_options import SCALES
from kaldilat.core.lattice import Lattice
from kaldilat.core.topology import trim
from kaldilat.formats.basic import FLOAT
from kaldilat.formats.lattice import LATTICE
from kaldilat.runtime.result import require_path

MARGIN_OF_ONLY_SENTENCE = 1e10


@kaldi_command(example="--acoustic-scale=0.1 ark:1.lats ark,t:confidences.txt")
@SCALES
@option("read-compact-lattice", True, "The lattices are determinized; use false for state-level ones.")
@arguments("lattice_rspecifier confidence_wspecifier")
def command(
    run: Run, scales: Scales, read_compact_lattice: bool, lattice_rspecifier: str, confidence_wspecifier: str
) -> int:
    """Write the cost difference between the two best sentences, or 1e10 if there is only one.

    For the confidence of each word, use lattice-to-ctm-conf.
    """
    duplicate_keys: list[str] = []

    def process_utterance(key: str, lattice: Lattice) -> float:
        lattice = scales.scale_lattice(require_path(trim(lattice)))
        paths = [Path(path) for path in compute_n_best(lattice, n=2)] if read_compact_lattice else []
        if len(paths) < 2 or paths[0].words != paths[1].words:
            return min(compute_sentence_margin(lattice), MARGIN_OF_ONLY_SENTENCE)
        duplicate_keys.append(key)
        log.warning(
            f"The two best paths of utterance {key} have the same words, so its margin means nothing; "
            "give --read-compact-lattice=false."
        )
        best, second = (path.graph_cost + path.acoustic_cost for path in paths)
        return max(second - best, 0)

    lattices = run.read_table(lattice_rspecifier, LATTICE)
    status = run.write_results(lattices, process_utterance, confidence_wspecifier, FLOAT)
    return 1 if duplicate_keys else status
