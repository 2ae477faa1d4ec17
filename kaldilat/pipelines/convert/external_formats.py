"""Reads and writes lattices in other toolkits' formats, and assigns their keys."""

import os
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack

from kaldilat.core.errors import FormatError, KaldilatError
from kaldilat.core.lattice import Lattice
from kaldilat.formats.slf.reader import read_first_name
from kaldilat.formats.source import Source
from kaldilat.recipe.decode_dir.archives import require_files
from kaldilat.runtime.reporter import WarningContext, format_parameter, warn
from kaldilat.tables.inputs import Input, read_file
from kaldilat.tables.output_group import OutputGroup, build_key_path, parse_key_stem
from kaldilat.tables.output_guard import EXTERNAL_KINDS, check_output
from kaldilat.tables.outputs import Output
from kaldilat.tables.specifiers import is_specifier

# The first is the one to write.
EXTENSIONS = {"slf": (".lat", ".slf", ".htk"), "k2": (".txt", ".k2", ".fsa")}

# Yields a file's lattices, each with its utterance name, if any.
type Parser = Callable[[Source], Iterable[tuple[str, Lattice]]]


class ExternalReader:
    """A directory stands for its files that have one of the format's extensions, gzipped or not."""

    def __init__(self, names: Iterable[str], format: str) -> None:
        self.names: list[str] = []
        self._format = format
        for name in names:
            if is_specifier(name) and not os.path.exists(name):
                raise KaldilatError(
                    f"{name!r} is a Kaldi table, but {format_parameter('from', format)} reads files and "
                    "directories"
                )
            self.names += _list_files(name, EXTENSIONS[format]) if os.path.isdir(name) else [name]
        require_files(self.names)

    def read(self, parse: Parser) -> Iterator[tuple[str, Lattice]]:
        """Yields keys and lattices. The file name replaces a missing utterance name, or one in two files.

        Lattices of one file that would get the same key get KEY, KEY_2, KEY_3 and so on.
        """
        duplicates = self._find_duplicate_names()
        source_by_key: dict[str, str] = {}
        for name in self.names:
            with Input(name) as file:
                key_counts: Counter[str] = Counter()
                try:
                    for utterance, lattice in _parse_with_context(parse, file):
                        key = _make_key("" if utterance in duplicates else utterance, name)
                        key_counts[key] += 1
                        if key_counts[key] == 2 and utterance:
                            warn(f"{file.name} has utterance {key} again, which becomes {key}_2 and so on")
                        key = f"{key}_{key_counts[key]}" if key_counts[key] > 1 else key
                        if key in source_by_key:
                            raise FormatError(f"utterance {key} is in {source_by_key[key]} already")
                        source_by_key[key] = file.name
                        yield key, lattice
                    if not key_counts:
                        raise FormatError("it holds no lattice")
                except KaldilatError as error:
                    raise error.with_context(file.name) from None

    def _find_duplicate_names(self) -> set[str]:
        files = [name for name in self.names if os.path.isfile(name)]
        if self._format != "slf" or len(files) < 2:
            return set()
        counts = Counter(read_file(name, read_first_name) for name in files)
        duplicates = {name for name, count in counts.items() if name and count > 1}
        if duplicates:
            warn(f"several files call their utterance {min(duplicates)}, so their names serve as keys")
        return duplicates


def write_external_lattices(
    entries: Iterable[tuple[str, bytes]], destination: str, format: str, inputs: Sequence[str]
) -> None:
    """Writes a file for each entry if `destination` is a directory or ends in a slash, and else one file.

    Existing files are replaced only after the last entry, and never if they are among `inputs`.
    """
    is_directory = not destination.startswith("|") and (
        destination.endswith("/") or os.path.isdir(destination)
    )
    if not is_directory:
        check_output(destination, inputs, kind=EXTERNAL_KINDS[format])
    keys: set[str] = set()
    file: Output | None = None
    with OutputGroup() as output_group, ExitStack() as exit_stack:
        for key, text in entries:
            if key in keys:
                raise KaldilatError(f"utterance {key} occurs twice in the input, expected unique keys")
            keys.add(key)
            if is_directory:
                path = build_key_path(destination, key, EXTENSIONS[format][0])
                if os.path.exists(path):
                    check_output(path, inputs, kind=EXTERNAL_KINDS[format])
                output_group.write(path, text)
                continue
            if file is None:
                file = exit_stack.enter_context(Output(destination, destination.endswith(".gz"), atomic=True))
            elif format == "k2":
                raise KaldilatError(
                    "a k2 file holds one lattice; end the output's name in '/' for a directory, or give "
                    f"{format_parameter('utterance')}"
                )
            file.write(text)


def check_output_argument(inputs: Sequence[str], output: str) -> None:
    """Refuses an `output` that is named like the inputs, as in `convert slf/*.lat` without an output."""

    def get_name_pattern(path: str) -> tuple[str, str, bool]:
        extension = os.path.splitext(path.removesuffix(".gz"))[1]
        return os.path.dirname(path), extension.rstrip("0123456789"), path.endswith(".gz")

    are_files = os.path.isfile(output) and os.path.isfile(inputs[-1])
    if are_files and get_name_pattern(output) == get_name_pattern(inputs[-1]) and get_name_pattern(output)[1]:
        raise KaldilatError(
            f"the output {output!r} exists and is named like the input; if you forgot the output, "
            "add it last, and otherwise remove that file"
        )


def _parse_with_context(parse: Parser, file: Input) -> Iterator[tuple[str, Lattice]]:
    """Yields the lattices of `file`, and names it in the warnings of `parse` but not in the caller's."""
    lattices = iter(parse(file.source))
    while True:
        with WarningContext(file.name):
            entry = next(lattices, None)
        if entry is None:
            return
        yield entry


def _list_files(directory: str, extensions: tuple[str, ...]) -> list[str]:
    names = [name for name in os.listdir(directory) if name.lower().removesuffix(".gz").endswith(extensions)]
    if not names:
        raise KaldilatError(f"{directory!r} holds no files that end in {', '.join(extensions)}")
    names.sort(key=lambda name: os.fsencode(_make_file_key(name)))
    return [os.path.join(directory, name) for name in names]


def _get_stem(path: str) -> str:
    return os.path.splitext(os.path.basename(path).removesuffix(".gz"))[0]


def _make_file_key(path: str) -> str:
    return parse_key_stem(_get_stem(path)).replace(" ", "_")


def _make_key(utterance: str, rxfilename: str) -> str:
    """HTK names a lattice by its features, so `mfc/a.mfc` in `a.lat` is utterance `a`."""
    if rxfilename in ("", "-") or rxfilename.endswith("|"):
        return utterance or "stdin"
    return (
        _make_file_key(rxfilename)
        if not utterance or _get_stem(utterance) == _get_stem(rxfilename)
        else utterance
    )
