"""A lattice in Graphviz's DOT language: words in boxes, between states that show their times."""

import html
import math
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterator

from kaldilat.algorithms.cost_transforms import add_word_penalty, scale
from kaldilat.algorithms.inspecting.subgraph import Subgraph, SubgraphArc, select_subgraph
from kaldilat.core.lattice import Lattice
from kaldilat.core.symbols import SymbolTable

MAX_ARCS = 40
MIN_POSTERIOR = 0.005
MAX_LABEL_LENGTH = 80
COLUMNS_PER_ROW = 17

_BLUE, _GREY, _TEXT_COLOR = "#1f5fbf", "#8a94a3", "#1c2430"
_TIME_NODE_STYLE = "shape=circle, fixedsize=shape, margin=0, fillcolor=white, fontsize=8, penwidth=0.8"
_PREAMBLE = f"""digraph lattice {{
  graph [rankdir=LR, ranksep=0.16, nodesep=0.14, pad=0.2, bgcolor=white, labelloc=t, labeljust=l,
         pack=22, packmode="array_cit1",
         fontname=Helvetica, fontsize=13, fontcolor="{_TEXT_COLOR}"]
  node [shape=box, style="rounded,filled", width=0, height=0, margin="0.08,0.04",
        fontname=Helvetica, fontsize=14, fontcolor="{_TEXT_COLOR}"]
  edge [arrowhead=none]"""


def to_dot(
    lattice: Lattice,
    symbols: SymbolTable | None = None,
    *,
    acoustic_scale: float = 0.1,
    lm_scale: float = 1,
    word_penalty: float = 0,
    max_arcs: int = MAX_ARCS,
    min_posterior: float = MIN_POSTERIOR,
    merge: bool = True,
    frame_shift: float = 0.01,
    title: str = "",
) -> str:
    """Returns DOT text for the best path and up to `max_arcs` more, with posteriors in the full lattice.

    `merge` merges the states with the same time, and sums the arcs that differ only in their word context.
    Without `symbols` the boxes show word ids, and with a `frame_shift` of 0 the states show frames.
    The lattice must be acyclic.
    """
    scaled = add_word_penalty(scale(lattice, lm_scale, acoustic_scale), word_penalty)
    subgraph = select_subgraph(scaled, max_arcs, min_posterior, merge)
    subgraph = subgraph._replace(arcs=_merge_epsilon_chains(subgraph.arcs))
    words = [arc.word for arc in subgraph.arcs if arc.word]
    names = dict(zip(words, map(str, words) if symbols is None else symbols.get_symbols(words), strict=True))
    columns = _assign_columns(subgraph)
    time_unit = "; times in frames" if subgraph.frames and not frame_shift else ""
    settings = f"acoustic scale {acoustic_scale:.3g}{time_unit}"
    lines = [_PREAMBLE, f"  label=<{_format_caption(subgraph, title, len(words), settings)}>"]
    # Graphviz stacks the rows from the bottom up.
    for row_index, arcs in reversed(list(enumerate(_break_rows(subgraph.arcs, columns)))):
        row = f"r{row_index}"
        lines += _format_states(arcs, row, subgraph.frames, frame_shift)
        for index, arc in enumerate(arcs):
            span = columns[arc.dest] - columns[arc.source]
            lines += _format_arc(arc, row, f"{row}w{index}", names.get(arc.word), span)
    return "\n".join([*lines, "}\n"])


def _merge_epsilon_chains(arcs: list[SubgraphArc]) -> list[SubgraphArc]:
    """Merges each unbranched chain of epsilon arcs, such as the frames of a state-level lattice."""
    degrees = Counter(state for arc in arcs for state in arc[:2])
    merged: list[SubgraphArc] = []
    chain_by_dest: dict[int, int] = {}
    for arc in arcs:
        if not arc.word and degrees[arc.source] == 2 and arc.source in chain_by_dest:
            index = chain_by_dest[arc.dest] = chain_by_dest[arc.source]
            posterior = min(merged[index].posterior, arc.posterior)
            merged[index] = merged[index]._replace(dest=arc.dest, posterior=posterior)
        else:
            if not arc.word:
                chain_by_dest[arc.dest] = len(merged)
            merged.append(arc)
    return merged


def _assign_columns(subgraph: Subgraph) -> dict[int, int]:
    """Visits states in time order, and starts a new column when one has a predecessor in the current one."""
    sources: dict[int, list[int]] = defaultdict(list, {0: []})
    for arc in subgraph.arcs:
        sources[arc.dest].append(arc.source)
    columns: dict[int, int] = {}
    column = 0
    for state in sorted(sources, key=lambda state: (subgraph.frames.get(state, 0), state)):
        min_column = max((columns[source] + 1 for source in sources[state]), default=0)
        column = columns[state] = max(min_column, column if subgraph.frames else 0)
    return columns


def _break_rows(arcs: list[SubgraphArc], columns: dict[int, int]) -> Iterator[list[SubgraphArc]]:
    """Yields rows of about equal length, which end only at a state that all paths pass through."""
    total = max(columns.values())
    heights = Counter(columns.values())
    row: list[SubgraphArc] = []
    max_dest_column, row_end = 0, _find_row_end(0, total)
    for arc in sorted(arcs, key=lambda arc: columns[arc.source]):
        column = columns[arc.source]
        if column >= max(max_dest_column, row_end) and heights[column] == 1 and total - column > 3:
            yield row
            row, row_end = [], _find_row_end(column, total)
        row.append(arc)
        max_dest_column = max(max_dest_column, columns[arc.dest])
    yield row


def _find_row_end(first: int, last: int) -> int:
    """Returns the first column at which a row may end. It is one early, since rows often overrun."""
    num_rows = math.ceil((last - first) / COLUMNS_PER_ROW)
    return first + (last - first) // num_rows - 1 if num_rows > 1 else last


def _format_caption(subgraph: Subgraph, title: str, num_shown: int, settings: str) -> str:
    if not subgraph.arcs:
        summary = "one path, without words" if subgraph.coverage else "no complete path"
    elif num_shown == subgraph.num_word_arcs:
        summary = f"all {num_shown} word arcs; {settings}"
    else:
        coverage = f"whose paths hold {_format_percent(subgraph.coverage)} of the probability"
        summary = f"{num_shown} of {subgraph.num_word_arcs:,} word arcs, {coverage}; {settings}"
    heading = f"<b>{_escape_label(title)}</b>    " if title else ""
    return f'{heading}<font color="#5b6675">{summary}</font><br/><font point-size="6"> </font>'


def _format_states(arcs: list[SubgraphArc], row: str, frames: dict[int, int], shift: float) -> Iterator[str]:
    """Yields the DOT line of each state of `arcs`. `shift` is the frame shift, or 0 to show frames."""
    on_best_path = {state for arc in arcs if arc.on_best_path for state in arc[:2]}
    for state in sorted({state for arc in arcs for state in arc[:2]}):
        style = f'color="{_BLUE}", group=best' if state in on_best_path else f'color="{_GREY}"'
        shape = "shape=point, width=0.09, height=0.09"
        if frames:
            time = f"{frames[state] * shift:.2f}" if shift else str(frames[state])
            shape = f'label="{time}", width={0.06 + 0.07 * max(len(time), 3):.2f}, {_TIME_NODE_STYLE}'
        yield f"  {row}s{state} [{shape}, {style}]"


def _format_arc(arc: SubgraphArc, row: str, box: str, word: str | None, span: int) -> Iterator[str]:
    """Yields DOT lines. A column is two ranks, for states and for boxes; tight `minlen`s fix each rank."""
    source, dest = f"{row}s{arc.source}", f"{row}s{arc.dest}"
    color = _BLUE if arc.on_best_path else _GREY
    line = f'color="{color}", penwidth={0.7 + 2.8 * arc.posterior:.2f}'
    line += ", weight=50" if arc.on_best_path else ""
    if word is None:
        yield f"  {source} -> {dest} [minlen={2 * span}, style=dashed, {line}]"
        return
    label = f'{_escape_label(word)}<br/><font point-size="10">{_format_percent(arc.posterior)}</font>'
    style = "penwidth=1.8, group=best" if arc.on_best_path else "penwidth=0.8"
    yield f'  {box} [label=<{label}>, color="{color}", fillcolor="{_compute_fill_color(arc)}", {style}]'
    before = span - (span + 1) % 2
    yield f"  {source} -> {box} [minlen={before}, {line}]"
    yield f"  {box} -> {dest} [minlen={2 * span - before}, {line}]"


def _format_percent(fraction: float) -> str:
    return f"{fraction:.0%}" if fraction > 0.005 else "&lt;1%"


def _compute_fill_color(arc: SubgraphArc) -> str:
    """Interpolates by posterior from white to blue on the best path, and to amber off it."""
    saturated = (168, 203, 255) if arc.on_best_path else (255, 190, 92)
    strength = math.sqrt(arc.posterior)
    return "#" + "".join(f"{round(255 + (level - 255) * strength):02x}" for level in saturated)


def _escape_label(word: str) -> str:
    """Escapes `word` for an HTML-like label, in which Graphviz also expands escapes such as \\N."""
    truncated = word if len(word) <= MAX_LABEL_LENGTH else word[: MAX_LABEL_LENGTH - 1] + "…"
    return html.escape("".join(map(_escape_character, truncated))).replace("\\", "\\\\").replace("]", "&#93;")


def _escape_character(character: str) -> str:
    """Escapes what XML cannot represent: control characters, and bytes that are not UTF-8."""
    if "\udc80" <= character <= "\udcff":
        return f"\\x{ord(character) - 0xDC00:02x}"
    if unicodedata.category(character) in ("Cc", "Cs") or character in "\ufffe\uffff":
        return ascii(character)[1:-1]
    return character
