"""Determinizes a functional transducer and removes its input epsilons, in the tropical or the log semiring.

It is the weighted subset construction of Mohri (1997), with the epsilon closure taken as each subset is
expanded. A transducer without the twins property has no finite result. It shows in residual strings or costs
that never repeat, and the limits below then end the search.
"""

import cython
from cython.cimports.kaldilat.core.arc import EPSILON, NO_STATE
from cython.cimports.kaldilat.core.bits import (
    bits_to_float,
    float_to_bits,
    pack_pair,
    unpack_high,
    unpack_low,
)
from cython.cimports.kaldilat.core.containers import IndexMap, Trie
from cython.cimports.kaldilat.core.fst import Fst
from cython.cimports.kaldilat.fst.builder import FstBuilder, KeyTable
from cython.cimports.kaldilat.fst.compose import Composition
from cython.cimports.kaldilat.fst.output_strings import (
    append_label,
    find_common_prefix,
    get_first_label,
    remove_prefix,
    to_node,
)
from cython.cimports.kaldilat.fst.semiring import add_costs
from cython.cimports.libc.math import INFINITY, expf, log
from cython.cimports.libc.stdint import int64_t
from cython.cimports.libcpp.algorithm import sort
from cython.cimports.libcpp.vector import vector

from kaldilat.core.errors import LatticeError
from kaldilat.core.stdlib import Callable
from kaldilat.core.symbols import SymbolTable
from kaldilat.fst.connect import is_acyclic
from kaldilat.fst.options import DeterminizeOptions
from kaldilat.runtime.reporter import format_parameter

MAX_DELAY = cython.declare(cython.int, 1000)
MAX_CLOSURE_REVISITS = cython.declare(cython.longlong, 2_000_000)
MAX_COST_MISMATCHES = cython.declare(cython.longlong, 100_000_000)
MAX_COST_MISMATCHES_PER_STATE = cython.declare(cython.longlong, 100)
MAX_SCANNED_MEMBERS = cython.declare(cython.int, 16)
MAX_INSERTION_SORT_SIZE = cython.declare(cython.int, 24)
STATES_PER_BATCH = cython.declare(cython.int, 1 << 12)
FAILURE = "the FST cannot be determinized"
HINT = "do the lexicon and the grammar have their disambiguation symbols?"

# The size of a state's key tells its kind. A subset of several elements has four numbers for each.
END_KEY = cython.declare(cython.int, 1)  # the final state after delayed outputs
SINGLETON_KEY = cython.declare(cython.int, 2)  # one input state, which has no residual
OUTPUT_KEY = cython.declare(cython.int, 3)  # the labels that an arc has yet to write, and its destination

# `total` is the cost that has been propagated from the state, and `residual` the rest.
Member = cython.struct(
    state=int64_t, string=cython.int, total=cython.float, residual=cython.float, is_queued=cython.bint
)
OutputKey = cython.struct(string=cython.int, dest=cython.int, unused=cython.int)
Successor = cython.struct(state=int64_t, label=cython.int, string=cython.int, cost=cython.float)


def determinize(
    fst: Fst | Composition,
    options: DeterminizeOptions,
    *,
    words: SymbolTable | None = None,
    on_progress: Callable[[int], object] = lambda _: None,
) -> Fst:
    """Returns an FST that has an input epsilon only where one input writes several outputs.

    `words` names the outputs in an error. `on_progress` gets the number of states so far.
    """
    determinizer = _Determinizer(fst, options, words)
    has_work: cython.bint = True
    while has_work:
        with cython.nogil:
            has_work = determinizer.expand_batch()
        on_progress(determinizer.builder.table.count)
    return determinizer.builder.to_fst()


@cython.final
@cython.cclass
class _Determinizer:
    # One of these two is None.
    fst: Fst
    composition: Composition
    words: SymbolTable | None
    use_log: cython.bint
    delta: cython.float
    max_states: cython.int
    is_acyclic: cython.bint  # false until a limit has made it worth testing
    builder: FstBuilder
    strings: Trie
    key: vector[cython.int]
    # These describe the subset that is being expanded.
    closure: vector[Member]
    index_by_state: IndexMap  # filled only for a large closure
    queue: vector[cython.int]
    successors: vector[Successor]
    final_cost: cython.float
    final_string: cython.int

    def __init__(
        self, fst: Fst | Composition, options: DeterminizeOptions, words: SymbolTable | None
    ) -> None:
        self.use_log, self.delta, self.max_states = options
        self.words = words
        self.strings, self.index_by_state = Trie(), IndexMap()
        start: int64_t
        if isinstance(fst, Composition):
            self.composition = fst
            start = self.composition.start
            table = KeyTable(self.delta, self.composition.right.num_states, 4)
            self.builder = FstBuilder(table, self.composition.expected_arcs)
        else:
            self.fst = fst
            start = self.fst.start
            self.builder = FstBuilder(KeyTable(self.delta, self.fst.num_states, 1), self.fst.num_arcs)
        if start != NO_STATE:
            self.find_or_add_singleton(start)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def expand_batch(self) -> cython.int:
        """Returns 0 once every state has been expanded."""
        for _ in range(STATES_PER_BATCH):
            if not self.builder.start_next_state():
                return 0
            key, size = self.builder.key, self.builder.key_size
            if size == END_KEY:
                self.builder.set_final(0)
            elif size == OUTPUT_KEY:
                self.add_arc(EPSILON, key[0], 0, key[1])
            else:
                self.load_subset(key, size)
                self.follow_closure()
                self.add_arcs()
            self.check_limits()
        return 1

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(-1)
    def load_subset(self, key: cython.p_int, size: cython.int) -> cython.int:
        self.closure.clear()
        if size == SINGLETON_KEY:
            self.add_member(pack_pair(key[0], key[1]), EPSILON, 0)
        count: cython.int = size // 4
        for index in range(count):
            state = pack_pair(key[3 * index], key[3 * index + 1])
            self.add_member(state, key[3 * index + 2], bits_to_float(key[3 * count + index]))
        return 0

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(-1)
    def add_member(self, state: int64_t, string: cython.int, cost: cython.float) -> cython.int:
        member = cython.address(self.closure.emplace_back())
        member[0].state, member[0].string, member[0].is_queued = state, string, True
        member[0].total, member[0].residual = INFINITY, cost
        return 0

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(-1)
    def follow_closure(self) -> cython.int:
        """Collects the successors and the final cost of the subset's epsilon closure.

        A state that is reached again is expanded again with the new residual, since sums distribute.
        """
        self.successors.clear()
        self.queue.clear()
        self.final_cost = INFINITY
        if self.index_by_state.count:
            self.index_by_state.clear()
        for index in range(cython.cast(cython.int, self.closure.size())):
            self.expand_member(index, follow_epsilons=True)
        head: cython.longlong = 0
        while head < cython.cast(cython.longlong, self.queue.size()):
            self.expand_member(self.queue[head], follow_epsilons=True)
            head += 1
            if head > MAX_CLOSURE_REVISITS + 100 * cython.cast(cython.longlong, self.closure.size()):
                raise LatticeError(f"{FAILURE}: the cost of a cycle of input epsilons does not converge")
        # A residual that is too small to propagate still counts for its own state's arcs.
        for index in range(cython.cast(cython.int, self.closure.size())):
            if self.closure[index].residual != INFINITY:
                self.expand_member(index, follow_epsilons=False)
        return 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def expand_member(self, index: cython.int, follow_epsilons: cython.bint) -> cython.int:
        member = self.closure.data() + index
        state, string, cost = member[0].state, member[0].string, member[0].residual
        member[0].total = add_costs(member[0].total, cost, self.use_log)
        member[0].residual, member[0].is_queued = INFINITY, False
        final: cython.float
        if self.composition is None:
            final = self.fst.finals[state]
            for position in range(self.fst.first_arc[state], self.fst.first_arc[state + 1]):
                stored = self.fst.arcs.data() + position
                if follow_epsilons or stored[0].ilabel != EPSILON:
                    output = append_label(self.strings, string, stored[0].olabel)
                    self.follow_arc(stored[0].ilabel, output, cost + stored[0].cost, stored[0].dest)
        else:
            self.composition.expand_state(state)
            final = self.composition.final
            for position in range(cython.cast(cython.int, self.composition.arcs.size())):
                arc = self.composition.arcs.data() + position
                if follow_epsilons or arc[0].ilabel != EPSILON:
                    output = append_label(self.strings, string, arc[0].olabel)
                    self.follow_arc(arc[0].ilabel, output, cost + arc[0].cost, arc[0].dest)
        if final != INFINITY:
            if self.final_cost != INFINITY:
                self.check_functional(self.final_string, string)
            self.final_string = string
            self.final_cost = add_costs(self.final_cost, cost + final, self.use_log)
        return 0

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(-1)
    def follow_arc(
        self, ilabel: cython.int, string: cython.int, cost: cython.float, dest: int64_t
    ) -> cython.int:
        if cost == INFINITY:
            return 0
        if ilabel == EPSILON:
            return self.relax(dest, string, cost)
        successor = cython.address(self.successors.emplace_back())
        successor[0].state, successor[0].label = dest, ilabel
        successor[0].string, successor[0].cost = string, cost
        return 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def relax(self, state: int64_t, string: cython.int, cost: cython.float) -> cython.int:
        count: cython.int = self.closure.size()
        index: cython.int = 0
        if count <= MAX_SCANNED_MEMBERS:
            while index < count and self.closure[index].state != state:
                index += 1
        else:
            for index in range(cython.cast(cython.int, self.index_by_state.count), count):
                self.index_by_state.setdefault(self.closure[index].state, index)
            index = self.index_by_state.setdefault(state, count)
        if index == count:
            self.add_member(state, string, cost)
            self.queue.push_back(index)
            return 0
        member = self.closure.data() + index
        self.check_functional(member[0].string, string)
        member[0].residual = add_costs(member[0].residual, cost, self.use_log)
        gain: cython.float = member[0].total - add_costs(member[0].total, member[0].residual, self.use_log)
        if gain > self.delta and not member[0].is_queued:
            member[0].is_queued = True
            self.queue.push_back(index)
        return 0

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(-1)
    def add_arcs(self) -> cython.int:
        if self.final_cost != INFINITY:
            if self.final_string == EPSILON:
                self.builder.set_final(self.final_cost)
            else:
                unused: cython.int = 0
                end = self.builder.find_or_add_state(cython.address(unused), END_KEY, 0)
                self.add_arc(EPSILON, self.final_string, self.final_cost, end)
        successors, count = self.successors.data(), cython.cast(cython.int, self.successors.size())
        _sort_successors(successors, count)
        begin: cython.int = 0
        while begin < count:
            size: cython.int = 1
            index: cython.int = begin + 1
            while index < count and successors[index].label == successors[begin].label:
                last = successors + begin + size - 1
                if successors[index].state == last[0].state:
                    self.check_functional(last[0].string, successors[index].string)
                    last[0].cost = add_costs(last[0].cost, successors[index].cost, self.use_log)
                else:
                    last[1] = successors[index]
                    size += 1
                index += 1
            first = successors + begin
            if size == 1:
                dest = self.find_or_add_singleton(first[0].state)
                self.add_arc(first[0].label, first[0].string, first[0].cost, dest)
            else:
                self.add_subset_arc(first, size)
            begin = index
        return 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def add_subset_arc(self, subset: cython.pointer[Successor], size: cython.int) -> cython.int:
        """Moves the total cost and the common prefix of `subset` onto an arc to the rest."""
        prefix: cython.int = subset[0].string
        cost: cython.float = subset[0].cost
        for index in range(1, size):
            cost = min(cost, subset[index].cost)
            if prefix != EPSILON:
                prefix = find_common_prefix(self.strings, prefix, subset[index].string)
        if self.use_log:
            total: cython.double = 0
            for index in range(size):
                total += expf(cost - subset[index].cost)
            cost -= log(total)
        self.key.resize(4 * size)
        for index in range(size):
            string = remove_prefix(self.strings, subset[index].string, prefix)
            if string < 0 and self.strings.nodes[~string].length > MAX_DELAY and not self.has_no_cycles():
                with cython.gil:
                    raise LatticeError(
                        f"{FAILURE}: its input leaves more than {MAX_DELAY} outputs undecided, starting with "
                        f"{self.format_string(string)}; is a disambiguation symbol missing, or can the loop "
                        "of #0 precede the phone that decides a word, as in H and L with a right context?"
                    )
            self.key[3 * index] = unpack_high(subset[index].state)
            self.key[3 * index + 1] = unpack_low(subset[index].state)
            self.key[3 * index + 2] = string
            self.key[3 * size + index] = float_to_bits(subset[index].cost - cost)
        dest = self.builder.find_or_add_state(self.key.data(), 3 * size, size)
        return self.add_arc(subset[0].label, prefix, cost, dest)

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(-1)
    def find_or_add_singleton(self, state: int64_t) -> cython.int:
        return self.builder.find_or_add_pair(unpack_high(state), unpack_low(state))

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(-1)
    def add_arc(
        self, ilabel: cython.int, string: cython.int, cost: cython.float, dest: cython.int
    ) -> cython.int:
        olabel = get_first_label(self.strings, string)
        if olabel != string:
            key = OutputKey(string=remove_prefix(self.strings, string, olabel), dest=dest, unused=0)
            dest = self.builder.find_or_add_state(
                cython.cast(cython.p_int, cython.address(key)), OUTPUT_KEY, 0
            )
        return self.builder.add_arc(ilabel, olabel, cost, dest)

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(-1)
    def check_functional(self, first: cython.int, second: cython.int) -> cython.int:
        if first != second:
            with cython.gil:
                raise self.make_ambiguity_error(first, second)
        return 0

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(-1)
    def check_limits(self) -> cython.int:
        count = self.builder.table.count
        if 0 < self.max_states < count:
            with cython.gil:
                raise LatticeError(
                    f"determinization exceeded {format_parameter('max_states', self.max_states)}"
                )
        limit: cython.longlong = MAX_COST_MISMATCHES + MAX_COST_MISMATCHES_PER_STATE * count
        if self.builder.table.num_cost_mismatches > limit and not self.has_no_cycles():
            raise LatticeError(
                f"{FAILURE}: cycles that read the same input have different costs, so the subsets never "
                f"repeat; {HINT}"
            )
        return 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def has_no_cycles(self) -> cython.int:
        """An acyclic FST can always be determinized, so it has no limits."""
        if not self.is_acyclic and self.composition is None:
            with cython.gil:
                self.is_acyclic = is_acyclic(self.fst)
        return self.is_acyclic

    def make_ambiguity_error(self, first: cython.int, second: cython.int) -> LatticeError:
        prefix = find_common_prefix(self.strings, first, second)
        first, second = (
            remove_prefix(self.strings, first, prefix),
            remove_prefix(self.strings, second, prefix),
        )
        return LatticeError(
            f"{FAILURE}, because it is not functional: one input has both the output "
            f"{self.format_string(first)} and {self.format_string(second)}; {HINT}"
        )

    def format_string(self, string: cython.int) -> str:
        labels = vector[cython.int]()
        self.strings.append_labels(to_node(self.strings, string), cython.address(labels))
        symbols = {} if self.words is None else self.words.symbols
        names = [symbols.get(label, str(label)) for label in labels]
        return repr(" ".join(names[:8] + ["..."] * (len(names) > 8)))


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _sort_successors(successors: cython.pointer[Successor], count: cython.int) -> cython.void:
    """Sorts by label and state. Most lists are short or already sorted, and `sort` calls its comparison."""
    for index in range(1, count):
        if _is_less(successors[index], successors[index - 1]):
            if count > MAX_INSERTION_SORT_SIZE:
                sort(successors, successors + count, _is_less)
                return
            successor, position = successors[index], index
            while position > 0 and _is_less(successor, successors[position - 1]):
                successors[position] = successors[position - 1]
                position -= 1
            successors[position] = successor


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _is_less(first: Successor, second: Successor) -> cython.bint:
    return first.label < second.label or (first.label == second.label and first.state < second.state)
