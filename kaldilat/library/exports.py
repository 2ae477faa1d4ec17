"""Converts lattices to DOT graphs, and to and from HTK's SLF and k2's text format."""

import os
from collections.abc import Iterable
from itertools import islice
from typing import Self

from kaldilat.core.convert import to_compact
from kaldilat.core.errors import FormatError, KaldilatError
from kaldilat.core.rounding import to_float32
from kaldilat.core.text import to_bytes, to_text
from kaldilat.formats.source import Source
from kaldilat.library.checks import check_bool, check_float, check_frame_shift, check_int, check_type
from kaldilat.library.filenames import FileName, check_filename
from kaldilat.library.sources import create_source
from kaldilat.library.structure import Structure
from kaldilat.library.symbols import Symbols, SymbolTable, to_symbol_table, unwrap_table
from kaldilat.tables.outputs import Output
lazy from kaldilat.formats.k2.reader import read_k2
lazy from kaldilat.formats.k2.writer import encode_k2
lazy from kaldilat.formats.slf.header import NODE_TIMES, SlfOptions
lazy from kaldilat.formats.slf.reader import read_slf
lazy from kaldilat.formats.slf.words import WordIdMapper
lazy from kaldilat.formats.slf.writer import encode_slf
lazy from kaldilat.visualization.dot import to_dot
lazy from kaldilat.visualization.graphviz import render_dot

# For lattices without their own acoustic scale or frame shift.
DEFAULT_ACOUSTIC_SCALE, DEFAULT_FRAME_SHIFT = 0.1, 0.01
# About five minutes of speech. An hour would implicitly add tens of megabytes to a notebook.
MAX_NOTEBOOK_LINES = 4000


class Picture:
    """A drawing of a lattice, which a notebook displays. `dot` is its Graphviz source."""

    def __init__(self, dot: str) -> None:
        self.dot = check_type("dot", dot, str)

    def svg(self) -> str:
        """Returns the picture as SVG. Requires Graphviz."""
        return render_dot(self.dot, "svg").decode()

    def save(self, path: FileName) -> None:
        """Writes the format of the extension of `path`: .dot or, through Graphviz, .svg, .png or .pdf."""
        name = check_filename("path", path)
        suffix = os.path.splitext(name)[1].lower().removeprefix(".")
        data = self.dot.encode() if suffix == "dot" else render_dot(self.dot, suffix)
        with Output(name, atomic=True) as output:
            output.write(data)

    def __repr__(self) -> str:
        return f"<Picture: {len(self.dot.splitlines())} lines of DOT>"

    def _repr_svg_(self) -> str | None:
        """Returns None if rendering fails, so that a notebook falls back to `__repr__`."""
        try:
            return self.svg()
        except KaldilatError:
            return None


class Exports(Structure):
    __slots__ = ()

    def draw(
        self,
        *,
        acoustic_scale: float | None = None,
        lm_scale: float = 1,
        max_arcs: int = 40,
        min_posterior: float = 0.005,
        merge: bool = True,
        frame_shift: float | None = None,
    ) -> Picture:
        """Draws the best path and up to `max_arcs` other high-posterior arcs, like `kaldilat draw`.

        `merge` merges states with equal times. Times are word boundaries only after `align_words`.
        `acoustic_scale` and `frame_shift` default to the lattice's, or else to 0.1 and 0.01.
        """
        if acoustic_scale is None:
            acoustic_scale = self._acoustic_scale or DEFAULT_ACOUSTIC_SCALE
        dot = to_dot(
            self._core,
            unwrap_table(self._symbols),
            acoustic_scale=check_float("acoustic_scale", acoustic_scale),
            lm_scale=check_float("lm_scale", lm_scale),
            max_arcs=check_int("max_arcs", max_arcs),
            min_posterior=check_float("min_posterior", min_posterior, minimum=0, maximum=1),
            merge=check_bool("merge", merge),
            frame_shift=self._resolve_frame_shift(frame_shift),
            title=self._key,
        )
        return Picture(dot)

    def to_slf(self, *, frame_shift: float | None = None, words_on_nodes: bool = False) -> str:
        """Returns HTK's SLF, like `kaldilat convert`. For word times, call `align_words` first."""
        seconds = self._resolve_frame_shift(frame_shift)
        on_nodes = check_bool("words_on_nodes", words_on_nodes)
        lattice = self.to_compact()._trim_or_raise()
        symbols = unwrap_table(self._symbols)
        return to_text(encode_slf(self._key, lattice, symbols, frame_shift=seconds, words_on_nodes=on_nodes))

    @classmethod
    def from_slf(
        cls,
        text: str,
        *,
        symbols: Symbols | None = None,
        new_words: bool = False,
        frame_shift: float = 0.01,
        times: bool = True,
        node_times: str = "auto",
        posterior_scale: float = 0,
        index: int | None = None,
    ) -> Self:
        """Parses HTK's SLF with the options of `kaldilat convert`. `index` selects one of several lattices.

        Times become one placeholder transition-id per frame. With `new_words`, the result's symbol table is a
        copy of `symbols` extended with the out-of-vocabulary words.
        """
        if check_type("node_times", node_times, str) not in NODE_TIMES:
            raise ValueError(f"node_times must be one of {', '.join(NODE_TIMES)}, not {node_times!r}")
        options = SlfOptions(
            check_frame_shift(frame_shift) * check_bool("times", times),
            node_times,
            check_float("posterior_scale", posterior_scale, minimum=0),
        )
        table = to_symbol_table(symbols)
        if check_bool("new_words", new_words):
            table = SymbolTable({"<eps>": 0} if table is None else table)
        word_mapper = WordIdMapper(unwrap_table(table), grow=new_words)
        key, lattice = _select_lattice(read_slf(_create_text_source(text), word_mapper, options), index)
        return cls._wrap(lattice, table, key, frame_shift=float(frame_shift))

    def to_k2(self, *, acceptor: bool = True) -> str:
        """Returns the text format of `k2.Fsa.from_str`. Both costs are summed, so call `scale` first.

        With `acceptor`, the labels are words; otherwise each arc has a transition-id and a word.
        """
        return to_text(encode_k2(to_compact(self._core), acceptor=check_bool("acceptor", acceptor)))

    @classmethod
    def from_k2(
        cls,
        text: str,
        *,
        acceptor: bool = True,
        symbols: Symbols | None = None,
        key: str = "",
        index: int | None = None,
    ) -> Self:
        """Parses k2's text format. `index` selects an FSA of an FsaVec. Graph costs are negated scores."""
        lattices = read_k2(_create_text_source(text), acceptor=check_bool("acceptor", acceptor))
        lattice = _select_lattice(lattices, index)
        return cls._wrap(lattice, to_symbol_table(symbols), check_type("key", key, str))

    def _repr_svg_(self) -> str | None:
        try:
            picture = self.draw()
        except KaldilatError:
            return None
        return picture._repr_svg_() if picture.dot.count("\n") <= MAX_NOTEBOOK_LINES else None

    def _resolve_frame_shift(self, frame_shift: float | None) -> float:
        if frame_shift is None:
            frame_shift = self._frame_shift or DEFAULT_FRAME_SHIFT
        return to_float32(check_frame_shift(frame_shift))


def _create_text_source(text: str) -> Source:
    return create_source(to_bytes(check_type("text", text, str)))


def _select_lattice[T](lattices: Iterable[T], index: int | None) -> T:
    parsed = list(lattices if index is None else islice(lattices, check_int("index", index) + 1))
    if len(parsed) != (index or 0) + 1:
        detail = "expected 1; select one with index" if index is None else f"so index={index} is out of range"
        raise FormatError(f"text contains {len(parsed)} lattices, {detail}")
    return parsed[-1]
