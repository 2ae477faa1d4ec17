"""Fits a context tree to the phone contexts that a decoding graph has.

A context that the graph lacks gets the HMM states of the nearest one that it has. Two neighboring phones are
near if they select the same states wherever both occur.
"""

from collections.abc import Sequence

import numpy as np
import numpy.typing as npt

from kaldilat.core.errors import KaldilatError
from kaldilat.core.fst import Fst
from kaldilat.graph.phone_traversal import list_contexts
from kaldilat.hmm.transition_model import TransitionModel
from kaldilat.hmm.transition_tables import list_transition_states
from kaldilat.hmm.tree import NULL_NODE, ContextTree

PDF_CLASS_KEY, LEFT_KEY, PHONE_KEY, RIGHT_KEY = -1, 0, 1, 2
MAX_TABLE_SIZE = 2**29
# The similarity of two phones is estimated from at most this many of their contexts.
MAX_COMPARED_CONTEXTS = 2000

type Table = npt.NDArray[np.int32]


class FittedTree:
    """`tree` is a left-biphone tree if that explains `graph`, and otherwise a triphone tree."""

    def __init__(self, graph: Fst, model: TransitionModel) -> None:
        self._states = list_transition_states(model)
        self._rows = {key: row for row, key in enumerate(dict.fromkeys(state[:2] for state in self._states))}
        self._row_by_state = np.array([0, *(self._rows[state[:2]] for state in self._states)])
        for has_right in (False, True):
            if (table := self._tabulate_contexts(graph, model, has_right)) is not None:
                break
        else:
            raise KaldilatError(
                "the graph's HMM states depend on more than the previous and the next phone; "
                "put the model's tree beside final.mdl"
            )
        self._table = table
        self.tree = self._build_tree(model, has_right)

    def count_unseen_contexts(self, pronunciations: Sequence[Sequence[int]], silence: int) -> int:
        """Counts the distinct contexts that the graph lacks, in `pronunciations` spoken between silences."""
        has_right = self._table.shape[2] > 1
        contexts = {
            (self._rows.get((phone, 0), 0), left, right * has_right)
            for phones in pronunciations
            for left, phone, right in zip([silence, *phones], phones, [*phones[1:], silence], strict=False)
        }
        return sum(not self._table[context] for context in contexts)

    def _tabulate_contexts(self, graph: Fst, model: TransitionModel, has_right: bool) -> Table | None:
        """Returns the transition-state, or 0, by HMM state, left phone and right phone; None if ambiguous."""
        size = max(model.topology) + 1
        shape = len(self._rows), size, size if has_right else 1
        if np.prod(shape) > MAX_TABLE_SIZE:
            raise KaldilatError(
                f"the model has {size - 1} phones, too many to tabulate their contexts; "
                "put its tree beside final.mdl"
            )
        contexts = np.array(list_contexts(graph, model, with_right=has_right), np.int32).reshape(-1, 3)
        lefts, states, rights = contexts.T
        table = np.zeros(shape, np.int32)
        table[self._row_by_state[states], lefts, rights] = states
        return table if np.count_nonzero(table) == len(states) else None

    def _build_tree(self, model: TransitionModel, has_right: bool) -> ContextTree:
        tree = ContextTree(3 if has_right else 2, PHONE_KEY)
        leaves = np.array([tree.add_leaf(pdf) for pdf in range(model.num_pdfs)])
        leaves_by_state = leaves[np.array([(0, 0), *(state[2:] for state in self._states)])]
        left_similarity, right_similarity = (_compute_similarity(self._table, axis) for axis in (1, 2))
        nodes: dict[int, dict[int, int]] = {}
        for (phone, hmm_state), row in self._rows.items():
            states = self._table[row].copy()
            if not states.any():
                states[0, 0] = np.flatnonzero(self._row_by_state[1:] == row)[0] + 1
            seen_lefts = np.flatnonzero(states.any(axis=1))
            for left in seen_lefts if has_right else ():
                states[left] = states[left, _find_nearest(right_similarity, np.flatnonzero(states[left]))]
            nearest_lefts = _find_nearest(left_similarity, seen_lefts)
            for column, pdf_class in enumerate(model.topology[phone][hmm_state][:2]):
                if pdf_class not in nodes.setdefault(phone, {}):
                    children = leaves_by_state[states, column]
                    if has_right:
                        for left in seen_lefts:
                            children[left, 0] = tree.add_table(RIGHT_KEY, children[left].tolist())
                    nodes[phone][pdf_class] = tree.add_table(LEFT_KEY, children[nearest_lefts, 0].tolist())
        by_phone = {phone: _add_table(tree, PDF_CLASS_KEY, children) for phone, children in nodes.items()}
        tree.set_root(_add_table(tree, PHONE_KEY, by_phone))
        return tree


def _add_table(tree: ContextTree, key: int, children: dict[int, int]) -> int:
    return tree.add_table(key, [children.get(value, NULL_NODE) for value in range(max(children) + 1)])


def _compute_similarity(table: Table, axis: int) -> npt.NDArray[np.float64]:
    """Returns for two phones on `axis` the smoothed share of their common contexts with the same state."""
    rows = np.moveaxis(table, axis, 0).reshape(table.shape[axis], -1)
    columns = np.flatnonzero(np.count_nonzero(rows, axis=0) > 1)
    rows = rows[:, columns[:: len(columns) // MAX_COMPARED_CONTEXTS + 1]]
    similarity = np.empty((len(rows), len(rows)))
    for phone, row in enumerate(rows):
        others = rows[:, row > 0]
        num_equal = np.count_nonzero(others == row[row > 0], axis=1)
        similarity[phone] = (num_equal + 0.5) / (np.count_nonzero(others, axis=1) + 2)
    np.fill_diagonal(similarity, 2)
    return similarity


def _find_nearest(similarity: npt.NDArray[np.float64], seen: npt.NDArray[np.intp]) -> npt.NDArray[np.intp]:
    """Returns for each phone the most similar of `seen`."""
    return np.asarray(seen[similarity[:, seen].argmax(axis=1)])
