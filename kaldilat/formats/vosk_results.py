"""Recognition results as Vosk's JSON and NLSML.

Programs slice these strings at fixed offsets, so the whitespace and key order are part of the format.
"""

import html
import json
import re
from collections.abc import Sequence
from typing import NamedTuple

from kaldilat.formats.timed_text import TimedWord

type _Value = str | float | list[_Value] | dict[str, _Value]

_NLSML_DOCUMENT = '<?xml version="1.0"?>\n<result grammar="default">\n{}</result>\n'
_NLSML_INTERPRETATION = (
    '<interpretation grammar="default" confidence="{confidence:g}">\n'
    '<input mode="speech">{text}</input>\n<instance>{text}</instance>\n</interpretation>\n'
)
# The results without any decoded frame have a layout of their own.
NO_INPUT_TEXT = '{"text": ""}'
NO_INPUT_ALTERNATIVES = '{"alternatives" : [{"text": "", "confidence" : 1.0}] }'
NO_INPUT_NLSML = _NLSML_DOCUMENT.format(
    '<interpretation confidence="1.0">\n<instance/>\n<input><noinput/></input>\n</interpretation>\n'
)
# Surrogates stand for the bytes of a word that are not UTF-8.
_SURROGATE = re.compile("[\ud800-\udfff]")
_INVALID_IN_XML = re.compile("[\0-\b\v\f\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


class Alternative(NamedTuple):
    """One path of an n-best list. `confidence` is its negated cost. `timed_words` may be omitted."""

    text: str
    confidence: float
    timed_words: Sequence[TimedWord] = ()


def format_result(text: str, timed_words: Sequence[TimedWord] = ()) -> str:
    return _format_value({"text": text, "result": _list_words(timed_words, has_confidences=True)})


def format_partial_result(text: str, timed_words: Sequence[TimedWord] = ()) -> str:
    return _format_value({"partial": text, "partial_result": _list_words(timed_words, has_confidences=True)})


def format_alternatives(alternatives: Sequence[Alternative]) -> str:
    entries: list[_Value] = [
        {"text": text, "confidence": confidence, "result": _list_words(timed_words, has_confidences=False)}
        for text, confidence, timed_words in alternatives
    ]
    return _format_value({"alternatives": entries})


def format_nlsml(alternatives: Sequence[Alternative]) -> str:
    interpretations = (
        _NLSML_INTERPRETATION.format(
            confidence=confidence, text=html.escape(_INVALID_IN_XML.sub("\ufffd", text), quote=False)
        )
        for text, confidence, _ in alternatives
    )
    return _NLSML_DOCUMENT.format("".join(interpretations))


def _list_words(timed_words: Sequence[TimedWord], *, has_confidences: bool) -> list[_Value]:
    return [
        {"word": word, "start": start, "end": end, **({"conf": confidence} if has_confidences else {})}
        for word, start, end, confidence in timed_words
    ]


def _format_value(value: _Value, indent: str = "") -> str:
    """Sorts the keys of an object, and omits those whose value is an empty list."""
    inner = indent + "  "
    match value:
        case str():
            return json.dumps(_SURROGATE.sub("\ufffd", value), ensure_ascii=False)
        case list():
            return f"[{', '.join(_format_value(item, inner) for item in value)}]"
        case dict():
            members = [
                f'{inner}"{key}" : {_format_value(item, inner)}'
                for key, item in sorted(value.items())
                if item != []
            ]
            return f"{{\n{',\n'.join(members)}\n{indent}}}"
    return f"{value:f}"
