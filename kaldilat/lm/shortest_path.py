"""An FST as a language model whose cost for a sentence is its shortest path, as in a decoding graph.

The FST is determinized on demand in the tropical semiring: a history is a subset of states with residual
costs. That serves pruned and interpolated rescoring, which score one word at a time and keep the lattice's
arcs. `rescore_by_shortest_path` explains why `lattice-lmrescore` composes instead.
"""

import cython
from cython.cimports.kaldilat.core.arc import EPSILON, NO_STATE
from cython.cimports.kaldilat.core.containers import IndexMap, Trie
from cython.cimports.kaldilat.core.entries import EMPTY_STRING
from cython.cimports.kaldilat.core.fst import Fst
from cython.cimports.kaldilat.lm.language_model import LanguageModel, WordScorer
from cython.cimports.kaldilat.lm.ngram import END_OF_SENTENCE
from cython.cimports.libc.math import INFINITY
from cython.cimports.libcpp.vector import vector

from kaldilat.core.errors import LatticeError
from kaldilat.lm.language_model import FstModel

# Histories whose costs agree to one part in this many are the same.
RESOLUTION = cython.declare(cython.float, 1024)
MAX_RESIDUAL = cython.declare(cython.float, 1e6)

Element = cython.struct(state=cython.int, cost=cython.float)


@cython.final
@cython.cclass
class ShortestPathModel(LanguageModel):
    model: LanguageModel
    fst: Fst

    def __init__(self, model: FstModel) -> None:
        self.model = model
        self.fst = model.fst

    def create_scorer(self) -> WordScorer:
        return _SubsetScorer(self.fst)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def can_score_word(self, word: cython.int) -> cython.bint:
        return self.model.can_score_word(word)


@cython.final
@cython.cclass
class _SubsetScorer(WordScorer):
    """The subset of history `h` is `elements[first_element[h]:first_element[h + 1]]`."""

    fst: Fst
    elements: vector[Element]
    first_element: vector[cython.int]
    closure: vector[Element]  # sorted by state
    queue: vector[Element]
    subsets: Trie
    history_ids: IndexMap

    def __init__(self, fst: Fst) -> None:
        self.fst = fst
        self.subsets = Trie()
        self.history_ids = IndexMap()
        self.first_element.push_back(0)
        self.queue.push_back(Element(state=fst.start, cost=0))
        self.compute_closure()
        self.start = self.find_or_add_history(0)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-2, check=True)
    def score_word(self, history: cython.int, word: cython.int) -> cython.int:
        self.cost = INFINITY
        for index in range(self.first_element[history], self.first_element[history + 1]):
            element = self.elements[index]
            if word == END_OF_SENTENCE:
                self.cost = min(self.cost, element.cost + self.fst.finals[element.state])
            else:
                self.enqueue_arcs(element, self.fst.find_ilabel(element.state, word), word)
        if word == END_OF_SENTENCE:
            return history if self.cost != INFINITY else NO_STATE
        self.compute_closure()
        for element in self.closure:
            self.cost = min(self.cost, element.cost)
        return self.find_or_add_history(self.cost) if self.cost != INFINITY else NO_STATE

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(-1)
    def enqueue_arcs(self, element: Element, index: cython.int, label: cython.int) -> cython.int:
        """Enqueues the destinations of the arcs with `label`, which start at `index` if there are any."""
        while 0 <= index < self.fst.first_arc[element.state + 1] and self.fst.arcs[index].ilabel == label:
            arc = self.fst.arcs[index]
            self.queue.push_back(Element(state=arc.dest, cost=element.cost + arc.cost))
            index += 1
        return 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def compute_closure(self) -> cython.int:
        """Sets `closure` to the epsilon closure of `queue`, in Bellman-Ford rounds."""
        self.closure.clear()
        num_rounds: cython.size_t = 0
        while not self.queue.empty():
            count: cython.int = self.queue.size()
            for index in range(count):
                element = self.queue[index]
                if self.relax(element):
                    self.enqueue_arcs(element, self.fst.first_arc[element.state], EPSILON)
            self.queue.erase(self.queue.begin(), self.queue.begin() + count)
            num_rounds += 1
            if num_rounds > self.closure.size() + 1:
                raise LatticeError("the language model has a cycle of epsilons with a negative cost")
        return 0

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(-1)
    def relax(self, element: Element) -> cython.int:
        index: cython.size_t = 0
        while index < self.closure.size() and self.closure[index].state < element.state:
            index += 1
        if index == self.closure.size() or self.closure[index].state != element.state:
            self.closure.insert(self.closure.begin() + index, element)
        elif element.cost < self.closure[index].cost:
            self.closure[index] = element
        else:
            return False
        return True

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def find_or_add_history(self, min_cost: cython.float) -> cython.int:
        """Returns the history of `closure`, with residual costs relative to `min_cost`."""
        subset: cython.int = EMPTY_STRING
        for element in self.closure:
            residual = cython.cast(cython.int, min(element.cost - min_cost, MAX_RESIDUAL) * RESOLUTION + 0.5)
            subset = self.subsets.find_or_add_child(
                self.subsets.find_or_add_child(subset, element.state), residual
            )
        new_history: cython.int = self.first_element.size() - 1
        history = self.history_ids.setdefault(subset, new_history)
        if history == new_history:
            for element in self.closure:
                self.elements.push_back(Element(state=element.state, cost=element.cost - min_cost))
            self.first_element.push_back(self.elements.size())
        return history
