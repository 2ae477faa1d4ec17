"""Loads HCLr.fst and Gr.fst for on-the-fly composition, as `utils/mkgraph_lookahead.sh` writes them."""

import os

from kaldilat.core.errors import KaldilatError
from kaldilat.core.stdlib import partial
from kaldilat.decoder.composer import ComposedGraph
from kaldilat.decoder.decode import Decoder, SearchSettings
from kaldilat.formats.label_lists import read_label_list
from kaldilat.formats.lookahead_fst import read_lookahead_fst
from kaldilat.formats.ngram_fst import read_grammar_fst
from kaldilat.fst.labels import list_unigram_inputs, remove_input_labels
from kaldilat.hmm.transition_model import TransitionModel
from kaldilat.loaders.decoding_graph import LoadedGraph
from kaldilat.loaders.graph_validation import check_num_pdfs, check_word_positions, find_word_boundary
from kaldilat.tables.inputs import read_file

DISAMBIGUATION_FILE = "disambig_tid.int"
# A grammar has another graph's numbering if it reads this fraction of the labels 1 to n, with n at least
# MIN_DENSE_LABELS, while the graph outputs more than MAX_UNREAD_LABELS above n.
MIN_DENSITY, MIN_DENSE_LABELS, MAX_UNREAD_LABELS = 0.9, 1000, 100


def read_lookahead_decoder(
    graph: str,
    grammar: str,
    model: TransitionModel | None,
    settings: SearchSettings,
    *,
    disambiguation: str | None = None,
    keep_words: bool = False,
    word_boundary: str = "",
) -> LoadedGraph:
    """Reads `graph` and `grammar`. `disambiguation` lists the inputs of `graph` that are epsilons.

    It and `word_boundary`, which helps to detect a wrong model, default to the files beside `graph`.
    """
    check_num_pdfs(graph, model)
    if disambiguation is None:
        adjacent = os.path.join(os.path.dirname(graph), DISAMBIGUATION_FILE)
        disambiguation = adjacent if os.path.exists(adjacent) else None
    labels = [] if disambiguation is None else read_file(disambiguation, read_label_list)
    right, words = read_file(grammar, partial(read_grammar_fst, keep_words=keep_words))
    left, reachable = read_file(graph, read_lookahead_fst)
    remove_input_labels(left, labels)
    if model is not None and left.max_ilabel > model.num_transition_ids:
        raise KaldilatError(
            f"{graph!r}: the input label {left.max_ilabel} is not a transition-id of the model, "
            f"nor listed in {disambiguation or 'a ' + DISAMBIGUATION_FILE}; "
            "was the graph built for another model?"
        )
    try:
        check_word_positions(left, model, word_boundary or find_word_boundary(graph))
    except KaldilatError as error:
        raise error.with_context(repr(graph)) from None
    try:
        composed = ComposedGraph(left, right, reachable=reachable)
        if reachable is not None:
            _check_numbering(list_unigram_inputs(right), composed.max_word, reachable.end_word, grammar)
    except KaldilatError as error:
        raise error.with_context(f"{graph!r} with {grammar!r}") from None
    return LoadedGraph(Decoder(composed, model, settings), words)


def _check_numbering(labels: list[int], max_word: int, end_word: int, grammar: str) -> None:
    """Raises if `labels`, the words of `grammar`, were numbered for another `olabel_lookahead` graph.

    OpenFst numbers a graph's words from 1 to `max_word` in depth-first order, and reserves `end_word` for
    final states. The grammar of a larger graph reads `end_word`. That of a smaller one fills a prefix of the
    range, whereas a subset of the graph's own words is scattered, or has the graph's full word table.
    """
    hint = "was the grammar built for another graph?"
    if end_word in labels:
        raise KaldilatError(f"the grammar reads the label {end_word}, which is no word of the graph; {hint}")
    max_label = max(labels, default=0)
    if MIN_DENSE_LABELS <= max_label < max_word - MAX_UNREAD_LABELS:
        if len(set(labels)) < MIN_DENSITY * max_label:
            return
        read_with_words = partial(read_grammar_fst, keep_words=True)
        words = read_file(grammar, read_with_words)[1] if os.path.isfile(grammar) else None
        if words is None or len(words) < max_word:
            raise KaldilatError(
                f"the grammar numbers its words from 1 to {max_label}, and the graph to {max_word}; {hint}"
            )
