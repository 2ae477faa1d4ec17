from kaldilat.cli.command import kaldi_command
from kaldilat.cli.commands.aligning._alignment import (
    WORD_ALIGNMENT_OPTIONS,
    AlignmentOptions,
    write_word_aligned,
)
from kaldilat.cli.options import arguments, option, tuning_option
from kaldilat.cli.run import Run


@kaldi_command(example="data/lang/phones/align_lexicon.int final.mdl ark:1.lats ark:aligned.lats")
@WORD_ALIGNMENT_OPTIONS
@option("max-expand", -1.0, "If positive, stop at this many times the phone lattice's states, plus 1000.")
@option("output-if-empty", False, "Write the input lattice if no path of it can be aligned.")
@tuning_option("allow-duplicate-paths", False)
@arguments("lexicon_rxfilename model_rxfilename lattice_rspecifier lattice_wspecifier")
def command(run: Run, options: AlignmentOptions) -> int:
    """Give each arc the frames of exactly one word or silence, using a lexicon.

    Each line of the lexicon is a word id, the word id to write for it, and the ids of its phones.
    """
    return write_word_aligned(run, options)
