"""A decoded utterance with its model, which gives its words, their times and its alternatives on demand."""

import functools
import math
from typing import NamedTuple

from kaldilat.algorithms.paths.linear import Path
from kaldilat.algorithms.paths.nbest import compute_n_best
from kaldilat.algorithms.scales import Scales
from kaldilat.core.lattice import Lattice
from kaldilat.formats.timed_text import TimedWord
from kaldilat.pipelines.recognize.speech_model import SpeechModel
from kaldilat.pipelines.transcribe.transcription import WordTimes, compute_word_times, find_best_words
from kaldilat.runtime.reporter import warn
lazy from kaldilat.algorithms.probabilities.forward_backward import compute_total_log_likelihood


class Alternative(NamedTuple):
    """A path of a lattice. `cost` is its graph cost plus its scaled acoustic cost."""

    words: list[str]
    cost: float
    posterior: float
    path: Lattice  # scaled as the utterance's lattice is


class DecodedUtterance:
    """`lattice` is as a decode directory stores it. `start` and `end` are seconds in the recording."""

    def __init__(self, model: SpeechModel, key: str, start: float, end: float, lattice: Lattice) -> None:
        self.model, self.key, self.start, self.end, self.lattice = model, key, start, end, lattice

    @functools.cached_property
    def words(self) -> list[str]:
        return self.model.symbols.get_symbols(self._word_ids)

    @functools.cached_property
    def word_times(self) -> WordTimes:
        model = self.model
        times = compute_word_times(self.lattice, model.weighting, model.align_words, self._word_ids)
        if times.warning:
            warn(f"its times are approximate: {times.warning}", self.key)
        return times

    def compute_timed_words(self, alternative: Alternative | None = None) -> list[TimedWord]:
        """Returns `words`, or those of `alternative`, with their times in the recording and confidences."""
        if alternative:
            path = DecodedUtterance(self.model, self.key, self.start, self.end, alternative.path)
            return path.compute_timed_words()
        frame_shift, times = self.model.require_frame_shift(), self.word_times
        return times.to_timed_words(self.model.symbols.get_symbols(times.words), frame_shift, self.start)

    def align_words(self, lattice: Lattice) -> Lattice:
        """Returns `lattice`, which is derived from this utterance's, word-aligned."""
        lattice, warning = self.model.align_words(lattice)
        if warning:
            warn(f"its times are approximate: {warning}", self.key)
        return lattice

    def list_alternatives(self, max_count: int) -> list[Alternative]:
        """Returns the `max_count` best paths, best first."""
        scales = Scales(self.model.weighting.acoustic_scale)
        scaled = scales.scale_lattice(self.lattice)
        total = compute_total_log_likelihood(scaled)
        alternatives = []
        for path in compute_n_best(scaled, max_count):
            words, log_like = (
                self.model.symbols.get_symbols(Path(path).words),
                compute_total_log_likelihood(path),
            )
            posterior = math.exp(min(log_like - total, 0))
            alternatives.append(Alternative(words, -log_like, posterior, scales.unscale_lattice(path)))
        return alternatives

    @functools.cached_property
    def _word_ids(self) -> list[int]:
        return find_best_words(self.lattice, self.model.weighting)
