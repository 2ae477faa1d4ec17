from kaldilat.algorithms.paths.spans import compute_path_phone_spans
from kaldilat.cli.command import kaldi_command
from kaldilat.cli.commands.aligning._ctm import get_word_spans
from kaldilat.cli.options import arguments, option
from kaldilat.cli.run import Run
from kaldilat.core.lattice import Lattice
from kaldilat.formats.ctm import format_pronunciations
from kaldilat.formats.lattice import COMPACT_LATTICE
from kaldilat.formats.transition_model import read_transition_model
from kaldilat.tables.inputs import read_file


@kaldi_command(example="final.mdl ark:aligned-1best.lats 1.prons")
@option("print-lengths-per-phone", False, "Write comma-separated phone lengths instead of the word's.")
@arguments("model_rxfilename lattice_rspecifier prons_wxfilename")
def command(
    run: Run,
    print_lengths_per_phone: bool,
    model_rxfilename: str,
    lattice_rspecifier: str,
    prons_wxfilename: str,
) -> int:
    """Write each word of linear, word-aligned lattices: utterance, first frame, frames, word id, phone ids.

    Optional silence is word 0.
    """
    model = read_file(model_rxfilename, read_transition_model)

    def process_utterance(key: str, path: Lattice) -> bytes:
        words = get_word_spans(key, path)
        return format_pronunciations(
            key, words, compute_path_phone_spans(path, model), print_lengths_per_phone
        )

    return run.write_lines(
        run.read_table(lattice_rspecifier, COMPACT_LATTICE), process_utterance, prons_wxfilename
    )
