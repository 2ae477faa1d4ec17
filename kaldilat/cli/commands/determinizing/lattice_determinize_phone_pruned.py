from kaldilat.cli.command import kaldi_command
from kaldilat.cli.commands.determinizing._pruned import (
    PASSES,
    TABLE_OPTIONS,
    PruningOptions,
    determinize_table,
)
from kaldilat.cli.options import arguments
from kaldilat.cli.run import Run
from kaldilat.formats.transition_model import read_transition_model
from kaldilat.tables.inputs import read_file


@kaldi_command(example="--acoustic-scale=0.1 --beam=6 final.mdl ark:raw.lats ark:det.lats")
@TABLE_OPTIONS
@PASSES
@arguments("model_rxfilename lattice_rspecifier lattice_wspecifier")
def command(
    run: Run, options: PruningOptions, model_rxfilename: str, phone_determinize: bool, word_determinize: bool
) -> int:
    """Keep the best path of each word sequence within a beam, with a first pass over phones.

    With --word-determinize=false, each pronunciation keeps its best path.
    """
    model = read_file(model_rxfilename, read_transition_model)
    return determinize_table(run, options, model if phone_determinize else None, word_determinize)
