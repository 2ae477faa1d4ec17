"""The word position of each phone, from a lang directory's phones/word_boundary.int."""

lazy from collections.abc import Mapping

from kaldilat.core.errors import FormatError

POSITIONS = ("nonword", "begin", "internal", "end", "singleton")
MAX_PHONE = 2**24 - 1


class WordBoundaries:
    """`positions` maps each phone to one of `POSITIONS`."""

    def __init__(self, positions: Mapping[int, str]) -> None:
        if not positions:
            raise FormatError("the word-boundary file lists no phones")
        for phone, position in positions.items():
            if not 0 <= phone <= MAX_PHONE or position not in POSITIONS:
                raise FormatError(
                    f"'{phone} {position}' is not a phone from 0 to 2^24 and one of {', '.join(POSITIONS)}"
                )
        self.positions = dict(positions)
        codes = bytearray(max(positions) + 1)
        for phone, position in positions.items():
            codes[phone] = POSITIONS.index(position) + 1
        # For kernels: by phone, its index in POSITIONS counted from 1, or 0 if it is not listed.
        self.codes = bytes(codes)
