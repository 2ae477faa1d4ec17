"""Finds the files that a decode directory was made with, by the conventions of Kaldi's recipes."""

import glob
import os
from collections.abc import Iterable

from kaldilat.formats.subsampling import SUBSAMPLING_FILES, read_subsampling_factor
from kaldilat.recipe.job_logs import JobLog
from kaldilat.recipe.settings import is_self_contained, read_number
from kaldilat.tables.inputs import read_file

FEATURE_SHIFT = 0.01


def list_recorded_word_tables(log: JobLog) -> list[str]:
    """Returns the directory's own table, or else the files that `log` may refer to, likeliest first."""
    path = find_first_file([log.directory], ["words.txt"])
    return [path] if path else log.find_decoding_log().find_word_tables()


def list_sibling_word_tables(directory: str) -> list[str]:
    """Returns the equally likely tables of the graph and decode directories beside `directory`."""
    if is_self_contained(directory) or find_first_file([directory], ["words.txt"]):
        return []
    logs = map(JobLog, _list_siblings(directory, "decode*"))
    tables = [table for log in logs for table in log.find_word_tables()[:1]]
    return list(dict.fromkeys(tables + _list_siblings(directory, "graph*/words.txt")))


def find_model(log: JobLog) -> str:
    if is_self_contained(log.directory):
        return find_first_file([log.directory], ["final.mdl"])
    path = find_first_file([log.directory, _resolve_parent(log.directory)], ["final.mdl"])
    return path or next(iter(log.find_decoding_log().find_models()), "")


def read_frame_shift(log: JobLog, model_path: str) -> float:
    """Returns the lattices' frame shift if a file or `log` states it or its subsampling factor, or else 0."""
    directories = [log.directory]
    if not is_self_contained(log.directory):
        directories += [os.path.dirname(model_path)] * bool(model_path) + [_resolve_parent(log.directory)]
    path = find_first_file(directories, ["frame_shift", *SUBSAMPLING_FILES])
    if path.endswith("frame_shift"):
        return read_number(path)
    factor = log.find_decoding_log().parse_subsampling() or (
        read_file(path, read_subsampling_factor) if path else 0
    )
    return factor and factor * read_feature_shift(log)


def read_feature_shift(log: JobLog) -> float:
    return next(map(read_number, log.find_decoding_log().find_frame_shift_files()), FEATURE_SHIFT)


def find_first_file(directories: Iterable[str], names: list[str]) -> str:
    paths = (os.path.join(directory, name) for directory in directories for name in names)
    return next(filter(os.path.isfile, paths), "")


def _resolve_parent(directory: str) -> str:
    """Returns the physical parent, which differs from the lexical one for a symbolic link."""
    return os.path.relpath(os.path.realpath(f"{directory}/.."))


def _list_siblings(directory: str, pattern: str) -> list[str]:
    parent = _resolve_parent(directory)
    return [os.path.join(parent, name) for name in sorted(glob.glob(pattern, root_dir=parent))]
