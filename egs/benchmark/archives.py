"""An independent reader of binary lattice archives, so that outputs are not judged by the code under test."""

import mmap
import struct
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple


class Arc(NamedTuple):
    """A final weight is an arc to state -1."""

    word: int
    dest: int
    graph: float
    acoustic: float
    ids: bytes


@dataclass
class Lattice:
    start: int
    states: list[list[Arc]]
    num_bytes: int

    def compute_topological_order(self) -> list[int]:
        in_degrees = [0] * (len(self.states) + 1)
        for arcs in self.states:
            for arc in arcs:
                in_degrees[arc.dest] += 1
        order = [state for state in range(len(self.states)) if not in_degrees[state]]
        for state in order:
            for arc in self.states[state]:
                in_degrees[arc.dest] -= 1
                if arc.dest >= 0 and not in_degrees[arc.dest]:
                    order.append(arc.dest)
        return order


def read_lattices(path: Path) -> Iterator[tuple[bytes, Lattice]]:
    if path.stat().st_size == 0:
        return
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        while data.tell() < len(data):
            key = data.read(data.find(b" ") + 1 - data.tell())[:-1]
            yield key, _read_lattice(data)


def _unpack(data: mmap.mmap, layout: str) -> tuple:
    return struct.unpack(layout, data.read(struct.calcsize(layout)))


def _read_lattice(data: mmap.mmap) -> Lattice:
    origin = data.tell()
    *_, name_length = _unpack(data, "<ii6si")
    compact = data.read(name_length).startswith(b"compact")
    *_, start, num_states, _ = _unpack(data, "<iiQqqq")
    states = []
    for _ in range(num_states):
        final = Arc(0, -1, *_unpack(data, "<ff"), data.read(4 * _unpack(data, "<i")[0]) if compact else b"")
        arcs = [_read_arc(data, compact) for _ in range(_unpack(data, "<q")[0])]
        states.append([*arcs, final] if final.graph != float("inf") else arcs)
    return Lattice(start, states, data.tell() - origin)


def _read_arc(data: mmap.mmap, compact: bool) -> Arc:
    label, word, graph, acoustic, last = struct.unpack("<4siffi", data.read(20))
    if not compact:
        return Arc(word, last, graph, acoustic, label if any(label) else b"")
    ids = data.read(4 * last)
    return Arc(word, int.from_bytes(data.read(4), "little"), graph, acoustic, ids)
