"""Updates a hypothesis bin by bin until the expected number of word errors stops decreasing."""

import cython
from cython.cimports.kaldilat.algorithms.mbr.records import Gamma
from cython.cimports.kaldilat.algorithms.mbr.recursion import EditRecursion
from cython.cimports.kaldilat.core.arc import EPSILON, make_final_weight
from cython.cimports.kaldilat.core.lattice import Lattice, LatticeBuilder
from cython.cimports.kaldilat.core.posterior import Posterior
from cython.cimports.libcpp.algorithm import sort
from cython.cimports.libcpp.vector import vector

from kaldilat.core.convert import to_compact
from kaldilat.core.errors import LatticeError
from kaldilat.core.stdlib import Iterable
from kaldilat.core.super_final import add_super_final
from kaldilat.core.topology import sort_depth_first, top_sort, trim

MAX_ITERATIONS = cython.declare(cython.int, 102)
EXACT_CELLS = 8_000_000
MIN_DIVISOR = cython.declare(cython.float, 1e-30)

Interval = cython.struct(start=cython.float, end=cython.float)


def decode_mbr(
    lattice: Lattice,
    initial_words: Iterable[int] | None = None,
    *,
    improve: bool = True,
    keep_empty_bins: bool = False,
    exact_cells: int = EXACT_CELLS,
) -> MbrDecoding:
    """Returns the MBR decoding of the acyclic, scaled `lattice`. Word times require it to be word-aligned.

    The search starts from `initial_words`, or else the best path; without `improve` those words only get
    times and confidences. `keep_empty_bins` outputs word 0 for each bin where epsilon is best. Tables above
    `exact_cells` (states times bins) are banded. As in Kaldi, no complete path counts as one empty path.
    """
    lattice = top_sort(trim(to_compact(lattice)))
    if lattice.num_states == 0:
        builder = LatticeBuilder()
        builder.set_final(builder.add_state(), make_final_weight(graph=0, acoustic=0))
        lattice = builder.to_lattice(0, compact=True, ids_of=None)
    recursion = EditRecursion(sort_depth_first(add_super_final(lattice)), exact_cells)
    decoding = MbrDecoding()
    if initial_words is None:
        recursion.find_best_words(cython.address(decoding.hypothesis))
    else:
        for word in initial_words:
            if word < 0:
                raise LatticeError(f"the transcript has the negative word id {word}, expected >= 0")
            decoding.hypothesis.push_back(word)
    improves: cython.bint = improve
    with cython.nogil:
        for _ in range(MAX_ITERATIONS):
            decoding.insert_empty_bins()
            recursion.run(cython.address(decoding.hypothesis))
            decoding.rank_gammas(recursion)
            if not (improves and decoding.update_hypothesis()):
                break
    decoding.risk = recursion.risk
    decoding.compute_word_times(keep_empty_bins)
    return decoding


@cython.final
@cython.cclass
class MbrDecoding:
    """`words` have `confidences` and non-overlapping `times`, in frames. `risk` is the expected error count.

    `sausage` has a bin for each word of the last hypothesis, and an epsilon bin on either side of it.
    """

    risk = cython.declare(cython.float, visibility="readonly")
    hypothesis: vector[cython.int]  # a word for each bin
    gammas: vector[Gamma]  # by bin, the most probable first
    first_gamma: vector[cython.int]
    output_words: vector[cython.int]
    output_times: vector[Interval]
    output_confidences: vector[cython.float]

    @property
    def words(self) -> list[int]:
        return [self.output_words[index] for index in range(self.output_words.size())]

    @property
    def times(self) -> list[tuple[float, float]]:
        return [(interval.start, interval.end) for interval in self.output_times]

    @property
    def confidences(self) -> list[float]:
        return [self.output_confidences[index] for index in range(self.output_confidences.size())]

    @property
    def sausage(self) -> Posterior:
        self.sort_bins()
        sausage = Posterior()
        for bin in range(self.hypothesis.size()):
            for index in range(self.first_gamma[bin], self.first_gamma[bin + 1]):
                sausage.add_entry(self.gammas[index].word, self.gammas[index].mass)
            sausage.end_frame()
        return sausage

    @property
    def bin_times(self) -> list[tuple[float, float]]:
        """The mean times of each bin. Overlapping neighbors are cut at the midpoint."""
        self.sort_bins()
        intervals = vector[Interval]()
        for bin in range(self.hypothesis.size()):
            start: cython.double = 0
            end: cython.double = 0
            for index in range(self.first_gamma[bin], self.first_gamma[bin + 1]):
                start += self.gammas[index].start
                end += self.gammas[index].end
            interval = Interval(start=start, end=end)
            if bin and intervals[bin - 1].end > interval.start:
                interval.start = (intervals[bin - 1].end + interval.start) / 2
                intervals[bin - 1].end = interval.start
            intervals.push_back(interval)
        return [(interval.start, interval.end) for interval in intervals]

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def insert_empty_bins(self) -> cython.int:
        """Leaves exactly one epsilon bin on either side of each word, for insertions."""
        spaced = vector[cython.int]()
        spaced.push_back(EPSILON)
        for word in self.hypothesis:
            if word != EPSILON:
                spaced.push_back(word)
                spaced.push_back(EPSILON)
        self.hypothesis.swap(spaced)
        return 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def rank_gammas(self, recursion: EditRecursion) -> cython.int:
        """Groups the statistics by bin, with each bin's most probable first. `sort_bins` sorts the rest."""
        self.first_gamma.assign(self.hypothesis.size() + 1, 0)
        for gamma in recursion.gammas:
            self.first_gamma[gamma.bin + 1] += gamma.mass != 0
        for bin in range(self.hypothesis.size()):
            self.first_gamma[bin + 1] += self.first_gamma[bin]
        self.gammas.resize(self.first_gamma.back())
        next_slot: vector[cython.int] = self.first_gamma
        for gamma in recursion.gammas:
            if gamma.mass != 0:
                first, slot = self.first_gamma[gamma.bin], next_slot[gamma.bin]
                next_slot[gamma.bin] += 1
                self.gammas[slot] = gamma
                if _ranks_before(gamma, self.gammas[first]):
                    self.gammas[slot] = self.gammas[first]
                    self.gammas[first] = gamma
        return 0

    @cython.cfunc
    @cython.exceptval(check=False)
    def sort_bins(self) -> cython.void:
        gammas = self.gammas.data()
        for bin in range(self.hypothesis.size()):
            sort(gammas + self.first_gamma[bin], gammas + self.first_gamma[bin + 1], _ranks_before)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def update_hypothesis(self) -> cython.bint:
        """Selects each bin's most probable word, and returns whether that lowers the risk."""
        has_improved: cython.bint = False
        for bin in range(self.hypothesis.size()):
            best = self.gammas[self.first_gamma[bin]]
            has_improved |= cython.cast(cython.float, best.mass) != self.get_confidence(bin)
            self.hypothesis[bin] = best.word
        return has_improved

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def get_gamma(self, bin: cython.int) -> Gamma:
        """Returns the statistic of the hypothesis word in `bin`, or of the best word if that has none."""
        for index in range(self.first_gamma[bin], self.first_gamma[bin + 1]):
            if self.gammas[index].word == self.hypothesis[bin]:
                return self.gammas[index]
        return self.gammas[self.first_gamma[bin]]

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def get_confidence(self, bin: cython.int) -> cython.float:
        gamma = self.get_gamma(bin)
        return gamma.mass if gamma.word == self.hypothesis[bin] else 0

    @cython.cfunc
    @cython.exceptval(-1)
    def compute_word_times(self, keep_empty_bins: cython.bint) -> cython.int:
        for bin in range(self.hypothesis.size()):
            if self.hypothesis[bin] != EPSILON or keep_empty_bins:
                gamma = self.get_gamma(bin)
                rounded: cython.float = gamma.mass
                mass: cython.double = rounded if rounded > MIN_DIVISOR else gamma.mass
                self.output_words.push_back(self.hypothesis[bin])
                self.output_confidences.push_back(self.get_confidence(bin))
                self.output_times.push_back(Interval(start=gamma.start / mass, end=gamma.end / mass))
                _remove_last_overlap(self.output_times.data(), self.output_times.size())
        return 0


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _ranks_before(first: Gamma, second: Gamma) -> cython.bint:
    """As in Kaldi, probabilities compare as float32, and the higher word id wins a tie."""
    mass: cython.float = first.mass
    other: cython.float = second.mass
    return mass > other if mass != other else first.word > second.word


@cython.cfunc
@cython.exceptval(check=False)
def _remove_last_overlap(times: cython.pointer[Interval], count: cython.int) -> cython.void:
    """Divides the joint span of the last two `times`, if they overlap, in proportion to their lengths."""
    if count < 2 or times[count - 2].end <= times[count - 1].start:
        return
    first = times[count - 2]
    second = times[count - 1]
    min_start: cython.float = times[count - 3].end if count > 2 else 0
    start: cython.float = max(min_start, min(first.start, second.start))
    end: cython.float = max(first.end, second.end)
    length: cython.float = first.end - first.start
    middle: cython.float = start
    if length > 0:
        middle = start + (end - start) * length / (length + (second.end - second.start))
    times[count - 2] = Interval(start=start, end=middle)
    times[count - 1] = Interval(start=middle, end=end)
