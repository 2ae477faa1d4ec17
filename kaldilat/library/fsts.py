"""Weighted transducers, with the operations of Kaldi's FST commands."""

from collections.abc import Callable, Iterable
from typing import Self

from kaldilat.core import fst as core
from kaldilat.formats.fst import FST, encode_fst
from kaldilat.fst.options import DEFAULT_DELTA, MAX_SCALE, MIN_DELTA, DeterminizeOptions
from kaldilat.library.checks import check_bool, check_float, check_int, check_labels, check_type
from kaldilat.library.filenames import FileName, check_filename
from kaldilat.library.models import Model, Unpicklable
from kaldilat.library.sources import create_entry_source
from kaldilat.library.symbols import Symbols, require_table, to_symbol_table, unwrap_table
from kaldilat.tables.inputs import read_file
lazy from kaldilat.formats.ngram_fst import read_grammar_fst
lazy from kaldilat.fst.compose import compose
lazy from kaldilat.fst.connect import connect
lazy from kaldilat.fst.determinize import determinize
lazy from kaldilat.fst.epsilons import remove_local_epsilons
lazy from kaldilat.fst.label_edits import add_label_loops, remove_labels
lazy from kaldilat.fst.labels import project
lazy from kaldilat.fst.minimize import minimize
lazy from kaldilat.fst.stochastic import compute_state_cost_range, push_evenly
lazy from kaldilat.graph.self_loops import add_self_loops
lazy from kaldilat.loaders.arpa_grammar import read_arpa_grammar
lazy from kaldilat.loaders.fst_file import FstFile, write_fst_file


class Fst(Unpicklable):
    """An OpenFst binary file with standard arcs. It is immutable: each operation returns a new FST."""

    _path = ""

    def __init__(self, path: FileName) -> None:
        self._path = check_filename("path", path)
        self._fst = read_file(self._path, read_grammar_fst)[0]
        self._fst.sort_by_ilabel()

    @classmethod
    def from_text(cls, text: str) -> Self:
        """Parses OpenFst's text format, with integer labels and the start state on the first line."""
        return cls._wrap(FST.read(create_entry_source(text)))

    @classmethod
    def from_arpa(cls, path: FileName, symbols: Symbols, *, disambig_symbol: str | None = "#0") -> Self:
        """Compiles an ARPA file into a G.fst over `symbols`, like `arpa2fst`.

        Without `disambig_symbol`, the backoff arcs are epsilons, and `<s>` and `</s>` stay words.
        """
        table = unwrap_table(require_table(to_symbol_table(symbols), "compiling an ARPA file"))
        backoff = "" if disambig_symbol is None else check_type("disambig_symbol", disambig_symbol, str)
        return cls._wrap(read_arpa_grammar(check_filename("path", path), table, backoff)[0])

    def to_text(self) -> str:
        """Returns OpenFst's text format, with integer labels."""
        return encode_fst(self._fst, binary=False).decode().strip("\n") + "\n"

    def save(self, path: FileName, *, const: bool = False) -> None:
        """Writes an OpenFst binary file. A `const` one loads faster, but only into decoders."""
        fst_type = "const" if check_bool("const", const) else "vector"
        write_fst_file(check_filename("path", path), FstFile(self._fst), fst_type)

    @property
    def num_states(self) -> int:
        return int(self._fst.num_states)

    @property
    def num_arcs(self) -> int:
        return int(self._fst.num_arcs)

    def compose(self, other: Fst, *, connect: bool = True) -> Self:
        """Matches the outputs with the inputs of `other`, like `fsttablecompose`."""
        right = check_type("other", other, Fst)._fst
        return self._wrap(compose(self._fst, right, trim=check_bool("connect", connect)))

    def determinize(
        self, *, use_log: bool = False, delta: float = DEFAULT_DELTA, max_states: int | None = None
    ) -> Self:
        """Determinizes and removes input epsilons, like `fstdeterminizestar`, or raises a LatticeError."""
        limit = -1 if max_states is None else check_int("max_states", max_states, minimum=1)
        options = DeterminizeOptions(check_bool("use_log", use_log), _check_delta(delta), limit)
        return self._wrap(determinize(self._fst, options))

    def minimize(self, *, delta: float = DEFAULT_DELTA) -> Self:
        """Rounds the costs to multiples of `delta` and merges states, like `fstminimizeencoded`."""
        return self._edit_copy(minimize, _check_delta(delta))

    def push(self, *, delta: float = DEFAULT_DELTA) -> Self:
        """Makes the same total probability leave every state, like `fstpushspecial`."""
        return self._edit_copy(push_evenly, _check_delta(delta))

    def state_cost_range(self, *, use_log: bool = True) -> tuple[float, float]:
        """Returns the lowest and highest total cost that leaves a state, like `fstisstochastic`."""
        return compute_state_cost_range(self._fst, check_bool("use_log", use_log))

    def remove_local_epsilons(self, *, use_log: bool = False, stochastic_in_log: bool = True) -> Self:
        """Removes the epsilons that can go without adding an arc or a state, like `fstrmepslocal`."""
        return self._edit_copy(
            remove_local_epsilons,
            use_log=check_bool("use_log", use_log),
            stochastic_in_log=check_bool("stochastic_in_log", stochastic_in_log),
        )

    def remove_symbols(
        self,
        labels: Iterable[int],
        *,
        apply_to_output: bool = False,
        remove_arcs: bool = False,
        penalty: float | None = None,
    ) -> Self:
        """Replaces `labels` with epsilon, or deletes or penalizes their arcs, like `fstrmsymbols`."""
        return self._edit_copy(
            remove_labels,
            check_labels("labels", labels),
            on_output=check_bool("apply_to_output", apply_to_output),
            remove_arcs=check_bool("remove_arcs", remove_arcs),
            penalty=None if penalty is None else check_float("penalty", penalty),
        )

    def add_symbol_loops(self, inputs: Iterable[int], outputs: Iterable[int]) -> Self:
        """Lets each pair of disambiguation symbols pass through, like `fstaddselfloops`."""
        return self._edit_copy(
            add_label_loops, check_labels("inputs", inputs), check_labels("outputs", outputs)
        )

    def add_self_loops(
        self,
        model: Model,
        *,
        self_loop_scale: float = 1,
        reorder: bool = True,
        disambig_syms: Iterable[int] = (),
    ) -> Self:
        """Adds the self-loops of the HMM states to a graph of transition-ids, like `add-self-loops`."""
        return self._edit_copy(
            add_self_loops,
            check_type("model", model, Model)._transitions,
            check_float("self_loop_scale", self_loop_scale, 0, MAX_SCALE),
            reorder=check_bool("reorder", reorder),
            disambiguation=check_labels("disambig_syms", disambig_syms),
        )

    def connect(self) -> Self:
        """Removes the states that are on no successful path."""
        return self._edit_copy(connect)

    def invert(self) -> Self:
        """Swaps the input and output labels."""
        return self._edit_copy(core.Fst.swap_labels)

    def project(self, *, on_output: bool = False) -> Self:
        """Returns the acceptor of the input labels, or of the output labels."""
        return self._wrap(project(self._fst, not check_bool("on_output", on_output)))

    def _edit_copy(self, edit: Callable[..., None], *arguments: object, **options: object) -> Self:
        edit(fst := self._fst.copy(), *arguments, **options)
        return self._wrap(fst)

    @classmethod
    def _wrap(cls, fst: core.Fst) -> Self:
        """The arcs are sorted now, so that no later use changes them."""
        wrapper = object.__new__(cls)
        fst.sort_by_ilabel()
        wrapper._fst = fst
        return wrapper

    def __repr__(self) -> str:
        return f"<Fst: {self._fst.num_states} states, {self._fst.num_arcs} arcs>"


def _check_delta(delta: float) -> float:
    return check_float("delta", delta, MIN_DELTA, MAX_SCALE)
