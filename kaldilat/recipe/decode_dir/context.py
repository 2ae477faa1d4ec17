"""The state that the components of a decode directory share."""

from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

from kaldilat.core.errors import KaldilatError
from kaldilat.recipe.decode_dir.archives import Archives
from kaldilat.recipe.decode_dir.validation import has_placeholder_ids
from kaldilat.recipe.job_logs import JobLog
from kaldilat.recipe.settings import read_settings


class Overrides(NamedTuple):
    """Paths and settings that override discovery. An empty field is discovered from the directory.

    `words` is a words.txt or its directory. `aligned` means that the lattices are word-aligned.
    """

    words: str = ""
    model: str = ""
    word_boundary: str = ""
    lexicon: str = ""
    frame_shift: float = 0
    segments: str = ""
    aligned: bool = False


class DiscoveryContext:
    """`path` is the directory of the first archive, and `files` lists the inputs discovered so far."""

    def __init__(self, archives: Archives, overrides: Overrides) -> None:
        self.archives = archives
        self.overrides = overrides
        self.path = archives.directories[0]
        self.files = list(archives.rspecifiers)

    @cached_property
    def settings(self) -> dict[str, str]:
        return read_settings(self.path)

    @cached_property
    def logs(self) -> list[JobLog]:
        return list(map(JobLog, self.archives.directories))

    @property
    def is_ctc(self) -> bool:
        return self.settings.get("ctc") == "true"

    @cached_property
    def is_forced(self) -> bool:
        """Whether the lattices are forced alignments, which have one path with an arc for each word."""
        flags = {read_settings(path).get("forced") == "true" for path in self.archives.directories}
        if len(flags) > 1:
            raise KaldilatError(
                "only some of the directories hold forced alignments; take one directory at a time"
            )
        return flags.pop()

    @cached_property
    def is_converted(self) -> bool:
        return not self.settings and has_placeholder_ids(self.archives.sample_lattices())

    def find_common_value[T](self, description: str, find: Callable[[JobLog], T], parameter: str) -> T:
        """Returns the result of `find`, which must be equal for all directories."""
        first, *others = map(find, self.logs)
        for log, other in zip(self.logs[1:], others, strict=True):
            if other != first:
                raise KaldilatError(
                    f"{self.path!r} and {log.directory!r} have different {description}; "
                    f"take one directory at a time, or give {parameter}"
                )
        return first
