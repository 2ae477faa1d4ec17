"""Classifies words and characters: non-speech markers, scripts without spaces, and punctuation."""

import re
lazy import unicodedata

# The next two constants are bodies of regular-expression character classes. They take milliseconds to
# compile, so the functions below do that only for text outside ASCII.
# Han and kana, in which one character is a usable word.
IDEOGRAPHIC = "\u3005-\u3007\u3040-\u30ff\u3400-\u9fff\uf900-\ufaff\uff66-\uff9f\U00020000-\U0003ffff"
# Those, Thai, Lao, Tibetan, Burmese and Khmer.
UNSPACED = f"\u0e00-\u0fff\u1000-\u109f\u1780-\u17ff{IDEOGRAPHIC}"

# No space follows full-width punctuation.
FULL_WIDTH_PUNCTUATION = "、。，．；：！？（）「」『』《》〈〉【】｡､"  # noqa: RUF001
# Unicode's punctuation categories also include characters that are spoken, such as % and &.
SENTENCE_PUNCTUATION = '.,;:!?"()«»‹›“”„‘…–—¿¡،؛؟۔।॥։።፣፧' + FULL_WIDTH_PUNCTUATION  # noqa: RUF001
# Hyphens and apostrophes are also letters, even at the start or end of a word.
PUNCTUATION = SENTENCE_PUNCTUATION + "-'\u2019"

# Only these names follow "!", which is also a letter (!Kung); #0 is the only disambiguation symbol of words.
_MARKER = (
    r"<.*>|\[.*\]|\{.*\}|\(\(.*\)\)|\+.+\+|#0"
    r"|!+(?i:sil|silence|spn|nsn|noise|unk|null|enter|exit|sent_start|sent_end)"
)


def is_marker(word: str) -> bool:
    """Whether `word` is a non-speech marker, such as <unk>, [noise], {breath}, (()), ++UM++, !SIL or #0."""
    return word[:1] in "<[{(+#!" and bool(re.fullmatch(_MARKER, word))


def contains_ideograph(text: str) -> bool:
    return not text.isascii() and bool(re.search(f"[{IDEOGRAPHIC}]", text))


def contains_unspaced_script(text: str) -> bool:
    return not text.isascii() and bool(re.search(f"[{UNSPACED}]", text))


def split_punctuation(word: str, punctuation: str = PUNCTUATION) -> tuple[str, str, str]:
    """Returns the leading punctuation, the stem and the trailing punctuation of `word`.

    If `word` consists of punctuation, all of it is leading.
    """
    stripped = word.lstrip(punctuation)
    stem = stripped.rstrip(punctuation)
    return word[: len(word) - len(stripped)], stem, stripped[len(stem) :]


def fold_case(word: str) -> str:
    return word.lower() if word.isascii() else unicodedata.normalize("NFC", word.casefold())
