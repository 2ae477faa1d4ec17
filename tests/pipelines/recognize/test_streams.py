"""`Recognizer.stream`, and the session below it."""

import array
import ctypes
import json
import signal
import weakref

import numpy as np
import pytest
import soundfile
import soxr

import kaldilat
from kaldilat.decoder.decode import SearchStream
from kaldilat.pipelines.stream.session import Session, StreamModel, advance_sessions
from tests.support.networks import encode_demo_network
from tests.support.recordings import CLIPS, RATE, join_with_pauses, make_extractor_files, read_clip
from tests.support.shell import DEMO

TEXTS = ["i need six seats in vienna tonight", "where does the ferry from houston stop on sunday night"]
SAMPLES = join_with_pauses([0, 1])
SECOND_START = len(join_with_pauses([0])) / RATE


@pytest.fixture(scope="module")
def recognizer():
    return kaldilat.Recognizer(DEMO)


@pytest.fixture
def network_model(sh):
    """A Vosk directory with a network, i-vectors and the demo's graph."""
    sh("mkdir -p m/{am,conf,graph,ivector}; cp $DEMO/{HCLG.fst,words.txt,word_boundary.int} m/graph")
    sh("cp $DEMO/mfcc.conf m/conf; echo --beam=6 >m/conf/model.conf")
    sh.write("m/am/final.mdl", encode_demo_network(ivector_dim=3))
    for name, text in make_extractor_files().items():
        sh.write(f"m/ivector/{name}", text)
    return sh.directory / "m"


def decode_chunks(stream, data, chunk_size=3200):
    chunks = (data[first : first + chunk_size] for first in range(0, len(data), chunk_size))
    return [result for chunk in chunks for result in stream.accept(chunk)] + stream.finish()


def list_texts(results):
    return [result.text for result in results]


def list_lattices(results):
    return [(result.key, result.lattices[0].to_text()) for result in results]


def test_each_utterance_is_returned_in_the_pause_after_it(recognizer):
    stream = recognizer.stream()
    (first,) = stream.accept(SAMPLES[: round(SECOND_START * RATE)])
    (second,) = stream.accept(SAMPLES[round(SECOND_START * RATE) :])
    assert [first.text, second.text] == TEXTS
    assert first.ends == second.starts
    assert stream.finish() == []


def test_a_keyboard_interrupt_within_the_search_loses_nothing(recognizer, monkeypatch):
    expected = list_lattices(decode_chunks(recognizer.stream(), SAMPLES))
    stream, run_resumed = recognizer.stream(), SearchStream._run_resumed
    assert stream.accept(SAMPLES[:RATE]) == []

    def run_interrupted(self, call):
        return run_resumed(self, lambda search: (call(search), signal.raise_signal(signal.SIGINT))[0])

    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with monkeypatch.context() as patch:
            patch.setattr(SearchStream, "_run_resumed", run_interrupted)
            with pytest.raises(KeyboardInterrupt):
                stream.accept(SAMPLES[RATE:])
        assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
    finally:
        signal.signal(signal.SIGINT, previous)
    assert list_lattices(stream.finish()) == expected


def test_word_times_count_from_the_start_of_the_stream(recognizer):
    actual = decode_chunks(recognizer.stream(), SAMPLES)[1].words()
    expected = [SECOND_START + word.start for word in recognizer.recognize(CLIPS[1]).words()]
    assert [word.start for word in actual] == pytest.approx(expected, abs=0.06)


def test_partial_results_grow_and_then_clear(recognizer):
    stream = recognizer.stream()
    assert (stream.partial_text, stream.partial_words()) == ("", [])
    stream.accept(SAMPLES[: 2 * RATE])
    assert stream.partial_text.startswith("i need six seats")
    words = stream.partial_words()
    assert " ".join(word.word for word in words) == stream.partial_text
    (result,) = stream.finish()
    assert words[2][1:3] == pytest.approx(result.words()[2][1:3], abs=0.02)
    assert stream.partial_text == ""


@pytest.mark.parametrize("rate", [RATE, 22050])
@pytest.mark.parametrize("has_network", [False, True])
def test_lattices_do_not_depend_on_the_chunks(network_model, has_network, rate):
    recognizer = kaldilat.Recognizer(network_model if has_network else DEMO)
    samples = soxr.resample(SAMPLES[: 6 * RATE], RATE, rate)
    expected = list_lattices(decode_chunks(recognizer.stream(rate), samples, len(samples)))
    assert expected
    for size in 159, 3200, 50_001:
        assert list_lattices(decode_chunks(recognizer.stream(rate), samples, size)) == expected
    assert list_lattices(decode_chunks(recognizer.stream(rate), samples.tobytes(), 1001)) == expected


@pytest.mark.parametrize(
    "convert",
    [
        lambda samples: samples / 32768,
        lambda samples: np.stack([samples, samples], axis=1),
        lambda samples: array.array("h", samples),
        lambda samples: memoryview(samples.tobytes()),
        lambda samples: (ctypes.c_char * samples.nbytes).from_buffer_copy(samples),
    ],
)
def test_every_sample_type_gives_the_same_lattice(recognizer, convert):
    expected = list_lattices(decode_chunks(recognizer.stream(), SAMPLES[:RATE]))
    assert list_lattices(decode_chunks(recognizer.stream(), convert(SAMPLES[:RATE]))) == expected


def test_a_rejected_chunk_leaves_the_stream_intact(recognizer):
    stream = recognizer.stream()
    stream.accept(SAMPLES[:RATE])
    with pytest.raises(kaldilat.FormatError, match="divide 16-bit values by 32768"):
        stream.accept(SAMPLES.astype(float))
    assert stream.accept([]) == stream.accept(b"") == []
    assert list_lattices(decode_chunks(stream, SAMPLES[RATE:])) == list_lattices(
        decode_chunks(recognizer.stream(), SAMPLES)
    )


@pytest.mark.parametrize("amplitude", [0, 1e-4, 1e-2])
def test_steady_noise_gives_no_result(recognizer, amplitude):
    noise = np.random.default_rng(0).normal(0, amplitude, 7 * RATE)
    assert decode_chunks(recognizer.stream(), noise) == []


def test_a_stream_shorter_than_a_frame_gives_no_result(recognizer):
    assert decode_chunks(recognizer.stream(), SAMPLES[:50]) == []


def test_times_continue_after_finish_and_stay_exact_after_ten_hours(recognizer):
    stream = recognizer.stream()
    (first,) = decode_chunks(stream, read_clip(0))
    stream._session._num_accepted = 36_000 * RATE
    stream.finish()
    (second,) = decode_chunks(stream, read_clip(0))
    expected = [36_000 + word.start for word in first.words()]
    assert [word.start for word in second.words()] == pytest.approx(expected, abs=1e-6, rel=0)


def test_a_long_utterance_ends_at_a_short_pause_before_its_limit(recognizer):
    clips = [read_clip(index) for index in range(9)]
    (end,) = decode_chunks(recognizer.stream(), np.concatenate(clips))[0].ends
    assert 15 <= end < 20
    assert np.abs(np.cumsum([len(clip) / RATE for clip in clips]) - end).min() < 0.3


def test_endpoint_silence_sets_the_length_of_a_pause(recognizer):
    assert list_texts(decode_chunks(recognizer.stream(endpoint_silence=3), SAMPLES)) == [" ".join(TEXTS)]


def test_the_models_config_sets_the_endpoint_rules(sh, network_model):
    sh("echo --endpoint.rule5.min-utterance-length=1.5 >>m/conf/model.conf")
    results = decode_chunks(kaldilat.Recognizer(network_model).stream(), read_clip(0))
    assert 1.1 <= results[0].ends[0] < 1.8


def test_the_grammar_changes_between_utterances(recognizer):
    stream, samples = recognizer.stream(), join_with_pauses([1])
    stream.set_grammar(["stop"])
    assert list_texts(stream.accept(samples)) == ["<unk>"]
    stream.set_grammar(["stop", TEXTS[1]])
    assert list_texts(stream.accept(samples)) == [TEXTS[1]]
    stream.set_grammar(["stop"])
    stream.set_grammar(None)
    assert list_texts(stream.accept(samples)) == [TEXTS[1]]


def test_a_change_of_grammar_returns_the_utterance_in_progress(recognizer):
    stream = recognizer.stream()
    assert stream.accept(SAMPLES[: 2 * RATE]) == []
    stream.set_grammar(["stop"])
    assert stream.accept(b"")[0].text.startswith("i need six seats")


def test_hotwords_apply_to_one_stream_only(recognizer):
    boosted, other = recognizer.stream(), recognizer.stream()
    boosted.set_hotwords(["to night"], hotword_boost=20)
    assert decode_chunks(boosted, read_clip(0))[0].text.endswith("vienna to night")
    assert list_texts(decode_chunks(other, read_clip(0))) == TEXTS[:1]


def test_packaged_rescoring_applies(sh):
    sh("cp -r $DEMO m; chmod -R u+w m; mkdir m/rescore; cp m/G.fst m/rescore")
    sh("arpa-to-const-arpa --word-symbol-table=m/words.txt m/big.arpa.gz m/rescore/G.carpa")

    def compute_graph_cost(result):
        return result.lattices[0].best_path().graph_cost

    costs = []
    for model in kaldilat.Recognizer(DEMO), kaldilat.Recognizer(sh.directory / "m"):
        (streamed,) = decode_chunks(model.stream(), read_clip(0))
        costs.append((compute_graph_cost(streamed), compute_graph_cost(model.recognize(CLIPS[0]))))
    streamed_change, offline_change = np.diff(costs, axis=0)[0]
    assert abs(offline_change) > 0.5
    assert streamed_change == pytest.approx(offline_change, abs=0.01)


def test_the_results_of_a_stream_concatenate(recognizer):
    results = decode_chunks(recognizer.stream(), SAMPLES)
    assert json.loads(results[1].to_json())["utterance"] == results[1].key
    joined = kaldilat.Recognition.concatenate(results)
    assert (joined.key, joined.text) == ("stream", " ".join(TEXTS))
    assert joined.to_subtitles().split("\n\n")[1].startswith("2\n00:00:04,")
    assert joined.search("houston") == results[1].search("houston") != []


def test_a_lookahead_model_shows_a_word_before_its_label(data_dir):
    model = StreamModel(kaldilat.Recognizer(data_dir / "english/vosk")._model)
    session, predictions = Session(model, RATE), []
    session.accept(soundfile.read(next(data_dir.glob("english/timit/audio/falk0-sa2.*")), dtype="float32")[0])
    while session.is_ready:
        advance_sessions([session], max_steps=1)
        words = session.get_partial_words()
        assert [word for word, *_ in session.compute_partial_times()] == words
        predictions += words[len(session._decoder.trace_best_path().words) :]
    assert predictions
    assert set(predictions) <= {"don't", "ask", "me", "to", "carry", "an", "oily", "rag", "like", "that"}


def test_a_ctc_model_cannot_stream():
    with pytest.raises(kaldilat.KaldilatError, match="a CTC model cannot decode a stream"):
        kaldilat.Recognizer(["<pad>", "|", "a"]).stream()


def test_sessions_that_advance_together_keep_their_results(network_model):
    model = StreamModel(kaldilat.Recognizer(network_model)._model)

    def decode_clips(indexes):
        sessions = [Session(model, RATE) for _ in indexes]
        for session, index in zip(sessions, indexes, strict=True):
            session.accept(read_clip(index))
            session.flush()
        advance_sessions(sessions)
        return [[(item.end, item.words) for item in session.pop_utterances()] for session in sessions]

    assert decode_clips([0, 1, 2]) == [decode_clips([index])[0] for index in range(3)]


def test_reset_discards_the_utterance_and_frees_its_decoder(recognizer):
    session = Session(StreamModel(recognizer._model), RATE)
    session.accept(read_clip(1))
    advance_sessions([session], max_steps=3)
    decoder = weakref.ref(session._decoder)
    session.reset()
    assert (decoder(), session.buffered_seconds, session.is_ready) == (None, 0, False)
    session.accept(read_clip(0))
    session.flush()
    advance_sessions([session])
    (utterance,) = session.pop_utterances()
    assert (utterance.start, " ".join(utterance.words)) == (pytest.approx(len(read_clip(1)) / RATE), TEXTS[0])
