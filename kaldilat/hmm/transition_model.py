"""The transition model, which maps each transition-id to its phone, HMM state and pdf."""

import cython
from cython.cimports.kaldilat.core.lattice import Lattice
from cython.cimports.kaldilat.hmm.transition import Transition, TransitionState
from cython.cimports.libc.math import expf, logf
from cython.cimports.libcpp.vector import vector

from kaldilat.core.errors import FormatError, LatticeError
from kaldilat.core.stdlib import Iterable, Sequence
from kaldilat.hmm.topology import Topology

MAX_INDEX = cython.declare(cython.int, 1 << 24)


@cython.final
@cython.cclass
class TransitionModel:
    """`transitions[id]` describes an id from 1 to `num_transition_ids`.

    Kernels index it unchecked, so they call `check_lattice` or `check_alignment` first.
    """

    transitions: vector[Transition]
    states: vector[TransitionState]
    num_transition_ids: cython.int
    num_pdfs: cython.int
    topology: Topology

    def __init__(
        self, topology: Topology, states: Iterable[tuple[int, int, int, int]], log_probs: Sequence[float]
    ) -> None:
        """Each of `states` is a phone, an HMM state, its forward pdf and its self-loop pdf."""
        self.topology = topology
        self.transitions.resize(1)
        expected: cython.size_t = len(log_probs)
        for phone, hmm_state, forward_pdf, self_loop_pdf in states:
            self._add_state(phone, hmm_state, forward_pdf, self_loop_pdf)
            if self.transitions.size() > expected:
                break
        if self.transitions.size() != expected:
            raise FormatError(f"the model has {expected - 1} probabilities, expected one per transition-id")
        self.num_transition_ids = self.transitions.size() - 1
        self._set_probabilities(log_probs)

    @property
    def num_transition_states(self) -> int:
        return self.states.size()

    def check_lattice(self, lattice: Lattice) -> None:
        for arc in lattice.arcs:
            self._check_ids(lattice.ids + arc.first_id, arc.num_ids)
        for weight in lattice.finals:
            self._check_ids(lattice.ids + weight.first_id, weight.num_ids)

    def check_alignment(self, alignment: Iterable[int]) -> None:
        transition_id: cython.int
        for transition_id in alignment:
            self._check_ids(cython.address(transition_id), 1)

    def pdfs(self) -> list[int]:
        """Returns the pdf of each transition-id; element 0 is unused."""
        return [self.transitions[index].pdf for index in range(self.transitions.size())]

    def get_self_loop_flags(self) -> bytes:
        """Returns whether each transition-id is a self-loop; element 0 is unused."""
        return bytes([self.transitions[index].is_self_loop for index in range(self.transitions.size())])

    def phones(self) -> list[int]:
        """Returns the phone of each transition-id; element 0 is unused."""
        return [self.transitions[index].phone for index in range(self.transitions.size())]

    @cython.cfunc
    @cython.exceptval(-1)
    def _add_state(
        self, phone: cython.int, hmm_state: cython.int, forward_pdf: cython.int, self_loop_pdf: cython.int
    ) -> cython.int:
        hmm = self.topology.get(phone, [])
        if not (0 < phone < MAX_INDEX and 0 <= hmm_state < len(hmm)):
            raise FormatError(f"the model uses state {hmm_state} of phone {phone}, which its topology lacks")
        if not (0 <= forward_pdf < MAX_INDEX and 0 <= self_loop_pdf < MAX_INDEX):
            raise FormatError(f"phone {phone} has pdfs {forward_pdf}, {self_loop_pdf}, expected 0 to 2^24")
        self.num_pdfs = max(self.num_pdfs, forward_pdf + 1, self_loop_pdf + 1)
        self.states.push_back(
            TransitionState(
                phone=phone,
                hmm_state=hmm_state,
                forward_pdf=forward_pdf,
                self_loop_pdf=self_loop_pdf,
                first_id=self.transitions.size(),
            )
        )
        dest: cython.int
        for dest, _ in hmm[hmm_state].transitions:
            self.transitions.push_back(
                Transition(
                    phone=phone,
                    hmm_state=hmm_state,
                    pdf=self_loop_pdf if dest == hmm_state else forward_pdf,
                    transition_state=self.states.size(),
                    log_prob=0,
                    leaving_log_prob=0,
                    is_self_loop=dest == hmm_state,
                    ends_phone=dest == len(hmm) - 1,
                )
            )
        return 0

    @cython.cfunc
    @cython.exceptval(-1)
    def _set_probabilities(self, log_probs: Sequence[float]) -> cython.int:
        leaving = vector[cython.float]()
        leaving.resize(self.states.size() + 1)
        for index in range(1, self.num_transition_ids + 1):
            log_prob: cython.float = log_probs[index]
            self.transitions[index].log_prob = log_prob
            if self.transitions[index].is_self_loop:
                remainder: cython.float = 1.0 - expf(log_prob)
                state = self.transitions[index].transition_state
                leaving[state] = logf(remainder if remainder > 0 else 1e-10)
        for index in range(1, self.num_transition_ids + 1):
            self.transitions[index].leaving_log_prob = leaving[self.transitions[index].transition_state]
        return 0

    @cython.cfunc
    @cython.exceptval(-1)
    def _check_ids(self, ids: cython.p_int, count: cython.int) -> cython.int:
        limit: cython.uint = self.num_transition_ids
        first_id: cython.uint = 1
        has_invalid_id: cython.int = 0
        for index in range(count):
            has_invalid_id |= cython.cast(cython.uint, ids[index]) - first_id >= limit
        for index in range(count if has_invalid_id else 0):
            if not 1 <= ids[index] <= self.num_transition_ids:
                raise LatticeError(
                    f"the model has no transition-id {ids[index]} (its ids are 1 to {limit}); "
                    "was the input made with another model?"
                )
        return 0
