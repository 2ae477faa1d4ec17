"""Tests a graph against a transition model with the files that utils/mkgraph.sh leaves beside the graph.

`DecodingGraph` tests the graph's HMM structure, which needs no files. That cannot reject a graph for a chain
model, whose phones have one state each.
"""

import os
lazy from collections.abc import Sequence

from kaldilat.core.errors import FormatError, KaldilatError, LatticeError
from kaldilat.core.fst import Fst
from kaldilat.decoder.graph import sample_phone_bigrams
from kaldilat.formats.lines import read_fields
from kaldilat.formats.source import Source
from kaldilat.formats.word_boundaries import read_word_boundaries
from kaldilat.hmm.transition_model import TransitionModel
from kaldilat.tables.inputs import read_file
lazy from kaldilat.formats.symbols import read_symbol_table

MIN_INVALID_BIGRAMS = 5
# A position-dependent phone has a variant for each of begin, end, internal and singleton.
NUM_VARIANTS = 4
_WORD_FINAL = ("nonword", "end", "singleton")
_WORD_INITIAL = ("nonword", "begin", "singleton")


def find_word_boundary(graph_file: str) -> str:
    """Returns the word_boundary.int that belongs to `graph_file`; empty if there is none."""
    if not os.path.isfile(graph_file):
        return ""
    directory = os.path.dirname(graph_file)
    paths = (os.path.join(directory, name) for name in ("phones/word_boundary.int", "word_boundary.int"))
    return next(filter(os.path.isfile, paths), "")


def read_first_field(source: Source) -> str:
    """Returns the value in a one-line file such as num_pdfs or silence.csl; empty if the file is blank."""
    return next((fields[0] for _, fields in read_fields(source)), "")


def check_num_pdfs(graph_file: str, model: TransitionModel | None) -> None:
    """Compares the file num_pdfs beside `graph_file`, if there is one, with `model`."""
    path = os.path.join(os.path.dirname(graph_file), "num_pdfs")
    if model is None or not (os.path.isfile(graph_file) and os.path.isfile(path)):
        return
    num_pdfs = read_file(path, read_first_field)
    if num_pdfs.isdigit() and num_pdfs != str(model.num_pdfs):
        raise LatticeError(
            f"{path!r} says that the graph has {num_pdfs[:20]} pdfs, but the model has "
            f"{model.num_pdfs}; was the graph built for another model?"
        )


def check_phone_tables(first_path: str, second_path: str, hint: str) -> None:
    """As in Kaldi's scripts, two phones.txt files may differ only in their `#` symbols."""
    first, second = (
        {entry for entry in read_file(path, read_symbol_table).ids.items() if not entry[0].startswith("#")}
        for path in (first_path, second_path)
    )
    if differences := first ^ second:
        raise KaldilatError(
            f"{first_path!r} and {second_path!r} differ in the phone {min(differences)[0]!r}; {hint}"
        )


def check_word_positions(graph: Fst, model: TransitionModel | None, word_boundary: str) -> None:
    """Checks that word-final phones, and no others, are followed by word-initial phones in `graph`.

    Another model maps the graph's transition-ids to other phones, which breaks that rule. A `word_boundary`
    file that is malformed is ignored. So is one that contradicts a graph which has the structure of a
    matching one, since the file then comes from another lang directory.
    """
    if model is None or not word_boundary or graph.max_ilabel > model.num_transition_ids:
        return
    try:
        positions = read_file(word_boundary, read_word_boundaries).positions
    except FormatError:
        return
    bigrams = sample_phone_bigrams(graph, model)
    num_invalid = sum(
        (positions.get(left) in _WORD_FINAL) != (positions.get(right) in _WORD_INITIAL)
        for left, right in bigrams
    )
    if num_invalid >= MIN_INVALID_BIGRAMS and not (
        _covers_phones(graph, model) and _has_word_boundaries(bigrams)
    ):
        raise LatticeError(
            f"with the model's transition-ids, {num_invalid} of {len(bigrams)} sampled phone pairs of the "
            f"graph contradict the word positions in {word_boundary!r}; "
            "was the graph built for another model?"
        )


def _covers_phones(graph: Fst, model: TransitionModel) -> bool:
    """Returns whether the graph's highest transition-id belongs to a variant of the model's last phone."""
    phones = model.phones()
    return phones[graph.max_ilabel] > phones[-1] - NUM_VARIANTS


def _has_word_boundaries(bigrams: Sequence[tuple[int, int]]) -> bool:
    """Returns whether some assignment of word positions explains `bigrams`.

    In the bipartite graph of left and right phones, the bigrams within words then form one connected
    component, and those between words another. Rare phones may form small components of their own.
    """
    parents: dict[int, int] = {}

    def find_root(node: int) -> int:
        while parents.setdefault(node, node) != node:
            parents[node] = node = parents[parents[node]]
        return node

    for left, right in bigrams:
        parents[find_root(left)] = find_root(-right)
    sizes: dict[int, int] = {}
    for left, _ in bigrams:
        root = find_root(left)
        sizes[root] = sizes.get(root, 0) + 1
    largest, second, *_ = [*sorted(sizes.values(), reverse=True), 0]
    return second >= 0.05 * len(bigrams) and largest + second >= 0.8 * len(bigrams)
