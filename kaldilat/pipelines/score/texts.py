"""Prepares references and hypotheses for scoring, with the recipe's filters and character tokenizer."""

import functools
import os
import re
from collections.abc import Callable, Iterable
lazy import subprocess

from kaldilat.algorithms.scoring.sweep import sweep_weights
from kaldilat.core.convert import to_compact
from kaldilat.core.errors import KaldilatError
from kaldilat.core.lattice import Lattice
from kaldilat.core.text import to_bytes
from kaldilat.formats.lines import split_words
from kaldilat.formats.source import BYTE_ORDER_MARK
from kaldilat.pipelines.score.grid import STOCK_MBR_BEAM, Cell, Grid
from kaldilat.pipelines.score.reading import read_transcript_lines
from kaldilat.pipelines.transcribe.transcription import check_empty_transcript
from kaldilat.recipe.decode_dir.directory import DecodeDir
from kaldilat.recipe.decode_dir.weighting import Weighting
from kaldilat.runtime.hooks import expect_children

# Mirrors steps/scoring/score_kaldi_cer.sh, so that error rates equal Kaldi's. Unlike `is_marker`, it matches
# anywhere in a word, and does not match {breath} or ++UM++.
_UNSPLIT_WORD = re.compile(r"\[.*\]|<.*>|!SIL")


def find_reference(directory: DecodeDir, location: str) -> str:
    """Returns the references at `location`, a file or data directory, or else those of `directory`."""
    if location:
        return f"{location}/text" if os.path.isdir(location) else location
    if not os.path.isfile(path := directory.settings.get("text") or os.path.join(directory.path, "text")):
        raise KaldilatError(f"there is no {path!r}; name the references before the decode directory")
    return path


def resolve_mbr_beam(decoded: Weighting, *, mbr: bool | None, beam: float | None) -> float | None:
    """Returns the MBR beam, or None for best paths. Defaults are the decoder's, or the stock script's."""
    rule = (decoded if decoded.mbr else Weighting(beam=STOCK_MBR_BEAM)).with_overrides(beam=beam)
    return rule.mbr_beam if mbr is None else rule.beam if mbr else None


def read_reference(rxfilename: str) -> bytes:
    """Returns the validated lines of `rxfilename`, which is read only once, since it may be a pipe."""
    return read_transcript_lines(rxfilename).replace(BYTE_ORDER_MARK, b"").replace(b"\r\n", b"\n")


def get_reference_file(rxfilename: str) -> str:
    """Returns a path at which a later run can read the references again, or "" if they came from a pipe."""
    if rxfilename == "-" or not os.path.isfile(rxfilename):
        return ""
    return os.path.realpath(rxfilename) if rxfilename.startswith(("/dev/", "/proc/")) else rxfilename


def filter_reference(text: bytes) -> bytes:
    return _apply_filter(text, "wer_ref_filter", "wer_output_filter")


def decode_grid(directory: DecodeDir, grid: Grid, beam: float | None) -> Callable[[Cell], bytes]:
    """Reads every lattice once, and returns a function that gives a cell's filtered hypotheses.

    With a `beam` they are those of minimum Bayes risk.
    """
    directory.load_words_and_segments()
    return collect_hypotheses(
        directory,
        grid,
        directory.map_utterances(directory.read_lattices(), create_cell_decoder(directory, grid, beam)),
    )


def create_cell_decoder(
    directory: DecodeDir, grid: Grid, beam: float | None
) -> Callable[[str, Lattice], list[bytes]]:
    """Returns a function from an utterance's key and lattice to its words in each cell."""
    scales = [Weighting(float(weight)).acoustic_scale for weight in grid.weights]
    penalties = [float(penalty) for penalty in grid.penalties]

    def decode_utterance(key: str, lattice: Lattice) -> list[bytes]:
        hypotheses = sweep_weights(to_compact(lattice), scales, penalties, mbr_beam=beam)
        if not any(hypotheses):
            check_empty_transcript(key, lattice, mbr=beam is not None)
        # Most cells agree, so they share one text in memory.
        text_by_words = {
            words: to_bytes(" ".join([*directory.words.spell_ids(words), ""]))
            for words in dict.fromkeys(hypotheses)
        }
        return [text_by_words[words] for words in hypotheses]

    return decode_utterance


def collect_hypotheses(
    directory: DecodeDir, grid: Grid, entries: Iterable[tuple[str, list[bytes]]]
) -> Callable[[Cell], bytes]:
    """Returns a function from a cell to its hypotheses. `entries` come from `create_cell_decoder`."""
    # The stock script has the order of the shell's lat.*.gz, in which job 10 comes before job 2.
    decoded = sorted(entries, key=lambda entry: directory.archives.get_name(entry[0]))
    utterances = [
        (to_bytes(key), _join_segments(segments))
        for key, segments in directory.segmentation.group_by_parent(decoded)
    ]
    if not utterances:
        raise KaldilatError(f"no lattice in {directory.path!r} has a complete path")
    index_by_cell = {cell: index for index, cell in enumerate(grid.cells)}

    def get_hypotheses(cell: Cell) -> bytes:
        index = index_by_cell[cell]
        text = b"".join([b"%s %s\n" % (key, cells[index]) for key, cells in utterances])
        return _apply_filter(text, "wer_hyp_filter", "wer_output_filter")

    return get_hypotheses


def to_characters(text: bytes, name: str) -> bytes:
    if _find_filter("character_tokenizer"):
        return _apply_filter(text, "character_tokenizer")
    try:
        return split_characters(text)
    except UnicodeDecodeError as error:
        line = text.count(b"\n", 0, error.start) + 1
        raise KaldilatError(
            f"{name}: line {line} is not UTF-8; other encodings need a local/character_tokenizer"
        ) from None


def split_characters(text: bytes) -> bytes:
    """Spaces out all but each line's key and markers such as `<unk>`, `[noise]` and `!SIL`."""
    lines = text.decode().removesuffix("\n").split("\n") if text else []
    rows = map(str.split, lines)
    return "".join([" ".join([*row[:1], *map(_split_word, row[1:])]) + "\n" for row in rows]).encode()


def split_transcripts(text: bytes) -> dict[str, list[str]]:
    return {fields[0]: fields[1:] for fields in map(split_words, text.split(b"\n")) if fields}


def _join_segments(segments: list[list[bytes]]) -> list[bytes]:
    return segments[0] if len(segments) == 1 else [b"".join(cell) for cell in zip(*segments, strict=True)]


@functools.cache
def _split_word(word: str) -> str:
    return word if _UNSPLIT_WORD.search(word) else " ".join(word)


def _find_filter(*names: str) -> str:
    return next((f"local/{name}" for name in names if os.access(f"local/{name}", os.X_OK)), "")


def _apply_filter(text: bytes, *names: str) -> bytes:
    """Passes the text through the first of the recipe's programs that exists."""
    if not (program := _find_filter(*names)):
        return text
    # The shell also runs scripts that have no #! line.
    expect_children()
    process = subprocess.run(program, shell=True, input=text, stdout=subprocess.PIPE, check=False)
    if process.returncode:
        raise KaldilatError(f"the filter {program!r} failed with status {process.returncode}")
    return process.stdout
