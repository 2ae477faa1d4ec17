"""Random FSTs, and the relations that they define, by exhaustive search."""

import itertools
import math
import random
from collections import defaultdict

import pytest

from kaldilat import Fst

INPUTS = [labels for length in range(5) for labels in itertools.product((1, 2), repeat=length)]


def make_fst(text):
    """Lines may be separated by semicolons."""
    return Fst.from_text(text.replace("; ", "\n"))


def format_fst(fst):
    return "; ".join(" ".join(line.split()) for line in fst.to_text().splitlines())


def make_random_fst(seed, num_states=5, is_acceptor=False, costs=(0, 0.5, 1, 2.25)):
    """The FST is cyclic, but its input epsilons lead to higher states, so an input has few paths."""
    rng = random.Random(seed)
    lines = []
    for source in range(num_states):
        for _ in range(rng.randint(1, 3)):
            dest = rng.randrange(num_states)
            ilabel = rng.choice((0, 1, 2) if dest > source else (1, 2))
            olabel = ilabel if is_acceptor else rng.choice((0, 0, 1, 2))
            lines.append(f"{source} {dest} {ilabel} {olabel} {rng.choice(costs)}")
    lines += [f"{state} {rng.choice(costs)}" for state in rng.sample(range(num_states), 2)]
    return make_fst("; ".join(lines))


class Relation:
    """An FST as Python values: `arcs` has each state's (ilabel, olabel, cost, dest) tuples."""

    def __init__(self, fst):
        self.arcs, self.finals = defaultdict(list), {}
        rows = [line.split() for line in fst.to_text().splitlines() if line]
        self.start = int(rows[0][0]) if rows else None
        for state, *fields in rows:
            if len(fields) > 1:
                cost = float(fields[3]) if len(fields) > 3 else 0
                self.arcs[int(state)].append((int(fields[1]), int(fields[2]), cost, int(fields[0])))
            elif (cost := float(fields[0]) if fields else 0) < math.inf:
                self.finals[int(state)] = cost

    def list_paths(self, inputs):
        """Returns the output and the cost of each successful path that reads `inputs`."""
        paths, pending = [], [(self.start, 0, (), 0)]
        while pending:
            state, position, outputs, cost = pending.pop()
            if position == len(inputs) and state in self.finals:
                paths.append((outputs, cost + self.finals[state]))
            for ilabel, olabel, arc_cost, dest in self.arcs.get(state, ()):
                if ilabel == 0 or inputs[position : position + 1] == (ilabel,):
                    pending.append(
                        (dest, position + (ilabel > 0), outputs + (olabel,) * (olabel > 0), cost + arc_cost)
                    )
        return paths


def sum_paths(paths, use_log):
    """Returns the total cost of each output."""
    costs = defaultdict(list)
    for outputs, cost in paths:
        costs[outputs].append(cost)
    return {
        outputs: -math.log(sum(math.exp(-cost) for cost in values)) if use_log else min(values)
        for outputs, values in costs.items()
    }


def assert_equivalent(actual, expected, use_log=False, tolerance=1e-3):
    relations = Relation(actual), Relation(expected)
    for inputs in INPUTS:
        actual_costs, expected_costs = (sum_paths(side.list_paths(inputs), use_log) for side in relations)
        assert actual_costs == pytest.approx(expected_costs, abs=tolerance), inputs
