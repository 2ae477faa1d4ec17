"""Finds a CTC model's saved scores: .npy files, directories of them, and Kaldi's tables."""

import itertools
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

from kaldilat.core.errors import FormatError, KaldilatError
from kaldilat.formats.matrix import MATRIX
from kaldilat.pipelines.recognize.input_files import AUDIO_EXTENSIONS, derive_key, find_files
from kaldilat.pipelines.recognize.segments import AudioSegment, Recording
from kaldilat.tables.sequential import SequentialReader
from kaldilat.tables.specifiers import to_rspecifier

UNSUPPORTED_EXTENSIONS = (".pt", ".pth", ".pkl", ".npz")

# A key, and a function that reads its scores or raises for that key alone.
type EmissionsEntry = tuple[str, Callable[[], Any]]


def find_score_recordings(names: Sequence[str]) -> Iterable[Recording]:
    """Returns the recordings of `find_emissions`, in a list or an iterator as it does."""
    entries = find_emissions(names)
    recordings = (_make_recording(key, read) for key, read in entries)
    return list(recordings) if isinstance(entries, list) else recordings


def make_matrix_recording(array: Any, sample_rate: float | None, key: str) -> Recording:
    if sample_rate is not None:
        raise TypeError("sample_rate is for audio; with a list of tokens, the array is the model's scores")
    matrix = to_score_matrix(array)
    return _make_recording(key, lambda: matrix)


def _make_recording(key: str, read_scores: Callable[[], Any]) -> Recording:
    return Recording(key, key, 0, lambda _: iter([AudioSegment(0, 0, read_scores())]))


def find_emissions(names: Sequence[str]) -> list[EmissionsEntry] | Iterator[EmissionsEntry]:
    """Returns the entries of `names`: a list, or a lazy iterator if any of them is a table."""
    groups = [_expand_name(name) for name in names]
    entries = _reject_duplicate_keys(itertools.chain.from_iterable(groups))
    return list(entries) if all(isinstance(group, list) for group in groups) else entries


def to_score_matrix(array: Any) -> Any:
    """Returns `array` as frames by tokens, without a batch axis of size 1 (transformers: 0, torch: 1)."""
    if array.dtype.kind != "f":
        raise TypeError(f"CTC scores must be floats, not {array.dtype}")
    if array.ndim == 3 and 1 in array.shape[:2]:
        return array[0] if len(array) == 1 else array[:, 0]
    if array.ndim != 2:
        raise ValueError(f"CTC scores have the shape {array.shape}, expected frames by tokens")
    return array


def _expand_name(name: str) -> list[EmissionsEntry] | Iterator[EmissionsEntry]:
    if os.path.isdir(name):
        if not (paths := find_files(name, (".npy",))):
            raise KaldilatError(
                f"{name!r} holds no .npy files; with a list of tokens, the input is the model's scores"
            )
        return [(derive_key(path), partial(_read_npy, path)) for path in paths]
    if name.lower().endswith(".npy"):
        return [(derive_key(name), partial(_read_npy, name))]
    if name.lower().endswith(AUDIO_EXTENSIONS):
        raise KaldilatError(f"{name!r} is audio, which needs the model itself and not just its tokens")
    if name.lower().endswith(UNSUPPORTED_EXTENSIONS):
        raise KaldilatError(f"{name!r} cannot be read; save each utterance's scores with numpy.save")
    return _read_table(name)


def _read_table(name: str) -> Iterator[EmissionsEntry]:
    with SequentialReader(to_rspecifier(name), MATRIX) as table:
        for key, matrix in table:
            yield key, partial(np.asarray, matrix)


def _read_npy(path: str) -> Any:
    """Memory-maps `path`, since an hour of scores can be gigabytes."""
    try:
        return to_score_matrix(np.lib.format.open_memmap(path, mode="r"))
    except OSError as error:
        raise KaldilatError(f"cannot read {path!r}: {error.strerror}") from None
    # numpy parses the header as Python, and lets that parser's errors through.
    except Exception as error:
        raise FormatError(f"{path!r} is not a .npy file of scores: {error}") from None


def _reject_duplicate_keys(entries: Iterator[EmissionsEntry]) -> Iterator[EmissionsEntry]:
    keys: set[str] = set()
    for key, read in entries:
        if key in keys:
            raise KaldilatError(f"two inputs have the key {key}; rename one")
        keys.add(key)
        yield key, read
