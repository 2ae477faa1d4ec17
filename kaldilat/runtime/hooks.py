"""Process-wide registries: mapped files, and callbacks to run before a thread blocks or starts a child."""

lazy from collections.abc import Callable

lazy from kaldilat.runtime.memory_map import MappedFile

# Weak references.
mapped_files: list[Callable[[], MappedFile | None]] = []
before_waiting: list[Callable[[], None]] = []
before_first_child: list[Callable[[], None]] = []


def flush_before_waiting() -> None:
    """Flushes this thread's output, since the process that it is about to wait for may be waiting for it."""
    for flush in before_waiting:
        flush()


def expect_children() -> None:
    """Prepares for a new process or thread, so that an interrupt stops every child too."""
    while before_first_child:
        before_first_child.pop()()
