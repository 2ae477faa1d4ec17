"""Measures how often a phrase list accepts its own phrases and rejects other speech."""

import random
import time
from collections.abc import Iterable, Mapping
from pathlib import Path

import click

import kaldilat
from egs.benchmark.results import ResultTable, save_option
from kaldilat.pipelines.grammar import UNKNOWN_WORDS

HEADER = (
    "| Data and list | Listed utterances exact | Others taken for a phrase | CPU s to load | to decode |\n"
    "|---|--:|--:|--:|--:|"
)
LONG_LIST_SIZE = 1000
# The English model lacks this word of `timit`. The long list omits it, to time a start without G2P training.
NEW_WORD = "bluejay"
COMMANDS = [
    *("yes", "no", "stop", "go", "up", "down", "left", "right", "volume up", "volume down"),
    *("turn on the light", "turn off the light", "next song", "call mom"),
]


def read_references(path: Path) -> dict[str, str]:
    return dict(line.lower().split(maxsplit=1) for line in path.read_text("utf-8").splitlines())


def make_phrase_lists(references: Iterable[str], seed: int = 0) -> dict[str, list[str]]:
    """Each list has half of the sentences. Near misses are the others, each with one word replaced."""
    generator = random.Random(seed)
    sentences = sorted(set(references))
    words = sorted({word for sentence in sentences for word in sentence.split()})
    generator.shuffle(sentences)
    listed, unlisted = sentences[::2], sentences[1::2]
    known = [sentence for sentence in listed if NEW_WORD not in sentence]
    known_words = [word for word in words if word != NEW_WORD]
    padding = [
        " ".join(generator.choices(known_words, k=generator.randint(2, 8)))
        for _ in range(LONG_LIST_SIZE - len(known))
    ]

    def replace_word(sentence: str) -> str:
        parts = sentence.split()
        index = generator.randrange(len(parts))
        parts[index] = generator.choice([word for word in words if word != parts[index]])
        return " ".join(parts)

    return {
        "half of the sentences": listed,
        f"{LONG_LIST_SIZE:,} phrases": known + padding,
        "14 commands": COMMANDS,
        "near misses": listed + list(map(replace_word, unlisted)),
    }


def count_results(
    references: Mapping[str, str], hypotheses: Mapping[str, str], phrases: list[str]
) -> list[str]:
    """Returns the counts of exact results and of false acceptances, each with its total."""
    exact, accepted = [], []
    for key, reference in references.items():
        if reference in phrases:
            exact.append(hypotheses[key].lower() == reference)
        else:
            accepted.append(any(word not in UNKNOWN_WORDS for word in hypotheses[key].split()))
    return [f"{sum(outcomes)} of {len(outcomes)}" for outcomes in (exact, accepted)]


@click.command()
@save_option
@click.argument("data", type=click.Path(exists=True, file_okay=False, path_type=Path))
def main(save: bool, data: Path) -> None:
    """Print the results for `english/timit` and `ctc` in DATA, the directory of data sets."""
    table = ResultTable("grammar", HEADER)
    for name, model, inputs in [
        ("timit", data / "english/vosk", data / "english/timit/audio"),
        ("ctc", data / "ctc/vocab.json", data / "ctc/emissions"),
    ]:
        references = read_references(inputs.with_name("text"))
        for list_name, phrases in make_phrase_lists(references.values()).items():
            start = time.process_time()
            recognizer = kaldilat.Recognizer(model, grammar=phrases)
            loaded = time.process_time()
            hypotheses = {key.lower(): text for key, text in recognizer.decode(inputs).items()}
            seconds = [f"{loaded - start:.2f}", f"{time.process_time() - loaded:.1f}"]
            table.add_row(
                [f"`{name}`, {list_name}", *count_results(references, hypotheses, phrases), *seconds]
            )
    if save:
        table.save()


if __name__ == "__main__":
    main()
