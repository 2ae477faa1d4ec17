from kaldilat.cli.command import kaldi_command
from kaldilat.cli.commands.determinizing._unpruned import UNPRUNED_OPTIONS, UnprunedOptions, determinize_table
from kaldilat.cli.run import Run


@kaldi_command(example="--acoustic-scale=0.1 ark:raw.lats ark:det.lats")
@UNPRUNED_OPTIONS
def command(run: Run, options: UnprunedOptions) -> int:
    """Keep the best path of every word sequence.

    On state-level lattices the result can be huge; lattice-determinize-pruned suits them better.
    """
    return determinize_table(run, options, lambda result, _: result)
