from kaldilat.cli.command import kaldi_command
from kaldilat.cli.commands.aligning._alignment import (
    WORD_ALIGNMENT_OPTIONS,
    AlignmentOptions,
    write_word_aligned,
)
from kaldilat.cli.options import arguments, option
from kaldilat.cli.run import Run


@kaldi_command(example="data/lang/phones/word_boundary.int final.mdl ark:1.lats ark:aligned.lats")
@option("silence-label", 0, "The word id for arcs of optional silence.", minimum=0)
@WORD_ALIGNMENT_OPTIONS
@option("max-expand", 0.0, "If positive, stop at this many times the input's states, plus 1000.")
@arguments("word_boundary_rxfilename model_rxfilename lattice_rspecifier lattice_wspecifier")
def command(run: Run, options: AlignmentOptions) -> int:
    """Give each arc the frames of exactly one word or silence, using word-position phones.

    For a phone set without word positions, use lattice-align-words-lexicon.
    """
    return write_word_aligned(run, options)
