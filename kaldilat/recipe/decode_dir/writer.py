"""Writes a self-contained decode directory in Kaldi's formats."""

import contextlib
import os
import shutil
from collections.abc import Collection, Iterable
from typing import Self

from kaldilat.core.errors import FormatError, KaldilatError
from kaldilat.core.lattice import Lattice
from kaldilat.core.symbols import SymbolTable
from kaldilat.formats.alignment_report import REPORT_FILE, RowFields, encode_report, read_report
from kaldilat.formats.lattice import COMPACT_LATTICE
from kaldilat.formats.segments import (
    Segment,
    encode_mapping,
    encode_segments,
    read_segment_parents,
    read_segments,
    read_utt2job,
    read_utt2spk,
)
from kaldilat.formats.symbols import encode_symbol_table, read_symbol_table
from kaldilat.recipe.decode_dir.archives import list_job_archives
from kaldilat.recipe.decode_dir.metadata import DecodeDirMetadata, encode_metadata
from kaldilat.recipe.decode_dir.transaction import (
    METADATA_FILES,
    Transaction,
    check_output_directory,
    format_archive_name,
    list_written_files,
)
from kaldilat.recipe.phone_table import PHONES_FILE, try_read_phone_table
from kaldilat.recipe.settings import (
    SETTINGS_FILE,
    encode_settings,
    is_self_contained,
    read_settings,
)
from kaldilat.runtime.reporter import format_parameter, warn
from kaldilat.tables.digest import compute_text_digest
from kaldilat.tables.inputs import read_file
from kaldilat.tables.sequential import SequentialReader
from kaldilat.tables.writer import TableWriter
lazy from kaldilat.algorithms.editing.relabel import relabel_words

# A setting of a staged run in which no job has yet decoded a recording without error.
_ALL_FAILED = "all-failed"


class DecodeDirWriter:
    """Writes one job's archive, which `finish` publishes. The directory is unfinished until all jobs have.

    `sources` are the input files and directories, which must not change. `run` is equal in the jobs of one
    run and differs between runs; a single job needs none. A user's file that has the name of one of
    `optional_files` is kept, and any other metadata file that kaldilat did not write is an error.
    """

    def __init__(
        self,
        path: str,
        *,
        sources: Iterable[str],
        run: str = "",
        job: int = 1,
        num_jobs: int = 1,
        overwrite: bool = False,
        optional_files: Collection[str] = (),
    ) -> None:
        if not 1 <= job <= num_jobs:
            raise KaldilatError(f"there is no job {job} of {num_jobs}; jobs count from 1")
        self.path = path
        self._sources, self._optional_files = list(sources), optional_files
        self._run, self._assignment = run, ""
        self._archive_name = format_archive_name(job)
        self._num_jobs = num_jobs
        self._overwrite = overwrite
        self._num_lattices = 0
        self._segments: dict[str, Segment] = {}
        self._parent_keys: dict[str, str] = {}
        self._speakers: dict[str, str] = {}
        self._report_rows: list[RowFields] = []
        self._transaction = Transaction(path, is_shared=num_jobs > 1)
        self._draft_archive = os.path.join(self._transaction.draft, self._archive_name)
        # A foreign directory must not get a lock file. One of ours may be changing, and is checked again.
        try:
            check_output_directory(path, self._sources, optional_files)
        except KaldilatError:
            if not is_self_contained(path):
                raise
        try:
            with self._transaction.lock():
                self._check_permitted(is_published=bool(run) and read_settings(path).get("run") == run)
                self._transaction.create_draft()
            self._exit_stack = contextlib.ExitStack()
            self._table = self._exit_stack.enter_context(_open_archive(self._draft_archive))
        except BaseException:
            self._transaction.close()
            raise

    def fix_assignment(self, job_by_key: dict[str, str]) -> dict[str, str]:
        """Returns the job of each recording as the run's first job stored it, or stores `job_by_key`."""
        with self._transaction.lock():
            if os.path.exists(path := self._transaction.get_assignment_path(self._run)):
                job_by_key = read_file(path, read_utt2job)
            else:
                os.replace(self._transaction.save_file("utt2job", encode_mapping(job_by_key)), path)
        self.set_assignment(sorted(f"{key} {job}" for key, job in job_by_key.items()))
        return job_by_key

    def set_assignment(self, fields: Iterable[str]) -> None:
        """Records `fields` that determine which job has which recording. Jobs that differ are never mixed."""
        self._assignment = compute_text_digest(fields)

    def add_report_rows(self, rows: Iterable[RowFields]) -> None:
        """Adds rows of a forced alignment's report, which replace any earlier ones of their utterances."""
        self._report_rows += rows

    def set_speaker(self, key: str, speaker: str) -> None:
        self._speakers[key] = speaker

    def write(self, key: str, lattice: Lattice, segment: Segment | None = None, parent_key: str = "") -> None:
        """Adds an utterance. `segment` locates it, and `parent_key` names the utterance it was cut from."""
        self._table.write(key, lattice)
        self._num_lattices += 1
        if segment:
            self._segments[key] = segment
        if parent_key not in ("", key):
            self._parent_keys[key] = parent_key

    def finish(
        self, metadata: DecodeDirMetadata, *, has_failed: bool = False, skipped_keys: Iterable[str] = ()
    ) -> None:
        """Publishes the archive with `metadata`. A job that `has_failed` throughout replaces nothing.

        It still lets the other jobs of a new run do so, unless the earlier result has one of `skipped_keys`,
        the recordings for which this job has no lattice.
        """
        self._exit_stack.close()
        is_empty = self._num_jobs == 1 and not self._num_lattices
        run_settings = {"run": self._run, "assignment": self._assignment} if self._run else {}
        files = encode_metadata(metadata, run_settings, self._num_jobs)
        with self._transaction.lock():
            settings = read_settings(self.path)
            identity = settings.get("run"), settings.get("assignment", "")
            is_published = bool(self._run) and identity == (self._run, self._assignment)
            replaced = self._check_permitted(is_published=is_published)
            if metadata.phones and self._has_foreign_phone_table(metadata.phones):
                del files[PHONES_FILE]
            is_withheld = has_failed and (
                is_published or self._num_jobs == 1 or self._contains_any(replaced, skipped_keys)
            )
            if replaced and (is_empty or is_withheld):
                self._warn_of_failure()
            elif is_published:
                self._complete_draft(self.path, metadata.words, files)
                self._transaction.commit_job()
            elif not is_empty:
                self._stage_draft(metadata.words, files, is_replacement=bool(replaced), has_failed=has_failed)

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, error_type: type[BaseException] | None, error: BaseException | None, _: object
    ) -> None:
        try:
            self._exit_stack.__exit__(error_type, error, None)
        finally:
            self._transaction.close()

    def _check_permitted(self, *, is_published: bool) -> list[str]:
        """Returns the archives that this job replaces. If its run `is_published`, that is only its own."""
        check_output_directory(self.path, self._sources, self._optional_files)
        archives = list_job_archives(self.path)
        if is_published:
            archives = [path for path in archives if os.path.basename(path) == self._archive_name]
        if archives and not self._overwrite:
            is_mismatch = self._num_jobs > 1 and not is_published
            cause = ", from a run with other models, options or recordings" if is_mismatch else ""
            advice = " to every job" if is_mismatch else ""
            raise KaldilatError(
                f"{archives[0]!r} exists{cause}; choose another output directory, or give "
                f"{format_parameter('overwrite', True)}{advice}"
            )
        return archives

    def _has_foreign_phone_table(self, expected: SymbolTable) -> bool:
        """Also warns if that table is not `expected`."""
        path = os.path.join(self.path, PHONES_FILE)
        if not os.path.exists(path) or PHONES_FILE in list_written_files(self.path):
            return False
        if (table := try_read_phone_table(path)) and table.ids != expected.ids:
            warn(
                f"{path!r} is kept, since kaldilat did not write it, but it differs from the model's phone "
                "table; replace it, or transcripts will have wrong phone names"
            )
        return True

    def _contains_any(self, archives: list[str], keys: Iterable[str]) -> bool:
        """Returns whether the directory's `archives` have a lattice for one of the recordings `keys`."""
        path = os.path.join(self.path, "pieces")
        parent_keys = read_file(path, read_segment_parents) if os.path.isfile(path) else {}
        return not {
            parent_keys.get(key, key) for archive in archives for key in _read_keys(archive)
        }.isdisjoint(keys)

    def _stage_draft(
        self, words: SymbolTable, files: dict[str, bytes], *, is_replacement: bool, has_failed: bool
    ) -> None:
        """Adds the draft to those of its run, and commits them unless they would replace a fuller result."""
        transaction = self._transaction
        directory = transaction.get_staging_directory(self._run + self._assignment)
        # The mark passes from job to job until one has decoded a recording without error.
        is_marked = read_settings(directory).get(_ALL_FAILED) or not is_self_contained(directory)
        have_all_failed = is_replacement and is_marked and (has_failed or not self._num_lattices)
        if have_all_failed:
            files[SETTINGS_FILE] += encode_settings({_ALL_FAILED: "true"})
        elif has_failed and os.path.exists(os.path.join(directory, self._archive_name)):
            self._warn_of_failure()
            return
        self._complete_draft(directory, words, files)
        if self._num_jobs == 1 or not (is_replacement or os.path.isdir(directory)):
            transaction.commit_run(transaction.draft, self._run)
            return
        transaction.stage_draft(directory)
        if is_replacement and (num_staged := len(list_job_archives(directory))) < self._num_jobs:
            warn(
                f"{self.path!r} keeps its earlier lattices until the {self._num_jobs} jobs of this new run "
                f"have finished; {num_staged} have so far"
            )
        elif have_all_failed:
            shutil.rmtree(directory)
            self._warn_of_failure()
        else:
            transaction.commit_run(directory, self._run)

    def _warn_of_failure(self) -> None:
        warn(f"nothing was decoded without error, so the earlier lattices in {self.path!r} are kept")

    def _complete_draft(self, directory: str, words: SymbolTable, files: dict[str, bytes]) -> None:
        """Saves `files` in the draft, with tables that also serve the run's other archives in `directory`."""
        existing = list_written_files(directory)
        if "words.txt" in existing:
            if not (shared_words := read_file(path := f"{directory}/words.txt", read_symbol_table)).ids:
                raise FormatError(f"{path!r} is empty, expected the words of the run's other jobs")
            words = self._merge_words(shared_words, words)
        files = {**files, "words.txt": encode_symbol_table(words)}
        stale_keys = _read_keys(f"{directory}/{self._archive_name}") if self._archive_name in existing else []
        segments = read_file(f"{directory}/segments", read_segments) if "segments" in existing else {}
        parent_keys = read_file(f"{directory}/pieces", read_segment_parents) if "pieces" in existing else {}
        speakers = read_file(f"{directory}/utt2spk", read_utt2spk) if "utt2spk" in existing else {}
        if self._report_rows or REPORT_FILE in existing:
            rows = read_file(f"{directory}/{REPORT_FILE}", read_report) if REPORT_FILE in existing else []
            replaced = {
                *stale_keys,
                *map(parent_keys.get, stale_keys),
                *(row[0] for row in self._report_rows),
            }
            kept_rows = [row for row in rows if row.utterance not in replaced]
            files[REPORT_FILE] = encode_report([*kept_rows, *self._report_rows])
        for key in stale_keys:
            segments.pop(key, None)
            parent_keys.pop(key, None)
            speakers.pop(key, None)
        if self._segments or "segments" in existing:
            files["segments"] = encode_segments(segments | self._segments)
        if self._parent_keys or "pieces" in existing:
            files["pieces"] = encode_mapping(parent_keys | self._parent_keys)
        if self._speakers or "utt2spk" in existing:
            files["utt2spk"] = encode_mapping(speakers | self._speakers)
        names = [name for name in METADATA_FILES if name in files or name in existing]
        files[SETTINGS_FILE] += encode_settings({"files": ",".join(names)})
        for name, content in files.items():
            self._transaction.save_file(name, content)
        with open(self._draft_archive, "rb") as archive:
            os.fsync(archive.fileno())

    def _merge_words(self, shared: SymbolTable, job_words: SymbolTable) -> SymbolTable:
        """Returns `shared` extended by `job_words`, and renumbers the archive to match."""
        first_free_id = max(shared.ids.values()) + 1
        new_words = (word for word in job_words.ids if word not in shared.ids)
        ids = shared.ids | {word: word_id for word_id, word in enumerate(new_words, first_free_id)}
        if new_ids := {word_id: ids[word] for word, word_id in job_words.ids.items() if ids[word] != word_id}:
            os.rename(self._draft_archive, old_archive := f"{self._transaction.workspace}/old.gz")
            with (
                SequentialReader(f"ark:{os.path.abspath(old_archive)}", COMPACT_LATTICE) as lattices,
                _open_archive(self._draft_archive) as table,
            ):
                for key, lattice in lattices:
                    table.write(key, relabel_words(lattice, new_ids))
        return SymbolTable(ids)


def _open_archive(path: str) -> TableWriter[Lattice]:
    return TableWriter(f"ark:{os.path.abspath(path)}", COMPACT_LATTICE, gzipped=True)


def _read_keys(archive: str) -> list[str]:
    """Returns the keys of the `archive` that a job replaces, up to any read error."""
    keys: list[str] = []
    with (
        contextlib.suppress(KaldilatError),
        SequentialReader(f"ark:{os.path.abspath(archive)}", COMPACT_LATTICE) as lattices,
    ):
        keys.extend(key for key, _ in lattices)
    return keys
