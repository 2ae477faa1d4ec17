lazy from collections.abc import Iterator

from kaldilat.cli.command import kaldi_command
from kaldilat.cli.options import arguments, option
from kaldilat.cli.run import Run
from kaldilat.cli.shared_options import WRITE_COMPACT
from kaldilat.core.errors import KaldilatError
from kaldilat.core.lattice import Lattice
from kaldilat.core.text import to_bytes
from kaldilat.formats.lattice import LATTICE, get_lattice_codec
from kaldilat.formats.lines import read_fields
from kaldilat.tables.inputs import read_file
from kaldilat.tables.sequential import SequentialReader


@kaldi_command(example="ark:1.lats ark,t:lats.txt")
@WRITE_COMPACT
@option("include", "", "Copy only the utterances named in this file's first column.")
@option("exclude", "", "Copy all but the utterances named in this file's first column.")
@option("ignore-missing", False, "Succeed even if nothing is copied.")
@arguments("lattice_rspecifier lattice_wspecifier")
def command(
    run: Run,
    write_compact: bool,
    include: str,
    exclude: str,
    ignore_missing: bool,
    lattice_rspecifier: str,
    lattice_wspecifier: str,
) -> int:
    """Copy lattices, all or some, between binary and text or compact and non-compact."""
    if include and exclude:
        raise KaldilatError("give --include or --exclude, not both")
    keys: set[str] = set()
    if include or exclude:
        keys = read_file(include or exclude, lambda source: {fields[0] for _, fields in read_fields(source)})
    lattices = _filter_entries(run.read_table(lattice_rspecifier, LATTICE), keys, bool(include))
    status = run.write_results(
        lattices, lambda _, lattice: lattice, lattice_wspecifier, get_lattice_codec(write_compact)
    )
    return 0 if ignore_missing else status


def _filter_entries(
    reader: SequentialReader[Lattice], keys: set[str], is_include: bool
) -> Iterator[tuple[str, Lattice]]:
    pending_keys = set(keys)
    max_key = max(map(to_bytes, keys), default=b"")
    for key, lattice in reader:
        if (key in keys) == is_include:
            pending_keys.discard(key)
            yield key, lattice
        elif is_include and reader.specifier.sorted and not pending_keys and to_bytes(key) > max_key:
            return
