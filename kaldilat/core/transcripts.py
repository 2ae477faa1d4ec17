"""The transcripts of a test set, with keys and words interned as integers for fast comparison."""

import cython
from cython.cimports.kaldilat.core.bits import mix_hash
from cython.cimports.kaldilat.core.characters import is_space
from cython.cimports.kaldilat.core.containers import IndexMap
from cython.cimports.kaldilat.core.entries import ABSENT
from cython.cimports.libc.stdint import uint64_t
from cython.cimports.libc.string import memchr, memcmp
from cython.cimports.libcpp.vector import vector


@cython.final
@cython.cclass
class Vocabulary:
    """Interns byte strings as consecutive ids. Word `i` is `chars[offsets[i]:offsets[i + 1]]`."""

    id_by_signature: IndexMap
    chars: vector[cython.char]
    offsets: vector[cython.size_t]

    def __cinit__(self) -> None:
        self.id_by_signature = IndexMap()
        self.offsets.push_back(0)

    @cython.cfunc
    @cython.exceptval(-1)
    def find_or_add_word(self, word: cython.p_char, length: cython.size_t) -> cython.int:
        new_id: cython.int = self.offsets.size() - 1
        signature = _compute_signature(word, length)
        while True:
            word_id = self.id_by_signature.setdefault(signature, new_id)
            if word_id == new_id:
                self.chars.insert(self.chars.end(), word, word + length)
                self.offsets.push_back(self.chars.size())
                return new_id
            if length < 8 or self.matches_word(word_id, word, length):
                return word_id
            signature += 256

    @cython.cfunc
    @cython.exceptval(check=False)
    def matches_word(self, word_id: cython.size_t, word: cython.p_char, length: cython.size_t) -> cython.bint:
        """Returns whether `word_id` exists and is the id of `word`."""
        if word_id + 1 >= self.offsets.size():
            return False
        first = self.offsets[word_id]
        return (
            self.offsets[word_id + 1] - first == length
            and memcmp(self.chars.data() + first, word, length) == 0
        )

    @cython.cfunc
    def get_word(self, word_id: cython.int) -> bytes:
        chars = self.chars.data()
        return cython.cast(bytes, chars[self.offsets[word_id] : self.offsets[word_id + 1]])


@cython.final
@cython.cclass
class Transcripts:
    """Lines of a key and its words, which are `words[first_word[line]:first_word[line + 1]]`.

    Sets to be compared must share ids: construct the later ones with the first as `base`. `duplicate_key` is
    the first key that occurs twice, or None. Only keys that `base` has count, since no others are scored.
    """

    key_vocabulary: Vocabulary
    vocabulary: Vocabulary
    keys: vector[cython.int]
    line_by_key: vector[cython.int]
    first_word: vector[cython.size_t]
    words: vector[cython.int]
    duplicate_key: bytes | None
    base: Transcripts | None

    def __init__(self, base: Transcripts | None = None) -> None:
        self.key_vocabulary = Vocabulary() if base is None else base.key_vocabulary
        self.vocabulary = Vocabulary() if base is None else base.vocabulary
        self.base = base
        self.first_word.push_back(0)

    def __len__(self) -> int:
        return self.keys.size()

    def add_lines(self, lines: bytes) -> None:
        """Parses `lines` of the form `key word word`, skipping blank ones."""
        text = cython.cast(cython.p_char, lines)
        stop = text + len(lines)
        while text < stop:
            newline = cython.cast(cython.p_char, memchr(text, ord("\n"), stop - text))
            end = newline if newline else stop
            self._add_line(text, end)
            text = end + 1

    def get_key(self, line: cython.size_t) -> bytes:
        if line >= self.keys.size():
            raise IndexError(f"line is {line}, expected less than {len(self)}")
        return self.key_vocabulary.get_word(self.keys[line])

    def find_missing_lines(self, other: Transcripts) -> list[int]:
        """Returns the indices of the lines whose keys are not in `other`."""
        return [line for line in range(self.keys.size()) if other.find_line(self, line) == ABSENT]

    @cython.cfunc
    @cython.exceptval(-1)
    def find_line(self, other: Transcripts, line: cython.int) -> cython.int:
        """Returns the index of the line with the same key as `line` of `other`, or ABSENT."""
        if other.key_vocabulary is not self.key_vocabulary:
            raise ValueError("the transcripts have different key ids; construct one with the other as base")
        if not 0 <= line < cython.cast(cython.int, other.keys.size()):
            raise IndexError(f"line is {line}, expected 0 to {len(other) - 1}")
        return self._get_line(other.keys[line])

    @cython.cfunc
    @cython.exceptval(check=False)
    def _get_line(self, key: cython.size_t) -> cython.int:
        return self.line_by_key[key] if key < self.line_by_key.size() else ABSENT

    @cython.cfunc
    @cython.exceptval(-1)
    def _add_line(self, text: cython.p_char, stop: cython.p_char) -> cython.int:
        has_key: cython.bint = False
        while text < stop:
            end = text
            while end < stop and not is_space(end[0]):
                end += 1
            if end != text and has_key:
                self.words.push_back(self.vocabulary.find_or_add_word(text, end - text))
            elif end != text:
                # Hypotheses mostly come in the order of the references, which saves a hash look-up.
                key: cython.int = 0 if self.keys.empty() else self.keys.back() + 1
                is_next = self.key_vocabulary.matches_word(key, text, end - text)
                self._add_key(key if is_next else self.key_vocabulary.find_or_add_word(text, end - text))
                has_key = True
            text = end + 1
        if has_key:
            self.first_word.push_back(self.words.size())
        return 0

    @cython.cfunc
    @cython.exceptval(-1)
    def _add_key(self, key: cython.int) -> cython.int:
        if key >= cython.cast(cython.int, self.line_by_key.size()):
            self.line_by_key.resize(key + 1, ABSENT)
        if (
            self.line_by_key[key] != ABSENT
            and self.duplicate_key is None
            and (self.base is None or self.base._get_line(key) != ABSENT)
        ):
            self.duplicate_key = self.key_vocabulary.get_word(key)
        self.line_by_key[key] = self.keys.size()
        self.keys.push_back(key)
        return 0


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _compute_signature(word: cython.p_char, length: cython.size_t) -> uint64_t:
    """Packs a word of up to 7 bytes exactly, and hashes a longer one. The low byte is the length, or 255."""
    # Overlapping loads cover the word without a loop over its bytes, whose end would be mispredicted.
    if length < 4:
        data = cython.cast(cython.p_uchar, word)
        packed: uint64_t = data[0] << 16 | data[length // 2] << 8 | data[length - 1] if length else 0
        return packed << 8 | length
    if length < 8:
        return _load_uint32(word) << 32 | _load_uint32(word + length - 4) >> 8 << 8 | length
    digest: uint64_t = length
    for index in range(0, length - 4, 4):
        digest = mix_hash(digest, _load_uint32(word + index))
    return mix_hash(digest, _load_uint32(word + length - 4)) | 255


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _load_uint32(text: cython.p_char) -> uint64_t:
    """Loads four bytes in little-endian order."""
    data = cython.cast(cython.p_uchar, text)
    return cython.cast(cython.uint, data[3]) << 24 | data[2] << 16 | data[1] << 8 | data[0]
