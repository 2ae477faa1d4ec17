"""`kaldilat.vosk` with the demo model."""

import ctypes
import io
import json
import re
import shutil

import numpy as np
import pytest

import kaldilat
from kaldilat import vosk
from tests.support.recordings import RATE
from tests.support.shell import DEMO
from tests.support.vosk_audio import FIRST_TEXT, make_pcm
from tests.support.vosk_scenarios import collect_results

FIRST, BOTH = make_pcm(0), make_pcm(0, 2)


@pytest.fixture(scope="module")
def model():
    return vosk.Model(DEMO)


def create_recognizer(model, *grammar, **settings):
    recognizer = vosk.KaldiRecognizer(model, RATE, *grammar)
    for name, value in settings.items():
        getattr(recognizer, f"Set{name}")(value)
    return recognizer


def collect_texts(recognizer, data, chunk_size=8000):
    return [json.loads(result)["text"] for result in collect_results(recognizer, data, chunk_size)]


def test_an_endpoint_ends_each_sentence(model):
    first, second = collect_texts(create_recognizer(model), BOTH)
    assert first == FIRST_TEXT
    assert "what is the weather" in second


@pytest.mark.parametrize("chunk_size", [333, len(BOTH)])
def test_words_and_times_do_not_depend_on_the_chunks(model, chunk_size):
    def list_words(size):
        results = collect_results(create_recognizer(model, Words=True), BOTH, size)
        return [word for result in results for word in json.loads(result)["result"]]

    assert list_words(chunk_size) == list_words(8000)


@pytest.mark.parametrize(
    "convert",
    [
        bytearray,
        memoryview,
        lambda data: np.frombuffer(data, np.int16)[:, None],
        lambda data: ctypes.create_string_buffer(data, len(data)),
        lambda data: pytest.importorskip("cffi").FFI().from_buffer(data),
    ],
)
def test_types_of_buffers(model, convert):
    recognizer = create_recognizer(model)
    recognizer.AcceptWaveform(convert(FIRST))
    assert json.loads(recognizer.FinalResult())["text"] == FIRST_TEXT


def test_an_endpoint_that_the_caller_ignores_loses_no_words(model):
    expected = " ".join(collect_texts(create_recognizer(model), BOTH))
    recognizer = create_recognizer(model)
    assert recognizer.AcceptWaveform(BOTH) == 0
    assert re.match(f"{FIRST_TEXT} .*what is", json.loads(recognizer.PartialResult())["partial"])
    assert json.loads(recognizer.FinalResult())["text"] == expected


def test_the_alternatives_of_joined_utterances_are_the_best_combinations(model):
    first, second = (
        json.loads(result)["alternatives"]
        for result in collect_results(create_recognizer(model, MaxAlternatives=6), BOTH)
    )
    scores = sorted(
        (left["confidence"] + right["confidence"] for left in first for right in second), reverse=True
    )
    (joined,) = collect_results(create_recognizer(model, MaxAlternatives=6), BOTH, len(BOTH))
    assert [entry["confidence"] for entry in json.loads(joined)["alternatives"]] == pytest.approx(scores[:6])
    assert len(first) > 1 < len(second)


def test_result_forces_an_endpoint_and_reset_discards_the_words(model):
    recognizer = create_recognizer(model)
    recognizer.AcceptWaveform(FIRST)
    assert json.loads(recognizer.Result())["text"].startswith("i need six")
    assert recognizer.Result() == recognizer.PartialResult() == '{"text": ""}'
    recognizer.AcceptWaveform(FIRST[: 2 * RATE])
    recognizer.Reset()
    assert json.loads(recognizer.FinalResult())["text"] == ""


def test_a_reset_directly_after_a_result_loses_no_words(model):
    def collect_words(resets):
        recognizer = create_recognizer(model, Words=True)
        recognizer.SetEndpointerDelays(5, 9, 1)
        results = collect_results(recognizer, FIRST, 22000, recognizer.Reset if resets else lambda: None)
        return [word for result in results for word in json.loads(result).get("result", ())]

    assert collect_words(resets=True) == collect_words(resets=False)


def test_the_final_result_after_a_reset_is_empty(model):
    recognizer = create_recognizer(model)
    recognizer.AcceptWaveform(FIRST[: 2 * RATE])
    recognizer.Reset()
    assert recognizer.FinalResult() == '{"text": ""}'


@pytest.mark.parametrize("method_name", ["Result", "Reset"])
def test_a_new_grammar_gets_no_samples_of_an_interrupted_utterance(model, method_name):
    recognizer = create_recognizer(model, Words=True)
    recognizer.AcceptWaveform(FIRST[: 3 * RATE])
    getattr(recognizer, method_name)()
    recognizer.SetGrammar(json.dumps([FIRST_TEXT]))
    (result,) = map(json.loads, collect_results(recognizer, FIRST))
    assert result["text"] == FIRST_TEXT
    assert result["result"][0]["start"] >= 1.5


def test_times_continue_after_the_final_result(model):
    recognizer = create_recognizer(model, Words=True)
    first, second = (json.loads(*collect_results(recognizer, FIRST))["result"][1]["start"] for _ in range(2))
    assert second - first == pytest.approx(len(FIRST) / 2 / RATE, abs=0.02)


def test_a_phrase_list_allows_its_words_in_any_order(model):
    grammar = '["tonight in vienna", "six seats", "need i"]'
    assert collect_texts(create_recognizer(model, grammar), FIRST) == [FIRST_TEXT]
    recognizer = create_recognizer(model, '["five rooms", "to denver"]')
    assert set(" ".join(collect_texts(recognizer, FIRST)).split()) <= {"five", "rooms", "to", "denver"}
    recognizer.SetGrammar("[]")
    assert collect_texts(recognizer, FIRST) == [FIRST_TEXT]


def test_unknown_words_of_a_phrase_list_are_ignored_with_a_warning(model):
    with pytest.warns(kaldilat.KaldilatWarning, match=r"the model lacks: \['Seats', '#0'\]"):
        create_recognizer(model, '["six Seats", "#0"]')
    vosk.SetLogLevel(-2)
    try:
        assert collect_texts(create_recognizer(model, f'["zzz {FIRST_TEXT}"]'), FIRST) == [FIRST_TEXT]
    finally:
        vosk.SetLogLevel(0)


def test_a_phrase_list_without_a_known_word_gives_empty_results(model):
    with pytest.warns(kaldilat.KaldilatWarning, match="the model lacks"):
        recognizer = create_recognizer(model, '["SIX SEATS"]', Words=True)
    assert set(collect_texts(recognizer, FIRST)) == {""}


def test_the_endpointer_calls_move_the_endpoints(model):
    assert (
        len(
            collect_texts(
                create_recognizer(model, EndpointerMode=vosk.EndpointerMode.VERY_LONG),
                make_pcm(0, 2, pause_seconds=1.3),
            )
        )
        == 1
    )
    recognizer = create_recognizer(model)
    recognizer.SetEndpointerDelays(5, 9, 20)
    assert len(collect_texts(recognizer, BOTH)) == 1
    recognizer.SetEndpointerDelays(5, 9, 1)
    assert len(collect_texts(recognizer, BOTH)) > 5


def test_subtitles(model):
    subtitles = create_recognizer(model, Words=True).SrtResult(io.BytesIO(FIRST), words_per_line=4)
    timing = r"00:00:0\d,\d{3} --> 00:00:0\d,\d{3}"
    assert re.fullmatch(f"1\n{timing}\ni need six seats\n\n2\n{timing}\nin vienna tonight\n\n", subtitles)


def test_a_model_without_alignment_files_gives_approximate_times(tmp_path):
    for name in ("final.mdl", "HCLG.fst", "words.txt", "mfcc.conf", "silence.csl"):
        shutil.copy(DEMO / name, tmp_path)
    recognizer = create_recognizer(vosk.Model(tmp_path), Words=True, PartialWords=True)
    recognizer.AcceptWaveform(FIRST)
    assert json.loads(recognizer.PartialResult())["partial_result"][0]["word"] == "i"
    with pytest.warns(kaldilat.KaldilatWarning, match="approximate: the model has no word_boundary.int"):
        words = json.loads(recognizer.FinalResult())["result"]
    assert [word["word"] for word in words] == FIRST_TEXT.split()


def test_a_model_is_found_by_name_or_language_but_never_downloaded(tmp_path, monkeypatch):
    monkeypatch.setattr(vosk, "MODEL_DIRS", [None, tmp_path])
    (tmp_path / "vosk-model-small-en-us-0.1").symlink_to(DEMO)
    assert vosk.Model(lang="en-us").vosk_model_find_word("<unk>") == 1
    assert vosk.Model(model_name="vosk-model-small-en-us-0.1").vosk_model_find_word("zzz") == -1
    with pytest.raises(kaldilat.KaldilatError, match=r"matches lang='fr'.* does not download"):
        vosk.Model(lang="fr")


@pytest.mark.parametrize(
    ("call", "error_type", "message"),
    [
        (lambda _: vosk.SpkModel("speaker"), NotImplementedError, "speaker models"),
        (lambda _: vosk.BatchModel("model"), NotImplementedError, "GPU batch"),
        (lambda _: vosk.list_models(), NotImplementedError, "does not download"),
        (lambda _: vosk.Model(), TypeError, "needs model_path"),
        (lambda _: vosk.Model(DEMO / "missing"), kaldilat.KaldilatError, "missing"),
        (lambda model: vosk.KaldiRecognizer(model, 0), ValueError, "sample_rate must be at least 1000"),
        (lambda model: vosk.KaldiRecognizer(model, RATE, ["a"]), TypeError, "grammar must be a str"),
        (lambda model: create_recognizer(model, MaxAlternatives=-1), ValueError, "max_alternatives"),
        (lambda model: create_recognizer(model).AcceptWaveform("a"), TypeError, "16-bit samples"),
        (lambda model: create_recognizer(model).AcceptWaveform(np.zeros(9)), TypeError, "16-bit samples"),
        (lambda model: create_recognizer(model).AcceptWaveform(np.zeros((9, 2), "h")), ValueError, "channel"),
    ],
)
def test_misuse_raises_a_clear_error(model, call, error_type, message):
    with pytest.raises(error_type, match=message):
        call(model)
