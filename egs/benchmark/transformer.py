"""Compares lattice rescoring by a transformer with exact 100-best rescoring, in WER and CPU time.

    python -m egs.benchmark.transformer DATA/books --first 3 --every 8
    python -m egs.benchmark.transformer DATA/books --ctc DECODE_DIR DATA/ctc/text

`books` holds lat.ark, words.txt, text, G.fst and G_big.carpa; its lattices get the 4-gram first. DECODE_DIR
comes from `kaldilat decode` with the model big.arpa.gz. Torch has one thread, and loading is not timed.
"""

import argparse
import itertools
import time
from pathlib import Path

import torch
import transformers

import kaldilat
from egs.benchmark.results import SAVE_HELP, ResultTable, get_data_name
from kaldilat.neural_lm.options import NeuralSearchOptions
from kaldilat.neural_lm.text import TextStyle

DEFAULTS = NeuralSearchOptions()
BOOKS_SCALE = 0.0714
BATCH_SIZE = 50
HEADER = "| Method | WER | Oracle WER | Tokens | CPU s |\n|---|--:|--:|--:|--:|"


class CountingTransformer(kaldilat.Transformer):
    tokens = 0

    def predict(self, prefixes, candidates):
        self.tokens += len(set(prefixes))
        return super().predict(prefixes, candidates)


class PaddedBatches:
    """Scores complete sentences with the same text, for `rescore_nbest`."""

    def __init__(self, name, symbols):
        self.tokenizer = transformers.AutoTokenizer.from_pretrained(name)
        self.network = transformers.AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32)
        self.style = TextStyle(symbols)
        self.tokens = 0

    @torch.inference_mode()
    def __call__(self, sentences):
        rows = [torch.tensor(self.encode(sentence)) for sentence in sentences]
        padded = torch.nn.utils.rnn.pad_sequence(rows, batch_first=True)
        self.tokens += padded[:, :-1].numel()
        logits = self.network(input_ids=padded[:, :-1], use_cache=False).logits
        return [
            -torch.nn.functional.cross_entropy(scores[: len(row) - 1], row[1:], reduction="sum").item()
            for scores, row in zip(logits, rows, strict=True)
        ]

    def encode(self, sentence):
        text = ""
        for word in sentence.split():
            text += self.style.format_word(word, is_first=not text)
        tokens = self.tokenizer.encode(text + self.style.full_stop, add_special_tokens=False)
        return [self.tokenizer.bos_token_id, *tokens]


class WerTable(ResultTable):
    def __init__(self, name, lattices, references, scale):
        self.references = {key: references[key] for key, _ in lattices}
        self.scale = scale
        words = sum(map(len, self.references.values()))
        print(f"{len(lattices)} utterances, {words} words\n")
        super().__init__(name, HEADER)

    def add_lattices(self, method, lattices, tokens=0, seconds=0):
        best = {key: lattice.best_path(acoustic_scale=self.scale).text for key, lattice in lattices}
        errors = sum(lattice.oracle(self.references[key]).errors for key, lattice in lattices)
        self.add_hypotheses(method, best, errors, tokens, seconds)

    def add_lists(self, method, lists, tokens, seconds):
        errors = sum(
            min(kaldilat.error_rate({key: self.references[key]}, {key: path.text}).errors for path in paths)
            for key, paths in lists
        )
        self.add_hypotheses(method, {key: paths[0].text for key, paths in lists}, errors, tokens, seconds)

    def add_hypotheses(self, method, best, oracle_errors, tokens, seconds):
        words = sum(map(len, self.references.values()))
        wer, oracle = (
            100 * kaldilat.error_rate(self.references, best).errors / words,
            100 * oracle_errors / words,
        )
        self.add_row([method, f"{wer:.2f}", f"{oracle:.2f}", f"{tokens:,}", f"{seconds:.1f}"])


def measure_results(results, model):
    """Returns `results` as a list, with the tokens and the CPU time that they took."""
    model.tokens, start = 0, time.process_time()
    return list(results), model.tokens, time.process_time() - start


def read_books_lattices(books, slice_arguments):
    small, big = (kaldilat.LanguageModel(books / name) for name in ("G.fst", "G_big.carpa"))
    with kaldilat.read_lattices(books / "lat.ark", symbols=books / "words.txt") as reader:
        entries = itertools.islice(reader, *slice_arguments)
        return [(key, lattice.rescore(small, weight=-1).rescore(big)) for key, lattice in entries], big


def read_ctc_lattices(books, path, slice_arguments):
    lattices = list(itertools.islice(kaldilat.DecodeDir(path).lattices(), *slice_arguments))
    return lattices, kaldilat.LanguageModel(books / "big.arpa.gz", symbols=lattices[0][1].symbols)


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("books", type=Path)
    parser.add_argument(
        "--ctc", nargs=2, metavar=("DECODE_DIR", "TEXT"), help="rescore these lattices instead"
    )
    parser.add_argument("--model", default="openai-community/gpt2")
    parser.add_argument("--weight", type=float, default=DEFAULTS.lm_scale)
    parser.add_argument("--first", type=int, default=0, help="the index of the first utterance")
    parser.add_argument("--every", type=int, default=1, help="take one utterance in this many")
    parser.add_argument("--n-best", type=int, default=100, help="the length of the lists; 0 leaves them out")
    default = f"{DEFAULTS.beam:g}:{DEFAULTS.max_hypotheses}"
    parser.add_argument("--beams", nargs="*", default=[default, "3:4", "9:24"], metavar="BEAM:MAX_HYPOTHESES")
    parser.add_argument("--save", action="store_true", help=SAVE_HELP)
    options = parser.parse_args()
    torch.set_num_threads(1)

    slice_arguments = (options.first, None, options.every)
    if options.ctc:
        lattices, old_lm = read_ctc_lattices(options.books, options.ctc[0], slice_arguments)
        text, scale = Path(options.ctc[1]), lattices[0][1].acoustic_scale
    else:
        lattices, old_lm = read_books_lattices(options.books, slice_arguments)
        text, scale = options.books / "text", BOOKS_SCALE
    references = {key: words for key, *words in map(str.split, text.read_text().splitlines())}
    # Each setting that changes every row gives another table.
    settings = [
        f"{name}={getattr(options, name)}"
        for name in ("first", "every", "model", "weight")
        if getattr(options, name) != parser.get_default(name)
    ]
    table = WerTable(
        " ".join(["transformer", get_data_name(text.parent), *settings]), lattices, references, scale
    )
    table.add_lattices("4-gram", lattices)
    shared = {"old_lm": old_lm, "weight": options.weight, "acoustic_scale": scale}

    model = CountingTransformer(options.model)
    for setting in options.beams:
        beam, max_hypotheses = setting.split(":")
        results = kaldilat.rescore_neural(
            lattices, model, beam=float(beam), max_hypotheses=int(max_hypotheses), **shared
        )
        label = f"Lattice, beam {beam}, {max_hypotheses} hypotheses" + " (the default)" * (setting == default)
        table.add_lattices(label, *measure_results(results, model))
    if options.n_best:
        scorer = PaddedBatches(options.model, lattices[0][1].symbols)
        results = kaldilat.rescore_nbest(lattices, scorer, n=options.n_best, batch_size=BATCH_SIZE, **shared)
        table.add_lists(f"Exact {options.n_best}-best", *measure_results(results, scorer))
    if options.save:
        is_partial = any(getattr(options, name) != parser.get_default(name) for name in ("beams", "n_best"))
        table.save(is_partial=is_partial)


if __name__ == "__main__":
    main()
