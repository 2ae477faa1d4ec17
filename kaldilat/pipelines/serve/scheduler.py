"""Runs the decoding jobs of all connections on worker threads, in rounds of one step for each.

The jobs that arrive during a round share the next one, so the network's batch grows with the load. Clients
that send faster than real time have a lower priority: while any live client is active, a round takes only one
of their jobs, so that they neither delay the live ones nor starve.
"""

import asyncio
import contextlib
import math
import time
from collections import deque
from collections.abc import AsyncIterator, Generator

from kaldilat.pipelines.serve.executor import DaemonExecutor
from kaldilat.pipelines.stream.session import Session, advance_sessions
from kaldilat.runtime.reporter import WarningCollector

# Bounds the duration of a round, whose replies are all sent at its end.
MAX_BATCH_SIZE = 32
# A step decodes about 0.2 s, so a live client pays less than it earns and can catch up after a delay.
STEP_COST_SECONDS = 0.15
# Parsing and formatting cost this multiple of their CPU time.
CPU_COST_FACTOR = 10
INITIAL_CREDIT_SECONDS, MAX_CREDIT_SECONDS, MAX_DEBT_SECONDS = 1.0, 5.0, 1.0
# A live client counts as active for this long after its last job.
LIVE_ACTIVITY_SECONDS = 1.0

# Yields a session whenever that needs a step, and returns the reply.
type Steps = Generator[Session, None, str | None]


class TokenBucket:
    """A client's credit, which grows by one second each second. A client with credit counts as live."""

    def __init__(self) -> None:
        self._empty_time = time.monotonic() - INITIAL_CREDIT_SECONDS

    @property
    def has_credit(self) -> bool:
        return self._empty_time < time.monotonic()

    def charge_seconds(self, seconds: float) -> None:
        now = time.monotonic()
        self._empty_time = min(
            max(self._empty_time, now - MAX_CREDIT_SECONDS) + seconds, now + MAX_DEBT_SECONDS
        )


class _Job:
    """Only the worker thread uses `steps`, and only the event loop uses `future`."""

    def __init__(self, steps: Steps, bucket: TokenBucket) -> None:
        self.steps, self.bucket = steps, bucket
        self.future: asyncio.Future[str | None] = asyncio.get_running_loop().create_future()
        self.session: Session | None = None  # None before the start and after the end
        self.reply: str | None = None
        self.error: Exception | None = None

    def resume(self) -> None:
        start = time.thread_time()
        try:
            self.session = next(self.steps)
        except StopIteration as stop:
            self.session, self.reply = None, stop.value
        except Exception as error:
            self.session, self.error = None, error
        step_cost = STEP_COST_SECONDS if self.session else 0
        self.bucket.charge_seconds(step_cost + CPU_COST_FACTOR * (time.thread_time() - start))


class Scheduler:
    def __init__(self, num_threads: int) -> None:
        self._num_threads = num_threads
        self._live_jobs: deque[_Job] = deque()
        self._fast_jobs: deque[_Job] = deque()
        self._last_live_time = -math.inf
        self._has_jobs = asyncio.Event()

    @contextlib.asynccontextmanager
    async def run_workers(self) -> AsyncIterator[None]:
        with DaemonExecutor(self._num_threads, "kaldilat-decode") as executor:
            async with asyncio.TaskGroup() as group:
                tasks = [group.create_task(self._dispatch_rounds(executor)) for _ in range(self._num_threads)]
                yield
                for task in tasks:
                    task.cancel()

    async def run_job(self, steps: Steps, bucket: TokenBucket) -> str | None:
        """Returns the reply of `steps`. It must not be cancelled, since a worker may be using the session."""
        self._enqueue_job(job := _Job(steps, bucket))
        return await job.future

    def _enqueue_job(self, job: _Job) -> None:
        (self._live_jobs if job.bucket.has_credit else self._fast_jobs).append(job)
        self._has_jobs.set()

    def _select_jobs(self) -> list[_Job]:
        if self._live_jobs:
            self._last_live_time = time.monotonic()
        has_live_clients = time.monotonic() < self._last_live_time + LIVE_ACTIVITY_SECONDS
        limits = (
            (self._live_jobs, MAX_BATCH_SIZE),
            (self._fast_jobs, 1 if has_live_clients else MAX_BATCH_SIZE),
        )
        return [
            jobs.popleft()
            for jobs, max_count in limits
            for _ in range(min(math.ceil(len(jobs) / self._num_threads), max_count))
        ]

    async def _dispatch_rounds(self, executor: DaemonExecutor) -> None:
        while True:
            if self._live_jobs or self._fast_jobs:
                await self._dispatch_round(executor)
            else:
                self._has_jobs.clear()
                await self._has_jobs.wait()

    async def _dispatch_round(self, executor: DaemonExecutor) -> None:
        jobs = self._select_jobs()
        await asyncio.get_running_loop().run_in_executor(executor, _run_round, jobs)
        for job in jobs:
            if job.session:
                self._enqueue_job(job)
            elif job.error:
                job.future.set_exception(job.error)
            else:
                job.future.set_result(job.reply)


def _run_round(jobs: list[_Job]) -> None:
    # Warnings about single utterances would let any client fill the log.
    with WarningCollector():
        for job in jobs:
            if not job.session:
                job.resume()
        waiting = {job: job.session for job in jobs if job.session}
        try:
            advance_sessions(list(waiting.values()), max_steps=1)
        except Exception as error:
            for job in waiting:
                job.session, job.error = None, error
            return
        for job in waiting:
            job.resume()
