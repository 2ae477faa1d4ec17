"""Compiles the graph of one utterance, for forced alignment and training."""

lazy from collections.abc import Collection, Sequence

from kaldilat.core.fst import Fst
from kaldilat.fst.compose import LeftOperand, compose
from kaldilat.fst.connect import connect
from kaldilat.fst.determinize import determinize
from kaldilat.fst.labels import make_linear_acceptor, remove_input_labels
from kaldilat.fst.minimize import minimize
from kaldilat.fst.options import DeterminizeOptions
from kaldilat.graph.compile import GraphOptions, check_disambiguation, get_self_loop_scale
from kaldilat.graph.context import compose_context
from kaldilat.graph.hmm_expansion import HmmExpander
from kaldilat.graph.hmm_table import HmmTable
from kaldilat.graph.self_loops import SelfLoopTable
from kaldilat.hmm.transition_model import TransitionModel
from kaldilat.hmm.tree import ContextTree
from kaldilat.runtime.result import SkipUtterance
lazy from kaldilat.fst.epsilons import remove_local_epsilons


class TrainingGraphCompiler:
    """A thread-safe compiler that indexes the model once. `disambiguation` lists phone ids.

    `reorder` is that of `add_self_loops`. `remove_epsilons` removes most of the epsilons that replace the
    disambiguation symbols of a compiled graph.
    """

    def __init__(
        self,
        tree: ContextTree,
        model: TransitionModel,
        disambiguation: Collection[int],
        options: GraphOptions,
        *,
        reorder: bool = True,
        remove_epsilons: bool = False,
    ) -> None:
        check_disambiguation(model, disambiguation)
        self._tree, self.disambiguation = tree, disambiguation
        self._reorder, self._remove_epsilons = reorder, remove_epsilons
        self._hmms = HmmExpander(HmmTable(tree, model, options.transition_scale))
        self._self_loops = SelfLoopTable(model, get_self_loop_scale(model, options))

    def compile_transcript(self, lexicon: LeftOperand, words: Sequence[int]) -> Fst:
        """Returns the graph of the word ids `words`, or raises `SkipUtterance` if `lexicon` has no path."""
        if min(words, default=0) < 0:
            raise SkipUtterance(f"the lexicon has no word {min(words)}")
        fst = compose(lexicon, make_linear_acceptor(words))
        if fst.num_states == 0:
            missing = [word for word in words if word and not lexicon.has_output(word)]
            raise SkipUtterance(
                f"the lexicon has no word {missing[0]}"
                if missing
                else "the lexicon has no path for its words"
            )
        return self._compile_phone_graph(fst)

    def compile_grammar(self, lexicon: LeftOperand, grammar: Fst) -> Fst:
        """As `compile_transcript`, for an FST over word ids. It sorts the arcs of `grammar` in place."""
        fst = compose(lexicon, grammar)
        if fst.num_states == 0:
            raise SkipUtterance("no word sequence of its grammar has a pronunciation")
        return self._compile_phone_graph(fst)

    def expand_phone_graph(self, fst: Fst) -> Fst:
        """Returns the search graph of `fst`, whose inputs are phones, in time linear in its size.

        Each path keeps its outputs and cost, so `fst` may be cyclic or non-functional. With right context, an
        output moves to an earlier phone.
        """
        graph, disambiguation_inputs = self._expand_phones(fst)
        connect(graph)
        remove_input_labels(graph, disambiguation_inputs)
        self._self_loops.add_to(graph, self._reorder)
        return graph

    def _compile_phone_graph(self, fst: Fst) -> Fst:
        """Returns a graph of the shape of Kaldi's, on which beam pruning and align-equal-compiled depend."""
        graph, disambiguation_inputs = self._expand_phones(fst)
        graph = determinize(graph, DeterminizeOptions(use_log=True))
        if disambiguation_inputs:
            remove_input_labels(graph, disambiguation_inputs)
            if self._remove_epsilons:
                remove_local_epsilons(graph)
        minimize(graph, order_by_first_use=True)
        self._self_loops.add_to(graph, self._reorder)
        return graph

    def _expand_phones(self, fst: Fst) -> tuple[Fst, list[int]]:
        """Returns H and C composed with `fst`, and the inputs that stand for disambiguation symbols."""
        width, position = self._tree.context_width, self._tree.central_position
        return self._hmms.expand(*compose_context(fst, self.disambiguation, width, position))
