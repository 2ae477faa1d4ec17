"""Finds terms in lattices directly, in one forward pass for all terms together, without an index.

An occurrence is a term between two frames. Those that cover the midpoint of the most likely one form a hit.
No path contains two of them, so their sum is the exact posterior of the term at that frame.
"""

import cython
from cython.cimports.kaldilat.algorithms.probabilities.forward_backward import ForwardBackward
from cython.cimports.kaldilat.core.arc import EPSILON, Arc, get_total_cost
from cython.cimports.kaldilat.core.bits import pack_pair
from cython.cimports.kaldilat.core.containers import IndexMap
from cython.cimports.kaldilat.core.entries import ABSENT
from cython.cimports.kaldilat.core.lattice import Lattice
from cython.cimports.kaldilat.core.log_math import log_add
from cython.cimports.kaldilat.core.times import StateTimes
from cython.cimports.libc.math import INFINITY, exp
from cython.cimports.libcpp.algorithm import sort
from cython.cimports.libcpp.vector import vector

from kaldilat.core.convert import to_compact
from kaldilat.core.stdlib import Iterable, NamedTuple
from kaldilat.core.topology import top_sort, trim

ROOT = cython.declare(cython.int, 0)

# A prefix of some term, however it is split into words. `term` is the term that it completes, if any.
Prefix = cython.struct(term=cython.int, has_extensions=cython.bint, overlaps_itself=cython.bint)
# A prefix that a word leads to. If a word leads to several prefixes, they form a linked list.
Extension = cython.struct(prefix=cython.int, next=cython.int)
# A prefix between two frames. Hits are grouped by the part from `anchor` on: all of it, or just the last word
# of a term such as "one one", whose occurrences on one path can overlap.
Span = cython.struct(
    prefix=cython.int, start=cython.int, anchor=cython.int, end=cython.int, weight=cython.double
)
# The paths that reach a state after a span. A state's tokens form a linked list.
Token = cython.struct(span=cython.int, alpha=cython.double, previous=cython.int)


class Hit(NamedTuple):
    """`term` is an index into the list of terms. The frames are the most likely; `end` is exclusive."""

    term: int
    start: int
    end: int
    posterior: float


@cython.final
@cython.cclass
class Terms:
    """An acyclic acceptor of word ids, prepared once for many lattices. Its states are prefixes of terms.

    Prefix 0 is the empty one. No word sequence may lead to one prefix in two ways.
    """

    prefixes: vector[Prefix]
    extensions: vector[Extension]
    first_extension: IndexMap

    def __init__(self) -> None:
        self.first_extension = IndexMap()
        self.add_prefix()

    def add_prefix(self) -> int:
        self.prefixes.push_back(Prefix(term=ABSENT, has_extensions=False, overlaps_itself=False))
        return self.prefixes.size() - 1

    def add_word(self, prefix: cython.size_t, word: cython.int, dest_prefix: cython.size_t) -> None:
        if word <= EPSILON or max(prefix, dest_prefix) >= self.prefixes.size():
            raise ValueError(f"the word {word} cannot lead from prefix {prefix} to {dest_prefix}")
        self.prefixes[prefix].has_extensions = True
        key = pack_pair(prefix, word)
        self.extensions.push_back(Extension(prefix=dest_prefix, next=self.first_extension.get(key)))
        self.first_extension.put(key, self.extensions.size() - 1)

    def end_term(self, prefix: cython.size_t, term: cython.int, *, overlaps_itself: cython.bint) -> None:
        """Marks `prefix` as completing `term`. With `overlaps_itself`, two occurrences can share words."""
        if prefix >= self.prefixes.size():
            raise ValueError(f"there is no prefix {prefix}")
        self.prefixes[prefix].term = term
        self.prefixes[prefix].overlaps_itself = overlaps_itself


def find_terms(hypotheses: Iterable[Lattice], terms: Terms, max_silence_frames: cython.int = 50) -> list[Hit]:
    """Returns the hits in one utterance, in time order, from its lattice or its n-best entries.

    Scale the lattices first; they must be acyclic. Times are exact, and pauses between the words of a term
    can be limited to `max_silence_frames`, only if they are word-aligned.
    """
    spotter = _Spotter(terms, max_silence_frames)
    for lattice in hypotheses:
        spotter.add(top_sort(trim(to_compact(lattice))))
    return sorted(spotter.collect_hits(), key=lambda hit: (hit.start, hit.end, hit.term))


@cython.final
@cython.cclass
class _Spotter:
    """A span's weight is the log of the summed likelihood of the complete paths through it."""

    terms: Terms
    max_silence_frames: cython.int
    total: cython.double
    spans: vector[Span]
    beginnings: IndexMap
    endings: IndexMap
    span_ids: IndexMap
    state_times: StateTimes
    sums: ForwardBackward
    tokens: vector[Token]
    last_token: vector[cython.int]
    token_ids: IndexMap

    def __init__(self, terms: Terms, max_silence_frames: cython.int) -> None:
        self.terms = terms
        self.max_silence_frames = max_silence_frames
        self.total = -INFINITY
        self.beginnings = IndexMap()
        self.endings = IndexMap()
        self.span_ids = IndexMap()
        self.token_ids = IndexMap()

    @cython.cfunc
    @cython.exceptval(-1)
    def add(self, lattice: Lattice) -> cython.int:
        self.state_times = StateTimes(lattice)
        self.sums = ForwardBackward(lattice)
        self.total = log_add(self.total, self.sums.total)
        with cython.nogil:
            self.tokens.clear()
            self.token_ids.clear()
            self.last_token.assign(cython.cast(cython.size_t, lattice.num_states), ABSENT)
            for state in range(lattice.num_states):
                for position in range(lattice.first_arc[state], lattice.first_arc[state + 1]):
                    self.follow_arc(state, lattice.arcs[position])
        return 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def follow_arc(self, state: cython.int, arc: Arc) -> cython.int:
        start_frame = self.state_times.times[state]
        if arc.word != EPSILON:
            self.extend(ROOT, start_frame, self.sums.alphas[state], arc)
        link = self.last_token[state]
        while link != ABSENT:
            token = self.tokens[link]
            span = self.spans[token.span]
            if arc.word != EPSILON:
                self.extend(span.prefix, span.start, token.alpha, arc)
            elif start_frame + arc.num_ids - span.end <= self.max_silence_frames:
                self.pass_token(token.span, token.alpha - get_total_cost(arc), arc.dest)
            link = token.previous
        return 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def extend(self, prefix: cython.int, start: cython.int, alpha: cython.double, arc: Arc) -> cython.int:
        link = self.terms.first_extension.get(pack_pair(prefix, arc.word))
        while link != ABSENT:
            self.add_span(self.terms.extensions[link].prefix, start, alpha - get_total_cost(arc), arc)
            link = self.terms.extensions[link].next
        return 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def add_span(self, prefix: cython.int, start: cython.int, alpha: cython.double, arc: Arc) -> cython.int:
        end = self.state_times.times[arc.dest]
        anchor: cython.int = end - arc.num_ids if self.terms.prefixes[prefix].overlaps_itself else start
        key = Span(prefix=prefix, start=start, anchor=anchor, end=end, weight=-INFINITY)
        span = self.find_or_add_span(key)
        if self.terms.prefixes[prefix].term != ABSENT:
            self.spans[span].weight = log_add(self.spans[span].weight, alpha + self.sums.betas[arc.dest])
        return self.pass_token(span, alpha, arc.dest) if self.terms.prefixes[prefix].has_extensions else 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def find_or_add_span(self, span: Span) -> cython.int:
        beginning = self.beginnings.setdefault(pack_pair(span.prefix, span.start), self.beginnings.count)
        ending = self.endings.setdefault(pack_pair(span.anchor, span.end), self.endings.count)
        new_id: cython.int = self.spans.size()
        span_id = self.span_ids.setdefault(pack_pair(beginning, ending), new_id)
        if span_id == new_id:
            self.spans.push_back(span)
        return span_id

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def pass_token(self, span: cython.int, alpha: cython.double, state: cython.int) -> cython.int:
        new_id: cython.int = self.tokens.size()
        token_id = self.token_ids.setdefault(pack_pair(span, state), new_id)
        if token_id == new_id:
            self.tokens.push_back(Token(span=span, alpha=alpha, previous=self.last_token[state]))
            self.last_token[state] = new_id
        else:
            self.tokens[token_id].alpha = log_add(self.tokens[token_id].alpha, alpha)
        return 0

    @cython.cfunc
    def collect_hits(self) -> list[Hit]:
        """Returns the hits. Each occurrence, best first, joins the first hit whose frame it covers."""
        sort(self.spans.begin(), self.spans.end(), _compare_spans)
        leaders = vector[Span]()
        leader_by_frame = IndexMap()
        for span in self.spans:
            if span.weight == -INFINITY:
                break
            new_id: cython.int = leaders.size()
            leader = new_id
            for frame in range(span.anchor, max(span.end, span.anchor + 1)):
                if (candidate := leader_by_frame.get(pack_pair(span.prefix, frame))) != ABSENT:
                    leader = min(leader, candidate)
            if leader == new_id:
                midpoint: cython.int = span.anchor + (span.end - span.anchor) // 2
                leader_by_frame.put(pack_pair(span.prefix, midpoint), new_id)
                leaders.push_back(span)
            else:
                leaders[leader].weight = log_add(leaders[leader].weight, span.weight)
        # Words that have no frames can repeat at one instant, and sums can round upwards.
        results = []
        for span in leaders:
            posterior = min(exp(span.weight - self.total), 1.0)
            results.append(Hit(self.terms.prefixes[span.prefix].term, span.start, span.end, posterior))
        return results


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _compare_spans(first: Span, second: Span) -> cython.bint:
    if first.weight != second.weight:
        return first.weight > second.weight
    if first.start != second.start:
        return first.start < second.start
    return pack_pair(first.end, first.anchor) < pack_pair(second.end, second.anchor)
