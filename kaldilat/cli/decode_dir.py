"""The options and arguments that the tools share for reading a decode directory."""

import os
from typing import NamedTuple

from kaldilat.algorithms.scales import Scales
from kaldilat.cli.options import group, option, record
from kaldilat.cli.shared_options import LM_SCALE
from kaldilat.core.errors import KaldilatError
from kaldilat.core.rounding import to_float32
from kaldilat.recipe.decode_dir.archives import list_job_archives
from kaldilat.recipe.decode_dir.context import Overrides
from kaldilat.recipe.decode_dir.directory import DecodeDir
from kaldilat.recipe.decode_dir.weighting import MAX_MAGNITUDE, MAX_WEIGHT
from kaldilat.tables.output_guard import LATTICES, detect_file_kind

DISCOVERY_OPTIONS = group(
    option("lang", "", "The lang or graph directory; by default the graph that was decoded with."),
    option("word-symbol-table", "", "A words.txt, in place of --lang."),
    option("model", "", "The model that gives word times; by default final.mdl, in or above the directory."),
    option("aligned", False, "The lattices are word-aligned already, and need no model."),
    option(
        "frame-shift",
        0.0,
        "Seconds from one frame to the next; 0 takes it from the directory and its model.",
        minimum=0,
        maximum=1e3,
    ),
)
SEGMENTS = option("segments", "", "A data directory's segments file, to give times within whole recordings.")
LMWT = option(
    "lmwt",
    None,
    "The language model weight; by default the one that scored best, or else the decoder's.",
    kind=float,
    minimum=1 / MAX_WEIGHT,
    maximum=MAX_WEIGHT,
)
PENALTY = option(
    "word-ins-penalty",
    None,
    "The cost of each word; by default the one that scored best, or else 0.",
    kind=float,
    minimum=-MAX_MAGNITUDE,
    maximum=MAX_MAGNITUDE,
)


def select_word_table(lang: str, word_symbol_table: str) -> str:
    if lang and word_symbol_table:
        raise KaldilatError("give --lang or --word-symbol-table, not both")
    return lang or word_symbol_table


class ScaleOptions(NamedTuple):
    lmwt: float | None
    acoustic_scale: float | None
    lm_scale: float
    word_ins_penalty: float | None

    def resolve_scales(self, directory: DecodeDir) -> Scales:
        """Defaults to the weighting of `directory`. With an `acoustic_scale`, the penalty defaults to 0."""
        lmwt, acoustic_scale, lm_scale, penalty = self
        if acoustic_scale is None:
            weighting = directory.weights.resolve_weighting(lmwt=lmwt, penalty=penalty)
            return Scales(weighting.acoustic_scale, to_float32(lm_scale), weighting.penalty)
        if lmwt is not None:
            raise KaldilatError("give --acoustic-scale or its reciprocal --lmwt, not both")
        return Scales(to_float32(acoustic_scale), to_float32(lm_scale), penalty or 0)


# `overrides` also takes a command's --segments, --word-boundary and --lexicon.
OVERRIDES = group(DISCOVERY_OPTIONS, record("words", select_word_table), record("overrides", Overrides))
SCALE_OPTIONS = group(
    LMWT,
    option("acoustic-scale", None, "Weight of the acoustic costs, in place of --lmwt.", kind=float),
    LM_SCALE,
    PENALTY,
    record("scale_options", ScaleOptions),
)


def split_output(inputs: tuple[str, ...], last: str) -> tuple[tuple[str, ...], str]:
    """Returns the inputs and the output. `last` is an input if a pattern such as `lat.*.gz` matched it."""
    if os.path.isdir(inputs[-1]):
        is_input = (
            os.path.isdir(last) and bool(list_job_archives(last)) and not os.path.samefile(inputs[-1], last)
        )
    else:
        is_input = detect_file_kind(inputs[-1]) == detect_file_kind(last) == LATTICES
    return ((*inputs, last), "") if is_input else (inputs, last)
