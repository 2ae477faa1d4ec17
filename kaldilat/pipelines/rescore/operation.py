"""Interpolates a new language model into the costs of a decode directory, and writes another directory."""

from collections import deque
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from kaldilat.core.errors import KaldilatError
from kaldilat.core.lattice import Lattice
from kaldilat.core.topology import trim
from kaldilat.ctc.options import DEFAULT_LM_WEIGHT, DEFAULT_WORD_BONUS
from kaldilat.pipelines.rescore.applied_models import (
    AppliedModel,
    add_applied_model,
    compute_digest_if_file,
    encode_applied_models,
)
from kaldilat.pipelines.rescore.ngrams import NgramModel, find_ngram_file
from kaldilat.pipelines.rescore.old_models import find_old_models, has_old_models
from kaldilat.pipelines.rescore.rescorers import (
    NeuralOptions,
    NeuralRescorer,
    NewModel,
    NgramRescorer,
    Rescorer,
    ScoredLattice,
)
from kaldilat.pipelines.rescore.tuning import Trial, Tuner
from kaldilat.pipelines.rescore.validation import sample_sentences
from kaldilat.pipelines.score.grid import Grid, get_default_penalties, list_weights
from kaldilat.recipe.decode_dir.directory import DecodeDir
from kaldilat.recipe.decode_dir.metadata import derive_metadata
from kaldilat.recipe.decode_dir.transaction import OPTIONAL_FILES
from kaldilat.recipe.decode_dir.weighting import Weighting
from kaldilat.recipe.decode_dir.writer import DecodeDirWriter
from kaldilat.runtime.reporter import format_parameter, warn

MIN_WEIGHT = 0.001
TUNED_WEIGHTS = [tenths / 10 for tenths in range(1, 11)]


class RescoreOptions(NamedTuple):
    """The options of `kaldilat rescore`. A field that is None or empty is discovered, tuned or defaulted.

    `reference` holds the transcripts to tune on, and `text` is their file. `scored` is a weighting that
    scoring selected but did not save.
    """

    lm: NewModel
    out: str
    overwrite: bool
    lm_words: str
    old_lm: str
    old_lm_words: str
    check_old_lm: bool
    lm_scale: float | None
    lmwt: float | None
    word_ins_penalty: float | None
    neural: NeuralOptions
    text: str
    reference: bytes | None = None
    scored: Weighting | None = None
    num_torch_threads: int = 0  # 0 keeps torch's setting


class RescoreResult(NamedTuple):
    """After tuning, the first of `trials` is for the original lattices, and `wer_line` is for the output."""

    weight: float
    weighting: Weighting
    trials: list[Trial]
    wer_line: str


def rescore_directory(directory: DecodeDir, options: RescoreOptions) -> RescoreResult:
    """Writes `options.out`. All inputs are opened first, so that a bad one leaves that directory intact."""
    if directory.is_forced:
        raise KaldilatError(
            f"{directory.path!r} holds forced alignments, which have one path and no language model costs; "
            "rescore a directory that `kaldilat decode` wrote"
        )
    directory.load_words_and_segments()
    weighting = _resolve_initial_weighting(directory, options)
    metadata = derive_metadata(directory, weighting)
    tuner = None if options.reference is None else Tuner(directory, options.reference)
    scale = weighting.acoustic_scale
    old_models = find_old_models(
        directory, options.old_lm, options.old_lm_words, scale, check_costs=options.check_old_lm
    )
    old_records = [record for record, _ in old_models]
    old_terms = [(vocabulary, record.share) for record, vocabulary in old_models]
    rescorer, new_record = _load_rescorer(directory, options, scale)
    if new_record.digest and [(old.digest, old.share) for old in old_records] == [(new_record.digest, 1)]:
        warn(f"the lattices hold the costs of {new_record.name!r} already")
    weight = options.lm_scale or (rescorer.default_weight if old_models else 1.0)
    sources = [*directory.archives.directories, *directory.files, rescorer.name, options.text]
    sources += [options.lm_words, *(path for old in old_records for path in (old.name, old.words_path))]
    with DecodeDirWriter(
        options.out, sources=sources, overwrite=options.overwrite, optional_files=OPTIONAL_FILES
    ) as writer:
        lattices: Iterable[tuple[str, Lattice]] = directory.read_lattices()
        trials, wer_line = [], ""
        if tuner:
            lattices = list(lattices)
            # With no old model to interpolate with, the weight would only duplicate `lmwt`.
            weights = TUNED_WEIGHTS if old_models and options.lm_scale is None else [weight]
            grid = _create_grid(weighting, options)
            trials = tuner.run_trials(rescorer, old_terms, lattices, weights, grid, weighting)
            weight, lmwt, penalty, percent = min(
                trials[1:], key=lambda trial: (trial.percent, abs(trial.weight - rescorer.default_weight))
            )
            if percent > trials[0].percent:
                warn("the new model raises the word error rate at every weight")
            weighting = weighting._replace(lmwt=lmwt, penalty=penalty)

        def write_lattices() -> Iterator[tuple[str, Lattice]]:
            segmentation = directory.segmentation
            scored = rescorer.score_lattices(lattices, old_terms, [(weight, weighting)])
            for key, lattice in directory.map_utterances(scored, _compute_output):
                segment = segmentation.get_segment(key) if segmentation.segments else None
                writer.write(key, lattice, segment, segmentation.parent_keys.get(key, ""))
                yield key, lattice

        if tuner:
            wer_line = tuner.compute_wer_line(write_lattices(), weighting)
        else:
            deque(write_lattices(), maxlen=0)
        records = add_applied_model(old_records, new_record._replace(share=weight))
        lm_settings = {**metadata.lm_settings, **encode_applied_models(records)}
        text = options.text or metadata.text
        writer.finish(metadata._replace(weighting=weighting, text=text, lm_settings=lm_settings))
    return RescoreResult(weight, weighting, trials, wer_line)


def _resolve_initial_weighting(directory: DecodeDir, options: RescoreOptions) -> Weighting:
    """A CTC directory that has no language model yet gets the defaults of decoding with one."""
    lmwt, penalty = options.lmwt, options.word_ins_penalty
    if has_old_models(directory, options.old_lm) or not directory.is_ctc:
        if options.scored:
            lmwt, penalty, *_ = options.scored.with_overrides(lmwt=lmwt, penalty=penalty)
        return directory.weights.resolve_weighting(lmwt=lmwt, penalty=penalty)
    lmwt = lmwt or DEFAULT_LM_WEIGHT
    penalty = -DEFAULT_WORD_BONUS / lmwt if penalty is None else penalty
    return directory.weights.decoded._replace(lmwt=lmwt, penalty=penalty)


def _load_rescorer(
    directory: DecodeDir, options: RescoreOptions, acoustic_scale: float
) -> tuple[Rescorer, AppliedModel]:
    """Returns the rescorer, and the record of its model with a share of 1."""
    words_parameter = format_parameter("lm_words")
    if isinstance(options.lm, str) and (path := find_ngram_file(options.lm)):
        if name := options.neural.find_set_field(NeuralOptions._fields):
            raise KaldilatError(f"{format_parameter(name)} is for a neural model, but {path!r} is an n-gram")
        digest = compute_digest_if_file(path)
        model = NgramModel(directory, path, options.lm_words, words_parameter)
        vocabulary = model.create_new_vocabulary(lambda: sample_sentences(directory, acoustic_scale))
        record = AppliedModel(path, digest=digest, words_path=options.lm_words, matches_by_word=True)
        return NgramRescorer(path, vocabulary), record
    if options.lm_words:
        raise KaldilatError(f"{words_parameter} is for a const-ARPA or FST model, not for a neural model")
    words, memoize = directory.words.symbols, options.reference is not None
    rescorer = NeuralRescorer(options.lm, words, options.neural, options.num_torch_threads, memoize=memoize)
    return rescorer, AppliedModel(rescorer.name)


def _create_grid(weighting: Weighting, options: RescoreOptions) -> Grid:
    penalty = options.word_ins_penalty
    penalties = get_default_penalties(weighting) if penalty is None else str(penalty)
    return Grid([weighting.lmwt, *list_weights(weighting, options.lmwt, options.lmwt)], penalties)


def _compute_output(key: str, scored: ScoredLattice) -> Lattice:
    """Returns the rescored lattice, or the original if the models cannot score it."""
    rescored, warning = scored.results[0].compute_result()
    if warning:
        warn(f"utterance {key}{'' if rescored.num_states else ' is not rescored'}: {warning}")
    return rescored if rescored.num_states else trim(scored.original)
