"""Random decoding graphs, and their exhaustive search."""

import math
import random

from kaldilat.decoder.decode import SearchSettings


def compute_best_costs(paths):
    best = {}
    for words, ids, graph, acoustic in paths:
        best[words, ids] = min(best.get((words, ids), math.inf), graph + acoustic)
    return best


UNPRUNED = SearchSettings(acoustic_scale=1, beam=math.inf, lattice_beam=math.inf)


def make_random_graph(seed):
    """Epsilon arcs only lead to higher states, so they form no cycle; their costs may be negative."""
    rng = random.Random(seed)
    arcs = []
    for source in range(4):
        for _ in range(rng.randint(1, 3)):
            dest = rng.randrange(4)
            label = rng.randint(0 if dest > source else 1, 3)
            arcs.append((source, dest, label, rng.randint(0, 2), rng.randint(-2, 6) / 4))
    return arcs, {state: rng.randint(0, 4) / 4 for state in rng.sample(range(4), 2)}


def format_graph(arcs, finals):
    return "\n".join(" ".join(map(str, line)) for line in [*arcs, *finals.items()])


def enumerate_paths(arcs, finals, scores):
    paths = []
    pending = [(0, (), (), 0, 0)]
    while pending:
        state, words, ids, graph, acoustic = pending.pop()
        if len(ids) == len(scores) and state in finals:
            paths.append((words, ids, graph + finals[state], acoustic))
        for source, dest, label, word, cost in arcs:
            if source == state and (label == 0 or len(ids) < len(scores)):
                next_acoustic = acoustic - scores[len(ids), label - 1] if label else acoustic
                pending.append(
                    (
                        dest,
                        words + (word,) * (word > 0),
                        ids + (label,) * (label > 0),
                        graph + cost,
                        next_acoustic,
                    )
                )
    return sorted(paths)
