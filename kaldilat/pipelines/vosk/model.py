"""A streaming model with the graphs of its recent phrase lists."""

import functools
import reprlib

from kaldilat.formats.vosk_requests import PhraseList
from kaldilat.lm.phrase_bigram import build_phrase_bigram
from kaldilat.pipelines.recognize.kaldi_model import KaldiModel
from kaldilat.pipelines.stream.model import StreamModel
from kaldilat.runtime.reporter import warn

MAX_CACHED_GRAPHS = 8
# These have ids in a word table, but no pronunciation.
_SPECIAL_SYMBOLS = frozenset(["<eps>", "#0", "<s>", "</s>"])


class VoskModel:
    """Thread-safe. Each graph is a `KaldiModel` that shares all else with `default_graph`."""

    def __init__(self, stream_model: StreamModel) -> None:
        self.stream_model = stream_model
        self.default_graph = stream_model.model.with_approximate_times()
        build_graph = functools.partial(_build_phrase_graph, stream_model.model)
        self._get_phrase_graph = functools.lru_cache(MAX_CACHED_GRAPHS)(build_graph)

    def select_graph(self, phrases: PhraseList) -> KaldiModel:
        return self._get_phrase_graph(phrases) if phrases else self.default_graph


def _build_phrase_graph(model: KaldiModel, phrases: PhraseList) -> KaldiModel:
    """Omits the words that `model` lacks, with a warning. The spelling must be exact, as in Vosk."""
    factory = model.graph_factory
    ids = factory.symbols.ids
    words = dict.fromkeys(word for phrase in phrases for word in phrase)
    known = {word: ids[word] for word in words if ids.get(word) and word not in _SPECIAL_SYMBOLS}
    if missing := [word for word in words if word not in known]:
        warn(f"ignoring the words of the phrase list that the model lacks: {reprlib.repr(missing)}")
    bigram = build_phrase_bigram([known[word] for word in phrase if word in known] for phrase in phrases)
    return model.replace_graph(factory.make_acceptor_graph(bigram)).with_approximate_times()
