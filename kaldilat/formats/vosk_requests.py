"""Parses Vosk's phrase lists, and the text messages of vosk-server's websocket protocol."""

import enum
import json
import math
import reprlib
from typing import Any, NamedTuple

from kaldilat.core.errors import FormatError

MAX_PHRASE_WORDS = 1_000_000

# The words of each phrase. An empty list selects the model's own language model.
type PhraseList = tuple[tuple[str, ...], ...]


class Control(enum.Enum):
    """Both request the final result. `EOF` then closes the connection."""

    EOF = "eof"
    RESET = "reset"


class ConfigUpdate(NamedTuple):
    """The members of a `config` message. None leaves a setting unchanged."""

    sample_rate: float | None = None
    words: bool | None = None
    max_alternatives: int | None = None
    phrase_list: PhraseList | None = None


def parse_phrase_list(text: str) -> PhraseList:
    """Parses a JSON array of phrases, whose words are separated by spaces."""
    return _split_phrases(_parse_json(text, "the phrase list"), "the phrase list", MAX_PHRASE_WORDS)


def parse_message(text: str, max_phrase_words: int = MAX_PHRASE_WORDS) -> ConfigUpdate | Control:
    """Ignores unknown members of `config`, as vosk-server does, but refuses `model`, which names a file."""
    match _parse_json(text, "the text message"):
        case {"config": {"model": _}}:
            raise FormatError("config.model is not supported: the server has one model")
        case {"config": dict(config)}:
            return _parse_config(config, max_phrase_words)
        case {"config": config}:
            raise FormatError(f"config must be an object, not {reprlib.repr(config)}")
        case {"eof": value} if value:
            return Control.EOF
        case {"reset": value} if value:
            return Control.RESET
    raise FormatError('a text message must be {"config": {...}}, {"reset": 1} or {"eof": 1}; audio is binary')


def _parse_json(text: str, name: str) -> Any:
    try:
        return json.loads(text, strict=False)
    except (ValueError, RecursionError) as error:
        raise FormatError(f"{name} is not valid JSON: {error}") from None


def _parse_config(config: dict[str, Any], max_phrase_words: int) -> ConfigUpdate:
    max_alternatives = _get_number(config, "max_alternatives")
    return ConfigUpdate(
        _get_number(config, "sample_rate"),
        bool(config["words"]) if "words" in config else None,
        None if max_alternatives is None else int(max_alternatives),
        _split_phrases(config["phrase_list"] or [], "phrase_list", max_phrase_words)
        if "phrase_list" in config
        else None,
    )


def _get_number(config: dict[str, Any], key: str) -> float | None:
    """Accepts a number in a string too, as vosk-server does."""
    if key not in config:
        return None
    try:
        number = float(config[key])
    except TypeError, ValueError, OverflowError:
        number = math.nan
    if not 0 <= number < math.inf:
        raise FormatError(f"{key} must be a finite number of at least 0, not {reprlib.repr(config[key])}")
    return number


def _split_phrases(phrases: object, name: str, max_words: int) -> PhraseList:
    """An empty phrase counts as one of `max_words`."""
    if not isinstance(phrases, list) or not set(map(type, phrases)) <= {str}:
        raise FormatError(f"{name} must be a JSON array of strings, not {reprlib.repr(phrases)}")
    split_phrases, num_words = [], 0
    for phrase in phrases:
        split_phrases.append(words := tuple(phrase.split(maxsplit=max_words)))
        if (num_words := num_words + max(len(words), 1)) > max_words:
            raise FormatError(f"{name} has more than {max_words} words")
    return tuple(split_phrases)
