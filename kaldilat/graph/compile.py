"""Compiles a lexicon, a grammar and a model into HCLG, or into HCL for on-the-fly composition.

The steps are those of Kaldi's scripts, except that H composed with CLG, the largest FST, is never stored.
"""

lazy from collections.abc import Callable, Collection

from kaldilat.core.errors import KaldilatError, LatticeError
from kaldilat.core.fst import Fst
from kaldilat.core.memory import release_freed_memory
from kaldilat.core.stdlib import NamedTuple
from kaldilat.core.symbols import SymbolTable
from kaldilat.fst.compose import Composition, compose
from kaldilat.fst.connect import connect
from kaldilat.fst.determinize import determinize
from kaldilat.fst.labels import remove_input_labels
from kaldilat.fst.minimize import minimize
from kaldilat.fst.options import DeterminizeOptions
from kaldilat.graph.context import compose_context
from kaldilat.graph.self_loops import add_self_loops
from kaldilat.hmm.topology import is_chain_topology
from kaldilat.hmm.transition_model import TransitionModel
from kaldilat.hmm.tree import ContextTree
lazy from kaldilat.fst.epsilons import remove_local_epsilons
lazy from kaldilat.fst.label_edits import remove_labels
lazy from kaldilat.fst.stochastic import push_evenly
lazy from kaldilat.graph.hmm_transducer import make_hmm_transducer, tie_labels
lazy from kaldilat.graph.nonterminals import prepare_nonterminals

GMM_SELF_LOOP_SCALE = 0.1


class GraphOptions(NamedTuple):
    """A `self_loop_scale` of None is 1 for a chain topology, and otherwise 0.1."""

    transition_scale: float = 1
    self_loop_scale: float | None = None
    nonterm_phones_offset: int = -1


def check_disambiguation(model: TransitionModel, disambiguation: Collection[int]) -> None:
    if clashes := model.topology.keys() & disambiguation:
        raise KaldilatError(f"the disambiguation symbol {min(clashes)} is also a phone of the model")


def get_self_loop_scale(model: TransitionModel, options: GraphOptions) -> float:
    if options.self_loop_scale is not None:
        return options.self_loop_scale
    return 1 if is_chain_topology(model.topology) else GMM_SELF_LOOP_SCALE


class GraphCompiler:
    """`disambiguation` lists phone ids. `words` names the outputs in errors.

    `on_progress` gets the completed share of the work.
    """

    def __init__(
        self,
        tree: ContextTree,
        model: TransitionModel,
        disambiguation: Collection[int],
        options: GraphOptions,
        words: SymbolTable | None = None,
        on_progress: Callable[[float], object] = lambda _: None,
    ) -> None:
        check_disambiguation(model, disambiguation)
        self._tree, self._model, self._disambiguation = tree, model, disambiguation
        self._options, self._words, self._on_progress = options, words, on_progress
        self.self_loop_scale = get_self_loop_scale(model, options)
        # The inputs of H that stand for the disambiguation symbols, once a graph has been compiled.
        self.disambiguation_inputs: list[int] = []

    def compile_hclg(
        self, lexicon: Fst, grammar: Fst, removed_words: Collection[int] = (), *, clear_inputs: bool = False
    ) -> Fst:
        """Returns the graph, without the paths that have one of `removed_words`.

        `clear_inputs` frees `lexicon` and `grammar` once they are composed.
        """
        fst = compose(lexicon, grammar)
        if clear_inputs:
            lexicon.clear()
            grammar.clear()
        fst = self._determinize(fst, use_log=True, start=0.04, end=0.12, expected_states=fst.num_states)
        minimize(fst)
        self._on_progress(0.18)
        push_evenly(fst, quiet=True)
        self._on_progress(0.24)
        if removed_words:
            remove_labels(fst, removed_words, on_output=True, remove_arcs=True)
        if fst.num_states == 0:
            raise LatticeError("the graph is empty: no word sequence of the grammar has a pronunciation")
        composition, expected_states = self._compose_hmms(fst)
        del fst
        release_freed_memory()
        fst = self._determinize(
            composition, use_log=True, start=0.32, end=0.65, expected_states=expected_states
        )
        del composition
        remove_input_labels(fst, self.disambiguation_inputs)
        remove_local_epsilons(fst)
        self._on_progress(0.73)
        minimize(fst)
        self._on_progress(0.92)
        add_self_loops(fst, self._model, self.self_loop_scale)
        if self._options.nonterm_phones_offset >= 0:
            prepare_nonterminals(fst, self._options.nonterm_phones_offset)
        return fst

    def compile_hcl(self, lexicon: Fst) -> Fst:
        """Returns the left operand of a look-ahead graph, which keeps its disambiguation inputs."""
        if self._options.nonterm_phones_offset >= 0:
            raise KaldilatError("a look-ahead graph cannot have grammar nonterminals")
        fst = self._determinize(lexicon, use_log=False, start=0, end=0.1, expected_states=lexicon.num_states)
        composition, expected_states = self._compose_hmms(fst)
        fst = self._determinize(
            composition, use_log=False, start=0.2, end=0.7, expected_states=expected_states
        )
        add_self_loops(fst, self._model, self.self_loop_scale, disambiguation=self.disambiguation_inputs)
        return fst

    def _compose_hmms(self, fst: Fst) -> tuple[Composition, float]:
        """Returns H, C and `fst` composed on demand, and about how many states determinization will make."""
        tree, offset = self._tree, self._options.nonterm_phones_offset
        fst, windows = compose_context(
            fst, self._disambiguation, tree.context_width, tree.central_position, offset
        )
        if offset >= 0:
            connect(fst)
            if fst.num_states == 0:
                raise LatticeError("the graph is empty: the grammar's nonterminals are in no valid order")
        hmms, self.disambiguation_inputs = make_hmm_transducer(
            windows, tree, self._model, self._options.transition_scale, offset
        )
        tie_labels(hmms, fst)
        return Composition(hmms, fst), fst.num_arcs

    def _determinize(
        self, fst: Fst | Composition, use_log: bool, start: float, end: float, expected_states: float
    ) -> Fst:
        """`start` and `end` are the shares of the work before and after this step."""

        def report_states(count: int) -> None:
            self._on_progress(start + (end - start) * min(count / max(expected_states, 1), 1))

        return determinize(fst, DeterminizeOptions(use_log), words=self._words, on_progress=report_states)
