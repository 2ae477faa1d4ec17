"""Reads the network and priors after the transition model, keeping only what the node `output` needs."""

import math
import re
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from kaldilat.core.errors import FormatError
from kaldilat.core.text import to_text
from kaldilat.formats.nnet3 import expressions
from kaldilat.formats.nnet3.collapsing import ComponentNode, collapse_components
from kaldilat.formats.nnet3.components import DISTRIBUTE, Component, build_component
from kaldilat.formats.nnet3.expressions import Expression, build_parts, parse_expression, parse_int
from kaldilat.formats.nnet3.fields import Fields
from kaldilat.formats.objects import ObjectReader
from kaldilat.nnet3.descriptors import Columns, Descriptor, make_append
from kaldilat.nnet3.layers import Elementwise
from kaldilat.nnet3.network import Network
from kaldilat.nnet3.nodes import FEATURES, IVECTOR, OUTPUT, Node, Nodes

MAX_NODES = 20_000
MAX_INPUT_DIM = 1 << 21
# The fields that each kind of node must have.
NODE_FIELDS = {
    "input-node": {"name", "dim"},
    "component-node": {"name", "component", "input"},
    "dim-range-node": {"name", "input-node", "dim-offset", "dim"},
    "output-node": {"name", "input"},
}

type Line = dict[str, str]


def parse_network(reader: ObjectReader) -> Network:
    """Reads the network after the token `<Nnet3>`. Its output has the log priors subtracted."""
    # Non-finite parameters are reported later, as non-finite scores.
    with np.errstate(all="ignore"):
        lines = {line["name"]: line for line in _read_node_lines(reader)}
        reader.expect_token("<NumComponents>")
        components = dict(_read_component(reader) for _ in range(reader.read_count()))
        reader.expect_token("</Nnet3>")
        # Kaldi also recomputes the contexts.
        for token in ("<LeftContext>", "<RightContext>"):
            reader.expect_token(token)
            reader.read_int()
        reader.expect_token("<Priors>")
        log_priors = np.log(np.array(reader.read_vector(), np.float32))
        try:
            return _NetworkBuilder(lines, components).build(log_priors)
        except RecursionError:
            raise FormatError("the network's descriptors are nested too deeply") from None


def _read_node_lines(reader: ObjectReader) -> Iterator[Line]:
    reader.source.read_line()
    while text := to_text(reader.source.read_line()).strip():
        kind, *rest = re.split(r"\s([\w-]+)=", text)
        line = dict(zip(rest[::2], map(str.strip, rest[1::2]), strict=True), kind=kind.strip())
        if not line.keys() >= NODE_FIELDS.get(line["kind"], {""}):
            raise FormatError(f"the network's line {text[:80]!r} does not describe a node")
        yield line


def _read_component(reader: ObjectReader) -> tuple[str, Fields]:
    reader.expect_token("<ComponentName>")
    name = reader.read_token()
    return name, _call_in_context(f"component {name}", lambda: Fields(reader))


def _call_in_context[T](context: str, function: Callable[[], T]) -> T:
    try:
        return function()
    except FormatError as error:
        raise error.with_context(context) from None


class _NetworkBuilder:
    """Builds nodes from the output backwards, with a copy of a node for each value of Kaldi's index `x`."""

    def __init__(self, lines: dict[str, Line], fields: dict[str, Fields]) -> None:
        self._lines = lines
        self._inputs = {
            name: _call_in_context(f"node {name}", partial(parse_expression, line["input"]))
            for name, line in lines.items()
            if "input" in line
        }
        self._nodes: dict[str, ComponentNode] = {}
        for name, line in lines.items():
            if line["kind"] == "component-node":
                if line["component"] not in fields:
                    raise FormatError(f"node {name}: there is no component {line['component'][:80]!r}")
                self._nodes[name] = ComponentNode(self._inputs[name], fields[line["component"]])
        _call_in_context("an affine component", partial(collapse_components, self._nodes))
        self._components: dict[str, Component] = {}
        self._pending: list[tuple[str, int]] = []

    def build(self, log_priors: np.ndarray) -> Network:
        for name, kind in ((FEATURES, "input-node"), (OUTPUT, "output-node")):
            if self._lines.get(name, {}).get("kind") != kind:
                raise FormatError(f"the network has no {kind} named {name}")
        output = _call_in_context(f"node {OUTPUT}", lambda: self._build_descriptor(self._inputs[OUTPUT], x=0))
        if len(log_priors) not in (0, output.dim):
            raise FormatError(f"there are {len(log_priors)} priors for {output.dim} outputs")
        priors = Elementwise(output.dim, shift=-log_priors) if len(log_priors) else None
        chains = {(OUTPUT, 0): {OUTPUT: Node(output.dim, output, priors)}}
        while self._pending:
            if (key := self._pending.pop()) not in chains:
                chains[key] = _call_in_context(f"node {key[0]}", lambda: self._build_chain(*key))
            if len(chains) > MAX_NODES:
                raise FormatError(f"the network has more than {MAX_NODES} nodes")
        line_index = {name: index for index, name in enumerate(self._lines)}
        in_order = sorted(chains, key=lambda key: line_index[key[0]])
        has_ivector = self._lines.get(IVECTOR, {}).get("kind") == "input-node"
        return Network(
            {name: node for key in in_order for name, node in chains[key].items()},
            feature_dim=self._resolve_node(FEATURES, 0).dim,
            ivector_dim=self._resolve_node(IVECTOR, 0).dim if has_ivector else 0,
            modulus=math.lcm(*map(expressions.compute_modulus, self._inputs.values())),
        )

    def _build_descriptor(self, expression: Expression, x: int) -> Descriptor:
        return make_append(build_parts(expression, x, self._resolve_node))

    def _resolve_node(self, name: str, x: int, in_range: bool = False) -> Columns:
        line = self._lines.get(name, {"kind": ""})
        if line["kind"] == "input-node":
            return Columns(_format_node_name(name, x), parse_int(line["dim"], minimum=1))
        if line["kind"] == "component-node":
            self._pending.append((name, x))
            return Columns(_format_node_name(name, x), self._get_component(name).sublayers[-1].dim)
        if line["kind"] != "dim-range-node" or in_range:
            raise FormatError(f"it reads {name[:80]!r}, which is not a node that it can read")
        source = self._resolve_node(line["input-node"], x, in_range=True)
        first, dim = parse_int(line["dim-offset"], minimum=0), parse_int(line["dim"], minimum=1)
        if first + dim > source.dim:
            raise FormatError(f"the range {name} ends at {first + dim}, past its node's {source.dim} columns")
        return Columns(source.node, dim, first)

    def _get_component(self, name: str) -> Component:
        if name not in self._components:
            fields = self._nodes[name].fields
            context = f"{fields.kind} {self._lines[name]['component']}"
            self._components[name] = _call_in_context(context, partial(build_component, fields))
        return self._components[name]

    def _build_chain(self, name: str, x: int) -> Nodes:
        """Returns a component's input node and a node for each sublayer. The last is called `name`."""
        expression, fields = self._nodes[name]
        input_dim, sublayers = self._get_component(name)
        dim, is_distribute = sublayers[0].dim, fields.kind == DISTRIBUTE
        input_x, block = divmod(x, input_dim // dim) if is_distribute else (x, 0)
        node_name = _format_node_name(name, x)
        previous = Columns(f"{node_name} (input)", dim if is_distribute else input_dim, block * dim)
        nodes = {}
        if input_dim:
            descriptor = self._build_descriptor(expression, input_x)
            if descriptor.dim != input_dim:
                raise FormatError(f"its input has {descriptor.dim} dimensions, expected {input_dim}")
            nodes[previous.node] = Node(input_dim, descriptor)
        for index, sublayer in enumerate(sublayers, 1):
            node = Node(sublayer.dim, sublayer.make_input(previous), sublayer.layer)
            if node.input.dim > MAX_INPUT_DIM:
                raise FormatError(f"its spliced input has more than {MAX_INPUT_DIM} dimensions")
            previous = Columns(
                node_name if index == len(sublayers) else f"{node_name} ({index})", sublayer.dim
            )
            nodes[previous.node] = node
        return nodes


def _format_node_name(name: str, x: int) -> str:
    return f"{name} (x={x})" if x else name
