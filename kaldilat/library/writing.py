"""Writes tables of lattices."""

from collections.abc import Iterable, Iterator, Mapping

from kaldilat.core import lattice as core
from kaldilat.formats.lattice import LATTICE
from kaldilat.library.checks import check_iterable, check_type, make_type_error
from kaldilat.library.filenames import FileName, check_filename
from kaldilat.library.handles import Handle
from kaldilat.library.lattice import Lattice
from kaldilat.tables.archive import check_key
from kaldilat.tables.specifiers import Wspecifier, is_specifier, parse_wspecifier
from kaldilat.tables.writer import TableWriter


def write_lattices(
    destination: FileName, lattices: Iterable[tuple[str, Lattice]] | Mapping[str, Lattice]
) -> int:
    """Writes `lattices` as `LatticeWriter` does, and returns their count.

    A file is replaced atomically: after an exception, the existing file is unchanged.
    """
    entries = check_lattice_entries("lattices", lattices)
    count = 0
    with LatticeWriter(destination) as writer:
        writer._atomic = True  # The file is not opened until the first write.
        for key, lattice in entries:
            writer.write(key, lattice)
            count += 1
    return count


class LatticeWriter(Handle):
    """Writes to a binary archive, which is gzipped if its name ends in .gz, or to any wspecifier.

    The file is opened on the first write. By then a loop has opened its input, so a file that is being read
    is rejected before it is truncated. After an exception the completed entries remain, and a gzipped file
    lacks its trailer, so that readers detect the truncation.
    """

    _atomic = False

    def __init__(self, destination: FileName) -> None:
        name = check_filename("destination", destination)
        self._gzipped = name.endswith(".gz") and not is_specifier(name)
        self._wspecifier = parse_wspecifier(name) if is_specifier(name) else Wspecifier(name, None)
        self._table: TableWriter[core.Lattice] | None = None
        super().__init__(name, outputs=[name])

    def write(self, key: str, lattice: Lattice) -> None:
        """Appends `lattice` under `key`, preserving its compact or non-compact type."""
        check_key(check_type("key", key, str))
        check_type("lattice", lattice, Lattice)
        with self._guard_access():
            self._ensure_open().write(key, lattice._core)

    def close(self) -> None:
        """Flushes and closes the table, and raises if writing failed. It is idempotent."""
        with self._lock:
            if not self._closed:
                with self._guard_access():
                    self._ensure_open()
            super().close()

    def _ensure_open(self) -> TableWriter[core.Lattice]:
        if self._table is None:
            self._register_files()
            self._table = self._files.enter_context(
                TableWriter(self._wspecifier, LATTICE, self._gzipped, atomic=self._atomic)
            )
        return self._table


def check_lattice_entries(name: str, entries: object) -> Iterator[tuple[str, Lattice]]:
    pairs = entries.items() if isinstance(entries, Mapping) else entries
    return (
        _check_entry(name, entry) for entry in check_iterable(name, pairs, "pairs of a key and a lattice")
    )


def _check_entry(name: str, entry: object) -> tuple[str, Lattice]:
    if not isinstance(entry, tuple | list) or len(entry) != 2:
        raise make_type_error(f"each of {name}", "a pair of a key and a lattice", entry)
    key, lattice = entry
    return check_type("a key", key, str), check_type(f"the value of {key}", lattice, Lattice)
