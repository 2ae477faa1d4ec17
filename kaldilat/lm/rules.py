"""The rules of a grammar, and their compilation to a minimal deterministic acceptor of words."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from kaldilat.core.errors import KaldilatError, LatticeError
from kaldilat.fst.determinize import determinize
from kaldilat.fst.editor import FstEditor
from kaldilat.fst.minimize import minimize
from kaldilat.fst.options import DeterminizeOptions

MAX_EXPANSION_STEPS = 1_000_000
MAX_EXPANSION_DEPTH = 400
MAX_STATES = 500_000
MAX_ARCS = 2_000_000


class Text(NamedTuple):
    """One or more words as they are written. `location` names their line in errors."""

    text: str
    location: str


class RuleReference(NamedTuple):
    name: str
    location: str


class Concatenation(NamedTuple):
    """Without `items`, it matches the empty sequence."""

    items: tuple[Expansion, ...]


class Alternatives(NamedTuple):
    """`choices` has the cost of each. Without any, it matches nothing."""

    choices: tuple[tuple[float, Expansion], ...]


class Repetition(NamedTuple):
    """Matches `item` one or more times."""

    item: Expansion


type Expansion = Text | RuleReference | Concatenation | Alternatives | Repetition


class RuleSet(NamedTuple):
    """Every reference in `root` and `rules` is a key of `rules`."""

    root: Expansion
    rules: Mapping[str, Expansion]


class WordAcceptor(NamedTuple):
    """By state: the cost and destination of each word, and the final cost. `words` lists each word once."""

    start: int
    arcs: list[dict[str, tuple[float, int]]]
    final_costs: list[float]
    words: list[str]


def make_optional(item: Expansion) -> Expansion:
    return Alternatives(((0, item), (0, Concatenation(()))))


def compile_rules(rule_set: RuleSet, split_words: Callable[[str], Sequence[str]]) -> WordAcceptor:
    """Returns the acceptor of `rule_set`. `split_words` maps each `Text` to the words of a vocabulary."""
    expander = _Expander(rule_set.rules, split_words)
    start, end = expander.editor.add_state(), expander.editor.add_state(0)
    expander.add_paths(rule_set.root, start, end, depth=0)
    try:
        fst = determinize(expander.editor.apply_edits(start), DeterminizeOptions(max_states=MAX_STATES))
    except LatticeError:
        raise KaldilatError(
            f"the grammar has no deterministic form of at most {MAX_STATES} states; it is too large, or has "
            "ambiguous repetitions with different weights"
        ) from None
    minimize(fst)
    if fst.num_arcs > MAX_ARCS:
        raise KaldilatError(f"the grammar has {fst.num_arcs} word arcs, expected at most {MAX_ARCS}")
    if fst.num_arcs == 0:
        raise KaldilatError("the grammar accepts no words")
    words, editor, states = ["", *expander.labels], FstEditor(fst), range(fst.num_states)
    arcs = [
        {words[label]: (cost, dest) for label, _, cost, dest in editor.pop_arcs(state)} for state in states
    ]
    used_words = dict.fromkeys(word for state_arcs in arcs for word in state_arcs)
    return WordAcceptor(fst.start, arcs, list(map(editor.get_final, states)), list(used_words))


def find_phrase_ends(acceptor: WordAcceptor, words: Sequence[str], first: int) -> list[int]:
    """Returns each `end`, in ascending order, for which `acceptor` accepts `words[first:end]`."""
    ends, state = [], acceptor.start
    for index in range(first, len(words)):
        if words[index] not in acceptor.arcs[state]:
            break
        _, state = acceptor.arcs[state][words[index]]
        if acceptor.final_costs[state] < math.inf:
            ends.append(index + 1)
    return ends


class _Expander:
    """Builds a nondeterministic acceptor, with a copy of a rule for each reference to it."""

    def __init__(self, rules: Mapping[str, Expansion], split_words: Callable[[str], Sequence[str]]) -> None:
        self.editor = FstEditor()
        self.labels: dict[str, int] = {}
        self._rules, self._split_words = rules, split_words
        # The first and last state of each rule that is being expanded.
        self._active_rules: dict[str, tuple[int, int]] = {}
        self._num_steps = 0

    def add_paths(self, expansion: Expansion, source: int, dest: int, depth: int) -> None:
        """Adds no arc into `source` or out of `dest`, so that alternatives can share both."""
        self._count_steps(1)
        if (depth := depth + 1) > MAX_EXPANSION_DEPTH:
            raise KaldilatError(f"the rules are nested more than {MAX_EXPANSION_DEPTH} levels deep")
        match expansion:
            case Text():
                self._add_text(expansion, source, dest)
            case RuleReference():
                self._add_rule(expansion, source, dest, depth)
            case Concatenation(()):
                self.editor.add_arc(source, 0, 0, 0, dest)
            case Concatenation(items):
                for item in items[:-1]:
                    self.add_paths(item, source, source := self.editor.add_state(), depth)
                self.add_paths(items[-1], source, dest, depth)
            case Alternatives(choices):
                for cost, item in choices:
                    self.add_paths(item, self._add_successor(source, cost) if cost else source, dest, depth)
            case Repetition(item):
                first, last = self._add_successor(source), self.editor.add_state()
                self.add_paths(item, first, last, depth)
                self.editor.add_arc(last, 0, 0, 0, first)
                self.editor.add_arc(last, 0, 0, 0, dest)

    def _add_text(self, text: Text, source: int, dest: int) -> None:
        try:
            words = self._split_words(text.text)
        except KaldilatError as error:
            raise error.with_context(text.location) from None
        self._count_steps(max(len(words) - 1, 0))
        *labels, last_label = [self.labels.setdefault(word, len(self.labels) + 1) for word in words] or [0]
        for label in labels:
            self.editor.add_arc(source, label, label, 0, source := self.editor.add_state())
        self.editor.add_arc(source, last_label, last_label, 0, dest)

    def _add_rule(self, reference: RuleReference, source: int, dest: int, depth: int) -> None:
        name = reference.name
        if name not in self._active_rules:
            self._active_rules[name] = (first := self._add_successor(source)), dest
            self.add_paths(self._rules[name], first, dest, depth)
            del self._active_rules[name]
            return
        first, last = self._active_rules[name]
        if dest != last:
            raise KaldilatError(
                f"{reference.location}: <{name}> refers to itself before its end; only right recursion is "
                "supported"
            )
        self.editor.add_arc(source, 0, 0, 0, first)

    def _add_successor(self, source: int, cost: float = 0) -> int:
        self.editor.add_arc(source, 0, 0, cost, state := self.editor.add_state())
        return state

    def _count_steps(self, count: int) -> None:
        self._num_steps += count
        if self._num_steps > MAX_EXPANSION_STEPS:
            raise KaldilatError(f"the grammar expands to more than {MAX_EXPANSION_STEPS} words and groups")
