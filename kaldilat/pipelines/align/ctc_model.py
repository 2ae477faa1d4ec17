"""Presents a CTC model as a monophone HMM, so that it aligns as any other model does.

A phone is a unit, and then any number of blanks. A unit is all the tokens with the same letters, whatever
their case and word marks. The optional silence is the blank.
"""

import heapq
import math
import unicodedata
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from kaldilat.core.memory import release_freed_memory
from kaldilat.core.orthography import SENTENCE_PUNCTUATION
from kaldilat.core.stdlib import partial
from kaldilat.core.text import to_text
from kaldilat.ctc.scores import CtcScores, ScoreOptions
from kaldilat.ctc.tokens import Tokens
from kaldilat.ctc.vocabulary import NormalForm, normalize_letters, select_normal_form
from kaldilat.decoder.scores import MatrixScores, Scores
from kaldilat.features.segmentation import split_frames
from kaldilat.graph.compile import GraphOptions
from kaldilat.graph.lexicon import DEFAULT_SILENCE_PROBABILITY
from kaldilat.graph.transcript import SilenceChoice, WordPath
from kaldilat.hmm.topology import NO_PDF_CLASS, HmmState
from kaldilat.hmm.transition_model import TransitionModel
from kaldilat.hmm.tree import NULL_NODE, ContextTree
from kaldilat.pipelines.align.intervals import Floats
from kaldilat.pipelines.align.lexicon import DictionaryWords, WordSource
from kaldilat.pipelines.align.model import AlignmentModel, HmmParts, References, Scorer
from kaldilat.pipelines.recognize.segments import AudioSegment
from kaldilat.recipe.model_dir.phone_set import PhoneSet
from kaldilat.tables.inputs import read_file
lazy from kaldilat.formats.dictionary import read_dictionary
lazy from kaldilat.loaders.ctc_network import CtcNetwork

BLANK_PHONE, BLANK_PDF = 1, 0
FILLER_PENALTY_PER_SECOND = 50
# Added where a token is more likely than the blank, since the blanks between tokens cost an edit nothing.
FILLER_TOKEN_PENALTY = 1
# So that one confident token cannot outweigh an edit, a score is no further than this below the frame's best.
MAX_SCORE_RANGE = 10
# A word of a subword model has its tokenizations with the fewest tokens, up to this many.
MAX_TOKENIZATIONS = 16
# These tiny costs only give the blanks after a word to the pause, and not to its last unit.
SILENCE_CHOICE = SilenceChoice(absent=0.03, present=0)
GRAPH_OPTIONS = GraphOptions(transition_scale=0, self_loop_scale=0.01)
_FINAL_STATE = HmmState(NO_PDF_CLASS, NO_PDF_CLASS, [])
_BLANK_HMM = [HmmState(0, 0, [(0, 0.9), (1, 0.1)]), _FINAL_STATE]
_UNIT_HMM = [
    HmmState(0, 0, [(0, 0.5), (1, 0.25), (2, 0.25)]),
    HmmState(1, 1, [(1, 0.5), (2, 0.5)]),
    _FINAL_STATE,
]


def create_ctc_model(
    tokens: Tokens, network: CtcNetwork | None, frame_shift: float, dictionary: str
) -> AlignmentModel:
    """Without a `network`, the input is saved scores. With a `dictionary`, the tokens are its phones."""
    texts = [to_text(subword.text) for subword in tokens.subwords]
    form = select_normal_form(texts)
    if dictionary:
        keys = [name.encode() if text else b"" for name, text in zip(tokens.names, texts, strict=True)]
    else:
        keys = [normalize_letters(text.strip(SENTENCE_PUNCTUATION), form, ignore_case=True) for text in texts]
    phone_by_key = {key: phone for phone, key in enumerate(dict.fromkeys([b"", *keys]), BLANK_PHONE)}
    scorer = _CtcScorer(tokens, [phone_by_key[key] - 1 for key in keys], network, frame_shift)
    hmms = _make_hmms(len(phone_by_key))
    phone_set = PhoneSet(hmms.transitions.topology, None, None)
    lexicon: WordSource
    if dictionary:
        phone_ids = {key.decode(): phone for key, phone in phone_by_key.items() if key}
        entries = read_file(dictionary, partial(read_dictionary, phone_ids=phone_ids))
        lexicon = DictionaryWords(entries, phone_set, DEFAULT_SILENCE_PROBABILITY)
    else:
        lexicon = _SpelledWords(phone_by_key, form, phone_set)
    lexicon.default_silence = SILENCE_CHOICE
    return AlignmentModel(hmms, lexicon, scorer)


def _make_hmms(num_phones: int) -> HmmParts:
    """The pdf of a phone's unit is the phone less one."""
    topology = dict.fromkeys(range(BLANK_PHONE + 1, num_phones + 1), _UNIT_HMM) | {BLANK_PHONE: _BLANK_HMM}
    tree = ContextTree(1, 0)
    states, log_probs, nodes = [], [0.0], [NULL_NODE]
    for phone, hmm in sorted(topology.items()):
        pdfs = [phone - 1, BLANK_PDF][: len(hmm) - 1]
        states += [(phone, index, pdf, pdf) for index, pdf in enumerate(pdfs)]
        log_probs += [math.log(probability) for state in hmm for _, probability in state.transitions]
        nodes.append(tree.add_table(-1, list(map(tree.add_leaf, pdfs))))
    tree.set_root(tree.add_table(0, nodes))
    return HmmParts(TransitionModel(topology, states, log_probs), tree, BLANK_PHONE, GRAPH_OPTIONS)


class _SpelledWords(WordSource):
    def __init__(self, phone_by_key: dict[bytes, int], form: NormalForm, phone_set: PhoneSet) -> None:
        super().__init__(
            {unicodedata.normalize("NFC", to_text(key)) for key in phone_by_key if key}, phone_set
        )
        self._phone_by_key, self._normalize = (
            phone_by_key,
            partial(normalize_letters, form=form, ignore_case=True),
        )
        self._max_length = max(map(len, phone_by_key))

    def find_paths(self, word: str) -> list[WordPath]:
        """A word that the tokens cannot spell is tried again without its accents and apostrophes."""
        letters = "".join(filter(str.isalnum, unicodedata.normalize("NFKD", word)))
        sequences = self._tokenize(self._normalize(word))
        if not sequences and not word.startswith(("<", "[", "{")):
            sequences = self._tokenize(self._normalize(letters))
        return [self.make_path(phones) for phones in sequences if phones]

    def predict_paths(self, word: str) -> list[WordPath]:
        return []

    def _tokenize(self, letters: bytes) -> list[tuple[int, ...]]:
        """Two equal units need a blank between them."""
        prefixes: list[list[tuple[int, ...]]] = [[()]]
        for end in range(1, len(letters) + 1):
            candidates = [
                (*phones, *[BLANK_PHONE] * (phones[-1:] == (phone,)), phone)
                for start in range(max(end - self._max_length, 0), end)
                if (phone := self._phone_by_key.get(letters[start:end]))
                for phones in prefixes[start]
            ]
            prefixes.append(heapq.nsmallest(MAX_TOKENIZATIONS, candidates, key=len))
        return prefixes[-1]


class _CtcScorer(Scorer):
    is_ctc = True

    def __init__(
        self, tokens: Tokens, pdfs: list[int], network: CtcNetwork | None, frame_shift: float
    ) -> None:
        self._network = network
        self.sample_rate = network.sample_rate if network else 0
        self.frame_shift = self.feature_shift = frame_shift
        self.filler_penalty = FILLER_PENALTY_PER_SECOND * frame_shift
        silent_columns = [column for column, pdf in enumerate(pdfs) if pdf == BLANK_PDF]
        self._options = ScoreOptions(tokens, silent_columns, token_beam=math.inf, uncertainty_weight=0)
        self._columns = np.argsort(pdfs, kind="stable")
        self._first_columns = np.unique(np.sort(pdfs), return_index=True)[1]

    def split_segment(self, segment: AudioSegment) -> Iterator[AudioSegment]:
        if self._network:
            # The network's error for a click that is shorter than its window must not fail the recording.
            if segment.end - segment.start >= 2 * self.frame_shift:
                yield segment._replace(data=self._network.compute_logits(segment.data))
                # The logits of a whole batch are kept, which fragments the heap that the network frees.
                release_freed_memory()
            return
        scores = CtcScores(segment.data, self._options)
        levels = [
            -scores.compute_log_probs(first, first + 1000)[:, self._options.tokens.blank].clip(min=-1)
            for first in range(0, scores.num_frames, 1000)
        ]
        for first, end in split_frames(np.concatenate(levels), self.frame_shift) if levels else ():
            yield AudioSegment(first * self.frame_shift, end * self.frame_shift, segment.data[first:end])

    def prepare_inputs[Tag](
        self, segments: Iterable[tuple[Tag, AudioSegment]], *, may_change: bool
    ) -> Iterator[tuple[Tag, AudioSegment]]:
        return iter(segments)

    def compute_scores(self, data: Any, transform: Floats | None = None) -> Scores:
        log_probs = CtcScores(data, self._options).compute_log_probs(0, len(data))
        scores = np.maximum.reduceat(log_probs[:, self._columns], self._first_columns, axis=1)
        floors = scores.max(axis=1, keepdims=True) - np.float32(MAX_SCORE_RANGE)
        return MatrixScores(np.ascontiguousarray(np.maximum(scores, floors)))

    def compute_references(self, data: Any, scores: Scores) -> References:
        best, filler = super().compute_references(data, scores)
        is_token = np.asarray(scores.get_block(0, scores.num_frames, ()))[:, BLANK_PDF] < best
        return References(best, filler - np.float32(FILLER_TOKEN_PENALTY) * is_token)
