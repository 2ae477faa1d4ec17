"""Reads and writes a standalone FST, along with the symbol tables that it embeds."""

from kaldilat.core.fst import Fst
from kaldilat.core.stdlib import NamedTuple
from kaldilat.formats.fst import encode_fst_chunks, read_fst_with_header
from kaldilat.tables.inputs import read_file
from kaldilat.tables.outputs import Output


class FstFile(NamedTuple):
    """The tables stay encoded, and are empty if the file has none."""

    fst: Fst
    input_table: bytes = b""
    output_table: bytes = b""


def read_fst_file(rxfilename: str) -> FstFile:
    fst, header = read_file(rxfilename, read_fst_with_header)
    return FstFile(fst, header.input_table or b"", header.output_table or b"")


def write_fst_file(wxfilename: str, file: FstFile, fst_type: str = "vector") -> None:
    """Replaces a file only once it is complete."""
    with Output(wxfilename, atomic=True) as output:
        for chunk in encode_fst_chunks(
            file.fst, fst_type, input_table=file.input_table, output_table=file.output_table
        ):
            output.write(chunk)
