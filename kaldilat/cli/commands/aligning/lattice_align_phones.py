from kaldilat.algorithms.align.phones import align_phones
from kaldilat.cli.command import kaldi_command
from kaldilat.cli.commands.aligning._alignment import ALIGNMENT_OPTIONS, AlignmentOptions, write_aligned
from kaldilat.cli.options import arguments, option
from kaldilat.cli.run import Run
from kaldilat.core.stdlib import partial
from kaldilat.formats.transition_model import read_transition_model
from kaldilat.tables.inputs import read_file


@kaldi_command(example="--replace-output-symbols=true final.mdl ark:1.lats ark:phones.lats")
@option("replace-output-symbols", False, "Label each arc with its phone instead of a word.")
@option("remove-epsilon", True, "Remove arcs without a label, which joins phones unless they are the labels.")
@ALIGNMENT_OPTIONS
@arguments("model_rxfilename lattice_rspecifier lattice_wspecifier")
def command(run: Run, options: AlignmentOptions, replace_output_symbols: bool, remove_epsilon: bool) -> int:
    """Make arcs begin and end where phones do."""
    align = partial(
        align_phones,
        model=read_file(options.model_rxfilename, read_transition_model),
        reorder=options.reorder,
        phone_labels=replace_output_symbols,
        keep_epsilons=not remove_epsilon,
    )
    return write_aligned(run, options, align)
