"""Writes a table: an archive, an archive with its script, or the files that a script names."""

lazy from typing import Self

from kaldilat.core.errors import KaldilatError
from kaldilat.core.stdlib import TYPE_CHECKING, Generic, TypeVar
from kaldilat.core.text import to_bytes
from kaldilat.formats.codec import Codec
from kaldilat.runtime.reporter import warn
from kaldilat.tables.archive import EntryWriter, check_key
from kaldilat.tables.inputs import read_file
from kaldilat.tables.outputs import Output
from kaldilat.tables.specifiers import Wspecifier, parse_wspecifier
lazy from kaldilat.tables.script import index_script

T = TypeVar("T")


class TableWriter(EntryWriter, Generic[T]):
    """Writes (key, value) entries. An empty `wspecifier` disables it, as for Kaldi's optional outputs.

    `gzipped` and `atomic` are passed to `Output`.
    """

    def __init__(
        self, wspecifier: str | Wspecifier, codec: Codec[T], gzipped: bool = False, *, atomic: bool = False
    ) -> None:
        self._codec = codec
        self._specifier: Wspecifier | None = None
        self._archive: Output | None = None
        self._script: Output | None = None
        self._wxfilenames: dict[str, str] = {}
        if not wspecifier:
            return
        self._specifier = parse_wspecifier(wspecifier) if isinstance(wspecifier, str) else wspecifier
        archive, script, self._binary, self._flush, _ = self._specifier
        if archive is None:
            self._wxfilenames = read_file(script or "", index_script)
            return
        self._archive = Output(archive, gzipped, atomic=atomic)
        self._set_output(self._archive, codec, self._binary, calls_hook=script is not None or self._flush)
        if script is not None:
            try:
                self._script = Output(script, atomic=atomic)
            except BaseException as error:
                self._archive.__exit__(type(error))
                raise
            if self._archive.is_standard or archive.startswith("|"):
                warn(f"{self._archive.name} is not a file, so the offsets in {self._script.name} are invalid")

    def __bool__(self) -> bool:
        """Returns whether the table is enabled, so that callers can skip computing its values."""
        return self._specifier is not None

    def get_bulk_output(self, *, binary_only: bool = False) -> Output | None:
        """Returns the output for pre-encoded entries, or None if each entry must go through `write`."""
        if self._archive is None or self._script or self._flush or (binary_only and not self._binary):
            return None
        return self._archive

    if TYPE_CHECKING:

        def write(self, key: str, value: T) -> None: ...

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        try:
            if self._archive:
                self._archive.__exit__(error_type)
        except BaseException as error:
            error_type = type(error)
            raise
        finally:
            if self._script:
                self._script.__exit__(error_type)

    def _write_to_script_target(self, key: str, value: T) -> None:
        if self._specifier is None:
            return
        check_key(key)
        if key in self._wxfilenames:
            with Output(self._wxfilenames[key]) as output:
                output.write(self._codec.encode(value, self._binary))
        elif not self._specifier.permissive:
            raise KaldilatError(f"{self._specifier.script!r} does not say where to write utterance {key}")

    def _finish_entry(self, key: str, offset: int) -> None:
        assert self._specifier and self._archive
        if self._script:
            name = to_bytes(self._specifier.archive or "-")
            self._script.write_entry(key, b"%s:%d\n" % (name, offset))
        if self._flush:
            self._archive.flush()
            if self._script:
                self._script.flush()
