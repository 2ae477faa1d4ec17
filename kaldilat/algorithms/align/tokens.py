"""Word alignment of a CTC lattice, whose ids are tokens, one per frame.

Words end at the tokens' boundary markers or, with a lexicon, where a pronunciation ends.
"""

import cython
from cython.cimports.kaldilat.algorithms.align.node import HIDDEN_PARTIAL, HIDDEN_SILENCE
from cython.cimports.kaldilat.algorithms.align.pending import PendingGraph, finalize_labels
from cython.cimports.kaldilat.core.arc import EPSILON, is_final, make_final_weight
from cython.cimports.kaldilat.core.containers import IndexMap
from cython.cimports.kaldilat.core.entries import ABSENT
from cython.cimports.kaldilat.core.lattice import Lattice
from cython.cimports.kaldilat.hmm.lexicon import Lexicon
from cython.cimports.libcpp.vector import vector

from kaldilat.algorithms.align.pending import prepare_lattice
from kaldilat.core.errors import LatticeError
from kaldilat.core.stdlib import Iterable, Sequence
from kaldilat.runtime.result import NO_PATH, LatticeResult

# Bits of a token's role. The blank has none, and a word delimiter only STARTS_WORD.
HAS_TEXT = cython.declare(cython.int, 1)
STARTS_WORD = cython.declare(cython.int, 2)
ENDS_WORD = cython.declare(cython.int, 4)


def encode_role(*, has_text: bool, starts_word: bool = False, ends_word: bool = False) -> int:
    return HAS_TEXT * has_text | STARTS_WORD * starts_word | ENDS_WORD * ends_word


def align_tokens(
    lattice: Lattice, roles: bytes, lexicon: Lexicon | None, token_letters: Sequence[Sequence[int]] = ()
) -> LatticeResult:
    """Returns the paths of the acyclic `lattice`, sorted, with one word or one pause on each arc.

    A word spans its first to its last token. `roles` is indexed by label. Paths that do not match `lexicon`
    are dropped. Its entries are labels or, if `token_letters` gives each label's letters, letters; then paths
    with a word without tokens are dropped too. The result is empty if the search stops at a limit.
    """
    prepared: Lattice = prepare_lattice(lattice)
    if prepared.num_states == 0:
        return LatticeResult(Lattice(), NO_PATH)
    num_labels: cython.int = len(roles)
    for arc in prepared.arcs:
        for label in prepared.ids[arc.first_id : arc.first_id + arc.num_ids]:
            if not 0 < label < num_labels:
                raise LatticeError(f"the lattice has the token label {label}, expected 1 to {num_labels - 1}")
    graph = PendingGraph(prepared)
    aligner = _TokenAligner(graph, roles, lexicon, token_letters)
    with cython.nogil:
        while graph.has_next():
            aligner.visit_node(graph.pop_node())
    warning = "" if graph.error_node == ABSENT else "the tokens do not mark as many words as the graph wrote"
    if not graph.unvisited.empty():
        return LatticeResult(Lattice(), graph.add_stop_reason(warning))
    return LatticeResult(finalize_labels(graph.builder.to_lattice(0, compact=True, ids_of=None)), warning)


def count_pause_arcs(
    lattice: Lattice, pause_labels: Iterable[int], *, allow_partial_word: cython.bint = False
) -> int | None:
    """Returns the number of pauses in the compact `lattice`, or None if an arc is neither word nor pause.

    A pause has only `pause_labels`, and a word starts and ends with other labels. Empty `pause_labels`
    default to the labels on the epsilon arcs. With `allow_partial_word`, the last arc of a path may be a word
    that ends in blanks, or have tokens but no word.
    """
    pauses = IndexMap()
    for pause_label in pause_labels:
        pauses.put(pause_label, 0)
    has_pause_labels: cython.bint = pauses.count > 0
    pause_count: cython.int = 0
    for arc in lattice.arcs:
        if arc.word == EPSILON and arc.num_ids:
            pause_count += 1
            if allow_partial_word and _has_no_arcs(lattice, arc.dest):
                continue
            previous: cython.int = EPSILON
            for label in lattice.ids[arc.first_id : arc.first_id + arc.num_ids]:
                if label != previous and pauses.get(label) == ABSENT:
                    if has_pause_labels:
                        return None
                    pauses.put(label, 0)
                previous = label
    for arc in lattice.arcs:
        if arc.word != EPSILON and (
            arc.num_ids == 0
            or pauses.get(lattice.ids[arc.first_id]) != ABSENT
            or (
                pauses.get(lattice.ids[arc.first_id + arc.num_ids - 1]) != ABSENT
                and not (allow_partial_word and _has_no_arcs(lattice, arc.dest))
            )
        ):
            return None
    for weight in lattice.finals:
        if is_final(weight) and weight.num_ids:
            return None
    return pause_count


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _has_no_arcs(lattice: Lattice, state: cython.int) -> cython.bint:
    return lattice.first_arc[state] == lattice.first_arc[state + 1]


def list_words(lattice: Lattice) -> list[int]:
    return sorted({arc.word for arc in lattice.arcs if arc.word != EPSILON})


@cython.final
@cython.cclass
class _TokenAligner:
    graph: PendingGraph
    roles: vector[cython.int]
    lexicon: Lexicon | None
    # The letters of label `n` are `letters[first_letter[n]:first_letter[n + 1]]`.
    letters: vector[cython.int]
    first_letter: vector[cython.int]
    requires_tokens: cython.bint
    # Where the first pending word may end, in frames.
    ends: vector[cython.int]

    def __init__(
        self,
        graph: PendingGraph,
        roles: bytes,
        lexicon: Lexicon | None,
        token_letters: Sequence[Sequence[int]],
    ) -> None:
        self.graph = graph
        self.lexicon = lexicon
        for bits in roles:
            self.roles.push_back(bits)
        self.first_letter.push_back(0)
        self.requires_tokens = len(token_letters) > 0
        for label in range(len(roles)):
            for letter in token_letters[label] if self.requires_tokens else (label,):
                self.letters.push_back(letter)
            self.first_letter.push_back(self.letters.size())

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def visit_node(self, node_id: cython.int) -> cython.int:
        """Emits a pause or a word once the following frames show where it ends; otherwise reads arcs."""
        node = self.graph.nodes[node_id]
        at_end = is_final(self.graph.lattice.finals[node.state])
        ids = self.graph.builder.ids.data() + node.first_id
        pause_length: cython.int = 0
        while pause_length < node.num_ids and not self.roles[ids[pause_length]] & HAS_TEXT:
            pause_length += 1
        if pause_length and (pause_length < node.num_ids or at_end):
            return self.graph.emit_arc(node_id, HIDDEN_SILENCE, pause_length, num_words=0, tag=0)
        if pause_length < node.num_ids and (node.num_words or at_end):
            word = self.graph.words[node.first_word] if node.num_words else EPSILON
            if self.find_ends(word, ids, node.num_ids) or at_end:
                if word == EPSILON and not self.ends.empty():
                    self.graph.record_error(node_id, is_mismatch=True)
                for end in self.ends:
                    self.graph.emit_arc(node_id, word or HIDDEN_PARTIAL, end, word != EPSILON, tag=0)
                return 0
        elif at_end and node.num_words:
            if self.requires_tokens:
                return 0
            self.graph.record_error(node_id, is_mismatch=False)
            return self.graph.emit_arc(
                node_id, self.graph.words[node.first_word], num_ids=0, num_words=1, tag=0
            )
        elif at_end:
            self.graph.builder.set_final(node_id, make_final_weight(graph=0, acoustic=0))
        return self.graph.read_arcs(node_id)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def find_ends(self, word: cython.int, ids: cython.p_int, count: cython.int) -> cython.int:
        """Fills `ends`, and returns whether more frames would leave it unchanged."""
        self.ends.clear()
        if self.lexicon is None:
            return self.find_marked_end(ids, count)
        trie_node = self.lexicon.find_root(word)
        frame: cython.int = 0
        while frame < count and trie_node != ABSENT:
            token = ids[frame]
            while frame < count and ids[frame] == token:
                frame += 1
            if self.roles[token] & HAS_TEXT:
                for index in range(self.first_letter[token], self.first_letter[token + 1]):
                    if trie_node != ABSENT:
                        trie_node = self.lexicon.find_child(trie_node, self.letters[index])
                if trie_node != ABSENT and self.lexicon.outputs[trie_node] != ABSENT:
                    self.ends.push_back(frame)
        return trie_node == ABSENT

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def find_marked_end(self, ids: cython.p_int, count: cython.int) -> cython.int:
        self.ends.push_back(1)
        for frame in range(1, count):
            bits = self.roles[ids[frame]]
            if ids[frame] != ids[frame - 1] and (
                bits & STARTS_WORD or self.roles[ids[frame - 1]] & ENDS_WORD
            ):
                return True
            if bits & HAS_TEXT:
                self.ends[0] = frame + 1
        return False
