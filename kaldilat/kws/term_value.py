"""Scores detections by NIST's term-weighted value: one, less the miss rate and the weighted false-alarm rate,
averaged over the keywords that occur in the references."""

import cython
from cython.cimports.kaldilat.core.bits import pack_pair
from cython.cimports.kaldilat.core.containers import IndexMap
from cython.cimports.kaldilat.core.entries import ABSENT
from cython.cimports.libc.limits import INT_MAX
from cython.cimports.libc.math import INFINITY, fabs
from cython.cimports.libcpp.algorithm import upper_bound
from cython.cimports.libcpp.vector import vector

from kaldilat.core.errors import KaldilatError
from kaldilat.core.stdlib import Iterable, Iterator, NamedTuple, Sequence

MIN_SWEEP_STEP = 1e-4
# What Kaldi prints for the measures that need a sweep, when there is none.
NO_VALUE, NO_THRESHOLD = -9999.0, -1.0

# `partner` is the matching detection or reference, and `next` the next reference to try.
Item = cython.struct(
    keyword=cython.int,
    utterance=cython.int,
    start=cython.int,
    end=cython.int,
    score=cython.float,
    partner=cython.int,
    next=cython.int,
)


class Instance(NamedTuple):
    keyword: str
    utterance: int
    start: int
    end: int
    score: float


class TermValues(NamedTuple):
    actual: float  # at the given threshold
    supreme: float  # if every correct detection were accepted, and no other
    maximum: float  # at the best threshold
    best_threshold: float
    optimum: float  # at each keyword's own best threshold


@cython.final
@cython.cclass
class Matching:
    """Entries are a keyword and, for one or more instances, the utterance, start frame, end frame and score.

    Each detection in turn takes the free reference that it overlaps best, among those whose middle is within
    `max_distance` frames of its own. Pass detections best first, or weak ones take the references.
    """

    keywords: dict[str, int]
    references: vector[Item]
    detections: vector[Item]
    num_references = cython.declare(cython.int, visibility="readonly")
    num_detections = cython.declare(cython.int, visibility="readonly")

    def __init__(
        self,
        references: Iterable[tuple[str, Sequence[float]]],
        detections: Iterable[tuple[str, Sequence[float]]],
        max_distance: cython.int = 50,
    ) -> None:
        self.keywords = {}
        for keyword, fields in references:
            self.add_instances(cython.address(self.references), keyword, list(fields))
        for keyword, fields in detections:
            self.add_instances(cython.address(self.detections), keyword, list(fields))
        self.num_references = self.references.size()
        self.num_detections = self.detections.size()
        first_reference = IndexMap()
        for position in range(self.num_references - 1, -1, -1):
            key = pack_pair(self.references[position].keyword, self.references[position].utterance)
            self.references[position].next = first_reference.get(key)
            first_reference.put(key, position)
        for position in range(self.num_detections):
            key = pack_pair(self.detections[position].keyword, self.detections[position].utterance)
            self.match_detection(position, first_reference.get(key), max_distance)

    def iterate_pairs(self) -> Iterator[tuple[Instance | None, Instance | None]]:
        """Yields (reference or None, detection) for each detection, then each unmatched reference."""
        names = list(self.keywords)
        for position in range(self.num_detections):
            partner = self.detections[position].partner
            reference = None if partner == ABSENT else _make_instance(self.references[partner], names)
            yield reference, _make_instance(self.detections[position], names)
        for position in range(self.num_references):
            if self.references[position].partner == ABSENT:
                yield _make_instance(self.references[position], names), None

    def compute_values(
        self, trials: float, beta: float = 999.9, threshold: float = 0.5, step: float = 0.05
    ) -> TermValues:
        """Returns the term-weighted values for `trials` seconds of audio, with false-alarm weight `beta`."""
        sweep = _list_thresholds(step)
        swept = self.compute_keyword_values(sweep, trials, beta)
        actual = _compute_mean([row[0] for row in self.compute_keyword_values([threshold], trials, beta)])
        supreme = _compute_mean([row[0] for row in self.compute_keyword_values([-INFINITY], trials, beta=0)])
        if not sweep:
            return TermValues(actual, supreme, NO_VALUE, NO_THRESHOLD, NO_VALUE if swept else 0)
        means = [_compute_mean([row[level] for row in swept]) for level in range(len(sweep))]
        best, optimum = max(means), _compute_mean([max(row) for row in swept])
        return TermValues(actual, supreme, best, sweep[means.index(best)], optimum)

    @cython.cfunc
    @cython.exceptval(-1)
    def add_instances(
        self, items: cython.pointer[vector[Item]], keyword: str, fields: list[float]
    ) -> cython.int:
        if len(fields) % 4:
            raise KaldilatError(f"keyword {keyword} has {len(fields)} numbers, not 4 for each instance")
        keyword_id: cython.int = self.keywords.setdefault(keyword, len(self.keywords))
        for first in range(0, len(fields), 4):
            utterance: cython.double = fields[first]
            start: cython.double = fields[first + 1]
            end: cython.double = fields[first + 2]
            score: cython.float = fields[first + 3]
            in_range: cython.bint = fabs(utterance) <= INT_MAX and fabs(start) + fabs(end) <= INT_MAX // 2
            if not (in_range and score == score):
                invalid = fields[first : first + 4]
                raise KaldilatError(f"keyword {keyword} has a number out of range: {invalid}")
            item = Item(
                keyword=keyword_id,
                utterance=cython.cast(cython.int, utterance),
                start=cython.cast(cython.int, start),
                end=cython.cast(cython.int, end),
                score=score,
                partner=ABSENT,
                next=ABSENT,
            )
            items[0].push_back(item)
        return 0

    @cython.cfunc
    @cython.exceptval(check=False)
    def match_detection(
        self, index: cython.int, candidate: cython.int, max_distance: cython.int
    ) -> cython.void:
        hyp = self.detections[index]
        best: cython.float = -INFINITY
        while candidate != ABSENT:
            ref = self.references[candidate]
            distance: cython.int = abs((ref.start + ref.end) // 2 - (hyp.start + hyp.end) // 2)
            overlap: cython.float = min(ref.end, hyp.end) - max(ref.start, hyp.start)
            iou: cython.float = overlap / (max(ref.end, hyp.end) - min(ref.start, hyp.start))
            if ref.partner == ABSENT and distance <= max_distance and iou > best:
                best, hyp.partner = iou, candidate
            candidate = ref.next
        if hyp.partner != ABSENT:
            self.detections[index].partner = hyp.partner
            self.references[hyp.partner].partner = index

    @cython.cfunc
    def compute_keyword_values(
        self, thresholds: list[float], trials: cython.double, beta: cython.double
    ) -> list[list[float]]:
        """Returns, for each keyword that has references, its value at each of the ascending `thresholds`."""
        levels = vector[cython.float]()
        for threshold in thresholds:
            levels.push_back(threshold)
        targets = vector[cython.int]()
        targets.resize(len(self.keywords))
        for item in self.references:
            targets[item.keyword] += 1
        # What the detections that pass exactly so many thresholds add to a keyword's value.
        width: cython.size_t = levels.size() + 1
        gains = vector[cython.double]()
        gains.resize(width * targets.size())
        for item in self.detections:
            if (count := targets[item.keyword]) >= trials:
                raise KaldilatError(
                    f"a keyword has {count} references, expected fewer than {trials:g} trials"
                )
            passed: cython.size_t = upper_bound(levels.begin(), levels.end(), item.score) - levels.begin()
            gain: cython.double = -beta / (trials - count) if item.partner == ABSENT else 1.0 / count
            gains[width * item.keyword + passed] += gain
        rows = []
        for keyword in range(targets.size()):
            if targets[keyword]:
                for level in range(width - 1, 0, -1):
                    gains[width * keyword + level - 1] += gains[width * keyword + level]
                rows.append([gains[width * keyword + level] for level in range(1, width)])
        return rows


@cython.cfunc
def _make_instance(item: Item, names: list[str]) -> Instance:
    return Instance(names[item.keyword], item.utterance, item.start, item.end, item.score)


def _list_thresholds(step: float) -> list[float]:
    """Returns thresholds from 0 to 1, accumulated in float32 as in Kaldi: by default the last is 0.95."""
    if 0 < step < MIN_SWEEP_STEP * 0.999:
        raise KaldilatError(f"the sweep step is {step:g}, expected at least {MIN_SWEEP_STEP:g}")
    stride: cython.float = step
    threshold: cython.float = 0
    thresholds = []
    while stride > 0 and threshold <= 1:
        thresholds.append(threshold)
        threshold += stride
    return thresholds


def _compute_mean(values: list[float]) -> float:
    return sum(values) / max(len(values), 1)
