"""Restricts the last layers of a network to some of its outputs, such as the pdfs of a training graph."""

from collections import Counter

import numpy as np

from kaldilat.nnet3.descriptors import Columns, Positions
from kaldilat.nnet3.layers import Elementwise, Layer, Linear, MaxPool
from kaldilat.nnet3.nodes import OUTPUT, Nodes

# By node: the dimension and the layer that replace its own.
type Replacements = dict[str, tuple[int, Layer]]


class OutputSelector:
    """Finds the last matrix product, if only element-wise layers and pooling lie between it and the output.

    After a softmax, every output depends on all the rows of the weights, so none can be omitted.
    """

    def __init__(self, nodes: Nodes) -> None:
        self._layers: dict[str, Linear | Elementwise | MaxPool] = {}
        num_reads = Counter(source.node for node in nodes.values() for source in node.input.list_sources())
        name = OUTPUT
        while isinstance(layer := nodes[name].layer, Linear | Elementwise | MaxPool):
            self._layers[name] = layer
            if isinstance(layer, Linear):
                return
            source = nodes[name].input
            if not (isinstance(source, Columns) and source.node in nodes and num_reads[source.node] == 1):
                break
            if (source.dim, source.scale) != (nodes[source.node].dim, 1):
                break
            name = source.node
        self._layers.clear()

    @property
    def can_select(self) -> bool:
        return bool(self._layers)

    def select_outputs(self, columns: Positions) -> Replacements:
        """Returns the layers with which the output has only `columns`. It requires `can_select`."""
        replacements: Replacements = {}
        for name, layer in self._layers.items():
            dim = len(columns)
            if isinstance(layer, Linear):
                replacements[name] = dim, Linear(layer.weights[columns])
            elif isinstance(layer, Elementwise):
                replacements[name] = dim, Elementwise(dim, *layer.parameters[:, columns])
            else:
                columns = layer.members[:, columns].ravel()
                replacements[name] = dim, MaxPool(np.arange(len(columns)).reshape(-1, dim))
        return replacements
