"""`kaldilat serve` and `kaldilat.Server` with the demo model, on loopback ports that the tests open."""

import asyncio
import contextlib
import gc
import json
import queue
import re
import resource
import signal
import socket
import subprocess
import sys
import threading
from pathlib import Path
from types import SimpleNamespace

import pytest
from websockets.asyncio import client as async_client
from websockets.exceptions import ConnectionClosed, InvalidStatus
from websockets.sync import client as sync_client

import kaldilat
from kaldilat import vosk
from kaldilat.pipelines.serve import scheduler, service
from kaldilat.pipelines.serve.connection import MAX_CONSECUTIVE_CONTROL_FRAMES
from kaldilat.pipelines.stream.session import Session
from kaldilat.pipelines.vosk.model import VoskModel
from kaldilat.pipelines.vosk.stream import VoskStream
from tests.support.recordings import RATE
from tests.support.shell import DEMO
from tests.support.vosk_audio import FIRST_TEXT, make_pcm, split_chunks

FIRST, BOTH = make_pcm(0), make_pcm(0, 2)
EOF, RESET = '{"eof" : 1}', '{"reset" : 1}'
# A failure must not hang the test run.
TIMEOUT = 120


@pytest.fixture(scope="module")
def recognizer():
    return kaldilat.Recognizer(DEMO)


@pytest.fixture
def start_server(recognizer):
    with contextlib.ExitStack() as stack:
        yield lambda **options: stack.enter_context(
            kaldilat.Server(recognizer, port=0, **{"sample_rate": RATE, **options})
        )


@contextlib.contextmanager
def run_command(sh, *options):
    command = ["kaldilat", "serve", "--port=0", f"--sample-rate={RATE}", *options, DEMO]
    with (
        open(sh.directory / "log", "w") as log,
        subprocess.Popen(command, env=sh.env, stdout=subprocess.PIPE, stderr=log, text=True) as process,
    ):
        try:
            yield process, process.stdout.readline().strip()
        finally:
            process.kill()
    assert "Traceback" not in sh.read("log")


def connect(url, **options):
    return sync_client.connect(url, proxy=None, **options)


def make_config(**members):
    return json.dumps({"config": members})


def request(connection, message):
    connection.send(message)
    return connection.recv(TIMEOUT)


def read_close_frame(connection):
    with pytest.raises(ConnectionClosed) as closed:
        while True:
            connection.recv(TIMEOUT)
    return closed.value.rcvd.code, closed.value.rcvd.reason


def transcribe(url):
    with connect(url) as connection:
        request(connection, FIRST)
        return json.loads(request(connection, EOF))["text"]


def test_replies_are_those_of_the_vosk_api(start_server):
    expected, reference = [], vosk.KaldiRecognizer(vosk.Model(DEMO), RATE)
    reference.SetWords(True)
    for chunk in split_chunks(BOTH):
        expected.append(reference.Result() if reference.AcceptWaveform(chunk) else reference.PartialResult())
    # Asterisk offers this subprotocol.
    with connect(start_server(sample_rate=8000).url + "/any/path", subprotocols=["ws"]) as connection:
        connection.send('{"config" : {"sample_rate" : 16000.0 }}')
        assert [request(connection, chunk) for chunk in split_chunks(BOTH)] == expected
        assert request(connection, EOF) == reference.FinalResult()
        assert read_close_frame(connection) == (1000, "")


def test_a_config_applies_to_its_own_connection_and_may_change_after_a_reset(start_server):
    url = start_server().url
    with connect(url) as connection:
        connection.send(make_config(phrase_list=["five rooms"], words=False, max_alternatives=2))
        request(connection, FIRST)
        assert transcribe(url) == FIRST_TEXT
        best, _ = json.loads(request(connection, RESET))["alternatives"]
        assert best.keys() == {"text", "confidence"}
        assert set(best["text"].split()) <= {"five", "rooms"}
        connection.send(make_config(phrase_list=[], max_alternatives=0))
        request(connection, FIRST)
        assert json.loads(request(connection, EOF)) == {"text": FIRST_TEXT}


@pytest.mark.parametrize(
    ("messages", "code", "reason"),
    [
        ([make_config(model="model")], 1008, "config.model is not supported: the server has one model"),
        ([make_config(sample_rate=1e6)], 1008, "sample_rate must be from 1000 to 192000, not 1e.06"),
        ([make_config(max_alternatives=6)], 1008, "max_alternatives must be from 0 to 5, not 6"),
        ([make_config(phrase_list=["i need six"])], 1008, "phrase_list has more than 2 words"),
        ([make_config(phrase_list=[["é" * 99] * 9])], 1008, "phrase_list must be a JSON array of strings.*"),
        ([bytes(2), make_config(sample_rate=8000)], 1008, "sample_rate cannot change during an utterance.*"),
        (["EOS", *[bytes(9999)] * 50], 1008, "the text message is not valid JSON.*"),
        ([bytes(100_001)], 1009, ".*exceeds limit of 100000 bytes"),
    ],
)
def test_a_refused_client_gets_the_reason_and_others_go_on(start_server, messages, code, reason):
    url = start_server(max_alternatives=5, max_phrase_words=2, max_message_size=100_000).url
    with connect(url) as connection:
        with contextlib.suppress(ConnectionClosed):
            for message in messages:
                connection.send(message)
        actual_code, actual_reason = read_close_frame(connection)
    assert actual_code == code
    assert re.fullmatch(reason, actual_reason)
    assert transcribe(url) == FIRST_TEXT


def test_the_limit_on_connections(start_server):
    url = start_server(max_connections=1).url
    with connect(url) as first:
        request(first, FIRST)
        with connect(url) as second:
            assert read_close_frame(second) == (1013, "the limit of 1 connections is reached")
        assert json.loads(request(first, EOF))["text"] == FIRST_TEXT
        read_close_frame(first)
    assert transcribe(url) == FIRST_TEXT


def test_sockets_without_a_handshake_leave_descriptors_for_a_connected_client(sh):
    with run_command(sh) as (process, url), connect(url) as connection, contextlib.ExitStack() as stack:
        resource.prlimit(process.pid, resource.RLIMIT_NOFILE, (64, 64))
        for _ in range(80):
            last = stack.enter_context(socket.create_connection(connection.remote_address, TIMEOUT))
        assert last.recv(100).startswith(b"HTTP/1.1 503 ")
        connection.send(make_config(phrase_list=[FIRST_TEXT]))
        request(connection, FIRST)
        assert json.loads(request(connection, EOF))["text"] == FIRST_TEXT


def test_an_idle_client_is_closed(start_server):
    with connect(start_server(idle_timeout=0.125).url) as connection:
        assert read_close_frame(connection) == (1008, "no message for 0.125 s")


def test_an_idle_client_gets_its_final_result(start_server):
    with connect(start_server(idle_timeout=1).url) as connection:
        request(connection, FIRST)
        assert json.loads(connection.recv(TIMEOUT))["text"] == FIRST_TEXT
        assert read_close_frame(connection) == (1008, "no message for 1 s")


def test_a_client_that_only_pings_is_closed(start_server):
    with connect(start_server().url) as connection:
        connection.socket.sendall(b"\x89\x80\0\0\0\0" * MAX_CONSECUTIVE_CONTROL_FRAMES)
        assert read_close_frame(connection) == (1008, "10000 control frames without a message")


def test_a_web_page_needs_an_allowed_origin(start_server):
    url = start_server(allowed_origins=["https://allowed.example"]).url
    with pytest.raises(InvalidStatus, match="403"), connect(url, origin="https://other.example"):
        pass
    with connect(url, origin="https://allowed.example") as connection:
        assert request(connection, EOF) == '{"text": ""}'


def test_a_long_message_shares_each_step_with_other_clients(start_server, monkeypatch):
    batch_sizes, advance_sessions = [], scheduler.advance_sessions

    def record_batch(sessions, max_steps):
        batch_sizes.append(len(sessions))
        advance_sessions(sessions, max_steps)

    monkeypatch.setattr(scheduler, "advance_sessions", record_batch)
    url = start_server(max_message_size=1 << 25).url
    with connect(url, compression=None) as connection:
        connection.send(FIRST * 300)
        while not any(batch_sizes):
            connection.ping().wait(TIMEOUT)
        assert transcribe(url) == FIRST_TEXT
        with pytest.raises(TimeoutError):
            connection.recv(0)
    assert max(batch_sizes) == 2


def test_fast_clients_get_one_job_of_a_round_while_a_live_client_is_active(monkeypatch):
    rounds = []
    monkeypatch.setattr(scheduler, "time", SimpleNamespace(monotonic=lambda: 0, thread_time=lambda: 0))
    monkeypatch.setattr(scheduler, "advance_sessions", lambda names, max_steps: rounds.append("".join(names)))

    async def run_jobs(debt_by_name):
        async with (instance := scheduler.Scheduler(num_threads=1)).run_workers():
            jobs = []
            for name, debt in debt_by_name.items():
                (bucket := scheduler.TokenBucket()).charge_seconds(debt)
                jobs.append(instance.run_job(iter([name, name]), bucket))
            await asyncio.gather(*jobs)

    asyncio.run(run_jobs({"A": 9, "B": 9, "x": 0, "y": 0}))
    asyncio.run(run_jobs({"A": 9, "B": 9}))
    assert rounds == ["xyA", "xyB", "A", "B", "AB", "AB"]


def test_a_client_that_reads_no_replies_is_closed(start_server, monkeypatch):
    notes = queue.SimpleQueue()
    monkeypatch.setattr(service, "note", notes.put)
    monkeypatch.setattr(VoskStream, "format_partial_result", lambda _: "x" * 500_000)
    url = start_server(idle_timeout=1).url
    with connect(url, max_queue=1, close_timeout=0) as connection:
        connection.socket.sendall(b"\x82\x80\0\0\0\0" * 500)
        assert notes.get(timeout=TIMEOUT).endswith("the client read no reply for 1 s.")


def test_an_empty_phrase_list_does_not_wait_and_a_closed_client_gets_no_graph(start_server, monkeypatch):
    words, started, released = [], threading.Event(), threading.Event()

    def select_graph(model, phrases):
        words.extend(word for (word,) in phrases)
        started.set()
        released.wait(TIMEOUT)
        return model.default_graph

    monkeypatch.setattr(VoskModel, "select_graph", select_graph)
    url = start_server().url
    with connect(url) as first, connect(url) as closed, connect(url) as last:
        first.send(make_config(phrase_list=["first"]))
        assert started.wait(TIMEOUT)
        closed.send(make_config(phrase_list=["closed"]))
        closed.close()
        last.send(make_config(phrase_list=[]))
        request(last, RESET)
        released.set()
        last.send(make_config(phrase_list=["last"]))
        request(last, EOF)
    assert words == ["first", "last"]


def test_endpoint_silence(start_server):
    def count_results(**options):
        with connect(start_server(**options).url) as connection:
            return sum('"text"' in request(connection, chunk) for chunk in split_chunks(BOTH))

    assert (count_results(), count_results(endpoint_silence=9)) == (1, 0)


def test_an_internal_error_closes_only_its_connection(start_server, monkeypatch):
    url = start_server().url
    with monkeypatch.context() as patch, pytest.warns(kaldilat.KaldilatWarning, match="ZeroDivisionError"):
        patch.setattr(Session, "get_partial_words", lambda _: 1 / 0)
        with connect(url) as connection:
            connection.send(FIRST)
            assert read_close_frame(connection) == (1011, "internal error")
    assert transcribe(url) == FIRST_TEXT


def test_errors_at_the_start(sh, start_server):
    port = start_server().url.rpartition(":")[2]
    message = sh.get_error(f"kaldilat serve $DEMO --port={port}")
    assert message == f"cannot listen on 127.0.0.1 port {port}: Address already in use"
    assert sh.get_error("kaldilat serve $DEMO --port=0 --host=").startswith("--host must be an IP address")
    assert "exceeds --max-sample-rate" in sh.get_error("kaldilat serve $DEMO --port=0 --max-sample-rate=4000")


@pytest.mark.parametrize("signum", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_gives_each_client_its_final_result(sh, signum):
    if signal.getsignal(signum) == signal.SIG_IGN:
        pytest.skip("the signal is ignored, as in a background job")
    with run_command(sh) as (process, url), connect(url) as connection, connect(url) as idle:
        assert url.startswith("ws://127.0.0.1:")
        with socket.create_connection(connection.remote_address):
            request(connection, FIRST)
            process.send_signal(signum)
            assert json.loads(connection.recv(TIMEOUT))["text"] == FIRST_TEXT
            assert (
                read_close_frame(connection)
                == read_close_frame(idle)
                == (1001, "the server is shutting down")
            )
            assert process.wait(TIMEOUT) == 0


def test_a_server_outlives_the_main_thread_and_stops_at_exit():
    script = f"""if True:
        import kaldilat, sys, threading
        server = kaldilat.Server(kaldilat.Recognizer({str(DEMO)!r}), port=0, sample_rate={RATE})
        server.start()
        def wait_for_eof():
            threading.main_thread().join()
            print(server.url, flush=True)
            sys.stdin.read()
        threading.Thread(target=wait_for_eof).start()
    """
    command = [sys.executable, "-c", script]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        with connect(process.stdout.readline().strip()) as connection:
            connection.send(make_config(phrase_list=[FIRST_TEXT]))
            request(connection, FIRST)
            process.stdin.close()
            assert json.loads(connection.recv(TIMEOUT))["text"] == FIRST_TEXT
            assert read_close_frame(connection) == (1001, "the server is shutting down")
        assert process.wait(TIMEOUT) == 0


async def run_client(url, index):
    """Returns the replies of an ordinary client, or None for one of the faulty half."""
    fault, chunks = index % 10, split_chunks(make_pcm(index % 3))
    async with async_client.connect(url, proxy=None, open_timeout=TIMEOUT, ping_interval=None) as connection:
        replies = []
        for chunk in chunks if fault < 5 else chunks[:5]:
            await connection.send(chunk)
            replies.append(await connection.recv())
        if fault < 5:
            await connection.send(EOF)
            return [*replies, await connection.recv()]
        if fault == 5:  # disconnects while its audio is decoded
            await connection.send(FIRST)
            connection.transport.abort()
        elif fault == 6:  # stalls within a frame, until the idle timeout
            connection.transport.write(b"\x82\xfe\x10\x00\0\0\0\0abc")
        elif fault == 7:  # an unmasked frame with a reserved opcode
            connection.transport.write(b"\x8f\x03abc")
        elif fault == 8:  # text that is not UTF-8
            await connection.send(b"\xff\xfe", text=True)
        else:
            await connection.send('{"config": ')
        await connection.wait_closed()
        assert connection.close_code == {5: 1006, 6: 1008, 7: 1002, 8: 1007, 9: 1008}[fault]
    return None


def run_clients(url, indexes):
    async def gather_replies():
        async with asyncio.timeout(TIMEOUT):
            return await asyncio.gather(*(run_client(url, index) for index in indexes))

    return asyncio.run(gather_replies())


def test_faulty_clients_leave_the_results_of_others_unchanged_and_no_session(start_server):
    def count_sessions():
        return sum(type(value) is Session for value in gc.get_objects())

    server = start_server(idle_timeout=3, num_threads=2)
    expected = [run_clients(server.url, [index])[0] for index in range(3)]
    gc.collect()
    num_sessions = count_sessions()
    actual = run_clients(server.url, range(100))
    assert actual == [expected[index % 3] if index % 10 < 5 else None for index in range(100)]
    server.stop()
    gc.collect()
    assert count_sessions() == num_sessions


def test_faulty_clients_leave_no_memory_or_descriptors(sh):
    with run_command(sh, "--idle-timeout=3") as (process, url):

        def measure_usage():
            run_clients(url, range(100))
            assert transcribe(url) == FIRST_TEXT
            kilobytes = re.search(r"RssAnon:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())[1]
            return int(kilobytes) / 1024, len(list(Path(f"/proc/{process.pid}/fd").iterdir()))

        (first_megabytes, _), _, (last_megabytes, num_descriptors) = (measure_usage() for _ in range(3))
    assert last_megabytes < first_megabytes + 6
    assert num_descriptors < 12
