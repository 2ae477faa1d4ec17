"""Compares the held-out perplexity of the n-gram estimator with that of KenLM's lmplz."""

import math
import subprocess
import tempfile
from pathlib import Path

import click

from egs.benchmark.results import ResultTable, save_option
from kaldilat.formats.arpa import read_ngrams_with_words
from kaldilat.lm.kneser_ney import estimate_ngrams
from kaldilat.lm.ngram_trie import NgramTrie
from kaldilat.pipelines.sentences import TextNormalizer
from kaldilat.tables.inputs import read_file

HEADER = "| Training words | Order | Perplexity, KenLM | ours | Difference, % |\n|--:|--:|--:|--:|--:|"
MAX_DIFFERENCE_PERCENT = 3
FILE = click.Path(exists=True, dir_okay=False, resolve_path=True, path_type=Path)


def compute_perplexity(model: NgramTrie, sentences: list[list[str]], ids: dict[str, int]) -> float:
    """Leaves out the words that the training text lacks, and counts each sentence's end."""
    costs = [
        cost
        for sentence in sentences
        for cost in model.compute_costs([ids.get(word, 0) for word in ["<s>", *sentence, "</s>"]])[1:]
        if cost != math.inf
    ]
    return math.exp(sum(costs) / len(costs))


def compare_models(
    lmplz: Path, training: list[list[str]], held_out: list[list[str]], order: int
) -> list[float]:
    """Returns KenLM's perplexity and ours."""
    with tempfile.TemporaryDirectory() as scratch:
        subprocess.run(
            [lmplz, f"--order={order}", "--memory=500M", "--discount_fallback", "--arpa=arpa"],
            input="".join(f"{' '.join(sentence)}\n" for sentence in training).encode(),
            cwd=scratch,
            capture_output=True,
            check=True,
        )
        peer_model, words, special = read_file(f"{scratch}/arpa", read_ngrams_with_words)
    sentences = ([words.ids[word] for word in sentence] for sentence in training)
    model = estimate_ngrams(sentences, order, begin=special.begin, end=special.end)
    return [compute_perplexity(trie, held_out, words.ids) for trie in (peer_model, model)]


@click.command()
@save_option
@click.argument("text", type=FILE)
@click.argument("lmplz", type=FILE)
def main(save: bool, text: Path, lmplz: Path) -> None:
    """Print perplexities on every tenth sentence of TEXT, after training on all or some of the others.

    TEXT is plain UTF-8, and LMPLZ is KenLM's program. The exit status is 1 if ours is worse by over 3%.
    """
    corpus = TextNormalizer([]).split_sentences(text.read_text("utf-8"))
    sentences = [[word for word in sentence if word] for sentence in corpus.sentences]
    training = [sentence for index, sentence in enumerate(sentences) if index % 10]
    table = ResultTable(f"kneser_ney {text.stem}", HEADER)
    differences = []
    for step, order in [(100, 3), (10, 3), (1, 2), (1, 3), (1, 5)]:
        expected, actual = compare_models(lmplz, training[::step], sentences[::10], order)
        differences.append(100 * (actual / expected - 1))
        num_words = sum(map(len, training[::step]))
        table.add_row(
            [f"{num_words:,}", str(order), f"{expected:.2f}", f"{actual:.2f}", f"{differences[-1]:+.2f}"]
        )
    if save:
        table.save()
    raise SystemExit(max(differences) > MAX_DIFFERENCE_PERCENT)


if __name__ == "__main__":
    main()
