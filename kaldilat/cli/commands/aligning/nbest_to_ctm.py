from kaldilat.cli.command import kaldi_command
from kaldilat.cli.commands.aligning._ctm import get_word_spans
from kaldilat.cli.options import arguments, option
from kaldilat.cli.run import Run
from kaldilat.cli.shared_options import FRAME_SHIFT
from kaldilat.core.lattice import Lattice
from kaldilat.formats.ctm import MAX_DECIMALS, format_ctm
from kaldilat.formats.lattice import COMPACT_LATTICE


@kaldi_command(example="ark:aligned-1best.lats 1.ctm")
@FRAME_SHIFT
@option("precision", 2, "Decimals in times; more for a short frame shift.", minimum=0, maximum=MAX_DECIMALS)
@option("print-silence", False, "Also write the arcs that have no word, as word 0.")
@arguments("lattice_rspecifier ctm_wxfilename")
def command(
    run: Run,
    frame_shift: float,
    precision: int,
    print_silence: bool,
    lattice_rspecifier: str,
    ctm_wxfilename: str,
) -> int:
    """Write linear, word-aligned lattices as a CTM file: utterance, 1, start, duration, word id.

    Such lattices come from lattice-1best and lattice-align-words.
    """
    # The default shift is a float32 just below 0.01, so it gets three decimals, as in Kaldi.
    decimals = max(precision, 4 if frame_shift < 0.001 else 3 if frame_shift < 0.01 else 0)

    def process_utterance(key: str, path: Lattice) -> bytes:
        return format_ctm(key, get_word_spans(key, path), frame_shift, decimals, print_silence)

    return run.write_lines(
        run.read_table(lattice_rspecifier, COMPACT_LATTICE), process_utterance, ctm_wxfilename
    )
