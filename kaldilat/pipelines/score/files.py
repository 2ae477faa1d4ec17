"""Scores a decode directory, and fills it with the files of Kaldi's scoring scripts."""

import glob
import itertools
import os
from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple

from kaldilat.core.errors import FormatError
from kaldilat.core.text import to_bytes
from kaldilat.pipelines.score import texts
from kaldilat.pipelines.score.decoding_rule import format_search_log
from kaldilat.pipelines.score.details import write_details
from kaldilat.pipelines.score.grid import Cell, Grid, ScoringPaths
from kaldilat.pipelines.score.letter_case import check_letter_case
from kaldilat.pipelines.score.results import Scores, score_grid
from kaldilat.recipe.decode_dir.directory import DecodeDir
from kaldilat.recipe.decode_dir.weighting import find_rate
from kaldilat.recipe.settings import load_file
from kaldilat.runtime.reporter import format_parameter, warn
from kaldilat.tables.output_group import OutputGroup
from kaldilat.tables.outputs import Output
from kaldilat.tables.specifiers import FilePath, format_command_line

OLD_RESULTS = "old_results"


class ScoringOptions(NamedTuple):
    """The stages are 0 (lattices), 1 (best WER), and with `cer` 2 (characters) and 3 (best CER).

    `stats` are the details of the best cell, which include a table of `speakers` if these are known.
    """

    stage: int = 0
    cer: bool = False
    stats: bool = True
    speakers: Mapping[str, str] | None = None


def score_into_directory(
    directory: DecodeDir, grid: Grid, reference: bytes, mbr_beam: float | None, options: ScoringOptions
) -> Iterator[tuple[ScoringPaths, Scores]]:
    """Yields the scores of words and then of characters. Nothing is written until all lattices are read."""
    words, characters = ScoringPaths(directory.path, "wer"), ScoringPaths(directory.path, "cer")
    reference = texts.filter_reference(reference)
    with OutputGroup() as output_group:
        if options.stage <= 0:
            hypotheses = _decode_checked(directory, grid, reference, mbr_beam)
            _write_results(output_group, words, grid, reference, hypotheses)
            _write_search_logs(output_group, directory, words, grid, mbr_beam)
        else:
            words.require_scored(grid)
            output_group.write(words.reference, reference)
    _move_old_results(directory)
    if options.stage <= 1:
        yield words, _write_summary(words, grid, options)
    if options.cer and options.stage <= 2:

        def read_characters(path: str) -> bytes:
            return texts.to_characters(load_file(path), repr(path))

        with OutputGroup() as output_group:
            _write_results(
                output_group,
                characters,
                grid,
                read_characters(words.reference),
                lambda cell: read_characters(words.get_hypotheses_path(cell)),
            )
    if options.cer and options.stage <= 3:
        yield characters, _write_summary(characters, grid, options)


def score_in_memory(
    directory: DecodeDir, grid: Grid, reference: bytes, mbr_beam: float | None, *, characters: bool
) -> Scores:
    """Returns the scores of words or of `characters`, and writes no file."""

    def to_scored_units(text: bytes, name: str) -> bytes:
        return texts.to_characters(text, name) if characters else text

    reference = texts.filter_reference(reference)
    scored_reference = to_scored_units(reference, "the reference")
    words = _decode_checked(directory, grid, reference, mbr_beam)
    return score_grid(grid, scored_reference, lambda cell: to_scored_units(words(cell), "the hypotheses"))


def format_best_line(paths: ScoringPaths, scores: Scores) -> str:
    return f"{scores.reports[scores.best].splitlines()[0]} {paths.get_result_path(scores.best)}"


def _decode_checked(
    directory: DecodeDir, grid: Grid, reference: bytes, mbr_beam: float | None
) -> Callable[[Cell], bytes]:
    """Returns the result of `decode_grid`, after comparing its letter case with that of `reference`."""
    hypotheses = texts.decode_grid(directory, grid, mbr_beam)
    check_letter_case(reference, hypotheses(grid.cells[0]))
    return hypotheses


def _write_results(
    output_group: OutputGroup,
    paths: ScoringPaths,
    grid: Grid,
    reference: bytes,
    hypotheses: Callable[[Cell], bytes],
) -> None:
    def write_hypotheses(cell: Cell) -> bytes:
        output_group.write(paths.get_hypotheses_path(cell), text := hypotheses(cell))
        return text

    output_group.write(paths.reference, reference)
    # The first line is the command that gives the same result from the hypotheses.
    heading = format_command_line(
        "compute-wer", ["--text", "--mode=present", f"ark:{paths.reference}", "ark,p:-"]
    )
    for cell, report in score_grid(grid, reference, write_hypotheses).reports.items():
        output_group.write(paths.get_result_path(cell), to_bytes(f"{heading}\n{report}"))


def _write_search_logs(
    output_group: OutputGroup, directory: DecodeDir, paths: ScoringPaths, grid: Grid, mbr_beam: float | None
) -> None:
    """Records an `mbr_beam` that is not the default for `read_scored_rule`, and updates any earlier log."""
    is_default = mbr_beam == texts.resolve_mbr_beam(directory.weights.decoded, mbr=None, beam=None)
    for cell in grid.cells:
        if os.path.exists(path := paths.get_search_log(cell)) or not is_default:
            output_group.write(path, format_search_log(cell, mbr_beam))


def _write_summary(paths: ScoringPaths, grid: Grid, options: ScoringOptions) -> Scores:
    reports = {cell: _read_result(paths.get_result_path(cell)) for cell in grid.cells}
    scores = Scores(
        grid, load_file(paths.reference), lambda cell: load_file(paths.get_hypotheses_path(cell)), reports
    )
    with Output(FilePath(paths.best), atomic=True) as output:
        output.write(to_bytes(f"{format_best_line(paths, scores)}\n"))
    if options.stats:
        write_details(paths, scores, options.speakers)
    return scores


def _read_result(path: str) -> str:
    if not (match := find_rate(path)):
        raise FormatError(f"{path!r} holds no error rate; score again from {format_parameter('stage', 0)}")
    return match[0]


def _move_old_results(directory: DecodeDir) -> None:
    """Moves results such as wer_12, which would compete in `grep WER wer_* | utils/best_wer.sh`."""
    patterns = ("[wc]er_[0-9]", "[wc]er_[0-9][0-9]")
    names = sorted(name for pattern in patterns for name in glob.glob(pattern, root_dir=directory.path))
    if not names:
        return
    candidates = (os.path.join(directory.path, f"{OLD_RESULTS}{index or ''}") for index in itertools.count())
    os.mkdir(destination := next(path for path in candidates if not os.path.lexists(path)))
    for name in names:
        os.rename(os.path.join(directory.path, name), os.path.join(destination, name))
    warn(
        f"moved {', '.join(names)} into {destination!r}, so that older results are not mistaken for the best"
    )
