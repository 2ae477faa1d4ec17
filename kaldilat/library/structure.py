"""The base class of `Lattice`: construction, array views, printing and pickling."""

import math
from collections.abc import Iterable
from typing import Any, Self

lazy import numpy as np
lazy from numpy.typing import ArrayLike, NDArray

from kaldilat.algorithms.scales import Scales
from kaldilat.core import lattice as core
from kaldilat.core.arrays import get_array_views, replace_arc_costs
from kaldilat.core.convert import to_compact, to_non_compact
from kaldilat.core.errors import LatticeError
from kaldilat.core.topology import top_sort, trim
from kaldilat.formats.lattice import LATTICE
from kaldilat.library.arcs import ARC_FIELDS, Arc, Final, assemble_lattice, iterate_weights, to_float32_array
from kaldilat.library.checks import check_alignment, check_float, check_frame_shift, check_type
from kaldilat.library.results import Summary
from kaldilat.library.scales import check_scales
from kaldilat.library.sources import create_entry_source, create_source
from kaldilat.library.symbols import Symbols, SymbolTable, Words, to_symbol_table, to_symbols, to_word_ids
from kaldilat.runtime.reporter import prefix_utterance, warn
from kaldilat.runtime.result import NO_PATH, LatticeResult
lazy from kaldilat.algorithms.inspecting.depth import compute_depth, compute_depth_per_frame
lazy from kaldilat.algorithms.inspecting.summary import summarize_lattice
lazy from kaldilat.algorithms.paths.linear import make_linear_lattice


class Structure:
    __slots__ = ("_acoustic_scale", "_core", "_frame_shift", "_key", "_symbols")
    _acoustic_scale: float | None
    _frame_shift: float | None

    def __init__(
        self,
        arcs: Iterable[Arc | tuple[Any, ...]] = (),
        finals: Iterable[int | Final] = (),
        *,
        start: int = 0,
        symbols: Symbols | None = None,
        key: str = "",
    ) -> None:
        """Builds a compact lattice. `arcs` may be in any order; with `symbols`, words may be strings."""
        self._symbols = to_symbol_table(symbols)
        self._key = check_type("key", key, str)
        self._acoustic_scale = self._frame_shift = None
        self._core = assemble_lattice(arcs, finals, start, self._symbols)

    @classmethod
    def from_text(cls, text: str, *, symbols: Symbols | None = None, key: str = "") -> Self:
        """Parses one lattice in Kaldi's text format, without its key."""
        lattice = LATTICE.read(create_entry_source(text))
        return cls._wrap(lattice, to_symbol_table(symbols), check_type("key", key, str))

    @classmethod
    def linear(
        cls,
        words: Words,
        alignment: Iterable[int] = (),
        *,
        graph_cost: float = 0,
        acoustic_cost: float = 0,
        symbols: Symbols | None = None,
        key: str = "",
    ) -> Self:
        """Builds a linear lattice, like `linear-to-nbest`. It has word times only after `align_words`."""
        table = to_symbol_table(symbols)
        graph_cost = check_float("graph_cost", graph_cost)
        acoustic_cost = check_float("acoustic_cost", acoustic_cost)
        ids = to_word_ids("words", words, table)
        path = make_linear_lattice(ids, check_alignment(alignment), graph_cost, acoustic_cost)
        return cls._wrap(path, table, check_type("key", key, str))

    def to_text(self) -> str:
        """Returns Kaldi's text format, without the key."""
        return LATTICE.encode(self._core, False).decode().strip("\n") + "\n"

    @property
    def key(self) -> str:
        """The utterance id, which errors and warnings include."""
        return self._key

    @property
    def symbols(self) -> SymbolTable | None:
        """The word symbol table, which results inherit."""
        return self._symbols

    @property
    def acoustic_scale(self) -> float:
        """The default acoustic scale of calls: 1, unless a decode directory or `with_defaults` set it."""
        return 1.0 if self._acoustic_scale is None else self._acoustic_scale

    @property
    def frame_shift(self) -> float | None:
        """The frame shift in seconds, if a decode directory or `with_defaults` set it."""
        return self._frame_shift

    @property
    def start(self) -> int:
        """The start state, or -1 in an empty lattice."""
        return int(self._core.start)

    @property
    def num_states(self) -> int:
        return int(self._core.num_states)

    @property
    def num_arcs(self) -> int:
        return int(self._core.num_arcs)

    @property
    def is_compact(self) -> bool:
        """False for a non-compact lattice, which has at most one transition-id per arc."""
        return bool(self._core.compact)

    @property
    def num_frames(self) -> int:
        """The utterance length in frames; 0 without a complete path."""
        return compute_depth(self._core).num_frames

    @property
    def depth(self) -> float:
        """The mean number of arcs that cross a frame; NaN without frames."""
        return compute_depth(to_compact(self._core)).mean

    @property
    def arcs(self) -> NDArray[np.void]:
        """A read-only view with the fields word, dest, graph_cost, acoustic_cost, first_id and num_ids."""
        return np.frombuffer(get_array_views(self._core)["arcs"], ARC_FIELDS)

    @property
    def finals(self) -> NDArray[np.void]:
        """A view like `arcs` of each state's final weight. Non-final states have infinite costs."""
        return np.frombuffer(get_array_views(self._core)["finals"], ARC_FIELDS)

    @property
    def first_arc(self) -> NDArray[np.int32]:
        """A read-only view: a state's outgoing arcs are `arcs[first_arc[state] : first_arc[state + 1]]`."""
        return np.frombuffer(get_array_views(self._core)["first_arc"], "i4")

    @property
    def transition_ids(self) -> NDArray[np.int32]:
        """A read-only view: an arc's are `transition_ids[first_id : first_id + num_ids]`. Some are unused."""
        return np.frombuffer(get_array_views(self._core)["ids"], "i4")

    def depth_per_frame(self) -> list[int]:
        """Returns the number of arcs that cross each frame, like `lattice-depth-per-frame`."""
        return compute_depth_per_frame(top_sort(to_compact(self._core)))

    def arc_sources(self) -> NDArray[np.int32]:
        """Returns the source state of each row of `arcs`."""
        return np.repeat(np.arange(self.num_states, dtype=np.int32), np.diff(self.first_arc))

    def summary(self) -> Summary:
        """Returns the structural properties that `kaldilat info` reports."""
        properties = summarize_lattice(self._core)
        return Summary(
            has_path=properties.has_path,
            is_deterministic=properties.is_deterministic,
            is_sorted=properties.top_sorted,
            is_cyclic=properties.is_cyclic,
            is_uneven=properties.is_uneven,
            epsilon_arcs=properties.num_epsilon_arcs,
            useless_states=properties.num_dead_states,
        )

    def list_arcs(self) -> list[Arc]:
        """Returns the arcs in the form that the constructor accepts."""
        arcs = self.arcs
        columns = self.arc_sources().tolist(), arcs["dest"].tolist(), arcs["word"].tolist()
        rows = zip(*columns, iterate_weights(arcs, self.transition_ids), strict=True)
        return [Arc(source, dest, word, *weight) for source, dest, word, weight in rows]

    def list_finals(self) -> list[Final]:
        """Returns the final states in the form that the constructor accepts."""
        rows = enumerate(iterate_weights(self.finals, self.transition_ids))
        return [Final(state, *weight) for state, weight in rows if weight[0] != math.inf]

    def with_symbols(self, symbols: Symbols | None) -> Self:
        """Returns the lattice with `symbols` as its word symbol table; None removes the table."""
        result = self._derive(self._core)
        result._symbols = to_symbol_table(symbols)
        return result

    def with_defaults(self, *, acoustic_scale: float | None = None, frame_shift: float | None = None) -> Self:
        """Returns the lattice with new defaults for these two arguments, which results inherit."""
        result = self._derive(self._core)
        if acoustic_scale is not None:
            result._acoustic_scale = check_float("acoustic_scale", acoustic_scale)
        if frame_shift is not None:
            result._frame_shift = check_frame_shift(frame_shift)
        return result

    def with_costs(self, *, graph: ArrayLike | None = None, acoustic: ArrayLike | None = None) -> Self:
        """Returns the lattice with new costs for the rows of `arcs`. Final weights are unchanged."""
        columns = []
        for name, values in (("graph", graph), ("acoustic", acoustic)):
            costs = self.arcs[f"{name}_cost"] if values is None else to_float32_array(name, values, 1)
            if len(costs) != self.num_arcs:
                raise ValueError(f"{name} has {len(costs)} costs, expected {self.num_arcs}, one per arc")
            columns.append(costs)
        return self._derive(replace_arc_costs(self._core, np.stack(columns, axis=1)))

    def to_compact(self) -> Self:
        """Converts to a compact lattice, in which each arc has a string of transition-ids."""
        return self._derive(to_compact(self._core))

    def to_plain(self) -> Self:
        """Converts to a non-compact lattice, which has one arc per frame."""
        return self._derive(to_non_compact(self._core))

    def trim(self) -> Self:
        """Removes the states that are on no complete path, and sorts the rest topologically."""
        return self._derive(top_sort(trim(self._core)))

    def __eq__(self, other: object) -> bool:
        """Compares states, arcs and costs in order, ignoring the key and the symbol table."""
        return self._to_bytes() == other._to_bytes() if isinstance(other, Structure) else NotImplemented

    def __hash__(self) -> int:
        return hash(self._to_bytes())

    def __repr__(self) -> str:
        name = f" {self._key!r}" if self._key else ""
        details = [f"{self.num_states} states", f"{self.num_arcs} arcs"] if self.num_states else ["empty"]
        try:
            details += [f"{frames} frames"] if (frames := self.num_frames) else []
        except LatticeError:
            details.append("no times")
        return f"<Lattice{name}: {', '.join(details)}{'' if self.is_compact else ', non-compact'}>"

    def __reduce__(self) -> tuple[Any, ...]:
        metadata = self._symbols, self._key, self._acoustic_scale, self._frame_shift
        return self._unpickle, (self._to_bytes(), *metadata)

    @classmethod
    def _unpickle(cls, data: bytes, *metadata: Any) -> Self:
        return cls._wrap(LATTICE.read(create_source(data)), *metadata)

    @classmethod
    def _wrap(
        cls,
        lattice: core.Lattice,
        symbols: SymbolTable | None,
        key: str,
        acoustic_scale: float | None = None,
        frame_shift: float | None = None,
    ) -> Self:
        wrapper = object.__new__(cls)
        wrapper._core, wrapper._symbols, wrapper._key = lattice, symbols, key
        wrapper._acoustic_scale, wrapper._frame_shift = acoustic_scale, frame_shift
        return wrapper

    def _derive(self, lattice: core.Lattice) -> Self:
        return self._wrap(lattice, self._symbols, self._key, self._acoustic_scale, self._frame_shift)

    def _derive_scaled(self, lattice: core.Lattice) -> Self:
        """Wraps a result whose costs include the acoustic scale, so that the default does not apply twice."""
        result = self._derive(lattice)
        if self._acoustic_scale is not None:
            result._acoustic_scale = 1.0
        return result

    def _trim_or_raise(self) -> core.Lattice:
        if (trimmed := trim(self._core)).num_states == 0:
            raise self._make_error()
        return trimmed

    def _format_words(self, words: list[int]) -> str:
        return " ".join(to_symbols(words, self._symbols))

    def _wrap_result(self, result: LatticeResult) -> Self:
        """Wraps the lattice of `result` and reports its warning, or raises that if the lattice is empty."""
        lattice, warning = result
        if warning:
            if lattice.num_states == 0:
                raise self._make_error(warning)
            warn(warning, self._key)
        return self._derive(lattice)

    def _get_scales(
        self, acoustic_scale: float | None, lm_scale: float = 1, word_penalty: float = 0
    ) -> Scales:
        acoustic = self.acoustic_scale if acoustic_scale is None else acoustic_scale
        return check_scales(acoustic, lm_scale, word_penalty)

    def _to_bytes(self) -> bytes:
        return LATTICE.encode(self._core, True)

    def _make_error(self, cause: str = NO_PATH) -> LatticeError:
        return LatticeError(prefix_utterance(self._key, cause))
