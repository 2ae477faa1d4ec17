"""Decodes a directory of emissions with pyctcdecode or flashlight-text, and prints `key words` lines.

This script runs in the peers' own environment, since pyctcdecode needs numpy 1. Its last line on standard
error is the CPU seconds of decoding alone.
"""

import argparse
import gzip
import itertools
import json
import sys
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

Decode = Callable[[NDArray[np.float32]], str]

BLANK, DELIMITER = "<pad>", "|"


def build_pyctcdecode(
    tokens: list[str], lm: str, weight: float = 0.5, bonus: float = 1.5, unknown: float = -10
) -> Decode:
    """The defaults are pyctcdecode's own."""
    from pyctcdecode import build_ctcdecoder

    decoder = build_ctcdecoder(
        tokens, lm, read_unigrams(lm), alpha=weight, beta=bonus, unk_score_offset=unknown
    )
    return decoder.decode


def build_flashlight(
    tokens: list[str], lm: str, weight: float, bonus: float, hypotheses: int, beam: float = 25
) -> Decode:
    """Builds the look-ahead lexicon decoder as torchaudio does. `weight` scales base-10 logarithms."""
    from flashlight.lib.text import decoder as fl
    from flashlight.lib.text.decoder.kenlm import KenLM
    from flashlight.lib.text.dictionary import Dictionary

    columns = {token: column for column, token in enumerate(tokens)}
    words = [word for word in read_unigrams(lm) if set(word) <= columns.keys()]
    model = KenLM(lm, Dictionary([*words, "<unk>"]))
    tree = fl.Trie(len(tokens), columns[DELIMITER])
    start = model.start(False)
    for word_id, word in enumerate(words):
        tree.insert([columns[letter] for letter in word + DELIMITER], word_id, model.score(start, word_id)[1])
    tree.smear(fl.SmearingMode.MAX)
    options = fl.LexiconDecoderOptions(
        beam_size=hypotheses,
        beam_size_token=len(tokens),
        beam_threshold=beam,
        lm_weight=weight,
        word_score=bonus,
        unk_score=-np.inf,
        sil_score=0,
        log_add=False,
        criterion_type=fl.CriterionType.CTC,
    )
    decoder = fl.LexiconDecoder(
        options, tree, model, columns[DELIMITER], columns[BLANK], len(words), [], False
    )

    def decode(logits: NDArray[np.float32]) -> str:
        best = decoder.decode(logits.ctypes.data, *logits.shape)[0]
        return " ".join(words[word_id] for word_id in best.words if word_id >= 0)

    return decode


def read_unigrams(lm: str) -> list[str]:
    with (gzip.open if lm.endswith(".gz") else open)(lm, "rt") as file:
        section = itertools.dropwhile(lambda line: not line.startswith("\\1-grams"), file)
        lines = itertools.takewhile(
            lambda line: not line.startswith("\\"), itertools.islice(section, 1, None)
        )
        return [line.split()[1] for line in lines if line.strip()]


def main() -> None:
    peers: dict[str, Callable[..., Decode]] = {
        "pyctcdecode": build_pyctcdecode,
        "flashlight": build_flashlight,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("peer", choices=peers)
    parser.add_argument("data", type=Path, help="a directory with vocab.json and emissions/*.npy")
    parser.add_argument("lm", help="an ARPA file in lower case")
    parser.add_argument("settings", type=json.loads, help="the peer's arguments, as a JSON object")
    arguments = parser.parse_args()
    columns = json.loads((arguments.data / "vocab.json").read_text())
    tokens = [token.lower() for token in sorted(columns, key=columns.get)]
    decode = peers[arguments.peer](tokens, arguments.lm, **arguments.settings)
    started = time.process_time()
    for path in sorted((arguments.data / "emissions").glob("*.npy")):
        print(path.stem, decode(np.load(path).astype(np.float32)))
    print(time.process_time() - started, file=sys.stderr)


if __name__ == "__main__":
    main()
