"""Runs seeded fuzzing cases, so that a failure can be replayed from its target and seed."""

import contextlib
import faulthandler
import os
import random
import sys
import warnings

from kaldilat.core.errors import KaldilatError
from kaldilat.runtime.reporter import WarningCollector
from tests.fuzz.mutate import mutate_bytes
from tests.fuzz.parsers import TARGETS

CASE_TIMEOUT_SECONDS = 20
OPERATIONS_PER_CASE = 3


@contextlib.contextmanager
def start_watchdog(log):
    """Yields a function to call before each case, which writes it to `log` and restarts the timeout."""
    with open(log, "wb", buffering=0) as file, os.fdopen(os.dup(2), "w") as errors:

        def begin_case(name, seed):
            os.pwrite(file.fileno(), f"{name} {seed}".ljust(60).encode(), 0)
            faulthandler.dump_traceback_later(CASE_TIMEOUT_SECONDS, exit=True, file=errors)

        try:
            yield begin_case
        finally:
            faulthandler.cancel_dump_traceback_later()


def fuzz_parser(name, seeds, log):
    """Returns how many cases parsed. Any exception but a KaldilatError propagates."""
    samples, parse, operations = TARGETS[name]
    num_parsed = 0
    with start_watchdog(log) as begin_case, warnings.catch_warnings(action="error"), WarningCollector():
        for seed in seeds:
            begin_case(name, seed)
            rng = random.Random(seed)
            try:
                value = parse(mutate_bytes(rng.choice(samples), rng))
            except KaldilatError:
                continue
            num_parsed += 1
            for operation in rng.choices(operations, k=OPERATIONS_PER_CASE):
                with contextlib.suppress(KaldilatError):
                    operation(value)
    return num_parsed


def fuzz_command(call, seeds, directory, log):
    """Mutates one input file of `call` per seed, and returns the number of runs that still succeeded."""
    inputs = [(index, file.read_bytes()) for index, file in call.inputs]
    statuses = []
    with start_watchdog(log) as begin_case, _redirect_output(f"{log}.stderr"), warnings.catch_warnings():
        for seed in seeds:
            begin_case(call.name, seed)
            os.ftruncate(2, 0)
            rng = random.Random(seed)
            index, data = rng.choice(inputs)
            (directory / "mutated").write_bytes(mutate_bytes(data, rng))
            statuses.append(call.with_input(index, directory / "mutated").run_in_process(directory / "out"))
    assert set(statuses) <= {0, 1, 255}
    return statuses.count(0)


@contextlib.contextmanager
def _redirect_output(stderr_path):
    sys.stdout.flush()
    saved = [os.dup(1), os.dup(2)]
    with open(os.devnull, "wb") as null, open(stderr_path, "ab") as file:
        os.dup2(null.fileno(), 1)
        os.dup2(file.fileno(), 2)
    try:
        yield
    finally:
        for descriptor, copy in enumerate(saved, 1):
            os.dup2(copy, descriptor)
            os.close(copy)
