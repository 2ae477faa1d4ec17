"""The cost difference between the best and the second-best word sequence of a lattice."""

import cython
from cython.cimports.kaldilat.algorithms.distance import BackwardCosts
from cython.cimports.kaldilat.core.arc import EPSILON, get_total_cost
from cython.cimports.kaldilat.core.bits import pack_pair, unpack_high, unpack_low
from cython.cimports.kaldilat.core.containers import Heap, IndexMap
from cython.cimports.kaldilat.core.lattice import Lattice
from cython.cimports.libc.math import INFINITY
from cython.cimports.libc.stdint import int64_t
from cython.cimports.libcpp.vector import vector

from kaldilat.algorithms.paths.linear import Path
from kaldilat.algorithms.paths.nbest import compute_n_best
from kaldilat.core.topology import sort_depth_first, trim


def compute_sentence_margin(lattice: Lattice) -> float:
    """Returns the extra cost of the best path whose words differ from the best path's, or infinity.

    `lattice` must have a complete path, but need not be deterministic: a best-first search follows the best
    word sequence until deviating from it has the lowest cost.
    """
    lattice = lattice if lattice.top_sorted else sort_depth_first(trim(lattice))
    words = vector[cython.int]()
    for word in Path(next(compute_n_best(lattice, n=1), Lattice())).words:
        words.push_back(word)
    num_words: cython.int = words.size()
    words.push_back(EPSILON)
    backward = BackwardCosts(lattice)
    queue = Heap()
    visited = IndexMap()
    items = vector[int64_t]()  # a state, and a position in `words`
    margin: cython.double = INFINITY
    with cython.nogil:
        items.push_back(pack_pair(lattice.start, 0))
        queue.push(0, 0)
        while not queue.entries.empty() and queue.entries[0].cost < margin:
            entry = queue.pop()
            if visited.setdefault(items[entry.item], entry.item) != entry.item:
                continue
            state = unpack_high(items[entry.item])
            position = unpack_low(items[entry.item])
            forward_cost: cython.double = entry.cost - backward.costs[state]
            if position < num_words:
                margin = min(margin, forward_cost + get_total_cost(lattice.finals[state]))
            for index in range(lattice.first_arc[state], lattice.first_arc[state + 1]):
                arc = lattice.arcs[index]
                extra_cost: cython.double = forward_cost + get_total_cost(arc) + backward.costs[arc.dest]
                if arc.word != EPSILON and arc.word != words[position]:
                    margin = min(margin, extra_cost)
                elif extra_cost < margin:
                    queue.push(extra_cost, items.size())
                    items.push_back(pack_pair(arc.dest, position + (arc.word != EPSILON)))
    return max(margin, 0)
