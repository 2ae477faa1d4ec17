"""Finds how many real-time streams `kaldilat serve` and vosk-server sustain on one core, and their memory."""

import asyncio
import contextlib
import json
import os
import re
import statistics
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import click
import soundfile
from websockets.asyncio.client import ClientConnection, connect

from egs.benchmark.results import ResultTable, get_data_name, save_option

PEER = Path(__file__).with_name("vosk_server_peer.py")
LAUNCHER = Path(__file__).parents[2] / "bin" / "kaldilat"
HEADER = """\
| Server | Streams | Median delay s | p95 | CPU s per audio s | Idle MB | MB per stream | Ratio | Target |
|---|--:|--:|--:|--:|--:|--:|--:|--:|"""
TARGET = 4
CHUNK_SECONDS = 0.2
# The streams start evenly over the first seconds of a trial, and only the replies of its second half count.
RAMP_SECONDS, TRIAL_SECONDS = 4, 20
MAX_DELAY_SECONDS = 0.5
MAX_TRIALS = 5


class Audio(NamedTuple):
    chunks: list[bytes]
    sample_rate: int


class Trial(NamedTuple):
    num_streams: int
    median_delay: float
    high_delay: float
    cpu_per_audio_second: float
    idle_megabytes: float
    megabytes_per_stream: float


def read_audio(directory: Path) -> Audio:
    """Joins the clips of `directory`, which have one sample rate."""
    clips = [soundfile.read(path, dtype="int16") for path in sorted(directory.iterdir())]
    data, sample_rate = b"".join(samples.tobytes() for samples, _ in clips), clips[0][1]
    size = 2 * round(CHUNK_SECONDS * sample_rate)
    return Audio([data[offset : offset + size] for offset in range(0, len(data) - size, size)], sample_rate)


@contextlib.contextmanager
def start_server(command: list[str], core: int) -> Iterator[tuple[int, str]]:
    """Yields the process id and the URL of a server that is pinned to `core`."""
    pinned = ["taskset", "--cpu-list", str(core), *command]
    with subprocess.Popen(pinned, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as process:
        try:
            if not (url := process.stdout.readline().strip()):
                raise click.ClickException(f"the server did not start: {' '.join(command)}")
            yield process.pid, url
        finally:
            process.kill()


def read_megabytes(pid: int, field: str) -> float:
    return int(re.search(rf"{field}:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) / 1024


def read_cpu_seconds(pid: int) -> float:
    user, system = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


async def send_chunks(connection: ClientConnection, chunks: list[bytes], start: float) -> None:
    for index, chunk in enumerate(chunks):
        await asyncio.sleep(start + index * CHUNK_SECONDS - time.monotonic())
        await connection.send(chunk)


async def run_stream(
    url: str, audio: Audio, first: int, start: float, end: float
) -> list[tuple[float, float]]:
    """Sends chunks from index `first` in real time. Returns each one's due time and reply delay."""
    count = int((end - start) / CHUNK_SECONDS)
    chunks = [audio.chunks[(first + index) % len(audio.chunks)] for index in range(count)]
    delays = []
    async with connect(url, proxy=None, compression=None, ping_interval=None, close_timeout=0) as connection:
        await connection.send(json.dumps({"config": {"sample_rate": audio.sample_rate}}))
        sender = asyncio.create_task(send_chunks(connection, chunks, start))
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout_at(end + 2 * MAX_DELAY_SECONDS):
                for _ in chunks:
                    await connection.recv()
                    delays.append(time.monotonic() - start - len(delays) * CHUNK_SECONDS)
        sender.cancel()
    delays += [float("inf")] * (count - len(delays))
    return [(start + index * CHUNK_SECONDS, delay) for index, delay in enumerate(delays)]


async def measure_streams(pid: int, url: str, audio: Audio, num_streams: int) -> Trial:
    await run_stream(url, audio, 0, time.monotonic(), time.monotonic() + 1)
    idle_megabytes, idle_cpu = read_megabytes(pid, "VmRSS"), read_cpu_seconds(pid)
    Path(f"/proc/{pid}/clear_refs").write_text("5")  # resets the peak
    start = time.monotonic() + 0.5
    # The golden ratio spreads the phases of the streams evenly within a chunk.
    offsets = [
        RAMP_SECONDS * index // num_streams + index * 0.618 % 1 * CHUNK_SECONDS
        for index in range(num_streams)
    ]
    streams = await asyncio.gather(
        *(
            run_stream(
                url, audio, index * len(audio.chunks) // num_streams, start + offset, start + TRIAL_SECONDS
            )
            for index, offset in enumerate(offsets)
        )
    )
    replies = [reply for stream in streams for reply in stream]
    delays = sorted(delay for due, delay in replies if due >= start + TRIAL_SECONDS / 2)
    audio_seconds = CHUNK_SECONDS * sum(delay < float("inf") for _, delay in replies)
    return Trial(
        num_streams,
        statistics.median(delays),
        delays[len(delays) * 95 // 100],
        (read_cpu_seconds(pid) - idle_cpu) / max(audio_seconds, CHUNK_SECONDS),
        idle_megabytes,
        (read_megabytes(pid, "VmHWM") - idle_megabytes) / num_streams,
    )


def find_capacity(command: list[str], core: int, audio: Audio) -> Trial:
    """Returns the largest trial that kept up. The CPU time of one trial predicts the size of the next."""
    best, num_failing, num_streams = None, 1000, 4
    for _ in range(MAX_TRIALS):
        with start_server(command, core) as (pid, url):
            trial = asyncio.run(measure_streams(pid, url, audio, num_streams))
        click.echo(trial, err=True)
        if trial.high_delay <= MAX_DELAY_SECONDS:
            best = trial
        else:
            num_failing = num_streams
        num_passing = best.num_streams if best else 0
        if num_failing - num_passing <= 1:
            break
        predicted = int(1 / trial.cpu_per_audio_second)
        step = max(num_streams // 10, 1)
        num_streams = (
            max(predicted, num_streams + step) if trial is best else min(predicted, num_streams - step)
        )
        if not num_passing < num_streams < num_failing:
            num_streams = (num_passing + num_failing) // 2
    if not best:
        raise click.ClickException(f"no trial kept up with real time: {' '.join(command)}")
    return best


@click.command()
@click.option("--vosk-python", required=True, help="A Python that has the packages vosk and websockets.")
@click.option(
    "--vosk-server", required=True, type=click.Path(exists=True), help="vosk-server's asr_server.py."
)
@save_option
@click.argument("model", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.argument("audio", type=click.Path(exists=True, file_okay=False, path_type=Path))
def main(vosk_python: str, vosk_server: str, save: bool, model: Path, audio: Path) -> None:
    """Print a Markdown table for the Vosk model MODEL and the clips in the directory AUDIO."""
    *client_cores, server_core = sorted(os.sched_getaffinity(0))
    os.sched_setaffinity(0, client_cores or [server_core])
    commands = {
        "vosk-server": [vosk_python, "-P", str(PEER), vosk_server, str(model)],
        "kaldilat": [str(LAUNCHER), "serve", "--port=0", "--max-connections=1000", str(model)],
    }
    table, trials = ResultTable(f"serving {get_data_name(model.parent)}", HEADER), []
    for name, command in commands.items():
        trials.append(trial := find_capacity(command, server_core, read_audio(audio)))
        ratio = [f"{trial.num_streams / trials[0].num_streams:.1f}x", f"{TARGET}x"]
        cells = map(format, trial, ["d", ".3f", ".3f", ".3f", ".0f", ".1f"], strict=True)
        table.add_row([name, *cells, *(ratio if name == "kaldilat" else ["", ""])])
    if save:
        table.save()


if __name__ == "__main__":
    main()
