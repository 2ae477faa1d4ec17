"""Prevents a tool from replacing a lattice archive, model, table or recording with another kind of file.

A glob that matches one file too many, or an omitted output argument, would otherwise destroy it.
"""

import os
import re
from collections.abc import Iterable

from kaldilat.core.errors import KaldilatError
from kaldilat.formats.codec import BINARY_MARK
from kaldilat.formats.fst_header import FST_MAGIC
from kaldilat.tables.inputs import Input
from kaldilat.tables.overwrite import check_outputs
from kaldilat.tables.specifiers import is_specifier, parse_wspecifier

LATTICES = "a lattice archive"
SYMBOLS = "a symbol table"
TRANSCRIPTS = "a table of transcripts"
EXTERNAL_KINDS = {"slf": "an SLF lattice", "k2": "a k2 lattice"}
OTHER = ""

_IMAGE_MAGICS = (b"\x89PNG", b"%PDF")
_HEADER_SIZE = 4096
_KEY = rb"[^\0- ]+"
_KINDS_BY_HEADER = {
    _KEY + b" " + re.escape(FST_MAGIC): LATTICES,
    _KEY + rb"( ?\r?\n\d+[ \t](\d+[ \t]|\S+,)| \r?\n\r?\n)": LATTICES,
    re.escape(FST_MAGIC): "a graph",
    re.escape(BINARY_MARK) + rb"|<TransitionModel>|<Nnet3>": "a model",
    rb"(?ms).*^\\data\\\s+ngram": "a language model",
    rb"(\s|#.*\n)*(V|VERSION|U|UTTERANCE|N|NODES)=": EXTERNAL_KINDS["slf"],
    rb"k2\.Fsa|FsaVec|0[ \t]\d+[ \t]-?\d+[ \t][-+.e\d \t\[\]]+\r?\n": EXTERNAL_KINDS["k2"],
    rb"<eps>[ \t]+0\s": SYMBOLS,
    _KEY + rb" +(\0B|\[\s)": "a Kaldi archive",
}
_KINDS_BY_NAME = {
    r"lat\.\d+\.gz": LATTICES,
    r"text": TRANSCRIPTS,
    r"(words|phones|tokens)\.txt": SYMBOLS,
    r".*\.scp|word_boundary\.int|align_lexicon\.int|segments|utt2spk|spk2utt": "a Kaldi table",
    r"num_jobs|frame_shift|frame_subsampling_factor|kaldilat\.conf": "a decode directory or model setting",
}


def check_output(output: str, inputs: Iterable[str] = (), *, kind: str = OTHER) -> None:
    """Raises if the wxfilename or wspecifier `output` is among `inputs`, or holds data not of `kind`."""
    check_outputs(inputs, [output])
    path = (parse_wspecifier(output).archive or "") if is_specifier(output) else output
    if (actual := detect_file_kind(path)) not in (OTHER, kind):
        raise KaldilatError(
            f"the output {path!r} is {actual}, and is not replaced; if you forgot the output, add it last, "
            "and otherwise remove that file first"
        )


def detect_file_kind(path: str) -> str:
    """Returns a description of the content of `path`, gzipped or not, or OTHER if it may be replaced."""
    if path == "-" or not os.path.isfile(path):
        return OTHER
    try:
        with Input(os.path.abspath(path)) as file:
            header = file.source.peek(_HEADER_SIZE)
    except KaldilatError:
        header = b""  # a corrupt file is identified by its name
    by_header = (kind for pattern, kind in _KINDS_BY_HEADER.items() if re.match(pattern, header))
    by_name = (kind for name, kind in _KINDS_BY_NAME.items() if re.fullmatch(name, os.path.basename(path)))
    is_binary = b"\0" in header and not header.startswith(_IMAGE_MAGICS)
    default = "a recording or another binary file" if is_binary else OTHER
    return next(by_header, OTHER) or next(by_name, default)
