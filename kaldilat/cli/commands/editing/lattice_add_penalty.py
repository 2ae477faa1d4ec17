from kaldilat.algorithms.cost_transforms import add_word_penalty
from kaldilat.cli.command import kaldi_command
from kaldilat.cli.options import arguments, option
from kaldilat.cli.run import Run
from kaldilat.core.lattice import Lattice
from kaldilat.formats.lattice import COMPACT_LATTICE


@kaldi_command(example="--word-ins-penalty=0.5 ark:1.lats ark:penalized.lats")
@option("word-ins-penalty", 0.0, "The cost of each word, as a negated natural logarithm.")
@arguments("lattice_rspecifier lattice_wspecifier")
def command(run: Run, word_ins_penalty: float, lattice_rspecifier: str, lattice_wspecifier: str) -> int:
    """Add a word insertion penalty to the graph costs."""

    def process_utterance(_: str, lattice: Lattice) -> Lattice:
        return add_word_penalty(lattice, word_ins_penalty)

    return run.map_table(lattice_rspecifier, lattice_wspecifier, COMPACT_LATTICE, process_utterance)
