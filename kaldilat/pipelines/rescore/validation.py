"""Tests language models against a sample of a decode directory's lattices."""

import itertools
import math
import os
from collections.abc import Callable, Iterable

from kaldilat.algorithms.prune import prune
from kaldilat.algorithms.rescoring.cost_fit import ROUNDING_TOLERANCE, CostFit, CostSample
from kaldilat.algorithms.rescoring.exact import is_deterministic
from kaldilat.algorithms.scales import Scales
from kaldilat.algorithms.scoring.sweep import sweep_weights
from kaldilat.core.convert import to_compact
from kaldilat.core.errors import KaldilatError
from kaldilat.core.lattice import Lattice
from kaldilat.formats.transition_model import read_transition_model
from kaldilat.hmm.transition_model import TransitionModel
from kaldilat.recipe.decode_dir.alignment import MAX_EXPAND
from kaldilat.recipe.decode_dir.directory import DecodeDir
from kaldilat.runtime.result import LatticeResult
from kaldilat.tables.inputs import read_file
lazy from kaldilat.algorithms.determinize.passes import PrunedDeterminizer

type _Aligner = Callable[[Lattice], LatticeResult]

# Sampling ends at the first of these limits.
MAX_LATTICES, MAX_PAIRS, MAX_WORDS = 200, 500, 1000
# A lattice with more arcs is pruned to successive beams before it is aligned.
MAX_ARCS, PRUNING_BEAMS = 20_000, (6.0, 3.0, 1.5, 0.75)

# Thresholds for the fields of CostFit, in nats. egs/benchmark/results.md gives the measurements for them.
# Contrasts are exact for the model of a graph, unless final.mdl has other transition probabilities.
MAX_GRAPH_CONTRAST = 0.05
# This tolerates a small remainder of an earlier model, and the hotwords of a CTC lattice.
MAX_RESCORED_CONTRAST = 0.11
# Without word alignment, contrasts include the probabilities of silences and transitions.
MAX_UNALIGNED_CONTRAST = 0.3
# That limit rises to this share of the residual that remains if no model is subtracted.
MAX_UNEXPLAINED_SHARE = 0.6
# The same share for an unmodified model that was recorded without a digest.
MAX_RECORDED_UNEXPLAINED_SHARE = 0.75
# One path that pruning left with a suboptimal backoff can invalidate this many contrasts.
NUM_OUTLIER_CONTRASTS = 3
MAX_MEDIAN_RESIDUAL = 1.3
MAX_SCALING_GAIN = 0.25
# Without word alignment the contrasts are insensitive, so this test is stricter.
MAX_UNALIGNED_SCALING_GAIN = 0.04
# A model whose mean residual is below this is accepted in any case.
NEGLIGIBLE_RESIDUAL = 0.1
MIN_CONCLUSIVE_COUNT = 150


def sample_costs(directory: DecodeDir, acoustic_scale: float) -> CostSample:
    """Collects path pairs from word-aligned lattices, or from unaligned ones if alignment mostly fails."""
    transitions, aligner = _load_aligner(directory)
    scales, is_ctc = Scales(acoustic_scale), directory.is_ctc

    def collect_pairs(align: _Aligner | None) -> CostSample:
        sample = CostSample(acoustic_scale, transitions, is_aligned=is_ctc or bool(align), is_ctc=is_ctc)
        for lattice in _read_initial_lattices(directory):
            try:
                lattice = _reduce_lattice(lattice, scales, is_aligned=directory.alignment.is_aligned)
                lattice, warning = align(lattice) if align else LatticeResult(lattice)
                sample.add_lattice(lattice, is_aligned=sample.is_aligned and not warning)
            except KaldilatError:
                continue  # a cyclic lattice, for example, is reported when it is rescored
            if len(sample) >= MAX_PAIRS:
                break
        return sample

    sample = collect_pairs(aligner)
    return collect_pairs(None) if aligner and 2 * sample.num_unaligned_pairs > len(sample) else sample


def sample_sentences(directory: DecodeDir, acoustic_scale: float) -> list[tuple[int, ...]]:
    """Returns the word ids of the first best paths, at most MAX_WORDS in total."""
    sentences: list[tuple[int, ...]] = []
    num_words = 0
    for lattice in _read_initial_lattices(directory):
        try:
            [words] = sweep_weights(lattice, [acoustic_scale], penalties=[0])
        except KaldilatError:
            continue
        sentences.append(words[: MAX_WORDS - num_words])
        if (num_words := num_words + len(words)) >= MAX_WORDS:
            break
    return sentences


def find_mismatch(sample: CostSample, fit: CostFit, *, is_graph_model: bool) -> str:
    """Returns the evidence that the lattices do not hold the costs that gave `fit`; empty if there is none.

    `is_graph_model` means that those costs would come straight from a decoding graph.
    """
    if fit.mean_residual < NEGLIGIBLE_RESIDUAL:
        return ""
    max_contrast = MAX_GRAPH_CONTRAST if is_graph_model else MAX_RESCORED_CONTRAST
    if not sample.is_aligned:
        baseline = sample.baseline_contrast_residual
        max_contrast = max(MAX_UNALIGNED_CONTRAST, MAX_UNEXPLAINED_SHARE * baseline)
    has_failed_contrasts = (fit.contrast_residual - max_contrast) * fit.num_contrasts > NUM_OUTLIER_CONTRASTS
    # Pairs overlap, so this margin for small samples is wider than a standard error.
    margin = 4 / math.sqrt(len(sample))
    # The costs of out-of-vocabulary words and hotwords in a CTC lattice have no bound.
    has_large_residual = not sample.is_ctc and (
        fit.median_residual > MAX_MEDIAN_RESIDUAL * (1 + margin)
        or fit.scaled_residual + NEGLIGIBLE_RESIDUAL < (1 - MAX_SCALING_GAIN - margin / 2) * fit.mean_residual
    )
    scaling_gain = 1 - fit.scaled_residual / fit.mean_residual
    has_wrong_scale = not sample.is_aligned and scaling_gain > MAX_UNALIGNED_SCALING_GAIN + margin**2
    if not (has_failed_contrasts or has_large_residual or has_wrong_scale):
        return ""
    return f"mean residual {fit.mean_residual:.2f} over {len(sample)} path pairs"


def explains_most_costs(sample: CostSample, fit: CostFit) -> bool:
    """A weaker test than `find_mismatch`, for a model that other evidence identifies."""
    return fit.contrast_residual < MAX_RECORDED_UNEXPLAINED_SHARE * sample.baseline_contrast_residual


def is_conclusive(fit: CostFit) -> bool:
    """Whether no other model could fit better, so that larger candidates need not be loaded."""
    if fit.is_exact:
        return len(fit.lm_costs) >= MIN_CONCLUSIVE_COUNT
    is_consistent = fit.contrast_residual < ROUNDING_TOLERANCE / 10 and not fit.num_failed_contrasts
    return is_consistent and fit.num_contrasts >= MIN_CONCLUSIVE_COUNT


def is_better_fit(fit: CostFit, other: CostFit) -> bool:
    """Whether `fit` is better than `other` by more than rounding and sampling can explain."""
    if other.num_failed_contrasts and other.contrast_residual > 2 * fit.contrast_residual:
        return True
    if fit.num_failed_contrasts and fit.contrast_residual > 2 * other.contrast_residual:
        return False
    margin = 4 / math.sqrt(max(len(fit.lm_costs), 1))
    return other.mean_residual > (1 + margin) * fit.mean_residual + ROUNDING_TOLERANCE / 10


def have_equal_costs(fit: CostFit, other: CostFit) -> bool:
    differences = (abs(first - second) for first, second in zip(fit.lm_costs, other.lm_costs, strict=True))
    return max(differences, default=0) < ROUNDING_TOLERANCE


def _read_initial_lattices(directory: DecodeDir) -> Iterable[Lattice]:
    """A pipe cannot be read twice, so it gives only the lattices that the directory has buffered."""
    if directory.archives.are_files:
        return (lattice for _, lattice in itertools.islice(directory.read_lattices(), MAX_LATTICES))
    return directory.archives.sample_lattices()


def _load_aligner(directory: DecodeDir) -> tuple[TransitionModel | None, _Aligner | None]:
    """Returns the transition model and a word aligner. If either is None, the test is less sensitive."""
    if directory.is_ctc or directory.model.transitions is None:
        return None, None
    transitions = _find_graph_transitions(directory, directory.model.transitions)
    lattices = directory.archives.sample_lattices()
    try:
        for lattice in lattices:
            transitions.check_lattice(lattice)
    except KaldilatError:
        return None, None
    if directory.alignment.is_aligned:
        return transitions, LatticeResult
    if not (alignment := directory.alignment).can_align():
        return transitions, None
    return transitions, alignment.lang.create_aligner(transitions, alignment.find_id_maps, MAX_EXPAND)


def _find_graph_transitions(directory: DecodeDir, decoding_model: TransitionModel) -> TransitionModel:
    """Returns the final.mdl above the graph directory, if it has the transition-ids of `decoding_model`.

    A network often decodes with the graph of a GMM system, which has other transition probabilities.
    """
    graph_directory = directory.settings.get("graph") or directory.alignment.lang.path
    path = os.path.join(graph_directory, os.pardir, "final.mdl")
    has_graph_model = os.path.isfile(os.path.join(graph_directory, "HCLG.fst")) and os.path.isfile(path)
    if directory.overrides.model or not has_graph_model or os.path.samefile(path, directory.model.path):
        return decoding_model
    try:
        graph_model = read_file(path, read_transition_model)
    except KaldilatError:
        return decoding_model
    return graph_model if graph_model.pdfs() == decoding_model.pdfs() else decoding_model


def _reduce_lattice(lattice: Lattice, scales: Scales, *, is_aligned: bool) -> Lattice:
    """Bounds the size. A state-level lattice is determinized, since it has paths that back off needlessly."""
    for beam in PRUNING_BEAMS:
        if lattice.num_arcs > MAX_ARCS:
            lattice = scales.run_scaled(prune, lattice, beam)
    lattice = to_compact(lattice)
    if is_aligned or is_deterministic(lattice):
        return lattice
    return PrunedDeterminizer(PRUNING_BEAMS[0]).determinize(lattice, scales).lattice
