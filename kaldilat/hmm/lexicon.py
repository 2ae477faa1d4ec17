"""The pronunciation lexicon of a lang directory's phones/align_lexicon.int."""

import cython
from cython.cimports.kaldilat.core.bits import pack_pair
from cython.cimports.kaldilat.core.containers import IndexMap
from cython.cimports.kaldilat.core.entries import ABSENT
from cython.cimports.libcpp.vector import vector

from kaldilat.core.errors import FormatError
from kaldilat.core.stdlib import Iterable, Sequence

MAX_LABEL = cython.declare(cython.int, 2_147_483_645)


@cython.final
@cython.cclass
class Lexicon:
    """A prefix tree of phones for each word. Each of `entries` is a word, its output word, and its phones.

    Word 0 is optional silence. `outputs[node]` is the output word of the pronunciation that ends at `node`,
    or ABSENT; `has_children[node]` is whether a longer pronunciation passes through it.
    """

    children: IndexMap
    outputs: vector[cython.int]
    has_children: vector[cython.char]

    def __init__(self, entries: Iterable[Sequence[int]]) -> None:
        self.children = IndexMap()
        self.outputs.assign(cython.cast(cython.size_t, 1), ABSENT)
        self.has_children.assign(cython.cast(cython.size_t, 1), 0)
        for entry in entries:
            if len(entry) < (2 if entry and entry[0] else 3) or min(entry) < 0 or max(entry) > MAX_LABEL:
                text = " ".join(map(str, entry[:20]))
                raise FormatError(f"'{text}' is not two word ids and the ids of their phones")
            node = self._add_child(0, entry[0])
            for phone in entry[2:]:
                node = self._add_child(node, phone)
            output: cython.int = entry[1]
            if self.outputs[node] != ABSENT and self.outputs[node] != output:
                raise FormatError(
                    f"one pronunciation of word {entry[0]} maps to both {self.outputs[node]} and {output}"
                )
            self.outputs[node] = output
        if self.outputs.size() == 1:
            raise FormatError("the lexicon is empty")

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def find_root(self, word: cython.int) -> cython.int:
        """Returns the root node of `word`, or ABSENT."""
        return self.children.get(pack_pair(0, word))

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def find_child(self, node: cython.int, phone: cython.int) -> cython.int:
        return self.children.get(pack_pair(node, phone)) if self.has_children[node] else ABSENT

    @cython.cfunc
    @cython.exceptval(-1)
    def _add_child(self, node: cython.int, label: cython.int) -> cython.int:
        child = self.children.setdefault(pack_pair(node, label), self.outputs.size())
        self.has_children[node] = True
        if child == cython.cast(cython.int, self.outputs.size()):
            self.outputs.push_back(ABSENT)
            self.has_children.push_back(False)
        return child
