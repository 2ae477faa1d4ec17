"""Chooses between the best path and MBR, so that scoring and transcription select the same words."""

import os
import re

from kaldilat.core.text import to_bytes, to_text
from kaldilat.pipelines.score import texts
from kaldilat.pipelines.score.grid import Cell, ScoringPaths
from kaldilat.pipelines.transcribe.transcription import Transcriber
from kaldilat.recipe.decode_dir.directory import DecodeDir
from kaldilat.recipe.decode_dir.weighting import Weighting
from kaldilat.recipe.settings import load_file


def create_transcriber(
    directory: DecodeDir,
    weighting: Weighting,
    scored_rule: Weighting | None,
    *,
    mbr: bool | None,
    beam: float | None,
    only: str,
) -> Transcriber:
    """Returns a transcriber that selects the words as `kaldilat score` does with the same `mbr` and `beam`.

    Either defaults to its value in `scored_rule`, or if that is None to the decoder's.
    """
    mbr_beam = texts.resolve_mbr_beam(scored_rule or directory.weights.decoded, mbr=mbr, beam=beam)
    confidence_beam = weighting.beam if beam is None else beam
    return Transcriber(directory, apply_mbr_beam(weighting, mbr_beam), only, confidence_beam)


def apply_mbr_beam(weighting: Weighting, mbr_beam: float | None) -> Weighting:
    """Returns `weighting` set to MBR within `mbr_beam`, or to the best path if that is None."""
    return weighting.with_overrides(beam=mbr_beam)._replace(mbr=mbr_beam is not None)


def format_search_log(cell: Cell, mbr_beam: float | None) -> bytes:
    """Returns the pipeline that gives the hypotheses of `cell`, as the stock scorer logs its own."""
    programs = [
        f"lattice-scale --inv-acoustic-scale={cell.weight}",
        f"lattice-add-penalty --word-ins-penalty={cell.penalty}",
        "lattice-best-path"
        if mbr_beam is None
        else f"lattice-prune --beam={mbr_beam:.9g} | lattice-mbr-decode",
    ]
    return to_bytes(f"# {' | '.join(programs)}\n")


def read_scored_rule(directory: DecodeDir) -> Weighting:
    """Returns the decoder's weighting, with the `mbr` and `beam` that the best cell's log shows, if any."""
    decoded, paths = directory.weights.decoded, ScoringPaths(directory.path, "wer")
    cell = re.search(r"wer_([\d.]+)_([-+.\deE]+)\s*\Z", _read_optional_text(paths.best))
    log = _read_optional_text(paths.get_search_log(Cell(*cell.groups()))) if cell else ""
    if pruning := re.search(r"lattice-prune --beam=(\d+\.?\d*(?:e[-+]\d+)?|inf) .*lattice-mbr-decode", log):
        return apply_mbr_beam(decoded, float(pruning[1]))
    return apply_mbr_beam(decoded, None) if "lattice-best-path" in log else decoded


def _read_optional_text(path: str) -> str:
    return to_text(load_file(path)) if os.path.isfile(path) else ""
