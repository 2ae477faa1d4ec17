"""Small CTC score matrices and ARPA models, and the enumeration of every alignment."""

import itertools
import math

import numpy as np

LETTERS = ["<pad>", "|", *"abcdehilnorstw'"]


def make_emissions(tokens, frames, margin=8.0):
    """`frames` has a token for each frame, or `_` for the first. In `a/b`, `b` is half a nat behind."""
    scores = np.zeros((len(frames.split()), len(tokens)), np.float32)
    for frame, choices in enumerate(frames.split()):
        for rank, token in enumerate(choices.split("/") if "</" not in choices else [choices]):
            scores[frame, 0 if token == "_" else tokens.index(token)] = margin - rank / 2
    return scores


def make_spaced_emissions(tokens, sequence):
    """Like `make_emissions`, with two blank frames after each token, and a margin that no boost overcomes."""
    return make_emissions(tokens, " ".join(f"{token} _ _" for token in sequence.split()), margin=12.0)


def log_softmax(scores):
    return scores - np.log(np.exp(scores).sum(axis=1, keepdims=True))


def format_arpa(unigrams, bigrams=None, backoff=0.0):
    """Returns the text of an ARPA model, from costs in nats."""

    def format_ngrams(ngrams, suffix=""):
        return "".join(f"{-cost / math.log(10)}\t{words}{suffix}\n" for words, cost in ngrams.items())

    unigrams = {"<s>": 99, "</s>": 1} | unigrams
    if not bigrams:
        return f"\\data\\\nngram 1={len(unigrams)}\n\n\\1-grams:\n{format_ngrams(unigrams)}\n\\end\\\n"
    unigram_lines = format_ngrams(unigrams, f"\t{-backoff / math.log(10)}")
    header = f"\\data\\\nngram 1={len(unigrams)}\nngram 2={len(bigrams)}\n\n"
    return f"{header}\\1-grams:\n{unigram_lines}\n\\2-grams:\n{format_ngrams(bigrams)}\n\\end\\\n"


def enumerate_alignments(log_probs, blank=0):
    """Yields each alignment's columns, tokens and acoustic cost."""
    num_frames, num_columns = log_probs.shape
    rows = log_probs.tolist()
    for columns in itertools.product(range(num_columns), repeat=num_frames):
        tokens = tuple(column for column, _ in itertools.groupby(columns) if column != blank)
        yield columns, tokens, -sum(row[column] for row, column in zip(rows, columns, strict=True))
