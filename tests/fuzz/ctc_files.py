"""Targets for the files of a CTC model: tokens, lexicon, hotwords and saved scores."""

import io
import json
import tempfile
from pathlib import Path

import numpy as np

from kaldilat.core.symbols import SymbolTable
from kaldilat.ctc.graph import WordCosts, build_graph
from kaldilat.ctc.options import CtcOptions
from kaldilat.ctc.tokens import Tokens
from kaldilat.formats.hotwords import read_hotwords
from kaldilat.formats.pronunciations import read_pronunciations
from kaldilat.formats.tokens import read_token_names
from kaldilat.pipelines.recognize.ctc_decoder import CtcDecoder
from kaldilat.pipelines.recognize.emissions import find_emissions
from kaldilat.pipelines.recognize.speech_model import SearchOptions
from kaldilat.recipe.decode_dir.ctc_metadata import BLANK_KEY, TOKENS_KEY, parse_tokens
from kaldilat.runtime.reporter import WarningCollector
from tests.support.ctc import make_emissions
from tests.support.lattices import make_source

NAMES = ["<pad>", "|", "a", "b"]
TOKENS = Tokens(NAMES)
SUBWORDS = ["<blk>", "<unk>", "▁a", "b", "▁", "<0xC3>", "ab"]
SCORES = make_emissions(NAMES, "_ a a/b _ a | b")


def decode_scores(tokens, scores):
    decoder = CtcDecoder(tokens, CtcOptions(), SearchOptions())
    with WarningCollector():
        return decoder.assign_oov_ids(decoder.decode(scores))


def decode_noise(tokens):
    return decode_scores(tokens, np.random.default_rng(0).normal(0, 5, (6, len(tokens))))


def build_test_graph(lexicon=None, hotwords=()):
    return build_graph(
        TOKENS, "", None, SymbolTable({"<eps>": 0}), lexicon, list(hotwords), WordCosts(word=0, unknown=0)
    )


def encode_npy(array):
    np.save(file := io.BytesIO(), array)
    return file.getvalue()


def read_npy(data):
    with tempfile.TemporaryDirectory() as directory:
        Path(directory, "a.npy").write_bytes(data)
        ((_, read),) = find_emissions([directory])
        return np.array(read())


CTC_TARGETS = {
    "ctc-tokens": (
        [
            json.dumps({name: column for column, name in enumerate(NAMES)}).encode(),
            json.dumps({"model": {"vocab": [[name, -1] for name in SUBWORDS]}}).encode(),
            "".join(f"{name} {column}\n" for column, name in enumerate([*SUBWORDS, "#0"])).encode(),
            b"[PAD]\na\n##b\nc@@\n",
            b"# Labels.\n \na\n\\#\n.\n",
            b"| 900\nE 50\nT 7 #fairseq:overwrite\n",
            "<blk>\n\n北\n京\n。\na\n".encode(),
            "<blk> 0\n▁ƌĭĺ 1\nƋ 2\nş 3\n▁ 4\n, 5\n".encode(),
        ],
        lambda data: Tokens(read_token_names(make_source(data))),
        [decode_noise],
    ),
    "ctc-lexicon": (
        [b"ab a b |\nAB(2) 0.5 a a\n<unk> b # noise\n"],
        lambda data: read_pronunciations(make_source(data), {"|": 1, "a": 2, "b": 3}),
        [lambda lexicon: build_test_graph(lexicon=lexicon)],
    ),
    "ctc-hotwords": (
        [b"ab\n# b\nAB ba :2.5\nb\t3\n", "ab:2,b:3\n'a b': 100\n▁a b\n".encode()],
        lambda data: read_hotwords(make_source(data)),
        [lambda hotwords: build_test_graph(hotwords=hotwords)],
    ),
    "ctc-metadata": (
        [json.dumps(NAMES).encode()],
        lambda data: parse_tokens({TOKENS_KEY: data.decode(errors="surrogateescape"), BLANK_KEY: "0"}),
        [decode_noise],
    ),
    "ctc-scores": (
        [encode_npy(SCORES), encode_npy(SCORES[None].astype(np.float16))],
        read_npy,
        [lambda scores: decode_scores(TOKENS, scores)],
    ),
}
