"""Loads a phrase list or a JSGF grammar in the spelling of a model's vocabulary."""

import functools
from collections.abc import Collection, Sequence

from kaldilat.core.errors import KaldilatError
from kaldilat.core.orthography import is_marker
from kaldilat.formats.grammars import parse_grammar, read_grammar
from kaldilat.lm.rules import WordAcceptor, compile_rules
from kaldilat.runtime.reporter import format_parameter
from kaldilat.tables.inputs import read_file
lazy from kaldilat.pipelines.sentences import TextNormalizer

UNKNOWN_WORDS = ("[unk]", "<unk>", "<UNK>", "[UNK]")
DEFAULT_UNKNOWN_WORD = "<unk>"


class PhraseSplitter:
    """Splits phrases into words as `vocabulary` spells them. It serves any number of grammars."""

    def __init__(self, vocabulary: Collection[str]) -> None:
        self._vocabulary = vocabulary
        self.unknown_word = next((word for word in UNKNOWN_WORDS if word in vocabulary), DEFAULT_UNKNOWN_WORD)

    def split_words(self, phrase: str) -> list[str]:
        """Omits the unknown word, which phrase lists for Vosk have, since every grammar here implies it."""
        words = []
        for token in phrase.split():
            # The usual spellings need no normalizer, which takes long to index a large vocabulary.
            spellings = token, (stem := token.rstrip(".,!?")), stem.lower()
            word = next((spelling for spelling in spellings if spelling in self._vocabulary), "")
            if word and not is_marker(word):
                words.append(word)
            elif token not in UNKNOWN_WORDS:
                if None in (parts := self._normalizer.split_words(token)):
                    raise KaldilatError(f"{token[:80]!r} is not a word; write numbers and symbols as words")
                words += filter(None, parts)
        return words

    @functools.cached_property
    def _normalizer(self) -> TextNormalizer:
        return TextNormalizer(self._vocabulary)


def load_grammar(grammar: str | Sequence[str], splitter: PhraseSplitter) -> WordAcceptor:
    """`grammar` is a filename, or the lines of a grammar file."""
    split_words = functools.cache(splitter.split_words)
    if isinstance(grammar, str):
        return read_file(grammar, lambda source: compile_rules(read_grammar(source), split_words))
    parameter = format_parameter("grammar")
    lines = ((f"{parameter}[{index}]", line) for index, line in enumerate(grammar))
    return compile_rules(parse_grammar(lines), split_words)
