"""The output units of a CTC model: the blank, the text of each token, and the word boundary marks."""

import re
lazy from collections.abc import Sequence

from kaldilat.core.errors import KaldilatError
from kaldilat.core.stdlib import NamedTuple
from kaldilat.core.text import to_bytes
from kaldilat.runtime.reporter import format_parameter

# In order of precedence, and in lower case. The last two count only in the first column.
BLANK_NAMES = (
    "<blk>",
    "<blank>",
    "<ctc_blank>",
    "[blank]",
    "<b>",
    "",
    "<pad>",
    "[pad]",
    "<eps>",
    "<epsilon>",
    "ε",
)
FIRST_BLANK_NAMES = ("-", "_")
DELIMITERS = ("|", " ", "<space>", "[space]", "<sp>")
ADDED_BLANK = "<blk>"
SENTENCEPIECE_SPACE, BYTE_LEVEL_SPACE = "▁", "Ġ"

# WeNet writes non-linguistic symbols in braces too, fairseq pads a dictionary with made-up words, and
# pyctcdecode's alphabet.json has a double question mark for <unk>.
_SPECIAL = re.compile(r"<.+>|\[.+\]|\{.+\}|madeupword[0-9]{4}|⁇|▁⁇▁")
_BYTE = re.compile(r"<0x([0-9A-F]{2})>")


class Subword(NamedTuple):
    """The text that a token adds to the transcript. Special tokens such as `<s>` and the blank add none."""

    text: bytes = b""
    starts_word: bool = False
    ends_word: bool = False


class Tokens:
    """`names[column]` is the token of a column of the scores. In graphs and lattices its label is column + 1.

    `blank` is a token's name, or "first" or "last" for a column that `names` leaves out. If it is not given
    and no name is a standard one for the blank, a last column is added and `blank_is_assumed`.
    """

    def __init__(self, names: Sequence[str], blank: str = "") -> None:
        self.names = list(names)
        column = self.names.index(blank) if blank and blank in self.names else find_blank(self.names, blank)
        self.blank_is_added = column is None
        self.blank_is_assumed = column is None and not blank
        self.blank = column if column is not None else 0 if blank == "first" else len(self.names)
        if column is None:
            self.names.insert(self.blank, ADDED_BLANK)
        self.subwords = _parse_subwords(self.names, self.blank)
        if not any(subword.text for subword in self.subwords):
            raise KaldilatError(f"all {len(names)} tokens are blank or special, expected one with text")
        self.delimiters = {
            column for column, subword in enumerate(self.subwords) if subword.starts_word and not subword.text
        }
        self.marks_words = any(subword.starts_word or subword.ends_word for subword in self.subwords)

    def __len__(self) -> int:
        return len(self.names)


def has_word_marks(names: list[str]) -> bool:
    return any(token.starts_word or token.ends_word for token in _parse_subwords(names, blank=-1))


def find_blank(names: list[str], side: str = "") -> int | None:
    """Returns the column that has a standard name for the blank. `side` limits the search to one end."""
    if side not in ("", "first", "last"):
        raise KaldilatError(f"{format_parameter('blank')} is {side!r}, expected a token, 'first' or 'last'")
    columns = {"": range(len(names)), "first": range(len(names))[:1], "last": range(len(names))[-1:]}[side]
    lowered = {names[column].lower(): column for column in reversed(columns)}
    for name in BLANK_NAMES:
        # An epsilon among other Greek letters is a letter.
        if name in lowered and not (name == "ε" and "α" in map(str.lower, names)):  # noqa: RUF001
            return lowered[name]
    return 0 if 0 in columns and names[0] in FIRST_BLANK_NAMES else None


def _parse_subwords(names: list[str], blank: int) -> list[Subword]:
    """Rewrites each way of marking words as spaces around the tokens, and then strips them."""
    if any(name.startswith(SENTENCEPIECE_SPACE) for name in names):
        decode_name = _decode_icefall_bytes if _is_icefall_byte_level(names) else _decode_sentencepiece
    elif sum(name.startswith(BYTE_LEVEL_SPACE) for name in names) > 1:
        decode_name = _decode_byte_level
    elif any(name.startswith("##") and name.strip("#") for name in names):
        decode_name = _decode_wordpiece
    elif any(name.endswith("@@") and name.strip("@") for name in names):
        decode_name = _decode_subword_nmt
    else:
        decode_name = _decode_characters
    subwords = []
    for column, name in enumerate(names):
        is_silent = column == blank or not name or is_special(name)
        spaced = b"" if is_silent else b" " if _is_space(name) else decode_name(name)
        if len(spaced.split()) > 1:
            raise KaldilatError(f"the token {name!r} spans several words")
        text = spaced.strip()
        subwords.append(Subword(text, spaced[:1].isspace(), bool(text) and spaced[-1:].isspace()))
    return subwords


def is_special(name: str) -> bool:
    is_spelling = name.lower() in DELIMITERS or name.endswith("</w>") or _BYTE.fullmatch(name)
    return bool(_SPECIAL.fullmatch(name)) and not is_spelling


def _is_space(name: str) -> bool:
    """Returns False for `|`, which is a delimiter only in a vocabulary without another kind of word mark."""
    return name != "|" and (name.lower() in DELIMITERS or name.isspace())


def _decode_characters(name: str) -> bytes:
    return b" " if name.lower() in DELIMITERS else to_bytes(name.replace("</w>", " "))


def _decode_sentencepiece(name: str) -> bytes:
    byte = _BYTE.fullmatch(name)
    return bytes.fromhex(byte[1]) if byte else to_bytes(name.replace(SENTENCEPIECE_SPACE, " "))


def _decode_wordpiece(name: str) -> bytes:
    return to_bytes(name[2:] if name.startswith("##") else " " + name)


def _decode_subword_nmt(name: str) -> bytes:
    return to_bytes(name[:-2] if name.endswith("@@") else name + " ")


# Byte-level BPE writes the bytes that Latin-1 does not print as the characters from U+0100 on.
_UNPRINTABLE_BYTES = [*range(0x21), *range(0x7F, 0xA1), 0xAD]
_BYTE_OF_CHARACTER = {0x100 + index: byte for index, byte in enumerate(_UNPRINTABLE_BYTES)}


def _decode_byte_level(name: str) -> bytes:
    return name.translate(_BYTE_OF_CHARACTER).encode("latin-1", "replace")


# icefall writes the bytes outside printable ASCII as the characters from U+0100 on that NFKC preserves.
_ICEFALL_CODES = sorted(set(range(0x100, 0x1A7)) - {0x132, 0x133, 0x13F, 0x140, 0x149, 0x17F})
_ICEFALL_BYTE_OF_CHARACTER = dict(zip(_ICEFALL_CODES, [*range(0x20), *range(0x7F, 0x100)], strict=True))
# A language whose alphabet lies in that range, such as Latvian, uses at most half as many.
MIN_CONTINUATION_BYTES = 24


def _is_icefall_byte_level(names: list[str]) -> bool:
    """Returns whether every character encodes a byte, and the bytes look like UTF-8 text."""
    text = " ".join(name for name in names if not is_special(name)).replace(SENTENCEPIECE_SPACE, " ")
    if not all(code < 0x7F or code in _ICEFALL_BYTE_OF_CHARACTER for code in map(ord, set(text))):
        return False
    data = _decode_icefall_bytes(text)
    continuation_count = sum(0x80 <= byte < 0xC0 for byte in set(data))
    return continuation_count >= MIN_CONTINUATION_BYTES or bool(re.search(b"[\xe0-\xef][\x80-\xbf]{2}", data))


def _decode_icefall_bytes(name: str) -> bytes:
    return name.replace(SENTENCEPIECE_SPACE, " ").translate(_ICEFALL_BYTE_OF_CHARACTER).encode("latin-1")
