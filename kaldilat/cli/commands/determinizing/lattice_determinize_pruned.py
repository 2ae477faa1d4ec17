from kaldilat.cli.command import kaldi_command
from kaldilat.cli.commands.determinizing._pruned import TABLE_OPTIONS, PruningOptions, determinize_table
from kaldilat.cli.options import arguments, option, tuning_option
from kaldilat.cli.run import Run


@kaldi_command(example="--acoustic-scale=0.1 --beam=6 ark:raw.lats ark:det.lats")
@TABLE_OPTIONS
@option("max-states", -1, "Output states above which the beam narrows; -1 for no limit.")
@option("max-arcs", -1, "Output arcs above which the beam narrows; -1 for no limit.")
@option(
    "retry-cutoff",
    0.5,
    "If a limit leaves less than this fraction of the beam, prune and retry.",
    minimum=0,
    maximum=1,
)
@tuning_option("max-loop", 0)
@arguments("lattice_rspecifier lattice_wspecifier")
def command(run: Run, options: PruningOptions) -> int:
    """Keep the best path of each word sequence within a beam.

    The overall best path is kept under any limit.
    """
    return determinize_table(run, options)
