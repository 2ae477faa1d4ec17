"""Converts a CTC model's output to log-probabilities, block by block so that a long array is not copied."""

import cython
import numpy as np
from cython.cimports.kaldilat.decoder.scores import Scores

from kaldilat.core.errors import LatticeError
from kaldilat.core.stdlib import Any, NamedTuple, Sequence
from kaldilat.ctc.columns import check_blank, check_shape
from kaldilat.ctc.tokens import Tokens
from kaldilat.ctc.validation import check_scores, count_argmax_frames

NUM_FRAMES_SAMPLED = 1000
# Tokens outside their beam cost this much more. An infinite cost could prune every hypothesis.
OUT_OF_BEAM_COST = 20
# Uncertainty is averaged over this many frames on each side, so that one ambiguous frame counts little.
UNCERTAINTY_CONTEXT = 25
# Added where a word delimiter is the best token; otherwise two unknown words would cost less as one.
DELIMITER_UNCERTAINTY = 1


class ScoreOptions(NamedTuple):
    tokens: Tokens
    silent_columns: Sequence[int]  # the blank, and the tokens that count as one
    token_beam: float  # how far a token may lie behind its frame's best
    uncertainty_weight: float


@cython.final
@cython.cclass
class CtcScores(Scores):
    """Takes logits or log-probabilities of any float type. A frame of equal scores is padding, and is blank.

    Each token gets a second column, for use within out-of-vocabulary words, which is lower by the frame's
    `uncertainty`: the probability of all tokens but the blank and the best ones of that frame and its
    neighbours. A model is confident of the letters of a new word, but not of those of noise.
    """

    emissions: Any
    options: Any
    silent_columns: list[int]
    is_blank_first: cython.bint
    # These two are filled in block by block.
    uncertainty: Any  # one row
    best_columns: Any

    def __init__(self, emissions: Any, options: ScoreOptions) -> None:
        tokens = options.tokens
        self.emissions = emissions
        self.options = options
        self.num_frames, num_columns = emissions.shape
        self.num_columns = 2 * len(tokens)
        self.silent_columns = [column for column in options.silent_columns if column < num_columns]
        self.silent_columns += range(len(tokens), num_columns)
        self.uncertainty = np.zeros((1, self.num_frames), np.float32)
        self.best_columns = np.zeros(self.num_frames, np.int32)
        if self.num_frames:
            check_shape(self.num_frames, num_columns, tokens)
            sample = _to_float32(
                emissions[:: 1 + self.num_frames // max(NUM_FRAMES_SAMPLED, 2 * num_columns)]
            )
            check_scores(sample, min(num_columns, len(tokens)))
            sample = sample[sample.max(axis=1) > sample.min(axis=1)]
            self.is_blank_first = check_blank(count_argmax_frames(sample), tokens, self.silent_columns)

    def get_block(self, first: int, end: int, columns: Sequence[int]) -> object:
        end = min(end, self.num_frames)
        context_start = max(first - UNCERTAINTY_CONTEXT - 1, 0)
        log_probs = self.compute_log_probs(context_start, end + UNCERTAINTY_CONTEXT + 1)
        rows = slice(first - context_start, end - context_start)
        best_columns = log_probs.argmax(axis=1)
        self.best_columns[first:end] = best_columns[rows]
        uncertainty = _compute_uncertainty(log_probs, best_columns, self.options.tokens)[rows]
        uncertainty *= self.options.uncertainty_weight
        self.uncertainty[0, first:end] = uncertainty
        log_probs = log_probs[rows]
        is_unlikely = log_probs < log_probs.max(axis=1, keepdims=True) - self.options.token_beam
        np.subtract(log_probs, OUT_OF_BEAM_COST, out=log_probs, where=is_unlikely)
        return np.concatenate([log_probs, log_probs - uncertainty[:, None]], axis=1)

    def get_scaled_uncertainty(self, scale: float, first: int, end: int) -> object:
        """Returns a float32 row for the frames `first:end`. Valid once their blocks have been read."""
        return scale * self.uncertainty[:, first:end]

    def mark_speech_frames(self) -> bytes:
        """Returns 1 for each frame that has been read, and whose best token is no blank or delimiter."""
        tokens = self.options.tokens
        return bytes(np.isin(self.best_columns, [tokens.blank, *tokens.delimiters], invert=True).tobytes())

    def compute_log_probs(self, first: int, end: int) -> Any:
        blank, num_tokens = self.options.tokens.blank, len(self.options.tokens)
        logits = _to_float32(self.emissions[first:end])
        if self.is_blank_first:
            logits = np.roll(logits, -1, axis=1)
        max_logits = logits.max(axis=1, keepdims=True)
        is_padding = (max_logits[:, 0] == logits.min(axis=1)) & (max_logits[:, 0] < np.inf)
        max_logits[is_padding] = 0
        if not np.isfinite(max_logits).all():
            frame, column = np.argwhere(~(logits < np.inf))[0]
            raise LatticeError(
                f"the score of frame {first + frame}, column {column} is {logits[frame, column]}"
            )
        scores = np.full((len(logits), max(logits.shape[1], num_tokens)), -np.inf, np.float32)
        with np.errstate(over="ignore"):
            np.subtract(logits, max_logits, out=scores[:, : logits.shape[1]])
        scores[is_padding] = -np.inf
        scores[is_padding, blank] = 0
        scores -= np.log(np.exp(scores).sum(axis=1, keepdims=True))
        blank_scores = scores[:, self.silent_columns].max(axis=1)
        scores[:, self.silent_columns] = -np.inf
        scores[:, blank] = blank_scores
        return scores[:, :num_tokens]


def _compute_uncertainty(log_probs: Any, best_columns: Any, tokens: Tokens) -> Any:
    probabilities = np.exp(log_probs)
    frames = np.arange(len(best_columns))
    probabilities[:, tokens.blank] = 0
    probabilities[frames, best_columns] = 0
    probabilities[frames[1:], best_columns[:-1]] = 0
    probabilities[frames[:-1], best_columns[1:]] = 0
    window = np.full(2 * UNCERTAINTY_CONTEXT + 1, 1 / (2 * UNCERTAINTY_CONTEXT + 1), np.float32)
    uncertainty = np.convolve(probabilities.sum(axis=1), window)[UNCERTAINTY_CONTEXT:-UNCERTAINTY_CONTEXT]
    for column in tokens.delimiters:
        uncertainty[best_columns == column] += DELIMITER_UNCERTAINTY
    return uncertainty


def _to_float32(rows: Any) -> Any:
    # Values past float32's range become infinite, which is reported.
    with np.errstate(over="ignore"):
        return np.ascontiguousarray(rows, np.float32)
