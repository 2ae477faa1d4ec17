"""Finds the interpolation weight, language model weight and word penalty with the fewest word errors."""

import itertools
from collections.abc import Sequence
from contextlib import nullcontext
from typing import NamedTuple

from kaldilat.core.errors import KaldilatError
from kaldilat.core.lattice import Lattice
from kaldilat.core.topology import trim
from kaldilat.pipelines.rescore.rescorers import Entries, Rescorer, ScoredLattice, Terms
from kaldilat.pipelines.score import texts
from kaldilat.pipelines.score.grid import Grid
from kaldilat.pipelines.score.letter_case import check_letter_case
from kaldilat.pipelines.score.results import Scores, score_grid
from kaldilat.recipe.decode_dir.directory import DecodeDir
from kaldilat.recipe.decode_dir.weighting import Weighting
from kaldilat.runtime.reporter import WarningCollector

NUM_CHECKED_UTTERANCES = 50


class Trial(NamedTuple):
    """The lowest word error rate at one interpolation weight, and the settings that give it."""

    weight: float
    lmwt: float
    word_penalty: float
    percent: float


class Tuner:
    def __init__(self, directory: DecodeDir, reference: bytes) -> None:
        self._directory = directory
        self._reference = texts.filter_reference(reference)
        if directory.archives.are_files:
            self._check_reference()

    def run_trials(
        self,
        rescorer: Rescorer,
        old: Terms,
        lattices: Sequence[tuple[str, Lattice]],
        weights: Sequence[float],
        grid: Grid,
        base: Weighting,
    ) -> list[Trial]:
        """Returns one trial for the original lattices, and one for each of `weights`.

        Best paths select each weight's cell of `grid`, since MBR decoding in every cell would take many times
        as long. The error rate is then that of the lattices that this cell would write, under `base.mbr`.
        """
        directory, weights = self._directory, [0.0, *weights]

        def evaluate_grids(weightings: list[Weighting], grids: list[Grid], *, is_final: bool) -> list[Trial]:
            settings = list(zip(weights, weightings, strict=True))[1:]
            beam = base.mbr_beam if is_final else None
            decoders = [texts.create_cell_decoder(directory, cells, beam) for cells in grids]

            def decode_utterance(key: str, scored: ScoredLattice) -> list[list[bytes]]:
                rescored = (
                    result.compute_result().lattice if is_final else result.compute_exact_paths()
                    for result in scored.results
                )
                variants = itertools.chain([scored.original], rescored)
                return [
                    decode(key, lattice if lattice.num_states else scored.original)
                    for decode, lattice in zip(decoders, variants, strict=True)
                ]

            entries = rescorer.score_lattices(lattices, old, settings)
            decoded = list(directory.map_utterances(entries, decode_utterance))
            trials = []
            for index, (weight, cells) in enumerate(zip(weights, grids, strict=True)):
                column = [(key, row[index]) for key, row in decoded]
                scores = self._score_grid(cells, column, warns=index == 0 and not is_final)
                lmwt, penalty = map(float, scores.best)
                trials.append(Trial(weight, lmwt, penalty, scores.get_percent(scores.best)))
            return trials

        trials = evaluate_grids([base] * len(weights), [grid] * len(weights), is_final=False)
        if not (rescorer.is_pruned or base.mbr):
            return trials
        weightings = [base._replace(lmwt=trial.lmwt, penalty=trial.word_penalty) for trial in trials]
        grids = [Grid([trial.lmwt], str(trial.word_penalty)) for trial in trials]
        return evaluate_grids(weightings, grids, is_final=True)

    def compute_wer_line(self, lattices: Entries[Lattice], weighting: Weighting) -> str:
        """Returns the `%WER` line for the hypotheses under `weighting`."""
        grid = Grid([weighting.lmwt], str(weighting.penalty))
        decode = texts.create_cell_decoder(self._directory, grid, weighting.mbr_beam)
        decoded = [(key, decode(key, lattice)) for key, lattice in lattices if lattice.num_states]
        return self._score_grid(grid, decoded, warns=False).reports[grid.cells[0]].splitlines()[0]

    def _check_reference(self) -> None:
        """Tests the references on the first utterances, so that a mismatch is found before any rescoring."""
        directory, references = self._directory, texts.split_transcripts(self._reference)
        grid = Grid([directory.weights.decoded.lmwt], "0")
        decode = texts.create_cell_decoder(directory, grid, beam=None)
        decoded = (
            (key, decode(key, lattice))
            for key, lattice in directory.read_lattices()
            if directory.segmentation.parent_keys.get(key, key) in references and trim(lattice).num_states
        )
        if not (sample := list(itertools.islice(decoded, NUM_CHECKED_UTTERANCES))):
            raise KaldilatError("the references share no utterance with the lattices")
        hypotheses = texts.collect_hypotheses(directory, grid, sample)(grid.cells[0])
        with WarningCollector():
            check_letter_case(self._reference, hypotheses)

    def _score_grid(self, grid: Grid, decoded: list[tuple[str, list[bytes]]], *, warns: bool) -> Scores:
        hypotheses = texts.collect_hypotheses(self._directory, grid, decoded)
        with nullcontext() if warns else WarningCollector():
            return score_grid(grid, self._reference, hypotheses)
