"""What the commands that read one FST and write another share."""

lazy from collections.abc import Callable

from kaldilat.cli.options import Declarations, arguments, option
from kaldilat.core.errors import KaldilatError
from kaldilat.core.fst import Fst
from kaldilat.fst.options import DEFAULT_DELTA, MAX_SCALE, MIN_DELTA
from kaldilat.loaders.fst_file import read_fst_file, write_fst_file
from kaldilat.tables.inputs import format_rxfilename
lazy from kaldilat.formats.label_lists import encode_label_list, read_label_list
lazy from kaldilat.tables.inputs import read_file
lazy from kaldilat.tables.outputs import Output

IN_AND_OUT = "[fst_rxfilename!] [fst_wxfilename]"
FST_ARGUMENTS = arguments(IN_AND_OUT)


def declare_delta(help: str) -> Declarations:
    return option("delta", DEFAULT_DELTA, help, minimum=MIN_DELTA, maximum=MAX_SCALE)


def transform_fst(rxfilename: str, wxfilename: str, transform: Callable[[Fst], Fst | None]) -> int:
    """Writes the result of `transform`, or else the FST that it edited, with the input's symbol tables."""
    file = read_fst_file(rxfilename)
    try:
        file = file._replace(fst=transform(file.fst) or file.fst)
    except KaldilatError as error:
        raise error.with_context(format_rxfilename(rxfilename)) from None
    write_fst_file(wxfilename, file)
    return 0


def read_labels(rxfilename: str) -> list[int]:
    """Reads a list of labels. An empty `rxfilename`, an option that is not set, is an empty list."""
    return read_file(rxfilename, read_label_list) if rxfilename else []


def write_labels(wxfilename: str, labels: list[int]) -> None:
    if wxfilename:
        with Output(wxfilename, atomic=True) as output:
            output.write(encode_label_list(labels))
