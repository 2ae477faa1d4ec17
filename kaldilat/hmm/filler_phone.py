"""Extends a model by a filler phone: one HMM state with a pdf of its own, which stands for any speech."""

import cython
from cython.cimports.kaldilat.hmm.transition_model import TransitionModel
from cython.cimports.kaldilat.hmm.tree import ContextTree
from cython.cimports.kaldilat.hmm.tree_node import PDF_CLASS_KEY
from cython.cimports.libc.math import logf

from kaldilat.hmm.topology import NO_PDF_CLASS, HmmState
from kaldilat.hmm.transition_tables import list_log_probs, list_transition_states
from kaldilat.hmm.tree import NULL_NODE


def add_filler_phone(
    model: TransitionModel, tree: ContextTree, phone: cython.int, silence: cython.int
) -> tuple[TransitionModel, ContextTree]:
    """Returns copies with `phone`, which exceeds all others. Existing transition-ids and pdfs are kept.

    In the context of another phone, the filler counts as the phone `silence`.
    """
    pdf = model.num_pdfs
    hmm = [HmmState(0, 0, [(0, 0.5), (1, 0.5)]), HmmState(NO_PDF_CLASS, NO_PDF_CLASS, [])]
    states, log_probs = list_transition_states(model), list_log_probs(model)
    extended = TransitionModel(
        model.topology | {phone: hmm}, [*states, (phone, 0, pdf, pdf)], log_probs + 2 * [logf(0.5)]
    )
    return extended, _extend_tree(tree, phone, silence, pdf)


@cython.cfunc
def _extend_tree(tree: ContextTree, phone: cython.int, silence: cython.int, pdf: cython.int) -> ContextTree:
    result = ContextTree(tree.context_width, tree.central_position)
    result.nodes = tree.nodes
    result.cells = tree.cells
    result.num_pdfs = tree.num_pdfs
    for index in range(result.nodes.size()):
        node = result.nodes.data() + index
        if node[0].key in (PDF_CLASS_KEY, tree.central_position) or silence >= node[0].num_values:
            continue
        # A cell is one child of a table, or 16 bits of a split.
        shift: cython.int = 0 if node[0].is_table else 4
        old_cells = tree.cells.data() + node[0].first_cell
        node[0].first_cell = result.cells.size()
        result.cells.insert(result.cells.end(), old_cells, old_cells + (node[0].num_values >> shift))
        num_cells: cython.int = max(node[0].num_values >> shift, (phone >> shift) + 1)
        result.cells.resize(node[0].first_cell + num_cells, NULL_NODE if node[0].is_table else 0)
        node[0].num_values = num_cells << shift
        cell = result.cells.data() + node[0].first_cell + (phone >> shift)
        if node[0].is_table:
            cell[0] = old_cells[silence]
        else:
            cell[0] |= (old_cells[silence >> 4] >> (silence & 15) & 1) << (phone & 15)
    result.set_root(result.add_split(tree.central_position, [phone], result.add_leaf(pdf), tree.root))
    return result
