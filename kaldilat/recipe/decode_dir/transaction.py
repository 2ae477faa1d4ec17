"""Changes a decode directory so that a reader sees the old result or the new one, and never a mixture.

A job writes a draft under a unique name in the hidden state directory. The drafts of a run that replaces an
earlier result collect in a staging directory until they are complete. One rename then commits the change: if
the process is killed after that, the directory is unfinished until the next writer has moved the files.
"""

import contextlib
import errno
import fcntl
import glob
import io
import os
import re
import shutil
from collections.abc import Collection, Iterator

from kaldilat.core.errors import KaldilatError
from kaldilat.formats.alignment_report import REPORT_FILE
from kaldilat.recipe.decode_dir.archives import JOB_PATTERN, list_job_archives
from kaldilat.recipe.decode_dir.weighting import find_rate
from kaldilat.recipe.phone_table import PHONES_FILE
from kaldilat.recipe.settings import (
    SETTINGS_FILE,
    STAGING_PREFIX,
    STATE_DIRECTORY,
    encode_settings,
    is_self_contained,
    read_number,
    read_settings,
)

# Besides the archives and the settings, readers take these files to describe the lattices.
_RELEASE_0_2_FILES = (
    *("num_jobs", "words.txt", "final.mdl", "word_boundary.int", "align_lexicon.int", "frame_shift"),
    *("segments", "pieces"),
)
# Release 0.4.0 let users keep files of these names in a decode directory, and decoding can do without them.
OPTIONAL_FILES = (PHONES_FILE, REPORT_FILE, "utt2spk")
METADATA_FILES = (*_RELEASE_0_2_FILES, "align_lexicon.txt", *OPTIONAL_FILES)
_DATA_DIRECTORY_FILES = ("wav.scp", "feats.scp")
_MODEL_DIRECTORY_FILES = ("HCLG.fst", "HCLr.fst", "final.ie")
_WORKSPACE_PREFIX = "job-"
_ASSIGNMENT_PREFIX = "utt2job-"
_SCORE_FILE = re.compile(r"[wc]er_\d*\.?\d+(_[-+.e\d]+)?")
_SCORING_FILE = re.compile(
    r"best_[wc]er|test_filt(\.chars)?\.txt|penalty_[^/]+/[\d.]+(\.chars)?\.txt|(penalty_[^/]+/)?log/[^/]+\.log"
    r"|[wc]er_details/(per_utt|per_spk|ops|[wc]er_bootci|lmwt|wip)"
)


class Transaction:
    """The access of one job to the decode directory at `path`. All methods but `close` need `lock`."""

    def __init__(self, path: str, *, is_shared: bool) -> None:
        self.path = path
        self._is_shared = is_shared
        self._state = os.path.join(path, STATE_DIRECTORY)
        self._committed_job = os.path.join(self._state, "committed-job")
        self._committed_run = os.path.join(self._state, "committed-run")
        # The job holds a lock in here for as long as it lives.
        self.workspace = os.path.join(self._state, _WORKSPACE_PREFIX + os.urandom(8).hex())
        self.draft = os.path.join(self.workspace, "draft")
        self._workspace_lock: io.FileIO | None = None

    @contextlib.contextmanager
    def lock(self) -> Iterator[None]:
        """Excludes the other jobs, on any machine, and finishes a commit that was interrupted."""
        try:
            os.makedirs(self._state, exist_ok=True)
            with self._open_lock(self._state):
                self._finish_commit()
                yield
        except OSError as error:
            raise KaldilatError(f"cannot write {error.filename or self.path!r}: {error.strerror}") from None

    def create_draft(self) -> None:
        """Creates `draft`, and removes those of killed jobs. A new directory is marked as unfinished."""
        for workspace in self._list_state(_WORKSPACE_PREFIX):
            with contextlib.suppress(OSError), io.FileIO(os.path.join(workspace, "lock"), "a") as file:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                shutil.rmtree(workspace)
        os.makedirs(self.draft)
        self._workspace_lock = self._open_lock(self.workspace)
        if not is_self_contained(self.path):
            settings = self.save_file(SETTINGS_FILE, encode_settings({"files": ""}))
            os.replace(settings, os.path.join(self.path, SETTINGS_FILE))

    def close(self) -> None:
        """Discards whatever is left of the draft."""
        if self._workspace_lock:
            self._workspace_lock.close()
        shutil.rmtree(self.workspace, ignore_errors=True)

    def get_staging_directory(self, run: str) -> str:
        return os.path.join(self._state, STAGING_PREFIX + run)

    def get_assignment_path(self, run: str) -> str:
        return os.path.join(self._state, _ASSIGNMENT_PREFIX + run)

    def save_file(self, name: str, content: bytes) -> str:
        """Writes the file `name` in the draft, and returns its path once it is on the disk."""
        with open(path := os.path.join(self.draft, name), "wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        return path

    def stage_draft(self, staging_directory: str) -> None:
        """Moves the draft's files into `staging_directory`."""
        os.makedirs(staging_directory, exist_ok=True)
        _move_files(self.draft, staging_directory)

    def commit_job(self) -> None:
        """Adds the draft to the run that the directory holds, in place of the job's earlier archive."""
        os.rename(self.draft, self._committed_job)
        self._finish_commit()

    def commit_run(self, directory: str, run: str) -> None:
        """Replaces the result by that of `run` in `directory`. An earlier result takes its state with it."""
        replaces_result = bool(list_job_archives(self.path))
        os.rename(directory, self._committed_run)
        self._finish_commit()
        if replaces_result:
            for staging_directory in self._list_state(STAGING_PREFIX):
                shutil.rmtree(staging_directory)
            for path in set(self._list_state(_ASSIGNMENT_PREFIX)) - {self.get_assignment_path(run)}:
                os.remove(path)

    def _finish_commit(self) -> None:
        """Moves any committed files into the directory. Every step can be repeated."""
        for committed in filter(os.path.isdir, (self._committed_job, self._committed_run)):
            # From the removal of the first archive to the arrival of the last, the directory is unfinished.
            if is_self_contained(committed):
                # This goes first, so that a read-only scoring directory cannot cost the archives.
                _remove_scores(self.path)
                replaced = list_written_files(self.path)
                if committed == self._committed_job:
                    replaced = [
                        name for name in os.listdir(committed) if _is_archive(name) and name in replaced
                    ]
                for name in sorted(replaced, key=_is_archive, reverse=True):
                    os.remove(os.path.join(self.path, name))
            _move_files(committed, self.path)

    def _list_state(self, prefix: str) -> list[str]:
        return [os.path.join(self._state, name) for name in glob.glob(f"{prefix}*", root_dir=self._state)]

    def _open_lock(self, directory: str) -> io.FileIO:
        file = io.FileIO(os.path.join(directory, "lock"), "a")
        try:
            fcntl.flock(file, fcntl.LOCK_EX)
        except OSError as error:
            # A run of one job also works on a file system without locks.
            if self._is_shared or error.errno not in (errno.ENOLCK, errno.ENOSYS, errno.EOPNOTSUPP):
                file.close()
                raise
        return file


def check_output_directory(path: str, sources: list[str], optional_files: Collection[str]) -> None:
    """Raises a KaldilatError if writing at `path` would change `sources` or a file that is not kaldilat's.

    The caller does not replace a foreign file that is one of `optional_files`.
    """
    if not path or (os.path.exists(path) and not os.path.isdir(path)):
        raise KaldilatError(f"cannot write a decode directory at {path!r}: it is not a directory")
    written = list_written_files(path)
    changed = {os.path.realpath(path), *(os.path.realpath(os.path.join(path, name)) for name in written)}
    if inputs := [source for source in sources if source and os.path.realpath(source) in changed]:
        raise KaldilatError(f"{inputs[0]!r} is both an input and an output; choose another output directory")
    reserved = [*METADATA_FILES, *_DATA_DIRECTORY_FILES, *_MODEL_DIRECTORY_FILES, JOB_PATTERN]
    reserved += [] if is_self_contained(path) else ["scoring_kaldi"]
    for name in (name for pattern in reserved for name in glob.glob(pattern, root_dir=path)):
        if name not in written and name not in optional_files:
            raise KaldilatError(
                f"{os.path.join(path, name)!r} exists, and kaldilat did not write it; "
                "choose another output directory"
            )


def list_written_files(directory: str) -> list[str]:
    """Returns the names of the archives and metadata files in `directory` that kaldilat wrote."""
    if not is_self_contained(directory):
        return []
    listed = read_settings(directory).get("files")
    # Version 0.2.0 did not list its files.
    written = _RELEASE_0_2_FILES if listed is None else listed.split(",")
    names = [name for name in METADATA_FILES if name in written]
    has_count = "num_jobs" in names and os.path.isfile(path := os.path.join(directory, "num_jobs"))
    names += map(format_archive_name, range(1, int(read_number(path)) + 1 if has_count else 1))
    return [name for name in names if os.path.isfile(os.path.join(directory, name))]


def _remove_scores(directory: str) -> None:
    """Removes the files that scoring wrote in `directory`, which would give new lattices a stale weight."""
    for name in filter(_SCORE_FILE.fullmatch, os.listdir(directory)):
        if os.path.isfile(path := os.path.join(directory, name)) and find_rate(path):
            os.remove(path)
    root = os.path.join(directory, "scoring_kaldi")
    if os.path.islink(root):
        os.remove(root)
    for parent, _, names in os.walk(root, topdown=False):
        for path in (os.path.join(parent, name) for name in names):
            if _SCORING_FILE.fullmatch(os.path.relpath(path, root)):
                os.remove(path)
        if not os.listdir(parent):
            os.rmdir(parent)


def format_archive_name(job: int) -> str:
    return f"lat.{job}.gz"


def _move_files(source: str, destination: str) -> None:
    """Moves the files and removes `source`. The settings, which list them, go first and archives last."""
    for name in sorted(os.listdir(source), key=lambda name: (name != SETTINGS_FILE, _is_archive(name))):
        os.replace(os.path.join(source, name), os.path.join(destination, name))
    os.rmdir(source)


def _is_archive(name: str) -> bool:
    return name.startswith("lat.")
