from kaldilat.cli.command import kaldi_command
from kaldilat.cli.commands.graphs._fsts import IN_AND_OUT, read_labels, write_labels
from kaldilat.cli.graph_options import NONTERMINAL_OFFSET
from kaldilat.cli.options import arguments, option
from kaldilat.cli.run import Run
from kaldilat.core.errors import KaldilatError
from kaldilat.formats.phone_windows import encode_phone_windows
from kaldilat.graph.context import compose_context
from kaldilat.loaders.fst_file import FstFile, read_fst_file, write_fst_file
from kaldilat.runtime.reporter import warn
from kaldilat.tables.outputs import Output


@kaldi_command(example="--read-disambig-syms=disambig.int ilabels LG.fst CLG.fst", threads=False)
@option("context-size", 3, "The number of phones in a window.")
@option("central-position", 1, "The position in the window of the phone itself, from 0.")
@option("read-disambig-syms", "", "The list of the input labels that are disambiguation symbols.")
@option(
    "write-disambig-syms", "", "Write the list of the new input labels that stand for those.", output=True
)
@option("binary", True, "Write the phone windows in binary.")
@NONTERMINAL_OFFSET
@arguments(f"ilabels_wxfilename {IN_AND_OUT}")
def command(
    run: Run,
    context_size: int,
    central_position: int,
    read_disambig_syms: str,
    write_disambig_syms: str,
    binary: bool,
    nonterm_phones_offset: int,
    ilabels_wxfilename: str,
    fst_rxfilename: str,
    fst_wxfilename: str,
) -> int:
    """Replace the input phones of an FST with phones in context, and write the window of each new label."""
    if write_disambig_syms and not read_disambig_syms:
        raise KaldilatError("--write-disambig-syms needs --read-disambig-syms")
    if not (disambiguation := read_labels(read_disambig_syms)):
        warn("there are no disambiguation symbols, so every input label is taken for a phone")
    fst, windows = compose_context(
        read_fst_file(fst_rxfilename).fst,
        disambiguation,
        context_size,
        central_position,
        nonterm_phones_offset,
    )
    with Output(ilabels_wxfilename, atomic=True) as output:
        output.write(encode_phone_windows(windows, binary))
    write_labels(write_disambig_syms, windows.list_disambiguation_labels())
    write_fst_file(fst_wxfilename, FstFile(fst))
    return 0
