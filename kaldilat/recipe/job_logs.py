"""Parses the logs that Kaldi's scripts leave in a decode directory."""

import os
import re
from collections.abc import Iterator
from typing import NamedTuple

from kaldilat.core.text import to_text
from kaldilat.recipe.settings import load_file

LOG_HEAD_BYTES = 1 << 16

_PATH = r"""([^\s"'|=:<>]+)"""
_NUMBER = r"(\d+\.?\d*(?:e-?\d+)?|\.\d+)"


class LoggedPath(NamedTuple):
    """`cost` is at the decoder's scale, if it printed that too."""

    words: list[str]
    cost: float | None


class JobLog:
    """The command of the first job, from the decoder's log or else the rescorer's. It may be empty.

    A script names files from the root of its recipe, which may have been copied or moved since.
    """

    def __init__(self, directory: str) -> None:
        self.directory = directory
        self._command = _read_command(directory, "decode", "latgen|--word-symbol-table=")
        self._is_decoding = bool(self._command)
        self._command = self._command or _read_command(directory, "rescorelm", "lattice-")
        self.is_rescoring = bool(self._command) and not self._is_decoding

    def find_word_tables(self) -> list[str]:
        return self._resolve_path(self._match_field(rf"--word-symbol-table={_PATH}"))

    def find_models(self) -> list[str]:
        return self._resolve_path(self._match_field(rf"{_PATH}\.mdl\b"), ".mdl")

    def find_frame_shift_files(self) -> list[str]:
        """Returns the data directory's frame_shift file."""
        return self._resolve_path(self._match_field(rf"{_PATH}/split\d+(?:utt)?/1/"), "/frame_shift")

    def parse_subsampling(self) -> int:
        """Returns the frame subsampling factor, or 0 if the command has none."""
        return int(self._match_field(r"--frame-subsampling-factor=(\d{1,3})\b") or 0)

    def parse_acoustic_scale(self) -> float:
        """Returns the decoder's acoustic scale relative to the stored costs, or 0."""
        search, _, rescaling = self._command.partition("lattice-scale")
        searched, stored = (re.search(f"--acoustic-scale={_NUMBER}", part) for part in (search, rescaling))
        factor = float(stored[1]) if stored else 1
        return float(searched[1]) / factor if self._is_decoding and searched and factor else 0

    def parse_lmwt(self) -> float:
        """Returns the reciprocal of the acoustic scale, such as 12 for 0.083333, or 0."""
        return (scale := self.parse_acoustic_scale()) and float(f"{1 / scale:.3g}")

    def find_language_models(self) -> list[str]:
        """Returns the n-gram model that rescoring added, which is the last one in the command."""
        if not self.is_rescoring or re.search(r"lattice-lmrescore\S*-(rnnlm|transformer)", self._command):
            return []
        matches = re.findall(rf"{_PATH}(\.carpa|\.fst)\b", self._command)
        return self._resolve_path(*matches[-1]) if matches else []

    def find_decoding_log(self) -> JobLog:
        """Returns the log of the decoding that rescored lattices came from, or this one."""
        log, visited = self, set()
        while not log._is_decoding and log.directory not in visited:
            visited.add(log.directory)
            if sources := log._resolve_path(log._match_field(rf"gunzip -c {_PATH}/lat\.1\.gz"), "/log"):
                log = JobLog(os.path.dirname(sources[0]))
        return log

    def read_best_paths(self, job: str) -> dict[str, LoggedPath]:
        """Returns the logged best path of each utterance, if the decoder wrote the archive of `job`."""
        path = f"{self.directory}/log/decode.{job}.log"
        if not (self._is_decoding and "/lat.1.gz" in self._command and os.path.isfile(path)):
            return {}
        text = to_text(load_file(path))
        totals = re.findall(rf"per frame for utterance (\S+) is (-?{_NUMBER}) over (\d+) frames", text)
        costs = {key: -float(log_like) * int(frames) for key, log_like, _, frames in totals}
        # Each word is followed by a space. Another thread's log line can break into a transcript.
        lines = (line.split(" ") for line in text.split("\n") if line.endswith(" ") and " (" not in line)
        return {key: LoggedPath(words, costs.get(key)) for key, *words, _ in lines}

    def _match_field(self, pattern: str) -> str:
        match = re.search(pattern, self._command)
        return match[1] if match else ""

    def _resolve_path(self, logged_path: str, suffix: str = "") -> list[str]:
        """Returns the files that `logged_path` may refer to, first those that moved with the directory."""
        candidates = self._iter_candidates(logged_path + suffix) if logged_path else ()
        return list(dict.fromkeys(os.path.relpath(path) for path in candidates if os.path.exists(path)))

    def _iter_candidates(self, logged_path: str) -> Iterator[str]:
        directories = list(dict.fromkeys([os.path.abspath(self.directory), os.path.realpath(self.directory)]))
        model_dir = self._match_field(rf"{_PATH}/\w+\.mdl\b")
        original_dir = self._match_field(rf">\s*{_PATH}/lat\.(?:tmp\.)?1\.gz") or (
            model_dir and f"{model_dir}/decode"
        )
        if original_dir and os.path.isabs(original_dir) == os.path.isabs(logged_path):
            yield from (
                os.path.normpath(f"{directory}/{os.path.relpath(logged_path, original_dir)}")
                for directory in directories
            )
        parts = os.path.normpath(logged_path).strip("/").split("/")
        # The last two parts alone, as in graph/words.txt, would also match an unrelated graph.
        suffixes = ["/".join(parts[first:]) for first in range(max(len(parts) - 2, 1))]
        yield from (
            f"{root}/{suffix}"
            for directory in directories
            for root in iter_ancestors(directory)
            for suffix in suffixes
        )
        yield logged_path


def iter_ancestors(path: str) -> Iterator[str]:
    while (parent := os.path.dirname(path)) != path:
        yield (path := parent)


def _read_command(directory: str, step: str, pattern: str) -> str:
    if not os.path.isfile(path := f"{directory}/log/{step}.1.log"):
        return ""
    with open(path, "rb") as file:
        lines = to_text(file.read(LOG_HEAD_BYTES)).splitlines()
    return next((line for line in lines if re.search(pattern, line)), "")
