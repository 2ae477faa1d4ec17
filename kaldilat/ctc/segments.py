"""Splits a state-level CTC lattice at word ends, and recovers the text of out-of-vocabulary words.

From each word end, an A* search finds the best path to every later word end for every spelling. Its heuristic
is the exact backward cost, so it visits nothing outside the beam.
"""

import cython
from cython.cimports.kaldilat.algorithms.distance import BackwardCosts, ForwardCosts
from cython.cimports.kaldilat.core.arc import EPSILON, Arc, get_total_cost, is_final, make_final_weight
from cython.cimports.kaldilat.core.bits import pack_pair
from cython.cimports.kaldilat.core.containers import Heap, IndexMap, Trie
from cython.cimports.kaldilat.core.entries import ABSENT, EMPTY_STRING
from cython.cimports.kaldilat.core.lattice import Lattice, LatticeBuilder
from cython.cimports.kaldilat.core.matrix_view import MatrixView
from cython.cimports.kaldilat.core.times import StateTimes
from cython.cimports.libc.math import INFINITY
from cython.cimports.libcpp.vector import vector

from kaldilat.core.stdlib import Callable, NamedTuple, Sequence
from kaldilat.core.topology import top_sort

# The two passes round differently, which must not prune the best path at beam 0.
ROUNDING_TOLERANCE = cython.declare(cython.double, 1e-3)
# Of hypotheses that tie, those that have ended their word go first, and then the longest.
ENDED_BONUS = cython.declare(cython.double, 1e-6)
FRAME_BONUS = cython.declare(cython.double, 1e-9)
# In noise, any interval can be a word. So for each spelling allowed, the search from a word end gets this
# many hypotheses, plus twice as many as it took to find the best word.
EXTRA_HYPOTHESES = cython.declare(cython.int, 200)

# The lattice's `state` was reached from a word end. `word` is set once the next word has ended there.
Hypothesis = cython.struct(
    state=cython.int,
    word=cython.int,
    spelling=cython.int,
    last_token=cython.int,
    num_frames=cython.int,
    previous=cython.int,
    graph=cython.double,
    acoustic=cython.double,
)


class UnknownLabels(NamedTuple):
    """Consecutive output labels above those of the words. Any higher label is for the language model only.

    `first` and `last` enclose the tokens of an out-of-vocabulary word. `suffix` ends trailing punctuation.
    """

    first: int
    last: int
    suffix: int


@cython.final
@cython.cclass
class Alphabet:
    """The text of each token, by label. Read-only, so threads may share it."""

    num_tokens: cython.int
    has_punctuation: cython.bint
    is_punctuated: vector[cython.char]
    letters: vector[cython.int]
    first_letter: vector[cython.int]

    def __init__(self, texts: Sequence[bytes], punctuated_labels: Sequence[int]) -> None:
        self.num_tokens = len(texts)
        self.has_punctuation = len(punctuated_labels) > 0
        self.is_punctuated.resize(self.num_tokens + 1)
        for label in punctuated_labels:
            self.is_punctuated[label] = True
        self.first_letter.assign(cython.cast(cython.size_t, 2), 0)
        for text in texts:
            for letter in text:
                self.letters.push_back(letter)
            self.first_letter.push_back(self.letters.size())


def split_into_segments(
    lattice: Lattice,
    beam: float,
    uncertainty: object,
    alphabet: Alphabet,
    unknown: UnknownLabels,
    find_label: Callable[[int, bytes], int],
    max_spellings: int,
) -> Lattice:
    """Returns a compact lattice in which each arc is a word, with its frames and the preceding pause.

    `lattice` is non-compact and acyclic, with each word's label right after its last frame. The last arc of a
    path holds the final pause and cost; an incomplete last word counts as out of vocabulary (OOV).
    `uncertainty` is a row of what the search subtracted from each frame's scaled scores within OOV words; it
    becomes graph cost, and those frames get their tokens' own labels back. From each word end, at most
    `max_spellings` spellings pass through a state. `find_label` maps the graph's label and the tokens' text
    to the label of an OOV or punctuated word.
    """
    search = _SegmentSearch(top_sort(lattice), beam, uncertainty, alphabet, unknown, max_spellings)
    with cython.nogil:
        search.find_segments()
    labels: dict[int, int] = {}
    for index in range(search.builder.arcs.size()):
        spelling = search.arc_spellings[index]
        if spelling != EMPTY_STRING:
            word = search.builder.arcs[index].word
            key = pack_pair(word, spelling)
            if key not in labels:
                labels[key] = find_label(word, search.get_text(spelling))
            search.builder.arcs[index].word = labels[key]
    return top_sort(search.builder.to_lattice(start=0, compact=True, ids_of=None))


@cython.final
@cython.cclass
class _SegmentSearch:
    """State `n` of the result is the word end `word_ends[n]`; the lattice's end counts as one more state."""

    lattice: Lattice
    forward: ForwardCosts
    backward: BackwardCosts
    cutoff: cython.double
    uncertainty: MatrixView
    times: StateTimes
    alphabet: Alphabet
    first_unknown: cython.int
    last_unknown: cython.int
    suffix_label: cython.int
    max_spellings: cython.int
    spellings: Trie
    builder: LatticeBuilder
    arc_spellings: vector[cython.int]
    word_ends: vector[cython.int]
    state_map: IndexMap
    # The search from one word end.
    forward_cost: cython.double
    hypotheses: vector[Hypothesis]
    queue: Heap
    finalized: IndexMap
    num_finalized: IndexMap

    def __init__(
        self,
        lattice: Lattice,
        beam: float,
        uncertainty: object,
        alphabet: Alphabet,
        unknown: UnknownLabels,
        max_spellings: int,
    ) -> None:
        self.lattice = lattice
        self.forward = ForwardCosts(lattice)
        self.backward = BackwardCosts(lattice)
        self.cutoff = self.forward.best_cost + beam + ROUNDING_TOLERANCE
        self.uncertainty = MatrixView(uncertainty)
        self.times = StateTimes(lattice)
        self.alphabet = alphabet
        self.first_unknown, self.last_unknown, self.suffix_label = unknown
        self.max_spellings = max_spellings
        self.spellings = Trie()
        self.builder = LatticeBuilder()
        self.state_map = IndexMap()
        self.queue = Heap()
        self.finalized = IndexMap()
        self.num_finalized = IndexMap()

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def find_segments(self) -> cython.int:
        self.find_or_add_state(self.lattice.start)
        self.builder.set_final(
            self.find_or_add_state(self.lattice.num_states), make_final_weight(graph=0, acoustic=0)
        )
        source: cython.size_t = 0
        while source < self.word_ends.size():
            if self.word_ends[source] != self.lattice.num_states:
                self.search_from(source)
            source += 1
        return 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def search_from(self, source: cython.int) -> cython.int:
        state = self.word_ends[source]
        self.forward_cost = self.forward.costs[state]
        self.hypotheses.clear()
        self.queue.entries.clear()
        self.finalized.clear()
        self.num_finalized.clear()
        self.push_hypothesis(
            Hypothesis(
                state=state,
                word=ABSENT,
                spelling=EMPTY_STRING,
                last_token=EPSILON,
                num_frames=0,
                previous=ABSENT,
                graph=0,
                acoustic=0,
            )
        )
        max_hypotheses: cython.double = INFINITY
        while not self.queue.entries.empty() and self.hypotheses.size() < max_hypotheses:
            index = self.queue.pop().item
            if not self.finalize_hypothesis(index):
                continue
            if self.hypotheses[index].word == ABSENT:
                self.follow_arcs(index)
            else:
                self.add_segment(source, self.hypotheses[index])
                max_hypotheses = min(
                    max_hypotheses, self.max_spellings * (EXTRA_HYPOTHESES + 2.0 * self.hypotheses.size())
                )
        return 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def finalize_hypothesis(self, index: cython.int) -> cython.int:
        """Returns whether hypothesis `index` is the best of its state and spelling, and within the limit."""
        hypothesis = self.hypotheses[index]
        if hypothesis.word != ABSENT:
            identity: cython.int = (
                hypothesis.spelling if hypothesis.word >= self.last_unknown else ~hypothesis.word
            )
            if self.alphabet.has_punctuation:
                # One word may have several spellings, and one spelling may be a word or a suffix.
                identity = self.spellings.extend_string(
                    hypothesis.spelling, cython.address(hypothesis.word), 1
                )
            return self.finalized.setdefault(pack_pair(~hypothesis.state, identity), index) == index
        count = self.num_finalized.setdefault(hypothesis.state, 0)
        if count >= self.max_spellings:
            return False
        if self.finalized.setdefault(pack_pair(hypothesis.state, hypothesis.spelling), index) != index:
            return False
        self.num_finalized.put(hypothesis.state, count + 1)
        return True

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def follow_arcs(self, index: cython.int) -> cython.int:
        hypothesis = self.hypotheses[index]
        for position in range(
            self.lattice.first_arc[hypothesis.state], self.lattice.first_arc[hypothesis.state + 1]
        ):
            self.follow_arc(index, self.lattice.arcs[position])
        weight = self.lattice.finals[hypothesis.state]
        if is_final(weight):
            weight.dest = self.lattice.num_states
            weight.word = self.last_unknown
            self.follow_arc(index, weight)
        return 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def follow_arc(self, index: cython.int, arc: Arc) -> cython.int:
        hypothesis = self.hypotheses[index]
        if (
            self.compute_path_cost(arc.dest, hypothesis.graph + hypothesis.acoustic + get_total_cost(arc))
            > self.cutoff
        ):
            return 0
        hypothesis.graph += arc.graph
        hypothesis.acoustic += arc.acoustic
        if EPSILON < arc.word <= self.suffix_label and arc.word != self.first_unknown:
            hypothesis.word = arc.word
        if arc.num_ids:
            token = self.lattice.ids[arc.first_id]
            if token > self.alphabet.num_tokens:
                token -= self.alphabet.num_tokens
                hypothesis.graph += self.uncertainty.values[self.times.times[hypothesis.state]]
                hypothesis.acoustic -= self.uncertainty.values[self.times.times[hypothesis.state]]
            if token != hypothesis.last_token:
                first = self.alphabet.first_letter[token]
                count: cython.int = self.alphabet.first_letter[token + 1] - first
                hypothesis.spelling = self.spellings.extend_string(
                    hypothesis.spelling, self.alphabet.letters.data() + first, count
                )
            hypothesis.last_token = token
            hypothesis.num_frames += 1
        hypothesis.state = arc.dest
        hypothesis.previous = index
        return self.push_hypothesis(hypothesis)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def push_hypothesis(self, hypothesis: Hypothesis) -> cython.int:
        bonus: cython.double = ENDED_BONUS * (hypothesis.word != ABSENT) + FRAME_BONUS * hypothesis.num_frames
        cost = self.compute_path_cost(hypothesis.state, hypothesis.graph + hypothesis.acoustic)
        self.queue.push(cost - bonus, self.hypotheses.size())
        self.hypotheses.push_back(hypothesis)
        return 0

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def compute_path_cost(self, state: cython.int, cost: cython.double) -> cython.double:
        """Returns the cost of the best complete path that reaches `state` at `cost` from the word end."""
        if state == self.lattice.num_states:
            return self.forward_cost + cost
        return self.forward_cost + cost + self.backward.costs[state]

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def add_segment(self, source: cython.int, hypothesis: Hypothesis) -> cython.int:
        spelling = hypothesis.spelling
        needs_text: cython.bint = hypothesis.word >= self.last_unknown
        arc = Arc(
            word=EPSILON if needs_text and spelling == EMPTY_STRING else hypothesis.word,
            dest=self.find_or_add_state(hypothesis.state),
            graph=hypothesis.graph,
            acoustic=hypothesis.acoustic,
            first_id=self.builder.ids.size(),
            num_ids=hypothesis.num_frames,
        )
        self.builder.add_arc(source, arc)
        self.builder.ids.resize(self.builder.ids.size() + hypothesis.num_frames)
        while hypothesis.num_frames:
            self.builder.ids[arc.first_id + hypothesis.num_frames - 1] = hypothesis.last_token
            needs_text |= self.alphabet.is_punctuated[hypothesis.last_token]
            hypothesis = self.hypotheses[hypothesis.previous]
        self.arc_spellings.push_back(spelling if needs_text else EMPTY_STRING)
        return 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def find_or_add_state(self, state: cython.int) -> cython.int:
        index: cython.size_t = self.state_map.setdefault(state, self.word_ends.size())
        if index == self.word_ends.size():
            self.word_ends.push_back(state)
            self.builder.add_state()
        return index

    @cython.cfunc
    def get_text(self, spelling: cython.int) -> bytes:
        letters = vector[cython.int]()
        self.spellings.append_labels(spelling, cython.address(letters))
        return bytes([letter for letter in letters])  # noqa: C416
