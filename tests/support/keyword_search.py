"""Every occurrence of a term on every path of a small lattice."""

import itertools
import math

from kaldilat.core.symbols import SymbolTable
from kaldilat.kws.query import Query, Vocabulary
from tests.support.lattices import list_arcs

TERMS = [term for length in (1, 2, 3) for term in itertools.product((1, 2, 3), repeat=length)]


def list_timed_paths(lattice):
    """Returns each path's probability, and the word (0 for epsilon), start and end frame of its arcs."""
    steps, paths = list_arcs(lattice), []
    pending = [(lattice.start, 0.0, [])] if lattice.num_states else []
    while pending:
        state, cost, arcs = pending.pop()
        frame = arcs[-1][2] if arcs else 0
        for dest, step in steps[state]:
            if dest is None:
                paths.append((math.exp(-cost - step.cost), arcs))
            else:
                pending.append(
                    (dest, cost + step.cost, [*arcs, (sum(step.words), frame, frame + len(step.ids))])
                )
    total = sum(likelihood for likelihood, _ in paths)
    return [(likelihood / total, arcs) for likelihood, arcs in paths]


def find_occurrences(arcs, term):
    """Yields the `arcs` from the first word to the last of each occurrence of `term` on one path."""
    word_indexes = [index for index, arc in enumerate(arcs) if arc[0]]
    for first in range(len(word_indexes) - len(term) + 1):
        run = word_indexes[first : first + len(term)]
        if tuple(arcs[index][0] for index in run) == term:
            yield arcs[run[0] : run[-1] + 1]


def make_terms(sequences):
    """Returns the `Terms` for `find_terms`, from sequences of word ids."""
    symbols = SymbolTable({str(word): word for sequence in sequences for word in sequence})
    return Query([" ".join(map(str, sequence)) for sequence in sequences], Vocabulary(symbols)).terms
