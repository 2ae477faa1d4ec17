"""Describes the lattices of a decode directory, and encodes the files that hold that description."""

import os
from collections.abc import Mapping
from typing import NamedTuple

from kaldilat.core.symbols import SymbolTable
from kaldilat.formats.alignment_report import REPORT_FILE, encode_report
from kaldilat.formats.symbols import encode_symbol_table
from kaldilat.formats.transition_model import read_transition_model
from kaldilat.formats.word_boundaries import encode_word_boundaries
from kaldilat.hmm.word_boundaries import WordBoundaries
from kaldilat.recipe.decode_dir.directory import DecodeDir
from kaldilat.recipe.decode_dir.weighting import Weighting
from kaldilat.recipe.discovery import find_first_file
from kaldilat.recipe.lang_dir import find_text_lexicon
from kaldilat.recipe.phone_table import PHONES_FILE
from kaldilat.recipe.settings import (
    SETTINGS_FILE,
    encode_settings,
    load_file,
    resolve_path,
)
from kaldilat.tables.digest import compute_file_digest
from kaldilat.tables.inputs import Input, read_file

# `true` if the lattices were decoded with a phrase list or a JSGF grammar.
GRAMMAR_KEY = "grammar"


class DecodeDirMetadata(NamedTuple):
    """The metadata of the lattices. Strings are paths, or empty; a `frame_shift` of 0 is unknown.

    Of `model` only the transition model is kept. `aligned` lattices carry word times, and need no model.
    `lm` is the language model whose costs they hold and `text` their references; these two are not copied.
    `lm_settings` describe the models after rescoring. `ctc` lattices may hold words that `lm` lacks.
    `model_content` and `boundaries` replace the files `model` and `word_boundary`. `forced` lattices are
    forced alignments, and so `aligned`.
    """

    words: SymbolTable
    weighting: Weighting
    frame_shift: float = 0
    model: str = ""
    word_boundary: str = ""
    lexicon: str = ""
    aligned: bool = False
    lm: str = ""
    text: str = ""
    ctc: bool = False
    lm_settings: Mapping[str, str] = {}
    phones: SymbolTable | None = None
    model_content: bytes = b""
    boundaries: WordBoundaries | None = None
    forced: bool = False


def derive_metadata(directory: DecodeDir, weighting: Weighting) -> DecodeDirMetadata:
    """Returns the metadata for a directory that is derived from `directory`."""
    alignment = directory.alignment
    # Word-aligned lattices need the model only for their phones, and one that is merely nearby may not fit.
    keeps_model = not alignment.is_aligned or (directory.settings and alignment.phone_model)
    lang = alignment.lang if keeps_model else None
    return DecodeDirMetadata(
        directory.words.symbols,
        weighting,
        directory.frame_rate.shift,
        *((directory.model.path, lang.word_boundary, lang.lexicon) if lang else ("", "", "")),
        aligned=alignment.is_aligned,
        text=directory.settings.get("text") or find_first_file([directory.path], ["text"]),
        ctc=directory.is_ctc,
        lm_settings={name: value for name, value in directory.settings.items() if name.startswith("ctc-")},
        phones=alignment.phone_table if keeps_model else None,
    )


def encode_metadata(
    metadata: DecodeDirMetadata, run_settings: Mapping[str, str], num_jobs: int
) -> dict[str, bytes]:
    """Returns the content of the files that all jobs have in common, with the settings first."""
    settings = {**run_settings, **metadata.weighting.to_settings()}
    settings["aligned"] = str(metadata.aligned or metadata.forced).lower()
    if metadata.forced:
        settings["forced"] = "true"
    for name, path in (("lm", metadata.lm), ("text", metadata.text)):
        if path:
            settings[name] = resolve_path(path)
    if os.path.isfile(metadata.lm):
        settings["lm-sha256"] = compute_file_digest(metadata.lm)
    if metadata.ctc:
        settings["ctc"] = "true"
    files = {SETTINGS_FILE: encode_settings({**settings, **metadata.lm_settings})}
    files["num_jobs"] = b"%d\n" % num_jobs
    if metadata.forced:
        files[REPORT_FILE] = encode_report([])
    if metadata.model_content or metadata.model:
        files["final.mdl"] = metadata.model_content or _read_transition_model_bytes(metadata.model)
    if metadata.phones:
        files[PHONES_FILE] = encode_symbol_table(metadata.phones)
    if metadata.boundaries:
        files["word_boundary.int"] = encode_word_boundaries(metadata.boundaries)
    elif metadata.word_boundary:
        files["word_boundary.int"] = load_file(metadata.word_boundary)
    elif metadata.lexicon:
        files["align_lexicon.int"] = load_file(metadata.lexicon)
        # Only this file maps the lexicon's ids to a words.txt that was renumbered and then sorted.
        if text_lexicon := find_text_lexicon(metadata.lexicon):
            files["align_lexicon.txt"] = load_file(text_lexicon)
    if metadata.frame_shift:
        files["frame_shift"] = b"%.7g\n" % metadata.frame_shift
    return files


def _read_transition_model_bytes(path: str) -> bytes:
    """Returns the head of a model file, which is a valid model for every program that only aligns."""
    size = read_file(path, lambda source: (read_transition_model(source), source.tell())[1])
    with Input(path) as file:
        return bytes(file.source.read(size))
