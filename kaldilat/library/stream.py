"""Speech recognition of audio that arrives in chunks, as `kaldilat decode --live` does it."""

import threading
from collections.abc import Buffer, Iterable

lazy import numpy as np
lazy from numpy.typing import ArrayLike

from kaldilat.library.checks import check_beam, check_float, check_optional
from kaldilat.library.ctc import check_filename_or_strings
from kaldilat.library.filenames import FileName
from kaldilat.library.models import Unpicklable
from kaldilat.library.recognition import Recognition
from kaldilat.library.results import TimedWord
lazy from kaldilat.audio.samples import check_sample_array, convert_chunk_to_mono, split_into_blocks
lazy from kaldilat.pipelines.recognize.decoded import DecodedUtterance
lazy from kaldilat.pipelines.recognize.kaldi_model import KaldiModel
lazy from kaldilat.pipelines.recognize.segments import make_empty_recording
lazy from kaldilat.pipelines.recognize.speech_model import LanguageOptions
lazy from kaldilat.pipelines.stream.session import Session, advance_sessions
lazy from kaldilat.runtime.interrupts import defer_interrupt


class Stream(Unpicklable):
    """One stream of audio. Its results do not depend on the sizes of the chunks."""

    _session: Session
    _own_model: KaldiModel
    _lock: threading.RLock
    _results: list[Recognition]  # not yet returned

    def __init__(self) -> None:
        raise TypeError("a Stream comes from Recognizer.stream")

    @classmethod
    def _wrap(cls, session: Session) -> Stream:
        stream = object.__new__(cls)
        stream._session, stream._own_model, stream._lock = session, session.model, threading.RLock()
        stream._results = []
        return stream

    def accept(self, chunk: bytes | ArrayLike) -> list[Recognition]:
        """Decodes `chunk`, and returns a result for each utterance with words that has ended.

        Bytes are 16-bit little-endian PCM of one channel. An array has floats within -1 and 1, or integers
        in the range of their type, and may have a second axis for channels, which are averaged.
        """
        with self._lock:
            if _is_bytes(chunk):
                self._session.accept_pcm(bytes(chunk))  # type: ignore[arg-type]
            elif (samples := np.asarray(chunk)).shape != (0,):
                check_sample_array(samples)
                # The list validates all blocks before any is accepted.
                for block in [convert_chunk_to_mono(block, None) for block in split_into_blocks(samples)]:
                    self._session.accept(block)
            return self._decode_buffered()

    def finish(self) -> list[Recognition]:
        """Decodes the remaining audio, and ends its utterance. The stream may go on; its times continue."""
        with self._lock:
            self._session.flush()
            return self._decode_buffered()

    @property
    def partial_text(self) -> str:
        """The best words so far of the utterance in progress, which later audio may revise."""
        with self._lock:
            return " ".join(self._session.get_partial_words())

    def partial_words(self) -> list[TimedWord]:
        """Returns the words of `partial_text` with their times, and a confidence of 1."""
        with self._lock:
            return [TimedWord(*word) for word in self._session.compute_partial_times()]

    def set_grammar(
        self, grammar: FileName | Iterable[str] | None, *, unknown_cost: float | None = None
    ) -> None:
        """Recognizes only `grammar` from here on. None restores the recognizer's own language model.

        An utterance in progress ends, and the next `accept` or `finish` returns it.
        """
        cost = check_optional(check_beam, "unknown_cost", unknown_cost)
        cost = self._own_model.language.unknown_cost if cost is None else cost
        self._set_language(
            None if grammar is None else LanguageOptions(check_filename_or_strings("grammar", grammar), cost)
        )

    def set_hotwords(
        self, hotwords: FileName | Iterable[str] | None, *, hotword_boost: float | None = None
    ) -> None:
        """Like `set_grammar`, but boosts `hotwords` in the language model. It replaces any grammar."""
        own = self._own_model.language
        boost = check_optional(check_float, "hotword_boost", hotword_boost, minimum=0, maximum=100)
        boost = own.hotword_boost if boost is None else boost
        phrases = "" if hotwords is None else check_filename_or_strings("hotwords", hotwords)
        self._set_language(
            LanguageOptions(lm=own.lm, hotwords=phrases, hotword_boost=boost) if phrases else None
        )

    def _set_language(self, language: LanguageOptions | None) -> None:
        model = self._own_model.replace_language(language) if language else self._own_model
        with self._lock:
            self._session.set_model(model)

    def _decode_buffered(self) -> list[Recognition]:
        advance_sessions([self._session])
        with defer_interrupt():
            utterances = self._session.pop_utterances()
            self._results += [self._make_result(utterance) for utterance in utterances if utterance.words]
        results, self._results = self._results, []
        return results

    def _make_result(self, utterance: DecodedUtterance) -> Recognition:
        recording = make_empty_recording(utterance.key)._replace(file_key=self._session.key)
        return Recognition._from_utterances(recording, [utterance])

    def __repr__(self) -> str:
        return f"<Stream at {self._session.sample_rate:g} Hz>"


def _is_bytes(chunk: object) -> bool:
    """Tests for an untyped buffer, such as the one that an audio driver passes to a callback."""
    if isinstance(chunk, np.ndarray) or not isinstance(chunk, Buffer):
        return False
    return memoryview(chunk).format in ("B", "c", "<c")
