"""The files next to a chain model that give its frame subsampling factor."""

from kaldilat.core.errors import FormatError
from kaldilat.formats.lines import read_fields
from kaldilat.formats.source import Source
from kaldilat.nnet3.chunking import MAX_SUBSAMPLING

SUBSAMPLING_FILES = ("frame_subsampling_factor", "init/info.txt")


def read_subsampling_factor(source: Source) -> int:
    """Reads the factor, which is alone in its file or follows its name in a chain2 recipe's info.txt."""
    lines = [fields for _, fields in read_fields(source)]
    values = [fields[1:] for fields in lines if fields[0] == "frame_subsampling_factor"] or lines
    if values not in ([[str(factor)]] for factor in range(1, MAX_SUBSAMPLING + 1)):
        actual = " ".join(map(" ".join, values))[:40]
        raise FormatError(f"the factor {actual!r} should be one integer from 1 to {MAX_SUBSAMPLING}")
    return int(values[0][0])
