"""The graph of a network, and the load-time rewriting that makes it faster to evaluate."""

import itertools
from typing import NamedTuple

from kaldilat.nnet3.descriptors import Append, Columns, Descriptor, Leaf, Sum, make_append
from kaldilat.nnet3.layers import Elementwise, Layer, Linear

FEATURES, IVECTOR, OUTPUT = "input", "ivector", "output"


class Node(NamedTuple):
    """With no layer, a node's value is its input. The network's own inputs are not nodes."""

    dim: int
    input: Descriptor
    layer: Layer | None = None


type Nodes = dict[str, Node]


class Group(NamedTuple):
    """One node, or all the nodes of one recurrence."""

    names: list[str]
    recurrent: bool


def sort_groups(nodes: Nodes) -> list[Group]:
    """Returns the strongly connected components in topological order."""
    bits = {name: 1 << index for index, name in enumerate(nodes)}
    edges = [
        (name, s.node) for name, node in nodes.items() for s in node.input.list_sources() if s.node in nodes
    ]
    upstream = dict.fromkeys(nodes, 0)
    previous = None
    while upstream != previous:
        previous = dict(upstream)
        for name, source in edges:
            upstream[name] |= upstream[source] | bits[source]
    groups: dict[int, Group] = {}
    for name, bit in bits.items():
        groups.setdefault(upstream[name] | bit, Group([], bool(upstream[name] & bit))).names.append(name)
    return [groups[key] for key in sorted(groups, key=int.bit_count)]


def simplify_nodes(nodes: Nodes) -> Nodes:
    """Returns an equivalent graph with fewer nodes, and minimal computation inside recurrences."""
    nodes = _fuse_nodes(nodes)
    recurrences = [group for group in sort_groups(nodes) if group.recurrent]
    for group in recurrences:
        for name in group.names:
            nodes |= _split_product(name, nodes[name], set(group.names))
    return _fuse_nodes(nodes) if recurrences else nodes


def _fuse_nodes(original: Nodes) -> Nodes:
    """Inlines nodes without a layer into their readers, and fuses consecutive element-wise layers."""
    nodes = dict(original)
    readers: dict[str, list[str]] = {name: [] for name in nodes}
    for name, node in nodes.items():
        for source in node.input.list_sources():
            readers.setdefault(source.node, []).append(name)
    for name in original:
        node, consumers = nodes[name], readers[name]
        if name == OUTPUT or name in consumers:
            continue
        merged = {reader: _inline_node(name, node, nodes[reader], len(consumers)) for reader in consumers}
        if all(merged.values()):
            nodes |= {reader: result for reader, result in merged.items() if result}
            del nodes[name]
            for source in node.input.list_sources():
                readers[source.node].remove(name)
                readers[source.node] += consumers
    return nodes


def _inline_node(name: str, node: Node, reader: Node, num_reads: int) -> Node | None:
    """Returns `reader` with `node` inlined, or None if that would duplicate computation."""
    inner = node.input
    if node.layer is None and isinstance(inner, Columns):

        def redirect_leaf(leaf: Leaf) -> Descriptor:
            if not (isinstance(leaf, Columns) and leaf.node == name):
                return leaf
            return Columns(inner.node, leaf.dim, inner.first + leaf.first, inner.scale * leaf.scale)

        return Node(reader.dim, reader.input.substitute(redirect_leaf), reader.layer)
    read = next(source for source in reader.input.list_sources() if source.node == name)
    if num_reads > 1 or read.dim != node.dim:
        return None
    if node.layer is None:
        scaled = inner.apply_scale(read.scale)
        return reader._replace(input=reader.input.substitute(lambda leaf: scaled if leaf is read else leaf))
    if reader.input is not read or read.scale != 1:
        return None
    if reader.layer is None:
        return node
    if isinstance(node.layer, Elementwise) and isinstance(reader.layer, Elementwise):
        fused = node.layer.fuse(reader.layer)
        return Node(reader.dim, inner, fused) if fused else None
    return None


def _split_product(name: str, node: Node, recurrence: set[str]) -> Nodes:
    """Hoists the input columns from outside `recurrence` into separate products over all frames."""
    if not (isinstance(node.layer, Linear) and isinstance(node.input, Append)):
        return {}
    products: Nodes = {}
    first = 0
    runs = itertools.groupby(node.input.parts, lambda p: any(s.node in recurrence for s in p.list_sources()))
    for _, run in runs:
        parts = make_append(list(run))
        weights = node.layer.weights[:, first : first + parts.dim]
        products[f"{name} (from column {first})"] = Node(node.dim, parts, Linear(weights))
        first += parts.dim
    return products | {name: Node(node.dim, Sum(*(Columns(product, node.dim) for product in products)))}
