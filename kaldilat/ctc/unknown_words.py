"""The loop of the lexicon FST that reads out-of-vocabulary words.

Such a word runs up to the next word mark. Ideographic text has no marks, so there it is one token, or the
tokens that hold the bytes of one character.
"""

from typing import NamedTuple

from kaldilat.core.orthography import FULL_WIDTH_PUNCTUATION, contains_ideograph, contains_unspaced_script
from kaldilat.ctc.segments import UnknownLabels
from kaldilat.ctc.tokens import Subword, Tokens
from kaldilat.ctc.word_boundaries import WordBoundaries, is_full_width

# The cost of a word that starts or ends inside an ideograph. Infinity could prune every hypothesis.
INVALID_UTF8_COST = 10.0
MAX_CONTINUATION_BYTES = 3

_CONTINUATION_BYTES = bytes(range(0x80, 0xC0))
# The last three are the lowest characters that begin with the bytes E3, EF and EF BC.
_FULL_WIDTH_CHARACTERS = frozenset(FULL_WIDTH_PUNCTUATION + "\u3000\uf000\uff00")


class _TokenBytes(NamedTuple):
    """`leading_count` bytes continue a character, and the token's last character lacks `missing_count`."""

    leading_count: int
    missing_count: int
    starts_ideograph: bool
    ends_ideograph: bool


def add_unknown_words(
    boundaries: WordBoundaries, tokens: Tokens, labels: UnknownLabels, word_cost: float, character_cost: float
) -> None:
    """Adds the loop, whose states must be the last of `boundaries.graph`.

    `character_cost` is charged for each further character of a word in a script such as Thai, where
    one unknown word could otherwise replace a whole phrase of known words.
    """
    graph, ends = boundaries.graph, boundaries.sentence
    in_word, after_end_mark = graph.add_state(), graph.add_state()
    # Indexed by the number of bytes that the ideograph still lacks.
    in_ideograph = [graph.add_state() for _ in range(MAX_CONTINUATION_BYTES + 1)]
    exits = [
        (in_word, ends.after_spaced_word if tokens.marks_words else ends.after_unspaced_word, 0.0),
        (after_end_mark, ends.after_mark, 0.0),
        *(
            (state, ends.after_unspaced_word, INVALID_UTF8_COST * (missing_count > 0))
            for missing_count, state in enumerate(in_ideograph)
        ),
    ]
    for state, dest, cost in exits:
        graph.add_word(state, (), labels.last, word_cost + cost, dest, dest)

    def get_dest(token: Subword, is_ideograph: bool, missing_count: int) -> int:
        if token.ends_word:
            return after_end_mark
        return in_ideograph[missing_count] if is_ideograph else in_word

    for label, token in enumerate(tokens.subwords, 1):
        if not token.text:
            continue
        leading_count, missing_count, starts_ideograph, ends_ideograph = _analyze_bytes(token.text)
        dest = get_dest(token, ends_ideograph, missing_count)
        is_punctuation = label in boundaries.punctuation_tokens
        text = token.text.decode(errors="ignore")
        unspaced_count = len(text) if contains_unspaced_script(text) and not starts_ideograph else 0
        start_cost = INVALID_UTF8_COST * (leading_count > 0)
        start_cost += character_cost * max(unspaced_count - 1, 0)
        for state, marked, unmarked, separated in () if is_punctuation else boundaries.word_starts:
            if separated if starts_ideograph else marked if token.starts_word else unmarked:
                graph.add_token_arc(state, label, dest, labels.first, start_cost)
        if token.starts_word or starts_ideograph or (is_punctuation and is_full_width(token)):
            continue
        if tokens.marks_words:
            graph.add_token_arc(in_word, label, dest, cost=character_cost * unspaced_count)
        if leading_count == len(token.text):
            for count in range(leading_count, MAX_CONTINUATION_BYTES + 1):
                graph.add_token_arc(in_ideograph[count], label, get_dest(token, True, count - leading_count))
        elif 0 < leading_count <= MAX_CONTINUATION_BYTES:
            graph.add_token_arc(in_ideograph[leading_count], label, dest)


def _is_ideograph(character: str) -> bool:
    return character in _FULL_WIDTH_CHARACTERS or contains_ideograph(character)


def _analyze_bytes(text: bytes) -> _TokenBytes:
    """Classifies `text`, taking an incomplete last character as its lowest possible code point."""
    body = text.lstrip(_CONTINUATION_BYTES)
    leading_count = len(text) - len(body)
    # After the lead byte F0, the byte A0 selects the plane of the rare ideographs.
    padding = b"\xa0\x80\x80" if body.endswith(b"\xf0") else b"\x80\x80\x80"
    if body.endswith(b"\xe0"):
        padding = b"\xa0\x80"
    for missing_count in range(MAX_CONTINUATION_BYTES + 1):
        try:
            characters = (body + padding[:missing_count]).decode()
        except UnicodeDecodeError:
            continue
        starts_ideograph = not leading_count and _is_ideograph(characters[:1])
        return _TokenBytes(leading_count, missing_count, starts_ideograph, _is_ideograph(characters[-1:]))
    return _TokenBytes(leading_count, 0, starts_ideograph=False, ends_ideograph=False)
