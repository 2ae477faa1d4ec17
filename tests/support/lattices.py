"""Lattices from text, random lattices, and brute-force enumeration of their paths."""

import io
import random
from typing import NamedTuple

from kaldilat.formats.fst import FST
from kaldilat.formats.lattice import LATTICE
from kaldilat.formats.source import Source


class Path(NamedTuple):
    words: tuple
    ids: tuple
    graph: float
    acoustic: float

    @property
    def cost(self):
        return self.graph + self.acoustic


def make_source(data):
    data = data.encode() if isinstance(data, str) else data
    return Source(io.BytesIO(data), len(data))


def _format_entry(text):
    """Formats `text`, whose lines end in newlines or semicolons, as the value of a text archive entry."""
    lines = [line.strip() for line in text.replace(";", "\n").splitlines()]
    return "\n" + "".join(f"{line}\n" for line in lines if line) + "\n"


def parse_lattice(text):
    """Parses Kaldi's text format, as in `parse_lattice("0 1 7 1,2,3_4; 1")`."""
    return LATTICE.read(make_source(_format_entry(text)))


def parse_fst(text):
    return FST.read(make_source(_format_entry(text)))


def format_archive(**entries):
    """Returns a text archive with one lattice or FST for each keyword argument."""
    return "".join(f"{key} {_format_entry(text)}" for key, text in entries.items())


def format_lattice(lattice):
    """Returns the text that `parse_lattice` reads."""
    return "; ".join(LATTICE.encode(lattice, False).decode().strip().replace("\t", " ").splitlines())


def read_archive(data):
    """Returns the lattices in the archive `data`, by key."""
    source = make_source(data)
    lattices = {}
    while key := source.read_token():
        source.skip(b" ")
        lattices[key.decode()] = LATTICE.read(source)
    return lattices


def list_arcs(lattice):
    """Returns the (dest, Path) arcs of each state. A final weight has the destination None."""
    arcs = {state: [] for state in range(lattice.num_states)}
    for line in filter(None, format_lattice(lattice).split("; ")):
        fields = line.split()
        graph, acoustic, ids = ([*fields.pop().split(","), ""] if "," in fields[-1] else ["0", "0", ""])[:3]
        source, *rest = map(int, fields)
        ids = tuple(rest[1:2] if len(rest) == 3 else map(int, filter(None, ids.split("_"))))
        arc = Path(tuple(filter(None, rest[-1:])), tuple(filter(None, ids)), float(graph), float(acoustic))
        if arc.graph != float("inf"):
            arcs[source].append((rest[0] if rest else None, arc))
    return arcs


def list_all_paths(lattice):
    """Returns every complete path of an acyclic lattice, sorted."""
    arcs = list_arcs(lattice)
    paths = []
    stack = [(lattice.start, Path((), (), 0, 0))] if lattice.num_states else []
    while stack:
        state, path = stack.pop()
        for dest, arc in arcs[state]:
            extended = Path(*(before + after for before, after in zip(path, arc, strict=True)))
            if dest is None:
                paths.append(extended)
            else:
                stack.append((dest, extended))
    return sorted(paths)


def make_random_lattice(seed, *, num_words=3, num_ids=4, shuffled=True, timed=False):
    """Returns a small acyclic compact lattice with epsilons, ties and dead ends.

    Costs are multiples of 0.25, so sums are exact. With `timed`, all paths to a state have the same length.
    """
    rng = random.Random(seed)
    num_states = rng.randint(1, 8)
    state_ids = rng.sample(range(num_states), num_states) if shuffled else list(range(num_states))
    times = [0, *sorted(rng.randint(1, 9) for _ in range(num_states - 1))]

    def make_weight(num_frames):
        ids = "_".join(
            str(rng.randint(1, num_ids)) for _ in range(num_frames if timed else rng.randint(0, 3))
        )
        return f"{rng.randint(-2, 8) / 4},{rng.randint(-2, 8) / 4},{ids}"

    lines = []
    for state in range(num_states):
        for _ in range(rng.randint(0 if state else 1, 4) if state < num_states - 1 else 0):
            dest = rng.randint(state + 1, min(state + 3, num_states - 1))
            word = rng.randint(0, num_words)
            lines.append(
                f"{state_ids[state]} {state_ids[dest]} {word} {make_weight(times[dest] - times[state])}"
            )
        if state == num_states - 1 or rng.random() < 0.2:
            lines.append(f"{state_ids[state]} {make_weight(times[-1] + seed % 2 - times[state])}")
    return parse_lattice("\n".join(lines))


SEEDS = range(150)


def list_best_paths(lattice):
    """Returns the best path of each word sequence, sorted."""
    best = {}
    for path in sorted(list_all_paths(lattice), key=_get_sort_key):
        best.setdefault(path.words, path)
    return sorted(best.values())


def make_exponential_lattice(depth):
    """Returns a lattice whose determinization has a number of states exponential in `depth`."""
    lines = [f"{state} {state + 1} {word} 0,0,1" for state in range(2 * depth) for word in (1, 2)]
    for state in range(depth):
        branch = 2 * depth + 1 + state * 2 * depth
        lines.append(f"{state} {branch} 1 0.01,0,2")
        length = 2 * depth - state - 1
        lines += [f"{branch + i} {branch + i + 1} {word} 0,0,3" for i in range(length) for word in (1, 2)]
        lines.append(f"{branch + length}")
    return parse_lattice("\n".join([*lines, str(2 * depth)]))


def _get_sort_key(path):
    """Returns Kaldi's sort key: total cost, graph cost, the shorter string, the larger string."""
    return path.cost, path.graph, len(path.ids), [-transition_id for transition_id in path.ids]
