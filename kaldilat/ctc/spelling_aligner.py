"""Word-aligns a CTC lattice by matching each word's spelling to the tokens, ignoring boundary markers."""

from kaldilat.algorithms.align.tokens import align_tokens, encode_role, list_words
from kaldilat.algorithms.distance import keeps_best_path
from kaldilat.core.lattice import Lattice
from kaldilat.core.stdlib import Callable, Iterable, NamedTuple, Sequence
from kaldilat.core.symbols import SymbolTable
from kaldilat.core.text import to_text
from kaldilat.ctc.tokens import Tokens
from kaldilat.ctc.vocabulary import normalize_letters, select_normal_form
from kaldilat.hmm.lexicon import Lexicon
from kaldilat.hmm.pronunciation import Pronunciation


class SpellingAligner(NamedTuple):
    """`token_letters[label]` holds the letters of a token, and `spell_word` returns those of a word."""

    token_letters: Sequence[Sequence[int]]
    spell_word: Callable[[str], Iterable[Sequence[int]]]

    def align_words(self, lattice: Lattice, symbols: SymbolTable) -> Lattice | None:
        """Returns the word-aligned `lattice`, or None unless the tokens of its best path spell its words."""
        word_ids = list_words(lattice)
        entries = [
            [word_id, word_id, *letters]
            for word_id, word in zip(word_ids, symbols.get_symbols(word_ids), strict=True)
            for letters in self.spell_word(word)
        ]
        if not entries:
            return None
        roles = bytes(encode_role(has_text=bool(letters)) for letters in self.token_letters)
        aligned = align_tokens(lattice, roles, Lexicon(entries), self.token_letters).lattice
        return aligned if keeps_best_path(lattice, aligned) else None


def create_text_aligner(tokens: Tokens, special_columns: Iterable[int] = ()) -> SpellingAligner:
    """Returns an aligner for text tokens. Those in `special_columns`, such as <unk>, spell their names."""
    texts = [to_text(token.text) for token in tokens.subwords]
    for column in special_columns:
        texts[column] = tokens.names[column]
    form = select_normal_form(texts)

    def spell_word(word: str) -> set[bytes]:
        # The case of a character that several tokens spell byte by byte cannot be normalized.
        cased = (
            normalize_letters(text, form, ignore_case=False) for text in (word, word.upper(), word.title())
        )
        return {normalize_letters(word, form, ignore_case=True), *cased}

    return SpellingAligner(
        [b"", *(normalize_letters(text, form, ignore_case=True) for text in texts)], spell_word
    )


def create_lexicon_aligner(tokens: Tokens, lexicon: Iterable[Pronunciation]) -> SpellingAligner:
    pronunciations: dict[bytes, list[list[int]]] = {}
    for word, columns, _ in lexicon:
        if letters := [column for column in columns if column not in tokens.delimiters]:
            pronunciations.setdefault(normalize_letters(word, "NFD", ignore_case=True), []).append(letters)
    used_columns = {column for entries in pronunciations.values() for entry in entries for column in entry}
    return SpellingAligner(
        [(), *((column,) if column in used_columns else () for column in range(len(tokens)))],
        lambda word: pronunciations.get(normalize_letters(word, "NFD", ignore_case=True), []),
    )
