"""Compiles a phrase list or a JSGF grammar into the graph of an adapted model."""

from kaldilat.core.errors import KaldilatError
from kaldilat.ctc.options import KALDI_GRAMMAR_UNKNOWN_COST
from kaldilat.formats.grammars import parse_grammar_bytes, read_grammar_bytes
from kaldilat.lm.rejection import build_rejecting_fst
from kaldilat.lm.rules import compile_rules
from kaldilat.pipelines.adapt.graph_files import compile_graph_files
from kaldilat.pipelines.adapt.vocabulary import Vocabulary
from kaldilat.pipelines.filler import add_unknown_word, list_unigram_costs, make_filler, select_filler_words
from kaldilat.pipelines.grammar import PhraseSplitter
from kaldilat.recipe.model_dir.graph import GRAMMAR_SOURCE
from kaldilat.recipe.model_dir.parts import BACKOFF, ModelParts
from kaldilat.recipe.model_dir.writer import Chunks
from kaldilat.tables.inputs import read_file


def compile_grammar_files(parts: ModelParts, vocabulary: Vocabulary, rxfilename: str) -> dict[str, Chunks]:
    """Returns the files of the graph directory, and adds the grammar's new words to `vocabulary`.

    The graph accepts one phrase, since other decoders cannot require a pause between two.
    """
    content = read_file(rxfilename, read_grammar_bytes)
    splitter = PhraseSplitter(vocabulary.words.ids)
    try:
        acceptor = compile_rules(parse_grammar_bytes(content), splitter.split_words)
        for word in acceptor.words:
            vocabulary.find_or_add_word(word)
    except KaldilatError as error:
        raise error.with_context(repr(rxfilename)) from None
    words = add_unknown_word(vocabulary.words, splitter.unknown_word)
    unknown_word = words.ids[splitter.unknown_word]
    filler_words = select_filler_words(list_unigram_costs(parts), words)
    filler = make_filler(filler_words, acceptor, words, unknown_word, KALDI_GRAMMAR_UNKNOWN_COST)
    known, added = parts.find_pronunciations(), dict(vocabulary.added)
    filler_phones = {word: [*known.get(word, ()), *added.get(word, ())] for word, _ in filler.words}
    # A static graph is determinized, so its filler reads homophones of the words, with ids of their own.
    offset = 0 if parts.is_lookahead else max(words.symbols)
    if offset:
        added |= {word + offset: phones for word, phones in filler_phones.items()}
    if not parts.boundaries:
        # Word times then come from the alignment lexicon, where the unknown word needs those phones.
        added[unknown_word] = list(dict.fromkeys(phones for row in filler_phones.values() for phones in row))
    grammar = build_rejecting_fst(
        acceptor,
        words.ids,
        filler,
        is_repeatable=False,
        backoff_label=words.ids[BACKOFF],
        filler_offset=offset,
    )
    files = compile_graph_files(parts, grammar, words, added, is_ngram=False)
    return files | {GRAMMAR_SOURCE: [content]}
