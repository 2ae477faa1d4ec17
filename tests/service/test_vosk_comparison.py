"""Compares `kaldilat.vosk` with the recorded output of the vosk package, whose dither is random."""

import difflib
import json
import re

import pytest

from kaldilat import vosk
from kaldilat.formats import vosk_results
from tests.support.shell import ROOT
from tests.support.vosk_scenarios import run_scenarios

RECORDED = json.loads((ROOT / "tests/recorded/vosk_comparison/english.json").read_text())
EXACT_SCENARIOS = [
    *(name for name in RECORDED if name.endswith("without input")),
    *("text of silence", "words of silence", "phrase list", "word ids"),
]


@pytest.fixture(scope="module")
def outputs(data_dir):
    return run_scenarios(vosk, data_dir / "english" / "vosk")


def split_tokens(results):
    """Returns the words, punctuation and whitespace of `results`, with a 0 for each decimal number."""
    return re.findall(r"\w+|\W", re.sub(r"\d+[.,]\d+", "0", "\0".join(results)))


def list_timed_words(entry):
    words = entry.get("result") or entry.get("partial_result") or []
    return [(word["word"], word["start"], word["end"], word.get("conf")) for word in words]


@pytest.mark.parametrize("name", RECORDED)
def test_results_match_vosk(outputs, name):
    actual, expected = outputs[name], RECORDED[name]
    assert len(actual) == len(expected)
    if name in EXACT_SCENARIOS:
        assert actual == expected
    # Vosk's partial words come from a lattice, which lags behind the search.
    min_ratio = 0.5 if name == "partial words" else 0.93
    matcher = difflib.SequenceMatcher(None, split_tokens(actual), split_tokens(expected), autojunk=False)
    assert matcher.ratio() >= min_ratio, (actual, expected)


@pytest.mark.parametrize("name", ["words", "partial words"])
def test_word_times_match_vosk(outputs, name):
    actual, expected = (list_timed_words(json.loads(results[name][0]))[:2] for results in (outputs, RECORDED))
    assert len(expected) == 2
    assert actual == [pytest.approx(word, abs=0.05) for word in expected]


def test_the_formatter_reproduces_vosks_strings():
    num_checked = 0
    for text in (text for results in RECORDED.values() for text in results):
        if text.startswith("{\n"):
            match result := json.loads(text):
                case {"alternatives": entries}:
                    actual = vosk_results.format_alternatives(
                        [(entry["text"], entry["confidence"], list_timed_words(entry)) for entry in entries]
                    )
                case {"partial": words}:
                    actual = vosk_results.format_partial_result(words, list_timed_words(result))
                case _:
                    actual = vosk_results.format_result(result["text"], list_timed_words(result))
        elif paths := re.findall(r'confidence="(.*)">\n<input mode="speech">(.*)</input>', text):
            actual = vosk_results.format_nlsml([(words, float(score), ()) for score, words in paths])
        else:
            continue
        assert actual == text
        num_checked += 1
    assert num_checked > 25
