"""Makes the n-gram model of a domain from plain text or an ARPA file, and adds its words to a vocabulary."""

from kaldilat.core.errors import FormatError, KaldilatError
from kaldilat.core.orthography import is_marker
from kaldilat.core.text import to_text
from kaldilat.formats.arpa import read_ngrams
from kaldilat.formats.arpa_words import BEGIN, END, ROLES, UNKNOWN, UnigramWords
from kaldilat.lm.kneser_ney import GAP, estimate_ngrams
from kaldilat.lm.ngram_trie import NgramTrie
from kaldilat.pipelines.adapt.vocabulary import Vocabulary
from kaldilat.runtime.reporter import note, warn
from kaldilat.tables.inputs import read_file

ORDER = 3


def estimate_text_model(text: str, name: str, vocabulary: Vocabulary) -> NgramTrie:
    """`name` identifies `text` in messages."""
    corpus = vocabulary.normalizer.split_sentences(text)
    words = _WordResolver(vocabulary)
    tokens = dict.fromkeys(word for sentence in corpus.sentences for word in sentence if word)
    ids: dict[str | None, int] = {word: words.resolve_word(word) or GAP for word in tokens}
    words.check_coverage(name)
    note(
        f"{name!r} has {len(corpus.sentences)} sentences and {len(corpus.new_words)} new words; "
        f"{corpus.num_skipped} tokens such as numbers are left out."
    )
    sentences = ([ids.get(word, GAP) for word in sentence] for sentence in corpus.sentences)
    return estimate_ngrams(sentences, ORDER, begin=vocabulary.words.ids[BEGIN], end=vocabulary.words.ids[END])


def read_arpa_model(rxfilename: str, vocabulary: Vocabulary) -> NgramTrie:
    words = _WordResolver(vocabulary)
    ngrams = read_file(rxfilename, lambda source: read_ngrams(source, words))
    words.check_coverage(rxfilename)
    return ngrams


class _WordResolver(UnigramWords):
    """Of several unigrams that differ only in letter case, the vocabulary's word gets the first."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        super().__init__(None)
        self._vocabulary = vocabulary
        self._used_ids: set[int] = set()
        self._errors: list[KaldilatError] = []
        self._num_words = 0

    def resolve_word(self, word: str) -> int:
        """Returns 0 for a word that cannot be pronounced."""
        self._num_words += 1
        try:
            return self._vocabulary.find_or_add_word(word)
        except KaldilatError as error:
            self._errors.append(error)
            return 0

    def add_word(self, spelling: bytes) -> int:
        word, ids = to_text(spelling), self._vocabulary.words.ids
        role = ROLES.get(word.lower())
        if role in (BEGIN, END):
            word_id = self._special[role] = ids[role]
        elif role == UNKNOWN or is_marker(word):
            word_id = self._vocabulary.find_marker([word, "<unk>", "<UNK>", "[unk]"] if role else [word])
        else:
            word_id = self.resolve_word(self._vocabulary.normalizer.spell_word(word))
        if word_id in self._used_ids or not word_id:
            if word_id:
                self._errors.append(KaldilatError(f"{word!r} differs from another only in letter case"))
            self._skipped.add(spelling)
            return 0
        self._used_ids.add(word_id)
        self._ids[word] = word_id
        return word_id

    def list_missing_boundaries(self) -> list[str]:
        if missing := super().list_missing_boundaries():
            raise FormatError(f"the model has no unigram for {missing[0]!r}")
        return []

    def check_coverage(self, name: str) -> None:
        if not self._num_words:
            raise KaldilatError(f"{name!r} has no words")
        if self._errors:
            message = f"{len(self._errors)} of the {self._num_words} words of {name!r}"
            if 2 * len(self._errors) > self._num_words:
                raise KaldilatError(f"{message} are unusable: {self._errors[0]}")
            warn(f"{message} are left out: {self._errors[0]}")
