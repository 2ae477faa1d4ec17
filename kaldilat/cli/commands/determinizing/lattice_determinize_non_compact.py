from kaldilat.algorithms.editing.frame_scores import restore_frame_scores
from kaldilat.cli.command import kaldi_command
from kaldilat.cli.commands.determinizing._unpruned import UNPRUNED_OPTIONS, UnprunedOptions, determinize_table
from kaldilat.cli.run import Run


@kaldi_command(example="--acoustic-scale=0.1 --prune=true --beam=6 ark:raw.lats ark:det.lats")
@UNPRUNED_OPTIONS
def command(run: Run, options: UnprunedOptions) -> int:
    """Determinize state-level lattices, and write non-compact ones with per-frame acoustic costs.

    A frame's cost is the mean that the input gives its transition-id there, so compact input, whose costs
    are per word, does not keep its path costs.
    """
    return determinize_table(run, options, restore_frame_scores)
