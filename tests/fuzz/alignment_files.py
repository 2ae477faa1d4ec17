"""Targets for the inputs and the report of forced alignment."""

import json
import tempfile

import kaldilat
from kaldilat.formats.alignment_report import encode_report, read_report
from kaldilat.formats.dictionary import read_dictionary
from kaldilat.formats.textgrid_reader import read_textgrid
from kaldilat.formats.transcript_files import read_keyed_transcripts, read_transcript
from kaldilat.recipe.mfa_model import is_mfa_model, read_mfa_model
from tests.support.ctc import LETTERS, make_spaced_emissions
from tests.support.lattices import make_source
from tests.support.mfa import VERSION_1_YAML, VERSION_3_METADATA, encode_zip, make_model_files
from tests.support.textgrids import LONG_TEXTGRID, SHORT_TEXTGRID

MODEL_FILES = make_model_files(4, 39, VERSION_3_METADATA)
DICTIONARY = ";;; a\nab\t0.99\t0.2\t1.5\t0.8\ta b\nab(2) b # c\nç 1.0 ç a\nb b\n"


def read_archive(data):
    with tempfile.NamedTemporaryFile() as file:
        file.write(data)
        file.flush()
        is_mfa_model(file.name)
        return read_mfa_model(file.name)


def align_text(text):
    aligner = kaldilat.ForcedAligner(LETTERS, frame_shift=0.02)
    return aligner.align(make_spaced_emissions(LETTERS, "t h e c a t"), text)


ALIGNMENT_TARGETS = {
    "mfa-archive": (
        [encode_zip(MODEL_FILES | {"notes": bytes(range(256)) * 8}, compression=method) for method in (0, 8)],
        read_archive,
        [repr],
    ),
    "mfa-metadata": (
        [json.dumps(VERSION_3_METADATA).encode(), VERSION_1_YAML.encode()],
        lambda data: read_archive(encode_zip(MODEL_FILES | {"meta.json": data})),
        [repr],
    ),
    "dictionary": (
        [DICTIONARY.encode(), DICTIONARY.encode("utf-16")],
        lambda data: read_dictionary(make_source(data), {"a": 1, "b": 2, "ç": 3}),
        [list],
    ),
    "transcript": (
        ["— The cat, [a b] sees « 3 » lions…\n猫 it's\n".encode(), "the cat".encode("utf-16")],
        lambda data: read_transcript(make_source(data)),
        [align_text],
    ),
    "keyed-transcripts": (
        [b"a the cat\nb\n"],
        lambda data: read_keyed_transcripts(make_source(data)),
        [repr],
    ),
    "textgrid": (
        [LONG_TEXTGRID.encode(), SHORT_TEXTGRID.encode(), SHORT_TEXTGRID.encode("utf-16")],
        lambda data: read_textgrid(make_source(data)),
        [repr],
    ),
    "alignment-report": (
        [encode_report([("u", 0.5, "unspoken", 1, 1, 'a "b"'), ("v", 1, "untranscribed", 0, 2.5, "")])],
        lambda data: read_report(make_source(data)),
        [encode_report],
    ),
}
