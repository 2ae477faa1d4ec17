"""The API of the vosk package, so that a program changes only its import.

    from kaldilat.vosk import KaldiRecognizer, Model

The names and the result strings are Vosk's. New programs are better served by `Recognizer.stream`.
"""

import contextlib
import enum
import itertools
import json
import math
import os
import re
import sys
from collections.abc import Buffer, Iterator
from typing import BinaryIO, NoReturn

from kaldilat.audio.samples import MAX_SAMPLE_RATE, MIN_SAMPLE_RATE
from kaldilat.core.errors import KaldilatError
from kaldilat.core.text import to_text
from kaldilat.formats.subtitles import Cue, encode_srt
from kaldilat.formats.vosk_requests import parse_phrase_list
from kaldilat.library.checks import MAX_PATHS, check_float, check_int, check_type, make_type_error
from kaldilat.pipelines.recognize.kaldi_model import KaldiModel
from kaldilat.pipelines.recognize.speech_model import SearchOptions
from kaldilat.pipelines.stream.model import StreamModel
from kaldilat.pipelines.stream.session import advance_sessions
from kaldilat.pipelines.vosk.model import VoskModel
from kaldilat.pipelines.vosk.stream import VoskStream
from kaldilat.recipe.model_dir.layout import ModelOptions
from kaldilat.runtime.reporter import WarningCollector

__all__ = [
    "BatchModel",
    "BatchRecognizer",
    "EndpointerMode",
    "GpuInit",
    "GpuThreadInit",
    "KaldiRecognizer",
    "Model",
    "Processor",
    "SetLogLevel",
    "SpkModel",
    "list_languages",
    "list_models",
]

# Where the vosk package looks for a model by name or language, and stores those that it downloads.
MODEL_DIRS = [
    os.getenv("VOSK_MODEL_PATH"),
    "/usr/share/vosk",
    os.path.expanduser("~/AppData/Local/vosk"),
    os.path.expanduser("~/.cache/vosk"),
]
_WARNING_LEVEL = -1
_SRT_READ_SIZE = 4000
_BUFFER_FORMATS = ("B", "b", "c", "h")
_CFFI_ITEM_TYPES = ("char", "unsigned char", "uint8_t", "short", "int16_t")
_NO_DOWNLOADS = "kaldilat.vosk does not download models; unpack one, and give its directory as model_path"
_NO_SPEAKER_MODELS = "kaldilat.vosk does not support speaker models"
_NO_GPU = "kaldilat.vosk does not support GPU batch decoding; use KaldiRecognizer, or `kaldilat serve`"

_log_level = 0


class EndpointerMode(enum.Enum):
    """How much silence after speech ends an utterance."""

    DEFAULT = 0
    SHORT = 1
    LONG = 2
    VERY_LONG = 3


_SILENCE_FACTORS = dict(zip(EndpointerMode, (1, 0.75, 1.5, 4), strict=True))


class Model:
    """The model in the directory `model_path`, or one in `MODEL_DIRS` by name or language. Thread-safe."""

    def __init__(
        self,
        model_path: str | os.PathLike[str] | None = None,
        model_name: str | None = None,
        lang: str | None = None,
    ) -> None:
        if model_path is None:
            model_path = self.get_model_path(model_name, lang)
        if not isinstance(model_path, str | os.PathLike):
            raise make_type_error("model_path", "a path", model_path)
        with _apply_log_level():
            model = KaldiModel(os.fspath(model_path), SearchOptions(), ModelOptions())
            self._model = VoskModel(StreamModel(model))

    def vosk_model_find_word(self, word: str) -> int:
        """Returns the id of `word`, or -1 if the model lacks it."""
        return self._model.stream_model.model.symbols.ids.get(check_type("word", word, str), -1)

    def get_model_path(self, model_name: str | None, lang: str | None) -> str:
        """Returns the directory of a model that is already in `MODEL_DIRS`."""
        if model_name is not None:
            query, pattern = (
                f"model_name={model_name!r}",
                re.escape(check_type("model_name", model_name, str)),
            )
        elif lang is not None:
            query, pattern = (
                f"lang={lang!r}",
                f"vosk-model(-small)?-{re.escape(check_type('lang', lang, str))}.*",
            )
        else:
            raise TypeError("Model needs model_path, model_name or lang")
        directories = [directory for directory in MODEL_DIRS if directory and os.path.isdir(directory)]
        for directory in directories:
            for name in sorted(os.listdir(directory)):
                if re.fullmatch(pattern, name) and os.path.isdir(path := os.path.join(directory, name)):
                    return path
        raise KaldilatError(f"no model in VOSK_MODEL_PATH or ~/.cache/vosk matches {query}. {_NO_DOWNLOADS}")


class KaldiRecognizer:
    """Decodes one stream of 16-bit mono samples at `sample_rate`. `grammar` is as for `SetGrammar`."""

    def __init__(self, model: Model, sample_rate: float, grammar: str | None = None) -> None:
        if not isinstance(model, Model):
            raise make_type_error("model", "a kaldilat.vosk.Model", model)
        sample_rate = check_float("sample_rate", sample_rate, MIN_SAMPLE_RATE, MAX_SAMPLE_RATE)
        self._model = model._model
        self._stream = VoskStream(self._model.stream_model, sample_rate)
        self.SetGrammar("[]" if grammar is None else grammar)

    def SetMaxAlternatives(self, max_alternatives: int) -> None:
        """Makes each result a list of up to `max_alternatives` paths, or with 0 the one best hypothesis."""
        count = check_int("max_alternatives", max_alternatives, maximum=MAX_PATHS)
        self._stream.options = self._stream.options._replace(max_alternatives=count)

    def SetWords(self, enable_words: object) -> None:
        """Adds the times and confidences of the words to each result."""
        self._stream.options = self._stream.options._replace(words=bool(enable_words))

    def SetPartialWords(self, enable_partial_words: object) -> None:
        """Adds the times of the words to each partial result."""
        self._stream.options = self._stream.options._replace(partial_words=bool(enable_partial_words))

    def SetNLSML(self, enable_nlsml: object) -> None:
        """Formats the alternatives of `SetMaxAlternatives` as NLSML instead of JSON."""
        self._stream.options = self._stream.options._replace(nlsml=bool(enable_nlsml))

    def SetEndpointerMode(self, mode: EndpointerMode) -> None:
        """Scales the model's trailing silences by 1, 0.75, 1.5 or 4."""
        self._stream.scale_endpoint_silence(_SILENCE_FACTORS[EndpointerMode(mode)])

    def SetEndpointerDelays(self, t_start_max: float, t_end: float, t_max: float) -> None:
        """Sets the seconds of silence before and after speech that end an utterance, and its length limit."""
        delays = {"t_start_max": t_start_max, "t_end": t_end, "t_max": t_max}
        self._stream.set_endpoint_delays(*(check_float(*delay, 0, math.inf) for delay in delays.items()))

    def SetSpkModel(self, spk_model: object) -> NoReturn:
        raise NotImplementedError(_NO_SPEAKER_MODELS)

    def SetGrammar(self, grammar: str) -> None:
        """Restricts the vocabulary to a JSON array of phrases. "[]" restores the model's language model."""
        phrases = parse_phrase_list(check_type("grammar", grammar, str))
        with _apply_log_level():
            self._stream.set_model(self._model.select_graph(phrases))

    def AcceptWaveform(self, data: Buffer) -> int:
        """Decodes `data`, and returns 1 if an utterance has ended, or else 0."""
        with _apply_log_level():
            self._run_steps(self._stream.accept_pcm(_convert_to_bytes(data)))
        return int(self._stream.has_result)

    def Result(self) -> str:
        """Ends the utterance, and returns its result."""
        with _apply_log_level():
            return self._stream.take_result()

    def PartialResult(self) -> str:
        """Returns the best words so far, which may still change."""
        with _apply_log_level():
            return self._stream.format_partial_result()

    def FinalResult(self) -> str:
        """Decodes the remaining samples, and returns the result. The recognizer stays usable."""
        with _apply_log_level():
            self._run_steps(self._stream.flush())
            return self._stream.take_result()

    def Reset(self) -> None:
        """Discards the current utterance."""
        self._stream.reset()

    def SrtResult(self, stream: BinaryIO, words_per_line: int = 7) -> str:
        """Decodes `stream` to its end, and returns SubRip subtitles. They are empty without `SetWords`."""
        words_per_line = check_int("words_per_line", words_per_line, minimum=1)
        chunks = iter(lambda: stream.read(_SRT_READ_SIZE), b"")
        results = [self.Result() for chunk in chunks if self.AcceptWaveform(chunk)] + [self.FinalResult()]
        cues = [
            Cue(words[0]["start"], words[-1]["end"], [" ".join(word["word"] for word in words)])
            for result in results
            for words in itertools.batched(json.loads(result).get("result", ()), words_per_line, strict=False)
        ]
        return to_text(encode_srt(cues))

    def _run_steps(self, steps: Iterator[None]) -> None:
        for _ in steps:
            advance_sessions([self._stream.session], max_steps=1)


def SetLogLevel(level: int) -> None:
    """A `level` below -1 suppresses warnings. There are no other log messages."""
    global _log_level
    _log_level = check_int("level", level, minimum=-(2**31))


def _convert_to_bytes(data: object) -> bytes:
    """Takes a buffer of bytes or of mono 16-bit samples, or a cffi array, which is not a `Buffer`."""
    if (cffi := sys.modules.get("_cffi_backend")) and isinstance(data, cffi.FFI.CData):
        c_type = cffi.typeof(data)
        if c_type.kind == "array" and c_type.item.cname in _CFFI_ITEM_TYPES:
            data = cffi.buffer(data)
    if not isinstance(data, Buffer) or (view := memoryview(data)).format.lstrip("<=@") not in _BUFFER_FORMATS:
        raise make_type_error("data", "bytes of 16-bit samples", data)
    if sum(size > 1 for size in view.shape or ()) > 1:
        raise ValueError(f"data must have one channel, but its shape is {view.shape}")
    return view.tobytes()


def _apply_log_level() -> contextlib.AbstractContextManager[object]:
    return WarningCollector() if _log_level < _WARNING_LEVEL else contextlib.nullcontext()


class _Unsupported:
    _message: str

    def __init__(self, *args: object, **kwargs: object) -> None:
        raise NotImplementedError(self._message)


class SpkModel(_Unsupported):
    _message = _NO_SPEAKER_MODELS


class BatchModel(_Unsupported):
    _message = _NO_GPU


class BatchRecognizer(_Unsupported):
    _message = _NO_GPU


class Processor(_Unsupported):
    _message = "kaldilat.vosk does not support inverse text normalization"


def GpuInit() -> None:
    """Does nothing, as in a build of Vosk for the CPU."""


def GpuThreadInit() -> None:
    """Does nothing, as in a build of Vosk for the CPU."""


def list_models() -> NoReturn:
    raise NotImplementedError(_NO_DOWNLOADS)


def list_languages() -> NoReturn:
    raise NotImplementedError(_NO_DOWNLOADS)
