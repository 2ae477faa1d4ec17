from kaldilat.cli.command import kaldi_command
from kaldilat.cli.commands.graphs._fsts import IN_AND_OUT, read_labels, transform_fst
from kaldilat.cli.options import arguments
from kaldilat.cli.run import Run
from kaldilat.fst.label_edits import add_label_loops


@kaldi_command(example="wdisambig_phones.int wdisambig_words.int L.fst L_disambig.fst", threads=False)
@arguments(f"inputs_rxfilename outputs_rxfilename {IN_AND_OUT}")
def command(
    run: Run, inputs_rxfilename: str, outputs_rxfilename: str, fst_rxfilename: str, fst_wxfilename: str
) -> int:
    """Let disambiguation symbols pass through an FST, by self-loops at its final states and outputs.

    The two lists of ids give the input and the output label of each loop.
    """
    inputs, outputs = read_labels(inputs_rxfilename or "-"), read_labels(outputs_rxfilename or "-")
    return transform_fst(fst_rxfilename, fst_wxfilename, lambda fst: add_label_loops(fst, inputs, outputs))
