from kaldilat.algorithms.rescoring.graph_costs import replace_alignment_with_phones, replace_words_with_phones
from kaldilat.cli.command import kaldi_command
from kaldilat.cli.options import arguments, option
from kaldilat.cli.run import Run
from kaldilat.formats.lattice import COMPACT_LATTICE
from kaldilat.formats.transition_model import read_transition_model
from kaldilat.tables.inputs import read_file


@kaldi_command(example="final.mdl ark:1.lats ark:phones.lats")
@option("replace-words", True, "Replace the words by phones; false replaces the transition-ids.")
@arguments("model_rxfilename lattice_rspecifier lattice_wspecifier")
def command(
    run: Run, replace_words: bool, model_rxfilename: str, lattice_rspecifier: str, lattice_wspecifier: str
) -> int:
    """Replace the words or the transition-ids of lattices by their phones.

    After lattice-align-words, --replace-words=false leaves each word with its own phones.
    """
    model = read_file(model_rxfilename, read_transition_model)
    convert = replace_words_with_phones if replace_words else replace_alignment_with_phones
    return run.map_table(
        lattice_rspecifier, lattice_wspecifier, COMPACT_LATTICE, lambda _, lattice: convert(lattice, model)
    )
