"""Builds the search graph of a CTC model from its tokens, a language model, a lexicon and hotwords."""

import itertools
import math
import re
from collections.abc import Sequence
from typing import NamedTuple

from kaldilat.core.errors import KaldilatError
from kaldilat.core.fst import Fst
from kaldilat.core.orthography import (
    SENTENCE_PUNCTUATION,
    UNSPACED,
    contains_unspaced_script,
    is_marker,
    split_punctuation,
)
from kaldilat.core.symbols import SymbolTable
from kaldilat.core.text import to_bytes, to_text
from kaldilat.ctc.grammar import Grammar
from kaldilat.ctc.options import GRAMMAR_FILLER_COST, Hotword
from kaldilat.ctc.prefix_tree import LexiconBuilder, collect_output_labels
from kaldilat.ctc.segments import Alphabet, UnknownLabels
from kaldilat.ctc.token_lm import is_token_lm, map_tokens_to_units
from kaldilat.ctc.tokens import Tokens
from kaldilat.ctc.topology import add_ctc_topology
from kaldilat.ctc.unknown_words import add_unknown_words
from kaldilat.ctc.vocabulary import Vocabulary
from kaldilat.ctc.word_boundaries import WordBoundaries, WordEnds, find_punctuation
from kaldilat.decoder.composer import ComposedGraph
from kaldilat.hmm.pronunciation import Pronunciation
from kaldilat.runtime.reporter import format_parameter, warn
lazy from kaldilat.lm.const_arpa import SpecialWords
lazy from kaldilat.lm.rejection import Filler, build_rejecting_fst
lazy from kaldilat.lm.rules import WordAcceptor

# Added to <unk>, so that a hotword or lexicon word that the LM lacks has the total cost of a rare word.
LISTED_WORD_COST = 8.0
# If the tokens spell a smaller fraction of the LM's words, they are phones or of another script.
MIN_COVERAGE = 0.2
# For each further character of an unknown word in a script such as Thai. Known words cost less per character.
UNSPACED_CHARACTER_COST = 2.0
MAX_REPORTED_HOTWORDS = 20
# A CTC search keeps few tokens, so a larger cache is no faster.
LOOKAHEAD_CACHE_SIZE = 1 << 16

SEPARATOR = " "
_SEPARATOR_POSITION = f"(?=[{UNSPACED}])|(?<=[{UNSPACED}])(?=.)"
_UNSPACED_LEAD_BYTE = re.compile(rb"[\xe0-\xf0]")


class WordCosts(NamedTuple):
    """Word insertion and out-of-vocabulary costs in LM units. An infinite `unknown` closes the vocabulary."""

    word: float
    unknown: float


class Spelling(NamedTuple):
    letters: Sequence[int]
    cost: float
    is_delimited: bool


class CtcGraph(NamedTuple):
    graph: ComposedGraph | Fst
    vocabulary: Vocabulary
    alphabet: Alphabet
    unknown: UnknownLabels
    silent_columns: list[int]
    is_pause: bytes  # by label
    has_open_vocabulary: bool
    punctuation: str  # the characters that are not scored at the start or end of a word
    has_token_lm: bool


def build_graph(
    tokens: Tokens,
    lm_filename: str,
    grammar: Grammar | None,
    symbols: SymbolTable,
    lexicon: list[Pronunciation] | None,
    hotwords: list[Hotword],
    costs: WordCosts,
) -> CtcGraph:
    """Builds the graph. `lm_filename` names `grammar` in messages. Hotword boosts are in LM units."""
    units = list_units(tokens, lexicon)
    unit_ids = None
    # A model that covers the lexicon is a word model, even if those words are letters.
    if (
        grammar
        and is_token_lm(symbols, tokens, needs_marks=costs.unknown == math.inf)
        and not (lexicon and 2 * sum(word in symbols.ids for word in units) > len(units))
    ):
        unit_ids = map_tokens_to_units(symbols, tokens, grammar.special.unknown, lm_filename)
        symbols, costs = SymbolTable({"<eps>": 0}), costs._replace(unknown=0)
    builder = _GraphBuilder(tokens, Vocabulary(symbols, units), grammar, unit_ids, costs, lexicon)
    for hotword in hotwords:
        builder.add_hotword(hotword)
    return builder.build(hotwords, lm_filename)


def build_grammar_graph(
    tokens: Tokens,
    acceptor: WordAcceptor,
    unknown_word: str,
    lexicon: list[Pronunciation] | None,
    word_cost: float,
    unknown_cost: float,
) -> CtcGraph:
    """Builds the graph of a grammar. Its filler is any spelling, or any word of `lexicon`."""
    words = ["<eps>", unknown_word, *acceptor.words, *(entry.word for entry in lexicon or ())]
    symbols = SymbolTable({word: word_id for word_id, word in enumerate(dict.fromkeys(words))})
    ids, unknown_id = symbols.ids, symbols.ids[unknown_word]
    filler_ids = [ids[word] for word in ids if not is_marker(word)] if lexicon else [unknown_id]
    filler = Filler([(word_id, GRAMMAR_FILLER_COST) for word_id in filler_ids], unknown_cost, unknown_id)
    fst = build_rejecting_fst(acceptor, ids, filler)
    grammar = Grammar(fst, SpecialWords(begin=-1, end=-1, unknown=unknown_id), len(symbols))
    vocabulary = Vocabulary(symbols, list_units(tokens, lexicon))
    costs = WordCosts(word_cost, unknown=0)
    builder = _GraphBuilder(tokens, vocabulary, grammar, None, costs, lexicon, acceptor.words)
    return builder.build([], "")


def list_units(tokens: Tokens, lexicon: list[Pronunciation] | None) -> list[str]:
    """Returns the words of `lexicon`, or else the texts of `tokens`."""
    if lexicon:
        return [entry.word for entry in lexicon]
    return [to_text(subword.text) for subword in tokens.subwords]


class _GraphBuilder:
    """With `unit_ids`, which holds an id for each column, `grammar` scores tokens and not words.

    With `phrase_words`, it comes from a grammar of those words, and punctuation tokens count as blanks.
    """

    def __init__(
        self,
        tokens: Tokens,
        vocabulary: Vocabulary,
        grammar: Grammar | None,
        unit_ids: list[int] | None,
        costs: WordCosts,
        lexicon: list[Pronunciation] | None,
        phrase_words: Sequence[str] = (),
    ) -> None:
        self.phrase_words = phrase_words
        self.tokens = tokens
        self.vocabulary = vocabulary
        self.grammar = grammar
        self.word_grammar = None if unit_ids else grammar
        self.unit_ids = unit_ids
        self.costs = costs
        self.pronunciations: dict[int, list[Spelling]] | None = None
        self.missing_word_prefix = "the tokens cannot spell"  # of error messages
        self.word_columns = {column for column, subword in enumerate(tokens.subwords) if subword.text}
        self.punctuation = "" if lexicon else find_punctuation(tokens)
        if phrase_words and self.punctuation:
            texts = {column: to_text(tokens.subwords[column].text) for column in self.word_columns}
            self.word_columns = {column for column, text in texts.items() if text.strip(SENTENCE_PUNCTUATION)}
            self.punctuation = ""
        self.punctuated_labels: list[int] = []
        self.tree = LexiconBuilder(separator=None if lexicon else ord(SEPARATOR))
        self.boundaries = WordBoundaries(self.tree, tokens, self.punctuation)
        if lexicon:
            self.add_lexicon(lexicon)
        else:
            self.add_letters()

    def add_letters(self) -> None:
        """Spells the language model's words with the tokens' texts."""
        for label, (text, starts_word, ends_word) in enumerate(self.tokens.subwords, 1):
            if text or starts_word:
                letters = self.vocabulary.normalize_text(to_text(text))
                self.tree.add_token(label, letters, starts_word=starts_word, ends_word=ends_word)
            prefix, stem, suffix = split_punctuation(to_text(text), self.punctuation)
            if prefix or suffix:
                self.punctuated_labels.append(label)
            # A token such as `t.` also spells its stem, at the start or end of a word.
            if stem and (starts_word if prefix else suffix):
                letters = self.vocabulary.normalize_text(stem)
                ends_word |= bool(suffix)
                self.tree.add_token(label, letters, starts_word=starts_word, ends_word=ends_word)
        # This loop runs for every word of the language model, so it avoids `add_word` and `Spelling`.
        root, after_spaced_word, after_unspaced_word = self.boundaries.sentence
        for letters, words in self.vocabulary.get_ids_by_spelling().items():
            separated, is_delimited = self.insert_separators(letters)
            dest = after_spaced_word if is_delimited else after_unspaced_word
            for word in words:
                self.tree.add_word(root, separated, word, self.costs.word, dest, root)

    def insert_separators(self, letters: bytes) -> tuple[bytes, bool]:
        """Makes word marks optional next to the characters of a script without spaces.

        Returns the new letters, and whether a mark must follow the word.
        """
        if not self.tokens.marks_words or not _UNSPACED_LEAD_BYTE.search(letters):
            return letters, self.tokens.marks_words
        text = to_text(letters)
        return to_bytes(re.sub(_SEPARATOR_POSITION, SEPARATOR, text)), not contains_unspaced_script(text[-1])

    def add_lexicon(self, lexicon: list[Pronunciation]) -> None:
        """Adds `lexicon`. A delimiter is optional between words, unless the pronunciation ends in one."""
        self.pronunciations = {}
        self.word_columns = set()
        self.missing_word_prefix = "the lexicon lacks"
        ends = self.boundaries.sentence
        for entry in lexicon:
            columns = list(entry.columns)
            while columns and columns[-1] in self.tokens.delimiters:
                columns.pop()
            spelling = Spelling(columns, entry.cost, is_delimited=len(columns) < len(entry.columns))
            for word in self.vocabulary.find_or_add_word(entry.word) if columns else ():
                self.word_columns.update(columns)
                self.pronunciations.setdefault(word, []).append(spelling)
                self.add_word(word, spelling, ends, ends)
        for column in sorted(self.word_columns):
            self.tree.add_token(column + 1, [column])

    def add_hotword(self, hotword: Hotword) -> None:
        """Adds `hotword`, boosted at its end so that a partial match pushes no hypothesis out of the beam."""
        source = self.boundaries.sentence
        for position, text in enumerate(hotword.words, 1):
            is_last = position == len(hotword.words)
            dest = self.boundaries.sentence if is_last else self.boundaries.add_phrase_states()
            for word, form in self.vocabulary.find_or_add_case_forms(text).items():
                for spelling in self.list_spellings(word, form):
                    self.add_word(word, spelling, source, dest, boost=is_last * (hotword.boost or 0))
            source = dest

    def list_spellings(self, word: int, text: str) -> list[Spelling]:
        if self.pronunciations is None:
            letters, is_delimited = self.insert_separators(self.vocabulary.normalize_text(text))
            return [Spelling(letters, 0, is_delimited)]
        return self.pronunciations.get(word, [])

    def add_word(
        self, word: int, spelling: Spelling, source: WordEnds, dest: WordEnds, boost: float = 0
    ) -> None:
        is_unlisted = self.word_grammar is not None and word >= self.word_grammar.num_words
        cost = self.costs.word + spelling.cost + is_unlisted * LISTED_WORD_COST - boost
        state = dest.after_spaced_word if spelling.is_delimited else dest.after_unspaced_word
        self.tree.add_word(source.after_mark, spelling.letters, word, cost, state, dest.after_mark)

    def build(self, hotwords: list[Hotword], lm_filename: str) -> CtcGraph:
        num_words = len(self.vocabulary.symbols)
        unknown = UnknownLabels(first=num_words, last=num_words + 1, suffix=num_words + 2)
        self.boundaries.add_end_labels(unknown)
        is_open = self.pronunciations is None and self.costs.unknown < math.inf
        first_loop_state = self.tree.num_states
        if is_open:
            word_cost = self.costs.word + self.costs.unknown
            character_cost = UNSPACED_CHARACTER_COST if self.word_grammar else 0
            add_unknown_words(self.boundaries, self.tokens, unknown, word_cost, character_cost)
        label_offset = unknown.suffix if self.unit_ids else 0
        lexicon_fst = self.tree.build_fst(self.boundaries.sentence.after_mark, label_offset)
        token_fst = add_ctc_topology(lexicon_fst, self.tokens.blank + 1, len(self.tokens), first_loop_state)
        spellable = collect_output_labels(token_fst)
        self.check_hotwords(hotwords, spellable)
        if self.phrase_words:
            self.check_phrase_words(spellable)
        elif self.word_grammar:
            self.check_coverage(self.word_grammar, spellable, lm_filename)
        graph: ComposedGraph | Fst = token_fst
        if self.grammar:
            scored_as = self.map_labels_to_lm(self.grammar, unknown)
            is_ngram = not self.phrase_words
            graph = ComposedGraph(
                token_fst,
                self.grammar.fst,
                exact_backoff=is_ngram,
                scored_as=scored_as,
                cache_size=LOOKAHEAD_CACHE_SIZE,
            )
        columns = range(len(self.tokens))
        silent_columns = sorted(set(columns) - self.word_columns - self.tokens.delimiters)
        texts = [subword.text if is_open or self.punctuation else b"" for subword in self.tokens.subwords]
        return CtcGraph(
            graph,
            self.vocabulary,
            Alphabet(texts, self.punctuated_labels),
            unknown,
            silent_columns,
            bytes([1, *(column not in self.word_columns for column in columns)]),
            is_open,
            self.punctuation,
            has_token_lm=bool(self.unit_ids),
        )

    def map_labels_to_lm(self, grammar: Grammar, unknown: UnknownLabels) -> dict[int, int]:
        """Returns the model's id, or 0 for none, of each output label that is not that id itself."""
        if self.unit_ids:
            unscored = dict.fromkeys(range(1, unknown.suffix + 1), 0)
            return unscored | dict(enumerate(self.unit_ids, unknown.suffix + 1))
        unlisted = range(grammar.num_words, unknown.first + 1)
        return dict.fromkeys(unlisted, grammar.special.unknown) | {unknown.last: 0, unknown.suffix: 0}

    def check_hotwords(self, hotwords: list[Hotword], spellable: set[int]) -> None:
        phrase_by_word = {
            text: " ".join(hotword.words)
            for hotword in hotwords
            for text in hotword.words
            if spellable.isdisjoint(self.vocabulary.find_or_add_case_forms(text))
        }
        if not phrase_by_word:
            return
        first, *others = phrase_by_word
        message = f"{self.missing_word_prefix} {first!r}, of the hotword {phrase_by_word[first]!r}"
        if others:
            examples = ", ".join(map(repr, others[:MAX_REPORTED_HOTWORDS]))
            message += f", and {len(others)} more, including {examples}"
        raise KaldilatError(message)

    def check_phrase_words(self, spellable: set[int]) -> None:
        ids = self.vocabulary.symbols.ids
        if missing := [word for word in self.phrase_words if ids[word] not in spellable]:
            others = f", and {len(missing) - 1} more" * (len(missing) > 1)
            raise KaldilatError(f"{self.missing_word_prefix} the grammar's word {missing[0]!r}{others}")

    def check_coverage(self, grammar: Grammar, spellable: set[int], lm_filename: str) -> None:
        all_words = itertools.chain.from_iterable(self.vocabulary.get_ids_by_spelling().values())
        words = [word for word in all_words if word < grammar.num_words]
        missing = [word for word in words if word not in spellable]
        if 2 * len(missing) <= len(words):
            return
        [example] = self.vocabulary.symbols.get_symbols([missing[len(missing) // 2]])
        counts = f"{len(missing)} of the {len(words)} words"
        message = f"{self.missing_word_prefix} {counts} in {lm_filename!r}, such as {example!r}"
        if self.pronunciations is None and len(missing) > (1 - MIN_COVERAGE) * len(words):
            raise KaldilatError(f"{message}; a model of phones needs a {format_parameter('lexicon')}")
        if len(missing) == len(words):
            raise KaldilatError(message)
        warn(message)
