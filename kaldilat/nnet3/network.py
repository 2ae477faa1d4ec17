"""A simplified network, with the context and other properties that follow from its graph."""

from collections.abc import Sequence

import numpy as np

from kaldilat.core.errors import FormatError
from kaldilat.nnet3.chunking import MAX_CONTEXT
from kaldilat.nnet3.descriptors import AtTime, Failover, Mask, Offset, Timeline
from kaldilat.nnet3.nodes import FEATURES, IVECTOR, OUTPUT, Nodes, simplify_nodes, sort_groups

# Kaldi looks for the context in windows of up to this many frames.
CONTEXT_WINDOW = 640


class Network:
    """A thread-safe network. Shifting the input by `modulus` frames shifts the output by as many."""

    def __init__(self, nodes: Nodes, *, feature_dim: int, ivector_dim: int, modulus: int) -> None:
        self.feature_dim = feature_dim
        self.ivector_dim = ivector_dim
        self.modulus = modulus
        self.nodes = simplify_nodes(nodes)
        self.groups = sort_groups(self.nodes)
        self.output_dim = self.nodes[OUTPUT].dim
        self.is_recurrent = any(group.recurrent for group in self.groups)
        parts = [part for node in self.nodes.values() for part in node.input.walk()]
        sources = {source.node for node in self.nodes.values() for source in node.input.list_sources()}
        self.inputs = sources - self.nodes.keys()
        fixed = {source.node for part in parts if isinstance(part, AtTime) for source in part.list_sources()}
        self.reads_fixed_time = not fixed <= {IVECTOR}
        # False if a frame's output is the same however the utterance is cut, given the same i-vector.
        self.depends_on_chunk = any(part.depends_on_chunk for part in parts) or self.reads_fixed_time
        # True if a Failover reads other frames near the edges than elsewhere.
        self.has_fallback = any(isinstance(p, Failover) and p.parts[1].list_sources() for p in parts)
        self.max_offset = sum(node.input.get_max_offset() for node in self.nodes.values())
        if max(self.max_offset, modulus) > MAX_CONTEXT:
            raise FormatError(f"the network's time offsets span more than the limit of {MAX_CONTEXT} frames")
        self.left_context, self.right_context = self._measure_context()

    def has_backward_recurrence(self) -> bool:
        """Returns whether a recurrence reads its own later frames, as in a bidirectional LSTM."""
        return any(
            type(part) is Offset and part.frames > 0 and any(s.node in names for s in part.list_sources())
            for names, _ in self.groups
            for name in names
            for part in self.nodes[name].input.walk()
        )

    def make_timeline(self, features: Sequence[range], ivectors: range) -> Timeline:
        """Returns a timeline for chunks with `features` and `ivectors` at these times, the inputs marked."""
        # A node may be defined `max_offset` frames from the input, and read as far again beyond that.
        margin = 2 * self.max_offset + 1
        origin = margin - min(ivectors.start, *(span.start for span in features))
        timeline = Timeline(len(features), origin + max(span.stop for span in features) + margin, origin)
        timeline.defined = dict.fromkeys(self.inputs, np.zeros(timeline.size, np.bool_))
        timeline.defined[FEATURES] = timeline.make_mask(features)
        timeline.defined[IVECTOR] = timeline.make_mask([ivectors] * len(features))
        return timeline

    def mark_defined(self, timeline: Timeline) -> Mask:
        """Marks the positions at which each node is computable, and returns the output's mask."""
        defined, all_positions = timeline.defined, np.arange(timeline.size)
        defined |= dict.fromkeys(self.nodes, np.zeros(timeline.size, np.bool_))
        for group in self.groups:
            changed = True
            while changed:
                changed = False
                for name in group.names:
                    mask = self.nodes[name].input.is_defined(timeline, all_positions)
                    changed |= group.recurrent and not np.array_equal(mask, defined[name])
                    defined[name] = mask
        return defined[OUTPUT]

    def _measure_context(self) -> tuple[int, int]:
        """Returns the left and right context that an output requires, maximized over shifts."""
        left = right = 0
        for shift in range(self.modulus):
            window = range(shift, shift + CONTEXT_WINDOW)
            timeline = self.make_timeline([window], ivectors=range(shift - self.modulus, window.stop))
            defined = self.mark_defined(timeline)[timeline.defined[FEATURES]].tolist()
            if True not in defined:
                raise FormatError(f"the network's output cannot be computed from {CONTEXT_WINDOW} frames")
            first = defined.index(True)
            left, right = max(left, first), max(right, CONTEXT_WINDOW - [*defined, False].index(False, first))
        return left, right
