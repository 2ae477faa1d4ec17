"""Replaces a file atomically, by writing a temporary file and renaming it."""

import io
import os
import stat


class Replacement:
    """A temporary `file` that replaces `path` at `commit`, keeping the old file's permissions."""

    def __init__(self, path: str, follow_link: bool = True) -> None:
        self._path = os.path.realpath(path) if follow_link else resolve_parent(path)
        name = f".kaldilat-{os.urandom(6).hex()}.tmp"
        self._temporary_path = os.path.join(os.path.dirname(self._path), name)
        self._pending = True
        self.file = io.FileIO(self._temporary_path, "x")

    def commit(self) -> None:
        if self._pending:
            if os.path.exists(self._path) and not os.path.islink(self._path):
                os.chmod(self._temporary_path, stat.S_IMODE(os.stat(self._path).st_mode))
            os.replace(self._temporary_path, self._path)
            self._pending = False

    def discard(self) -> None:
        """Deletes the temporary file, unless it has been committed."""
        if self._pending and os.path.exists(self._temporary_path):
            os.unlink(self._temporary_path)
        self._pending = False


def resolve_parent(path: str) -> str:
    """Like `realpath`, but it does not follow a symbolic link in the last component."""
    return os.path.join(os.path.realpath(os.path.dirname(path)), os.path.basename(path))


def start_replacement(path: str, follow_link: bool = True) -> Replacement | None:
    """Returns None if `path` cannot be renamed over: a device, a FIFO, or a read-only file or directory.

    Without `follow_link`, a symbolic link is itself replaced, and its target stays.
    """
    if not follow_link and os.path.islink(path):
        return Replacement(path, follow_link)
    is_descriptor = os.path.abspath(path).startswith(("/dev/std", "/dev/fd/", "/proc/"))
    if is_descriptor or path.endswith("/"):
        return None
    if os.path.exists(path) and not (os.path.isfile(path) and os.access(path, os.W_OK)):
        return None
    return Replacement(path) if os.access(os.path.dirname(os.path.realpath(path)), os.W_OK) else None
