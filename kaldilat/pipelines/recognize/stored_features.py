"""Reads the features of a data directory's feats.scp, with the statistics of its cmvn.scp."""

import os
import re
from collections.abc import Iterator

import numpy as np

from kaldilat.core.errors import FormatError, KaldilatError
from kaldilat.features.pipeline import StoredFeatures
from kaldilat.formats.codec import Codec
from kaldilat.formats.ivector import read_cmvn_stats
from kaldilat.formats.matrix import MATRIX
from kaldilat.formats.segments import Segment
from kaldilat.hmm.gmm import check_features
from kaldilat.pipelines.recognize.segments import AudioSegment, Recording
from kaldilat.recipe.job_logs import iter_ancestors
from kaldilat.recipe.settings import read_number
from kaldilat.runtime.reporter import format_parameter
from kaldilat.tables.inputs import read_file
from kaldilat.tables.script import ValueLoader, index_script

FEATURES_SCRIPT = "feats.scp"
# Kaldi rounds a frame shift down to whole samples.
FRAME_SHIFT_TOLERANCE = 0.01


class FeatureTable:
    """The feats.scp at `script`, whose frames must be `frame_shift` seconds apart."""

    def __init__(self, script: str, frame_shift: float) -> None:
        self._script, self._frame_shift = script, frame_shift
        directory = os.path.dirname(script)
        _check_frame_shift(os.path.join(directory, "frame_shift"), frame_shift)
        self._stats_script = os.path.join(directory, "cmvn.scp")
        has_stats = os.path.exists(self._stats_script)
        self._stats_locations = read_file(self._stats_script, index_script) if has_stats else {}
        self._matrices = ValueLoader(MATRIX, permissive=False)
        self._stats = ValueLoader(Codec("matrix", read_cmvn_stats, MATRIX.encode), permissive=False)
        # Paths are relative to the recipe, which is above the data directory but may not be the current one.
        self._bases = list(iter_ancestors(os.path.abspath(script)))
        self._bases.sort(key=lambda base: base != os.getcwd())
        self._prefix_by_path: dict[str, str] = {}

    def make_recording(self, key: str, speaker: str, location: str, segment: Segment | None) -> Recording:
        """The features are those of `segment` already, which therefore only gives their times."""
        file_key, start, end, channel = segment or Segment("", 0)

        def read_features(_: int | None) -> Iterator[AudioSegment]:
            features = self._read_features(key, speaker, location)
            duration = len(features.matrix) * self._frame_shift
            yield AudioSegment(start, end if end > start else start + duration, features)

        duration = max(end - start, 0)
        return Recording(key, speaker, duration, read_features, file_key, start, channel, has_audio=False)

    def _read_features(self, key: str, speaker: str, location: str) -> StoredFeatures:
        origin = f"{self._script!r}, utterance {key}"
        try:
            matrix = np.asarray(self._matrices.load(key, self._resolve_location(location)))
        except KaldilatError as error:
            raise error.with_context(repr(self._script)) from None
        try:
            check_features(matrix, matrix.shape[1])
        except KaldilatError as error:
            raise error.with_context(origin) from None
        if speaker not in self._stats_locations or not len(matrix):
            return StoredFeatures(matrix, None, origin)
        try:
            stats = self._stats.load(key, self._resolve_location(self._stats_locations[speaker]))
        except KaldilatError as error:
            raise error.with_context(repr(self._stats_script)) from None
        if stats.shape[1] - 1 != matrix.shape[1]:
            raise FormatError(
                f"{self._stats_script!r} has {stats.shape[1] - 1} dimensions for speaker {speaker}, "
                f"but {origin} has {matrix.shape[1]}"
            )
        return StoredFeatures(matrix, stats, origin)

    def _resolve_location(self, location: str) -> str:
        """Returns `location` from the first of `_bases` that has its file, or else unchanged."""
        path = re.sub(r"(:\d+)?(\[[^[]*\])?$", "", location)
        if path not in self._prefix_by_path:
            bases = (base for base in self._bases if os.path.isfile(os.path.join(base, path)))
            self._prefix_by_path[path] = "" if path.endswith("|") else next(bases, "")
        return os.path.join(self._prefix_by_path[path], location)


def _check_frame_shift(path: str, expected: float) -> None:
    if os.path.isfile(path) and abs((actual := read_number(path)) / expected - 1) > FRAME_SHIFT_TOLERANCE:
        raise KaldilatError(
            f"{path!r} gives a frame shift of {actual:g} s, but the model's features have {expected:g} s; "
            f"name their config with {format_parameter('mfcc_config')} or {format_parameter('fbank_config')}"
        )
