"""The phonetic decision tree, which gives the pdf of each pdf-class of a phone in its context."""

import cython
from cython.cimports.kaldilat.hmm.tree_node import NO_PDF, PDF_CLASS_KEY, TreeNode
from cython.cimports.libcpp.vector import vector

from kaldilat.core.errors import FormatError
from kaldilat.core.stdlib import Sequence

MAX_CONTEXT_WIDTH = 64
MAX_PHONE = 2**16 - 1
MAX_PDF = 2**24 - 1
# The node that has no answer.
NULL_NODE = -1


@cython.final
@cython.cclass
class ContextTree:
    """Build it from the leaves up: each `add_` method returns a node, and `set_root` takes the last one.

    A node is an index into `nodes` or, for a leaf, -2 minus its pdf.
    """

    context_width: cython.int
    central_position: cython.int
    num_pdfs: cython.int
    root: cython.int
    nodes: vector[TreeNode]
    cells: vector[cython.int]

    def __init__(self, context_width: cython.int, central_position: cython.int) -> None:
        check_context(context_width, central_position)
        self.context_width, self.central_position, self.root = context_width, central_position, NULL_NODE

    def add_leaf(self, pdf: cython.int) -> int:
        if not NO_PDF <= pdf <= MAX_PDF:
            raise FormatError(f"the tree has the pdf {pdf}, expected 0 to {MAX_PDF}")
        self.num_pdfs = max(self.num_pdfs, pdf + 1)
        return -2 - pdf

    def add_table(self, key: cython.int, children: Sequence[int]) -> int:
        """Adds a question whose child for each value of `key` is `children[value]`."""
        first: cython.int = self.cells.size()
        for child in children:
            self._check_node(child)
            self.cells.push_back(child)
        return self._add_node(key, first, len(children), True, NULL_NODE, NULL_NODE)

    def add_split(self, key: cython.int, yes_values: Sequence[int], yes: cython.int, no: cython.int) -> int:
        first: cython.int = self.cells.size()
        value: cython.int
        for value in yes_values:
            if not 0 <= value <= MAX_PHONE:
                raise FormatError(f"the tree asks about the phone {value}, expected 0 to {MAX_PHONE}")
            if first + (value >> 4) >= cython.cast(cython.int, self.cells.size()):
                self.cells.resize(first + (value >> 4) + 1)
            self.cells[first + (value >> 4)] |= 1 << (value & 15)
        return self._add_node(key, first, 16 * (self.cells.size() - first), False, yes, no)

    def set_root(self, node: cython.int) -> None:
        self._check_node(node)
        self.root = node

    def get_pdf(self, window: Sequence[int], pdf_class: cython.int) -> int | None:
        """Returns None if the tree has no answer for the phones of `window`."""
        phones = vector[cython.int]()
        for phone in window:
            phones.push_back(phone)
        if len(window) != self.context_width:
            raise ValueError(f"the window has {len(window)} phones, expected {self.context_width}")
        pdf = self.find_pdf(phones.data(), pdf_class)
        return None if pdf == NO_PDF else pdf

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def find_pdf(self, window: cython.p_int, pdf_class: cython.int) -> cython.int:
        """Returns NO_PDF if the tree has no answer."""
        index = self.root
        while index >= 0:
            node = self.nodes.data() + index
            value: cython.int = pdf_class if node[0].key == PDF_CLASS_KEY else window[node[0].key]
            if not 0 <= value < node[0].num_values:
                index = node[0].no
            elif node[0].is_table:
                index = self.cells[node[0].first_cell + value]
            else:
                is_yes: cython.int = self.cells[node[0].first_cell + (value >> 4)] >> (value & 15) & 1
                index = node[0].no + is_yes * (node[0].yes - node[0].no)
        return -2 - index

    def _add_node(
        self,
        key: cython.int,
        first_cell: cython.int,
        num_values: cython.int,
        is_table: cython.bint,
        yes: cython.int,
        no: cython.int,
    ) -> int:
        if not PDF_CLASS_KEY <= key < self.context_width:
            raise FormatError(f"the tree asks about position {key}, expected -1 to {self.context_width - 1}")
        if self.cells.size() > 1 << 28:
            raise FormatError("the questions of the tree take more than the limit of 1 GB")
        self._check_node(yes)
        self._check_node(no)
        self.nodes.push_back(
            TreeNode(key=key, first_cell=first_cell, num_values=num_values, is_table=is_table, yes=yes, no=no)
        )
        return self.nodes.size() - 1

    @cython.cfunc
    @cython.exceptval(-1)
    def _check_node(self, node: cython.int) -> cython.int:
        if not -2 - self.num_pdfs < node < cython.cast(cython.int, self.nodes.size()):
            raise ValueError(f"the tree has no node {node}")
        return 0


def check_context(context_width: int, central_position: int) -> None:
    if not 0 <= central_position < context_width <= MAX_CONTEXT_WIDTH:
        raise FormatError(
            f"the context width is {context_width} and the central position {central_position}, "
            f"expected 0 <= position < width <= {MAX_CONTEXT_WIDTH}"
        )
