"""Finds the files of recordings, or of their scores, and derives their keys."""

import os
import re
from collections.abc import Callable

from kaldilat.core.errors import KaldilatError

# A file with one of these counts as a recording even if it is unreadable, so that it is reported.
AUDIO_EXTENSIONS = (
    *(".wav", ".wave", ".flac", ".aif", ".aifc", ".aiff", ".au", ".caf", ".sph", ".w64", ".wv1", ".wv2"),
    *(".ogg", ".oga", ".opus", ".spx", ".mp2", ".mp3", ".aac", ".ac3", ".amr", ".m4a", ".m4b", ".wma"),
    *(".mka", ".mkv", ".webm", ".mp4", ".m4v", ".mov", ".3gp", ".avi", ".wmv", ".flv", ".mpg", ".mts"),
    *(".raw", ".pcm", ".gsm", ".alaw", ".ulaw", ".sln", ".vox", ".dss", ".ds2", ".silk"),
)


def find_files(
    directory: str, extensions: tuple[str, ...], has_content: Callable[[str], bool] = lambda _: False
) -> list[str]:
    """Returns the sorted paths below `directory` that have one of the `extensions` or satisfy `has_content`.

    Hidden files are skipped. Corpora are often assembled from symbolic links, so those are followed.
    """

    def raise_error(error: OSError) -> None:
        raise KaldilatError(f"cannot read {error.filename!r}: {error.strerror}")

    def is_selected(path: str) -> bool:
        return path.lower().endswith(extensions) or (os.path.isfile(path) and has_content(path))

    paths: list[str] = []
    visited = set()
    for parent, subdirectories, names in os.walk(directory, onerror=raise_error, followlinks=True):
        if (real_path := os.path.realpath(parent)) in visited:
            subdirectories.clear()
            continue
        visited.add(real_path)
        subdirectories[:] = sorted(name for name in subdirectories if not name.startswith("."))
        paths += filter(is_selected, (os.path.join(parent, name) for name in names if name[0] != "."))
    return sorted(paths)


def derive_key(path: str) -> str:
    """Returns the stem of `path`, with `_` for the white space and control characters that a key excludes."""
    stem = "stdin" if path == "-" else os.path.splitext(os.path.basename(path))[0]
    return "_".join(re.findall(r"[^\s\0-\x1f\x7f]+", stem)) or "_"
