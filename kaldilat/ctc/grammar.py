"""The backoff FST of an ARPA model for CTC decoding, which always has an unknown word."""

from typing import NamedTuple

from kaldilat.core.fst import Fst
from kaldilat.lm.const_arpa import SpecialWords


class Grammar(NamedTuple):
    fst: Fst
    special: SpecialWords
    num_words: int
