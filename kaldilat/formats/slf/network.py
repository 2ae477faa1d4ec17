"""Validates the nodes and links of an SLF lattice against its header, and converts them to a lattice."""

import cython
from cython.cimports.kaldilat.core.arc import EPSILON, make_final_weight
from cython.cimports.kaldilat.core.containers import Heap
from cython.cimports.kaldilat.core.lattice import Lattice, LatticeBuilder
from cython.cimports.kaldilat.formats.slf.records import UNSET, Link, Node
from cython.cimports.libc.math import INFINITY, log, rint
from cython.cimports.libcpp.vector import vector

from kaldilat.core.errors import FormatError
from kaldilat.core.stdlib import Sequence
from kaldilat.core.super_final import remove_super_final
from kaldilat.core.topology import sort_depth_first
from kaldilat.formats.slf.header import Header, SlfOptions
from kaldilat.runtime.reporter import format_parameter, warn

# A lattice measures time by its transition-ids. SLF has none, so each frame gets this one.
PLACEHOLDER_ID = cython.declare(cython.int, 1)
MAX_FRAMES = cython.declare(cython.int, 10_000_000)
MAX_IDS = cython.declare(cython.int, 250_000_000)
# A posterior that was rounded to zero keeps its link.
MIN_POSTERIOR = cython.declare(cython.double, 1e-300)
# In seconds. Sphinx4 estimates each word's start independently, so a link may end a little before it starts.
MAX_TIME_REVERSAL = 0.25


def _make_times_error(cause: str) -> FormatError:
    return FormatError(f"{cause}; {format_parameter('times', False)} ignores the times")


@cython.final
@cython.cclass
class Network:
    nodes: vector[Node]
    links: vector[Link]
    has_language_scores: cython.bint
    builder: LatticeBuilder
    frames: vector[cython.int]
    num_ids: cython.longlong

    @cython.cfunc
    def to_lattice(self, header: Header, options: SlfOptions) -> Lattice:
        self._check_links(header.num_links)
        self._order_nodes(header.num_nodes)
        if self.nodes.empty():
            return Lattice()
        start: cython.int = self._find_terminals(header.start, is_start=True)[0]
        ends = self._find_terminals(header.end, is_start=False)
        words_first: cython.bint = options.words_start_at_nodes(header)
        self._move_labels_to_links(words_first)
        if not self.has_language_scores and not self._convert_posteriors(options.posterior_scale):
            warn("the p= fields are not posteriors and there is no l=, so only acoustic scores are read")
        self.frames.resize(self.nodes.size())
        if options.frame_shift and self._repair_times(MAX_TIME_REVERSAL / header.time_scale):
            self._compute_frames(header.time_scale / options.frame_shift)
        self.builder = LatticeBuilder()
        # State 0 and the last one carry the words and scores of the start and end nodes themselves.
        self.builder.add_states(self.nodes.size() + 2)
        start_link = _make_link(self.nodes[start], source=-1, dest=start)
        if words_first:
            start_link.word = EPSILON
        if start_link.word or start_link.graph or start_link.acoustic or self.frames[start]:
            self._add_arc(start_link, self.frames[start])
            start = start_link.source
        for link in self.links:
            self._add_arc(link, self.frames[link.dest] - self.frames[link.source])
        for end in ends:
            end_link = _make_link(self.nodes[end], source=end, dest=self.nodes.size())
            if words_first and end_link.word:
                end_link.graph = end_link.acoustic = 0
                self._add_arc(end_link, num_frames=0)
                end = end_link.dest
            self.builder.set_final(end + 1, make_final_weight(graph=0, acoustic=0))
        lattice: Lattice = remove_super_final(self.builder.to_lattice(start + 1, compact=True, ids_of=None))
        return lattice if lattice.top_sorted else sort_depth_first(lattice)

    @cython.cfunc
    @cython.exceptval(-1)
    def _check_links(self, count: cython.int) -> cython.int:
        if self.links.size() != cython.cast(cython.size_t, count):
            raise FormatError(f"L={count}, but there are {self.links.size()} links; is the file truncated?")
        seen = vector[cython.char]()
        seen.resize(count)
        for link in self.links:
            if seen[link.id]:
                raise FormatError(f"link {link.id} is defined twice")
            seen[link.id] = True
        return 0

    @cython.cfunc
    @cython.exceptval(-1)
    def _order_nodes(self, count: cython.int) -> cython.int:
        """Sorts the nodes by id. A file may omit all of its node lines."""
        size: cython.size_t = count
        if self.nodes.size() != size and (not self.nodes.empty() or size > 2 * self.links.size() + 1):
            raise FormatError(f"N={count}, but there are {self.nodes.size()} nodes; is the file truncated?")
        ordered = vector[Node]()
        ordered.resize(size, Node(id=UNSET, word=EPSILON, graph=0, acoustic=0, time=UNSET))
        for node in self.nodes:
            if ordered[node.id].id != UNSET:
                raise FormatError(f"node {node.id} is defined twice")
            ordered[node.id] = node
        self.nodes.swap(ordered)
        return 0

    @cython.cfunc
    @cython.exceptval(-1)
    def _move_labels_to_links(self, words_first: cython.bint) -> cython.int:
        """Gives each link the scores of the node that it enters, and the word that is spoken along it."""
        for index in range(self.links.size()):
            link = cython.address(self.links[index])
            if link[0].word == UNSET:
                link[0].word = self.nodes[link[0].source if words_first else link[0].dest].word
            link[0].graph += self.nodes[link[0].dest].graph
            link[0].acoustic += self.nodes[link[0].dest].acoustic
        return 0

    @cython.cfunc
    @cython.exceptval(-1)
    def _convert_posteriors(self, acoustic_scale: cython.double) -> cython.int:
        """Sets each link's cost at `acoustic_scale` to -log(its posterior / its source node's posterior).

        Forward-backward then reproduces the file's posteriors. Returns false if they are not posteriors:
        PocketSphinx writes p=1 on every link when it has not computed them.
        """
        totals = vector[cython.double]()
        totals.resize(self.nodes.size())
        num_posteriors: cython.size_t = 0
        for link in self.links:
            if link.posterior >= 0:
                totals[link.source] += max(link.posterior, MIN_POSTERIOR)
                num_posteriors += 1
        max_total: cython.double = 0
        for total in totals:
            max_total = max(max_total, total)
        if num_posteriors < self.links.size() or not 0.01 < max_total < 1.1:
            return num_posteriors == 0
        for index in range(self.links.size()):
            link = self.links[index]
            if link.acoustic != INFINITY:
                cost: cython.double = log(totals[link.source]) - log(max(link.posterior, MIN_POSTERIOR))
                self.links[index].graph = cost - acoustic_scale * link.acoustic
                self.links[index].acoustic = link.acoustic if acoustic_scale else 0
        return True

    @cython.cfunc
    def _find_terminals(self, declared: cython.int, is_start: cython.bint) -> Sequence[int]:
        """Returns the `declared` start or end node, or else the nodes without incoming or outgoing links.

        TheanoLM allows several ends. They must share their time, or some might be dead ends.
        """
        name = "start" if is_start else "end"
        count: cython.int = self.nodes.size()
        if declared >= count:
            raise FormatError(f"{name}={declared}, expected less than N={count}")
        if declared != UNSET or count == 1:
            return [max(declared, 0)]
        is_candidate = vector[cython.char]()
        is_candidate.resize(count)
        for link in self.links:
            is_candidate[link.source if is_start else link.dest] = True
        for link in self.links:
            is_candidate[link.dest if is_start else link.source] = False
        candidates = [node for node in range(count) if is_candidate[node]]
        if len(candidates if is_start else {self.nodes[node].time for node in candidates}) != 1:
            raise FormatError(f"{len(candidates)} nodes could be the {name}; set {name}= in the header")
        return candidates

    @cython.cfunc
    @cython.exceptval(-1)
    def _repair_times(self, tolerance: cython.double) -> cython.int:
        """Returns whether there are times. SRILM gives none to the nodes that it adds without a word."""
        is_timed: cython.bint = False
        for node in self.nodes:
            is_timed |= node.time > 0
        if not is_timed:
            return False
        is_monotonic: cython.bint = True
        for link in self.links:
            start, end = self.nodes[link.source].time, self.nodes[link.dest].time
            if end == UNSET and link.word != EPSILON:
                raise _make_times_error(f"node {link.dest} has no time, though others do")
            if end != UNSET and start - end > tolerance:
                raise _make_times_error(f"link {link.id} runs from t={start:g} back to t={end:g}")
            is_monotonic &= start <= end
        if not is_monotonic:
            self._propagate_times()
        return True

    @cython.cfunc
    @cython.exceptval(-1)
    def _propagate_times(self) -> cython.int:
        """Raises each node's time to that of its latest ancestor. Latest first, no node is updated twice."""
        last_link = vector[cython.int]()
        previous_link = vector[cython.int]()
        last_link.resize(self.nodes.size(), UNSET)
        for link in self.links:
            previous_link.push_back(last_link[link.source])
            last_link[link.source] = previous_link.size() - 1
        queue = Heap()
        for node in self.nodes:
            queue.push(-node.time, node.id)
        while not queue.entries.empty():
            node = self.nodes[queue.pop().item]
            index = last_link[node.id]
            while index != UNSET:
                dest = self.links[index].dest
                if self.nodes[dest].time < node.time:
                    self.nodes[dest].time = node.time
                    queue.push(-node.time, dest)
                index = previous_link[index]
        return 0

    @cython.cfunc
    @cython.exceptval(-1)
    def _compute_frames(self, frames_per_unit: cython.double) -> cython.int:
        for node in self.nodes:
            if not node.time * frames_per_unit <= MAX_FRAMES:
                raise FormatError(f"node {node.id} has t={node.time:g}; the limit is {MAX_FRAMES:,} frames")
            if node.time > 0:
                self.frames[node.id] = cython.cast(cython.int, rint(node.time * frames_per_unit))
        return 0

    @cython.cfunc
    @cython.exceptval(-1)
    def _add_arc(self, link: Link, num_frames: cython.int) -> cython.int:
        """Adds `link` as an arc. All arcs share one array of placeholder transition-ids."""
        self.num_ids += num_frames
        if self.num_ids > MAX_IDS:
            raise _make_times_error(f"the links last more than {MAX_IDS:,} frames together")
        if num_frames > cython.cast(cython.int, self.builder.ids.size()):
            self.builder.ids.resize(num_frames, PLACEHOLDER_ID)
        if link.graph == INFINITY or link.acoustic == INFINITY:
            return 0
        arc = make_final_weight(graph=link.graph, acoustic=link.acoustic)
        arc.word, arc.dest, arc.num_ids = link.word, link.dest + 1, num_frames
        return self.builder.add_arc(link.source + 1, arc)


@cython.cfunc
@cython.exceptval(check=False)
def _make_link(node: Node, source: cython.int, dest: cython.int) -> Link:
    return Link(0, source, dest, node.word, node.graph, node.acoustic, posterior=0)
