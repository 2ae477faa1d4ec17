from kaldilat.cli.command import kaldi_command
from kaldilat.cli.commands.posteriors._training import (
    ACCURACY_OPTIONS,
    AccuracyOptions,
    write_accuracy_posteriors,
)
from kaldilat.cli.run import Run


@kaldi_command(
    example="--acoustic-scale=0.1 --silence-phones=1:2:3 final.mdl ark:1.ali ark:1.lats ark:1.post"
)
@ACCURACY_OPTIONS
def command(run: Run, options: AccuracyOptions) -> int:
    """Write the signed posteriors of minimum phone frame error training.

    A frame is correct if it has the reference alignment's phone.
    """
    return write_accuracy_posteriors(run, options, by_pdf=False)
