import math

from kaldilat.algorithms.paths.linear import Path
from kaldilat.cli.command import kaldi_command
from kaldilat.cli.options import arguments
from kaldilat.cli.run import Run
from kaldilat.core.errors import LatticeError
from kaldilat.core.lattice import Lattice
from kaldilat.formats.basic import FLOAT, INT_ARRAY, INT_VECTOR
from kaldilat.formats.lattice import LATTICE
from kaldilat.runtime.result import SkipUtterance


@kaldi_command(example="ark:nbest.lats ark:1.ali ark,t:words.int ark,t:lm.costs ark,t:acoustic.costs")
@arguments(
    "nbest_rspecifier alignments_wspecifier? [words_wspecifier] [lm_cost_wspecifier] [ac_cost_wspecifier]"
)
def command(
    run: Run,
    nbest_rspecifier: str,
    alignments_wspecifier: str,
    words_wspecifier: str,
    lm_cost_wspecifier: str,
    ac_cost_wspecifier: str,
) -> int:
    """Split linear lattices into alignments, words, graph costs and acoustic costs.

    Pass '' to disable an output table. An empty lattice gives empty lists and infinite costs.
    """

    def process_utterance(_: str, lattice: Lattice) -> Path | None:
        try:
            return Path(lattice) if lattice.num_states else None
        except LatticeError as error:
            raise SkipUtterance(str(error)) from None

    entries = run.read_table(nbest_rspecifier, LATTICE)
    alignments = run.open_writer(alignments_wspecifier, INT_ARRAY)
    words = run.open_writer(words_wspecifier, INT_VECTOR)
    graph_costs = run.open_writer(lm_cost_wspecifier, FLOAT)
    acoustic_costs = run.open_writer(ac_cost_wspecifier, FLOAT)
    for key, path in run.map_utterances(entries, process_utterance):
        if alignments:
            alignments.write(key, path.alignment_array if path else [])
        words.write(key, path.words if path else [])
        graph_costs.write(key, path.graph_cost if path else math.inf)
        acoustic_costs.write(key, path.acoustic_cost if path else math.inf)
    return run.finish()
