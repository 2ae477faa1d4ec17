"""Builds the token-to-word FST from a prefix tree of the words' letters, with every tokenization.

Letters are any integers: bytes of text, or the phones of a lexicon. Each node of the tree gives two states,
an open one and a closed one, which follows a token that ends its word. The caller adds the states between
words, and connects them to the roots of the trees.
"""

import cython
from cython.cimports.kaldilat.core.arc import EPSILON, FstArc
from cython.cimports.kaldilat.core.bits import pack_pair
from cython.cimports.kaldilat.core.containers import IndexMap
from cython.cimports.kaldilat.core.entries import ABSENT
from cython.cimports.kaldilat.core.fst import Fst
from cython.cimports.libc.math import INFINITY
from cython.cimports.libcpp.vector import vector

from kaldilat.core.stdlib import Iterable

TOKEN_ROOT = cython.declare(cython.int, 0)

# Flags that select the tokens to match.
MARKED = cython.declare(cython.int, 1)  # tokens that start a word
UNMARKED = cython.declare(cython.int, 2)  # all other tokens
SEPARATED = cython.declare(cython.int, 4)  # both kinds, after a separator

# `root` and `flags` are set for a state between words: it reads the first tokens of the words below `root`.
TreeNode = cython.struct(
    letter=cython.int,
    first_child=cython.int,
    sibling=cython.int,
    first_entry=cython.int,
    root=cython.int,
    flags=cython.int,
    is_final=cython.bint,
)
# A token or a word that ends at a node. A token has `flags`, and its `dest` is 1 if it ends its word.
# A word leads to `dest` from the open state and to `closed_dest` from the closed state.
Entry = cython.struct(
    label=cython.int,
    cost=cython.float,
    dest=cython.int,
    closed_dest=cython.int,
    flags=cython.int,
    next=cython.int,
)
# The token arcs that the caller adds to one state form a linked list.
LinkedArc = cython.struct(arc=FstArc, next=cython.int)


@cython.final
@cython.cclass
class _PrefixTree:
    nodes: vector[TreeNode]
    entries: vector[Entry]
    children: IndexMap

    def __init__(self) -> None:
        self.children = IndexMap()
        self.add_node(ABSENT, ABSENT)

    @cython.cfunc
    @cython.exceptval(-1)
    def add_node(self, letter: cython.int, sibling: cython.int) -> cython.int:
        self.nodes.push_back(
            TreeNode(
                letter=letter,
                first_child=ABSENT,
                sibling=sibling,
                first_entry=ABSENT,
                root=ABSENT,
                flags=0,
                is_final=False,
            )
        )
        return self.nodes.size() - 1

    @cython.cfunc
    @cython.exceptval(-1)
    def add_entry(self, node: cython.int, letters: Iterable[int], entry: Entry) -> cython.int:
        letter: cython.int
        for letter in letters:
            child: cython.size_t = self.children.setdefault(pack_pair(node, letter), self.nodes.size())
            if child == self.nodes.size():
                self.add_node(letter, self.nodes[node].first_child)
                self.nodes[node].first_child = child
            node = child
        entry.next = self.nodes[node].first_entry
        self.nodes[node].first_entry = self.entries.size()
        self.entries.push_back(entry)
        return 0


@cython.final
@cython.cclass
class LexiconBuilder:
    """Builds the lexicon FST: add tokens, states, arcs and words, then call `build_fst`.

    The letter `separator` matches a word mark or nothing. It lets a word of a script without spaces begin
    without a mark, and continue after one.
    """

    words: _PrefixTree
    tokens: _PrefixTree
    separator: cython.int
    token_arcs: vector[LinkedArc]
    last_token_arc: IndexMap
    fst: Fst

    def __init__(self, separator: int | None = None) -> None:
        self.words = _PrefixTree()
        self.tokens = _PrefixTree()
        self.separator = ABSENT if separator is None else separator
        self.last_token_arc = IndexMap()

    @property
    def num_states(self) -> int:
        return 2 * self.words.nodes.size()

    def add_token(
        self, label: int, letters: Iterable[int], *, starts_word: bool = False, ends_word: bool = False
    ) -> None:
        """Adds a token. One without `letters` is a word delimiter, which is read only at a separator."""
        flags = MARKED if starts_word else UNMARKED
        entry = Entry(label=label, cost=0, dest=ends_word, closed_dest=ABSENT, flags=flags, next=ABSENT)
        self.tokens.add_entry(TOKEN_ROOT, letters, entry)

    def add_state(self, *, is_final: bool = False) -> int:
        """Returns a state without arcs, which can also be the root of a tree."""
        node = self.words.add_node(ABSENT, ABSENT)
        self.words.nodes[node].is_final = is_final
        return 2 * node

    def connect_root(self, state: int, root: int, *, marked: bool, unmarked: bool, separated: bool) -> None:
        """Lets `state` begin the words below `root`, with tokens that have a start mark or lack one.

        With `separated`, either kind of token begins the words whose first letter is the separator.
        """
        self.words.nodes[state // 2].root = root // 2
        self.words.nodes[state // 2].flags = MARKED * marked | UNMARKED * unmarked | SEPARATED * separated

    def add_token_arc(
        self, state: cython.int, token: cython.int, dest: cython.int, word: cython.int = 0, cost: float = 0
    ) -> None:
        arc = FstArc(ilabel=token, olabel=word, cost=cost, dest=dest)
        self.token_arcs.push_back(LinkedArc(arc=arc, next=self.last_token_arc.get(state)))
        self.last_token_arc.put(state, self.token_arcs.size() - 1)

    def add_word(
        self,
        root: cython.int,
        letters: Iterable[int],
        label: cython.int,
        cost: cython.float,
        dest: cython.int,
        closed_dest: cython.int,
    ) -> None:
        """Adds a word, which leads to `closed_dest` if its last token has an end mark, else to `dest`."""
        entry = Entry(label=label, cost=cost, dest=dest, closed_dest=closed_dest, flags=0, next=ABSENT)
        self.words.add_entry(root >> 1, letters, entry)

    def build_fst(self, start: int, token_label_offset: cython.int = 0) -> Fst:
        """Returns the FST. A word's label is on an epsilon arc after its tokens, last among its state's arcs.

        With a `token_label_offset`, each token arc outputs its input label plus that offset.
        """
        self.fst = Fst()
        with cython.nogil:
            for state in range(cython.cast(cython.int, 2 * self.words.nodes.size())):
                # A state from `add_state` has no closed counterpart.
                is_used: cython.bint = state & 1 == 0 or self.words.nodes[state >> 1].letter != ABSENT
                if is_used:
                    self.add_arcs(state)
                self.fst.finals.push_back(
                    0 if is_used and self.words.nodes[state >> 1].is_final else INFINITY
                )
                self.fst.first_arc.push_back(self.fst.arcs.size())
            for index in range(self.fst.arcs.size() if token_label_offset else 0):
                if self.fst.arcs[index].ilabel != EPSILON:
                    self.fst.arcs[index].olabel = self.fst.arcs[index].ilabel + token_label_offset
        self.fst.finalize(start)
        return self.fst

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def add_arcs(self, state: cython.int) -> cython.int:
        node = self.words.nodes[state >> 1]
        is_closed: cython.bint = state & 1
        if node.letter == ABSENT:
            if node.root != ABSENT:
                self.match_children(node.root, TOKEN_ROOT, node.flags)
            link = self.last_token_arc.get(state)
            while link != ABSENT:
                self.fst.arcs.push_back(self.token_arcs[link].arc)
                link = self.token_arcs[link].next
        elif node.letter == self.separator:
            self.add_matched_tokens(state >> 1, TOKEN_ROOT, MARKED)
            self.match_children(state >> 1, TOKEN_ROOT, MARKED | UNMARKED)
        else:
            self.match_children(state >> 1, TOKEN_ROOT, SEPARATED if is_closed else SEPARATED | UNMARKED)
        index = node.first_entry
        while index != ABSENT:
            word = self.words.entries[index]
            dest = word.closed_dest if is_closed else word.dest
            self.fst.arcs.push_back(FstArc(ilabel=EPSILON, olabel=word.label, cost=word.cost, dest=dest))
            index = word.next
        return 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def match_children(self, node: cython.int, token_node: cython.int, flags: cython.int) -> cython.int:
        """Traverses both trees in step. In this order, neighbouring arcs lead to neighbouring words."""
        child = self.words.nodes[node].first_child
        while child != ABSENT:
            letter = self.words.nodes[child].letter
            if letter != self.separator:
                match = self.tokens.children.get(pack_pair(token_node, letter))
                if match != ABSENT and flags != SEPARATED:
                    self.add_matched_tokens(child, match, flags)
                    self.match_children(child, match, flags)
            elif token_node != TOKEN_ROOT:
                self.match_children(child, token_node, flags)
            elif flags & SEPARATED:
                # The caller adds the delimiters between words.
                if self.words.nodes[node].letter != ABSENT:
                    self.add_matched_tokens(child, TOKEN_ROOT, MARKED)
                self.match_children(child, TOKEN_ROOT, MARKED | UNMARKED)
            child = self.words.nodes[child].sibling
        return 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def add_matched_tokens(self, node: cython.int, token_node: cython.int, flags: cython.int) -> cython.int:
        """Adds an arc to `node` for each token that ends at `token_node` and has one of the `flags`."""
        index = self.tokens.nodes[token_node].first_entry
        while index != ABSENT:
            token = self.tokens.entries[index]
            if token.flags & flags:
                dest: cython.int = 2 * node + token.dest
                self.fst.arcs.push_back(FstArc(ilabel=token.label, olabel=EPSILON, cost=0, dest=dest))
            index = token.next
        return 0


def collect_output_labels(graph: Fst) -> set[int]:
    return {arc.olabel for arc in graph.arcs if arc.olabel != EPSILON}
