"""Confidence intervals of error rates, by the bootstrap of Bisani and Ney (2004).

Sentences are sampled as by Kaldi on Linux, and rates are summed in float32, so the results are identical.
"""

import cython
from cython.cimports.libc.math import sqrt
from cython.cimports.libcpp.vector import vector

from kaldilat.core.stdlib import NamedTuple, Sequence

Counts = cython.struct(errors=cython.longlong, words=cython.longlong)

# glibc's rand() is an additive lagged Fibonacci generator with these parameters.
LONG_LAG = cython.declare(cython.uint, 31)
SHORT_LAG = cython.declare(cython.uint, 3)
DISCARDED_DRAWS = cython.declare(cython.int, 310)


class Interval(NamedTuple):
    """A mean error rate and its 95% bounds, in percent."""

    mean: float
    low: float
    high: float

    def format_report(self, number: int = 1) -> str:
        """Returns the line of `compute-wer-bootci` for the hypothesis set `number`."""
        return f"Set{number}: %WER {self.mean:.2f} 95% Conf Interval [ {self.low:.2f}, {self.high:.2f} ]\n"


@cython.final
@cython.cclass
class Bootstrap:
    """Each method takes one count per sentence, and continues the same random sequence."""

    replications: cython.int
    sentences: vector[Counts]
    history: vector[cython.uint]  # a ring buffer of 32 values
    num_drawn: cython.uint

    def __init__(self, replications: cython.int = 10000) -> None:
        if replications < 1:
            raise ValueError(f"replications is {replications}, expected at least 1")
        self.replications = replications
        self.history.resize(32)
        seed: cython.longlong = 1
        for index in range(LONG_LAG):
            self.history[(index if index >= SHORT_LAG else index + LONG_LAG) % 32] = seed
            seed = 16807 * seed % 2147483647
        self.num_drawn = LONG_LAG + SHORT_LAG
        for _ in range(DISCARDED_DRAWS):
            self.draw_random()

    def compute_interval(self, errors: Sequence[int], words: Sequence[int]) -> Interval:
        """Returns the interval over the replications that sample any words, or NaN if none does."""
        self.load_counts(errors, words)
        count: cython.int = 0
        total: cython.float = 0
        total_squares: cython.float = 0
        with cython.nogil:
            for _ in range(self.replications):
                sample = self.sample_counts()
                if sample.words == 0:
                    continue
                count += 1
                rate: cython.float = sample.errors
                rate /= cython.cast(cython.float, sample.words)
                total += rate
                total_squares += rate * rate
        mean: cython.float = total / count
        variance: cython.float = total_squares / count - mean * mean
        margin: cython.float = 0 if variance < 0 else 1.96 * sqrt(variance)
        mean *= 100
        margin *= 100
        return Interval(mean, mean - margin, mean + margin)

    def estimate_improvement(self, errors: Sequence[int], other_errors: Sequence[int]) -> float:
        """Returns the percentage of replications in which `other_errors` sum to less than `errors`."""
        self.load_counts([first - second for first, second in zip(errors, other_errors, strict=True)], errors)
        num_improved: cython.int = 0
        with cython.nogil:
            for _ in range(self.replications):
                num_improved += self.sample_counts().errors > 0
        percentage: cython.float = cython.cast(cython.float, num_improved) / self.replications
        percentage *= 100
        return percentage

    @cython.cfunc
    @cython.exceptval(-1)
    def load_counts(self, errors: Sequence[int], words: Sequence[int]) -> cython.int:
        self.sentences.clear()
        for num_errors, num_words in zip(errors, words, strict=True):
            self.sentences.push_back(Counts(errors=num_errors, words=num_words))
        return 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def sample_counts(self) -> Counts:
        sample = Counts(errors=0, words=0)
        size: cython.uint = self.sentences.size()
        for _ in range(size):
            sentence = self.sentences[self.draw_random() % size]
            sample.errors += sentence.errors
            sample.words += sentence.words
        return sample

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def draw_random(self) -> cython.uint:
        index = self.num_drawn
        value: cython.uint = self.history[(index - LONG_LAG) & 31] + self.history[(index - SHORT_LAG) & 31]
        self.history[index & 31] = value
        self.num_drawn = index + 1
        return value >> 1
