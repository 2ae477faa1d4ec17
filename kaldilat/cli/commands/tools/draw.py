import os

from kaldilat.cli.command import kaldi_command
from kaldilat.cli.decode_dir import OVERRIDES, SCALE_OPTIONS, ScaleOptions, split_output
from kaldilat.cli.options import arguments, option
from kaldilat.cli.run import Run
from kaldilat.core.errors import KaldilatError
from kaldilat.core.lattice import Lattice
from kaldilat.pipelines.selection import select_utterance
from kaldilat.recipe.decode_dir.alignment import MAX_EXPAND
from kaldilat.recipe.decode_dir.context import Overrides
from kaldilat.recipe.decode_dir.directory import DecodeDir
from kaldilat.runtime.hooks import expect_children
from kaldilat.runtime.reporter import warn
from kaldilat.tables.output_guard import check_output
from kaldilat.tables.outputs import Output
from kaldilat.visualization.dot import MAX_ARCS, MIN_POSTERIOR, to_dot
from kaldilat.visualization.graphviz import IMAGE_FORMATS, render_dot

_FORMATS = ("dot", *IMAGE_FORMATS)


@kaldi_command(example="--utterance=spk1-utt7 exp/tri/decode lattice.svg", threads=False, is_tool=True)
@option("utterance", "", "The utterance to draw; by default the first.")
@option("format", "", "The format; by default the output's extension, or dot.", choices=("", *_FORMATS))
@SCALE_OPTIONS
@option("max-arcs", MAX_ARCS, "Arcs to draw besides the best path.", minimum=0, maximum=1000)
@option("min-posterior", MIN_POSTERIOR, "Draw less likely arcs only to connect others.", minimum=0, maximum=1)
@option("merge", True, "Merge states with equal times, and sum the arcs that share a word and both times.")
@option("align", True, "Word-align the lattice, if the model and lang files are found.")
@OVERRIDES
@arguments("lattices... [picture]")
def command(
    run: Run,
    utterance: str,
    format: str,
    scale_options: ScaleOptions,
    max_arcs: int,
    min_posterior: float,
    merge: bool,
    align: bool,
    overrides: Overrides,
    lattices: tuple[str, ...],
    picture: str,
) -> int:
    """Draw one utterance's best path and its most likely alternatives, with words, times and posteriors.

    The lattices are archives, a decode directory or an rspecifier. SVG, PNG and PDF need Graphviz.
    """
    lattices, picture = split_output(lattices, picture)
    format = format or _infer_format(picture)
    directory = DecodeDir(lattices, overrides, run)
    symbols = directory.words.try_read_symbols()
    scales = scale_options.resolve_scales(directory)
    alignment = directory.alignment
    can_align = (
        align and symbols and (directory.is_ctc or (not alignment.is_aligned and alignment.can_align()))
    )
    aligner = alignment.create_aligner(max_expand=MAX_EXPAND) if can_align else None
    if not directory.frame_rate.shift:
        warn("times are in frames, since the frame shift is unknown; give --frame-shift")
    check_output(picture, directory.files)

    def render_lattice(key: str, lattice: Lattice) -> str:
        if aligner:
            lattice, warning = aligner(lattice)
            if warning:
                warn(f"utterance {key} has approximate times: {warning}")
        return to_dot(
            lattice,
            symbols,
            acoustic_scale=scales.acoustic,
            lm_scale=scales.lm,
            word_penalty=scales.word_penalty,
            max_arcs=max_arcs,
            min_posterior=min_posterior,
            merge=merge,
            frame_shift=directory.frame_rate.shift,
            title=key,
        )

    entries = select_utterance(directory.read_lattices(unique=False), utterance)
    for _, dot in directory.map_utterances(entries, render_lattice):
        expect_children()
        image = dot.encode() if format == "dot" else render_dot(dot, format)
        with Output(picture, atomic=True) as output:
            output.write(image)
        return 0
    raise KaldilatError(f"{lattices[0]!r} holds no lattices")


def _infer_format(wxfilename: str) -> str:
    extension = "" if wxfilename.startswith("|") else os.path.splitext(wxfilename)[1][1:].lower()
    if extension not in ("", "gv", *_FORMATS):
        raise KaldilatError(f"{wxfilename!r} must end in one of {', '.join(_FORMATS)}; or give --format")
    return extension if extension in _FORMATS else "dot"
