from kaldilat.algorithms.probabilities.sequence_training import boost_lattice
from kaldilat.cli.command import kaldi_command
from kaldilat.cli.commands.posteriors._training import SILENCE_PHONES, read_units
from kaldilat.cli.options import arguments, option
from kaldilat.cli.run import Run
from kaldilat.core.convert import recompact_lattice
from kaldilat.core.lattice import Lattice
from kaldilat.core.topology import trim
from kaldilat.formats.basic import INT_VECTOR
from kaldilat.formats.lattice import COMPACT_LATTICE, LATTICE
from kaldilat.runtime.result import require_path


@kaldi_command(example="--b=0.1 --silence-phones=1:2:3 final.mdl ark:1.lats ark:1.ali ark:boosted.lats")
@option("b", 0.05, "Subtracted from the graph cost for each frame error. Zero needs no alignments.")
@option("max-silence", 0.0, "The weight of a frame error on silence.", minimum=0, maximum=1)
@SILENCE_PHONES
@arguments("model_rxfilename lattice_rspecifier alignment_rspecifier lattice_wspecifier")
def command(
    run: Run,
    b: float,
    max_silence: float,
    silence_phones: str,
    model_rxfilename: str,
    lattice_rspecifier: str,
    alignment_rspecifier: str,
    lattice_wspecifier: str,
) -> int:
    """Boost the paths whose phones differ from a reference alignment's, for boosted MMI."""
    units = read_units(model_rxfilename, silence_phones, by_pdf=False)

    def process_utterance(_: str, pair: tuple[Lattice, list[int]]) -> Lattice:
        lattice, alignment = pair
        require_path(trim(lattice))
        return boost_lattice(lattice, alignment, units, b, max_silence) if b else recompact_lattice(lattice)

    lattices = run.read_table(lattice_rspecifier, LATTICE)
    alignments = run.open_lookup(alignment_rspecifier, INT_VECTOR)
    pairs = run.join_table(lattices, alignments) if b else ((key, (lattice, [])) for key, lattice in lattices)
    return run.write_results(pairs, process_utterance, lattice_wspecifier, COMPACT_LATTICE)
