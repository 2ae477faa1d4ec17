from kaldilat.algorithms.probabilities.posteriors import compute_arc_posteriors
from kaldilat.algorithms.scales import Scales
from kaldilat.cli.command import kaldi_command
from kaldilat.cli.options import arguments, option
from kaldilat.cli.run import Run
from kaldilat.cli.shared_options import POSTERIOR_SCALES
from kaldilat.core.lattice import Lattice
from kaldilat.core.text import to_bytes
from kaldilat.formats.arc_posteriors import format_arc_posteriors
from kaldilat.formats.lattice import COMPACT_LATTICE
from kaldilat.formats.transition_model import read_transition_model
from kaldilat.runtime.result import SkipUtterance, require_path
from kaldilat.tables.inputs import read_file


@kaldi_command(example="--acoustic-scale=0.1 final.mdl ark:aligned.lats arcs.txt")
@POSTERIOR_SCALES
@option("min-post", 0.0001, "Omit arcs whose posterior is not above this.")
@option("print-alignment", False, "Add a field with the arc's transition-ids, joined by commas.")
@arguments("[model_rxfilename] lattice_rspecifier output_wxfilename")
def command(
    run: Run,
    scales: Scales,
    min_post: float,
    print_alignment: bool,
    model_rxfilename: str,
    lattice_rspecifier: str,
    output_wxfilename: str,
) -> int:
    """Print a line for each arc: utterance, first frame, length in frames, posterior and word.

    Fields are separated by tabs. With a model, the last is the arc's phones. The times are those of words
    only if the lattices went through lattice-align-words.
    """
    model = read_file(model_rxfilename, read_transition_model) if model_rxfilename else None

    def process_utterance(key: str, lattice: Lattice) -> bytes:
        posteriors = compute_arc_posteriors(scales.scale_lattice(lattice), min_post)
        require_path(posteriors.lattice)
        if not posteriors:
            raise SkipUtterance("no arc has a posterior above --min-post")
        return format_arc_posteriors(to_bytes(key), posteriors, print_alignment, model)

    lattices = run.read_table(lattice_rspecifier, COMPACT_LATTICE)
    return run.write_lines(lattices, process_utterance, output_wxfilename)
