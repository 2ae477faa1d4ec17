"""The shell commands behind `cmd|` and `|cmd`."""

import _thread
import io
import os

from kaldilat.core.errors import KaldilatError
from kaldilat.core.stdlib import signal
from kaldilat.runtime.hooks import expect_children

# The commands that have not been waited for, so that an interrupt can stop them.
_running: set[Command] = set()
# Guards `_running`. An interrupt acquires it and never releases it, so that the commands that the interrupt
# kills are not reported as failures.
_lock = _thread.RLock()


class Command:
    """A command run by `sh`, with `pipe` connected to its standard input or output."""

    def __init__(self, text: str, *, reading: bool) -> None:
        self.text = text.strip()
        if "\0" in text:
            raise KaldilatError(f"the command {self.text!r} holds a zero byte")
        expect_children()
        self.status: int | None = None
        self._wait_lock = _thread.allocate_lock()
        with _lock:
            read_end, write_end = os.pipe()
            parent_end, child_end = (read_end, write_end) if reading else (write_end, read_end)
            self.pipe = io.FileIO(parent_end, "r" if reading else "w")
            try:
                # subprocess is slow to import, which matters at 132 processes per scoring run.
                self.pid = os.posix_spawn(
                    "/bin/sh",
                    ["sh", "-c", text],
                    os.environ,
                    file_actions=[(os.POSIX_SPAWN_DUP2, child_end, 1 if reading else 0)],
                    setsigdef=[signal.SIGPIPE, signal.SIGXFSZ],
                    setsigmask=[],
                )
            finally:
                os.close(child_end)
            _running.add(self)

    def wait(self) -> int:
        """Closes the pipe and returns the exit status, as a shell would report it."""
        with self._wait_lock:
            if self.status is None:
                self.pipe.close()
                code = os.waitstatus_to_exitcode(os.waitpid(self.pid, 0)[1])
                self.status = code if code >= 0 else 128 - code
                with _lock:
                    _running.discard(self)
            return self.status

    def check(self) -> None:
        """Waits, and raises if the command failed."""
        if status := self.wait():
            hint = {126: " (not executable)", 127: " (command not found)"}.get(status, "")
            if "fstproject" in self.text and "--project_output" in self.text:
                hint = " (since OpenFst 1.8, fstproject wants --project_type=output, not --project_output)"
            raise KaldilatError(f"the command {self.text!r} failed with status {status}{hint}")

    def stop(self) -> None:
        """Kills the command before its pipe closes, so that it cannot mistake that for the end of input."""
        if self.status is None:
            _terminate_tree(self.pid)
            self.wait()


def terminate_children() -> None:
    """Kills every child process. Only for a process that is about to exit."""
    _lock.acquire()
    for pid in {*(command.pid for command in _running), *_list_children(os.getpid())}:
        _terminate_tree(pid)


def _terminate_tree(pid: int) -> None:
    tree = [pid]
    for process_id in tree:
        # A stopped shell can neither start its next command nor report that its last one was killed.
        _send_signal(process_id, signal.SIGSTOP)
        tree += _list_children(process_id)
    for process_id in tree:
        _send_signal(process_id, signal.SIGKILL)


def _send_signal(pid: int, signal_number: int) -> None:
    try:
        os.kill(pid, signal_number)
    except OSError:
        return  # the process has already exited


def _list_children(pid: int) -> list[int]:
    """Returns the child processes of the main thread of `pid`, if /proc lists them."""
    try:
        with open(f"/proc/{pid}/task/{pid}/children") as listing:
            return list(map(int, listing.read().split()))
    except OSError:
        return []


def _close_inherited_pipes() -> None:
    """Closes the pipes in a forked worker, since a command sees end of file only after every process has."""
    global _lock
    _lock = _thread.RLock()
    while _running:
        _running.pop().pipe.close()


os.register_at_fork(
    before=lambda: _lock.acquire(),
    after_in_parent=lambda: _lock.release(),
    after_in_child=_close_inherited_pipes,
)
