"""Reads the lattice archives that a directory, a file, a pattern or an rspecifier denotes."""

import glob
import itertools
import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence

from kaldilat.core.errors import FormatError, KaldilatError
from kaldilat.core.lattice import Lattice
from kaldilat.formats.codec import Codec
from kaldilat.recipe.settings import (
    STAGING_PREFIX,
    STATE_DIRECTORY,
    is_self_contained,
    read_number,
)
from kaldilat.runtime.reporter import warn
from kaldilat.tables.inputs import Input
from kaldilat.tables.sequential import SequentialReader
from kaldilat.tables.specifiers import is_specifier, parse_rspecifier, split_offset, to_rspecifier

JOB_PATTERN = "lat.*.gz"
SAMPLE_LATTICES = 10
SAMPLE_ARCS = 100_000

# An archive's display name, a key and its lattice.
type Entry = tuple[str, str, Lattice]


class Archives:
    """Reads the archives in turn, with one open at a time. `directories` contain them; a pipe's is `.`.

    A read error is raised unless `on_read_error` is set, which receives it before the next archive is read.
    """

    def __init__(self, names: Sequence[str], codec: Codec[Lattice]) -> None:
        self._codec = codec
        self.rspecifiers = [rspecifier for name in _sort_by_job(names) for rspecifier in _expand_name(name)]
        self.directories = list(dict.fromkeys(map(_get_directory, self.rspecifiers)))
        self.are_files = all(os.path.isfile(parse_rspecifier(name).filename) for name in self.rspecifiers)
        self.on_read_error: Callable[[str], None] | None = None
        self._sample: list[Entry] | None = None
        self._pending_pass: Iterator[Entry] | None = None
        self._position: tuple[int, Input] | None = None
        self._name_by_key: dict[str, str] = {}

    def __iter__(self) -> Iterator[Entry]:
        pending_pass, self._pending_pass = self._pending_pass, None
        return pending_pass or self._read_all()

    def read_entries(self, *, unique: bool) -> Iterator[Entry]:
        """Yields the entries and indexes them for `get_name`. `unique` makes a duplicate key an error."""
        name_by_key = self._name_by_key = {}
        for name, key, lattice in self:
            if unique and key in name_by_key:
                raise FormatError(
                    f"utterance {key} is in {name_by_key[key]} and again in {name}; "
                    "is an archive left from an earlier decoding?"
                )
            name_by_key[key] = name
            yield name, key, lattice

    def get_name(self, key: str) -> str:
        """Returns the display name of the archive from which `read_entries` read `key`."""
        return self._name_by_key.get(key, "")

    def sample_lattices(self) -> list[Lattice]:
        return [lattice for _, _, lattice in self.read_sample()]

    def read_sample(self) -> list[Entry]:
        """Returns the first entries. The next pass starts with them, since a pipe cannot be read again."""
        if self._sample is None:
            self._sample, remaining, num_arcs = [], self._read_all(), 0
            try:
                for entry in itertools.islice(remaining, SAMPLE_LATTICES):
                    self._sample.append(entry)
                    if (num_arcs := num_arcs + entry[2].num_arcs) > SAMPLE_ARCS:
                        break
            except KaldilatError as error:
                if not self._sample:
                    raise
                remaining = _raise_on_iteration(error)
            self._pending_pass = itertools.chain(self._sample, remaining)
        return self._sample

    def get_fraction_read(self) -> float:
        if self._position is None:
            return 0
        index, file = self._position
        return (index + (file.get_fraction_read() or 0)) / len(self.rspecifiers)

    def _read_all(self) -> Iterator[Entry]:
        for index, rspecifier in enumerate(self.rspecifiers):
            try:
                with SequentialReader(rspecifier, self._codec) as table:
                    self._position = index, table.file
                    key = ""
                    for key, lattice in table:
                        yield table.file.name, key, lattice
                    # gzip turns a failed job's empty output into a valid file. In our own
                    # directories a failed job leaves no archive, and a spare job an empty one.
                    if (
                        not key
                        and len(self.rspecifiers) > 1
                        and not all(map(is_self_contained, self.directories))
                    ):
                        warn(f"{table.file.name} holds no lattices, so its job may have failed")
            except KaldilatError as error:
                if self.on_read_error is None:
                    raise
                self.on_read_error(str(error))


def list_job_archives(directory: str) -> list[str]:
    """Returns the paths of a decode directory's archives, with job 2 before job 10."""
    names = sorted(glob.glob(JOB_PATTERN, root_dir=directory), key=make_natural_sort_key)
    return [os.path.join(directory, name) for name in names]


def list_matching_paths(pattern: str) -> list[str]:
    """Returns the matches of `pattern`, whose only wildcard is `*`, with lat.2.gz before lat.10.gz."""
    if not (paths := glob.glob("*".join(map(glob.escape, pattern.split("*"))))):
        raise KaldilatError(f"no file matches {pattern!r}")
    return sorted(paths, key=make_natural_sort_key)


def make_natural_sort_key(name: str) -> str:
    """Returns a sort key under which the numbers in `name` compare by value."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), name)


def require_files(rxfilenames: Iterable[str]) -> None:
    """Checks that `rxfilenames` exist, since they are opened one at a time, after the output."""
    for name in rxfilenames:
        if name not in ("", "-") and not name.endswith("|") and not os.path.exists(split_offset(name)[0]):
            raise KaldilatError(f"cannot read {name!r}: No such file or directory")


def _sort_by_job(names: Sequence[str]) -> Sequence[str]:
    """A shell expands `lat.*.gz` with job 10 before job 2."""
    jobs = [re.fullmatch(r"(.*)lat\.\d+\.gz", name) for name in names]
    is_one_directory = all(jobs) and len({job[1] for job in jobs if job}) == 1
    return (
        sorted(names, key=make_natural_sort_key)
        if is_one_directory and list(names) == sorted(names)
        else names
    )


def _expand_name(name: str) -> list[str]:
    if os.path.isdir(name):
        return [f"ark:{path}" for path in _list_complete_archives(name)]
    if "*" in name and not (is_specifier(name) or name.endswith("|") or os.path.exists(name)):
        return [rspecifier for path in list_matching_paths(name) for rspecifier in _expand_name(path)]
    rspecifier = to_rspecifier(name)
    require_files([parse_rspecifier(rspecifier).filename])
    return [rspecifier]


def _list_complete_archives(directory: str) -> list[str]:
    paths = list_job_archives(directory)
    count_path = os.path.join(directory, "num_jobs")
    num_jobs = read_number(count_path) if os.path.isfile(count_path) else len(paths)
    if is_self_contained(directory):
        expected = (f"lat.{job}.gz" for job in range(1, max(int(num_jobs), 1) + 1))
        if missing := next((name for name in expected if os.path.join(directory, name) not in paths), ""):
            raise KaldilatError(
                f"{directory!r} is unfinished: it has no {missing}, so that job is running or has failed"
            )
        for name in glob.glob(f"{STATE_DIRECTORY}/{STAGING_PREFIX}*", root_dir=directory):
            warn(
                f"{directory!r} holds the earlier result, since the run that is to replace it is unfinished; "
                f"run its other jobs, or remove {os.path.join(directory, name)!r}"
            )
    if not paths:
        raise KaldilatError(f"{directory!r} holds no {JOB_PATTERN}; expected a decode directory")
    if num_jobs != len(paths):
        warn(f"{directory!r} holds {len(paths)} lattice archives, but its num_jobs says {num_jobs:g}")
    require_files(paths)
    if empty := [path for path in paths if os.path.getsize(path) == 0]:
        raise FormatError(f"{empty[0]!r} is empty; did its decoding job fail?")
    return paths


def _get_directory(rspecifier: str) -> str:
    path = parse_rspecifier(rspecifier).filename
    return (os.path.isfile(path) and os.path.dirname(path)) or "."


def _raise_on_iteration(error: KaldilatError) -> Iterator[Entry]:
    yield from ()
    raise error
