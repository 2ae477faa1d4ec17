"""A cache of word ids, keyed by the words' bytes, that calls Python only once for each distinct word."""

import cython
from cython.cimports.kaldilat.core.transcripts import Vocabulary
from cython.cimports.libcpp.vector import vector

from kaldilat.core.stdlib import Callable


@cython.final
@cython.cclass
class WordIds:
    lookup: Callable[[bytes], int]
    spellings: Vocabulary
    ids: vector[cython.int]

    def __init__(self, lookup: Callable[[bytes], int]) -> None:
        self.lookup = lookup
        self.spellings = Vocabulary()

    @cython.cfunc
    @cython.exceptval(-2, check=True)
    def find_id(self, word: cython.p_char, length: cython.size_t) -> cython.int:
        index: cython.size_t = self.spellings.find_or_add_word(word, length)
        while index >= self.ids.size():
            self.ids.push_back(self.lookup(self.spellings.get_word(self.ids.size())))
        return self.ids[index]
