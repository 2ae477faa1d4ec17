"""With wide beams, the lattice holds the best alignment of every word sequence, and nothing else."""

import itertools
import math
import random

import numpy as np
import pytest

from kaldilat.ctc.graph import LISTED_WORD_COST
from kaldilat.ctc.options import UNKNOWN_UNIGRAM_COST, CtcOptions
from kaldilat.ctc.tokens import Tokens
from kaldilat.pipelines.recognize.ctc_decoder import UNCERTAINTY_COST, CtcDecoder
from kaldilat.pipelines.recognize.speech_model import SearchOptions
from kaldilat.runtime.reporter import WarningCollector
from tests.support.ctc import enumerate_alignments, format_arpa, log_softmax
from tests.support.lattices import list_all_paths, list_arcs

WIDE_BEAMS = SearchOptions(beam=900, lattice_beam=900, max_active=10**8)
WORDS = ["a", "b", "aa", "ab", "abb", "ba"]
WEIGHT, BONUS, UNKNOWN, BOOST, BACKOFF = 0.5, 0.25, 2.0, 3.0, 0.75

# The tokens, and what each adds to the text.
SCHEMES = {
    "letters": {"<pad>": "", "|": " ", "a": "a", "b": "b"},
    "blank last": {"A": "a", " ": " ", "B": "b", "<blank>": ""},
    "sentencepiece": {"<blk>": "", "▁a": " a", "▁": " ", "b": "b", "ab": "ab", "▁ab": " ab"},
    "wordpiece": {"[PAD]": "", "a": " a", "##a": "a", "##b": "b", "ba": " ba"},
    "end marks": {"<blank>": "", "a@@": "a", "a": "a ", "b@@": "b", "bb": "bb "},
}


class BigramModel:
    def __init__(self, seed):
        rng = random.Random(seed)
        self.unigrams = {word: rng.uniform(1, 6) for word in [*WORDS, "</s>"]}
        pairs = itertools.product(["<s>", *WORDS], self.unigrams)
        self.bigrams = {
            f"{first} {second}": rng.uniform(0.5, 7) for first, second in pairs if rng.random() < 0.4
        }

    def compute_cost(self, words):
        unigrams = self.unigrams | {"<unk>": UNKNOWN_UNIGRAM_COST}
        return sum(
            self.bigrams.get(f"{first} {second}", unigrams[second] + BACKOFF * (first != "<unk>"))
            for first, second in itertools.pairwise(["<s>", *words, "</s>"])
        )

    def save_arpa(self, directory):
        (directory / "lm.arpa").write_text(format_arpa(self.unigrams, self.bigrams, BACKOFF))
        return str(directory / "lm.arpa")


def make_random_scores(seed, num_frames, num_columns):
    return log_softmax(np.random.default_rng(seed).normal(0, 1.5, (num_frames, num_columns))).astype(
        np.float32
    )


def decode_paths(names, log_probs, **options):
    """Returns the paths by their words, after checking that each arc holds a word's frames or a pause."""
    decoder = CtcDecoder(Tokens(names), CtcOptions(**options), WIDE_BEAMS)
    with WarningCollector() as warnings:
        oov_lattice = decoder.decode(log_probs)
    assert not warnings
    lattice = decoder.assign_oov_ids(oov_lattice)
    is_pause = [True, *(not subword.text for subword in decoder.tokens.subwords)]
    for _, step in itertools.chain(*list_arcs(lattice).values()):
        edges = (step.ids[0], step.ids[-1]) if step.words else step.ids
        assert all(is_pause[label] != bool(step.words) for label in edges)
    paths = list_all_paths(lattice)
    actual = {tuple(word.lower() for word in decoder.symbols.get_symbols(path.words)): path for path in paths}
    assert len(actual) == len(paths)
    for path in paths:
        assert path.acoustic == pytest.approx(
            -log_probs[range(len(log_probs)), np.array(path.ids) - 1].sum(), abs=2e-3
        )
    return actual


def list_word_spans(columns, texts):
    """Returns each word of an alignment, with its frames."""
    words, is_open = [], False
    for frame, column in enumerate(columns):
        text, is_new = texts[column], frame == 0 or column != columns[frame - 1]
        if is_new and text.strip():
            if text.startswith(" ") or not is_open:
                words.append(["", frame, frame])
            words[-1][0] += text.strip()
        if text.strip():
            words[-1][2] = frame + 1
        is_open = not text.endswith(" ") if text else is_open
    return words


def compute_uncertainty_costs(log_probs, texts):
    """Returns each frame's cost in an OOV word. The averaging window covers these entire utterances."""
    blank = texts.index("")
    best_columns = log_probs.argmax(axis=1).tolist()
    others = [
        sum(
            math.exp(score)
            for column, score in enumerate(row)
            if column not in (blank, *best_columns[max(frame - 1, 0) : frame + 2])
        )
        for frame, row in enumerate(log_probs)
    ]
    return [
        UNCERTAINTY_COST * (sum(others) / 51 + (texts[best_column] == " ")) for best_column in best_columns
    ]


def assert_same_costs(actual, expected, weight):
    assert actual.keys() == expected.keys()
    costs = [weight * actual[words].graph + actual[words].acoustic for words in expected]
    assert costs == pytest.approx(list(expected.values()), abs=5e-3)


@pytest.mark.parametrize("scheme", SCHEMES)
@pytest.mark.parametrize("unknown_cost", [UNKNOWN, math.inf])
@pytest.mark.parametrize("seed", range(2))
def test_with_a_language_model(scheme, unknown_cost, seed, tmp_path):
    names, texts = list(SCHEMES[scheme]), list(SCHEMES[scheme].values())
    model, blank = BigramModel(seed), texts.index("")
    log_probs = make_random_scores(seed, 5 if len(names) > 4 else 6, len(names))
    uncertainty_costs = compute_uncertainty_costs(log_probs, texts)
    expected = {}
    for columns, _, acoustic in enumerate_alignments(log_probs, blank):
        spans = list_word_spans(columns, texts)
        alternatives = [
            [
                ("<unk>", unknown_cost + sum(uncertainty_costs[start:end])),
                *([(word, 0)] if word in WORDS else []),
            ]
            for word, start, end in spans
        ]
        graph = min(
            model.compute_cost([word for word, _ in scored_words]) + sum(cost for _, cost in scored_words)
            for scored_words in itertools.product(*alternatives)
        )
        words = tuple(word for word, _, _ in spans)
        total = WEIGHT * graph - BONUS * len(words) + acoustic
        if total < expected.get(words, math.inf):
            expected[words] = total
    actual = decode_paths(
        names,
        log_probs,
        lm=model.save_arpa(tmp_path),
        lm_weight=WEIGHT,
        word_bonus=BONUS,
        unknown_cost=unknown_cost,
    )
    assert_same_costs(actual, expected, WEIGHT)


@pytest.mark.parametrize("scheme", SCHEMES)
def test_hotwords_without_a_language_model(scheme):
    names, texts = list(SCHEMES[scheme]), list(SCHEMES[scheme].values())
    log_probs = make_random_scores(7, 5, len(names))

    def compute_boost(words):
        if not words:
            return 0
        phrase = words[:2] == ("a", "a") and 2 * BOOST + compute_boost(words[2:])
        return max(phrase, BOOST * (words[0] == "ab") + compute_boost(words[1:]))

    expected = {}
    for columns, _, acoustic in enumerate_alignments(log_probs, texts.index("")):
        words = tuple(word for word, _, _ in list_word_spans(columns, texts))
        expected[words] = min(expected.get(words, math.inf), acoustic - compute_boost(words))
    assert_same_costs(
        decode_paths(names, log_probs, hotwords=["AB", f"a a :{2 * BOOST}"], hotword_boost=BOOST), expected, 1
    )


@pytest.mark.parametrize("scheme", ["letters", "sentencepiece", "wordpiece", "end marks"])
def test_with_a_language_model_of_tokens(scheme, tmp_path):
    names, texts = list(SCHEMES[scheme]), list(SCHEMES[scheme].values())
    rng, units = random.Random(3), names[1:]
    unigrams = {unit: rng.uniform(1, 4) for unit in [*units, "</s>"]}
    pairs = itertools.product(["<s>", *units], unigrams)
    bigrams = {" ".join(pair): rng.uniform(0.5, 5) for pair in pairs if rng.random() < 0.5}
    (tmp_path / "tokens.arpa").write_text(format_arpa(unigrams, bigrams, BACKOFF))
    log_probs = make_random_scores(3, 5, len(names))
    expected = {}
    for columns, tokens, acoustic in enumerate_alignments(log_probs):
        sequence = ["<s>", *(names[column] for column in tokens), "</s>"]
        graph = sum(
            bigrams.get(f"{first} {second}", unigrams[second] + BACKOFF)
            for first, second in itertools.pairwise(sequence)
        )
        words = tuple(word for word, _, _ in list_word_spans(columns, texts))
        total = WEIGHT * graph - BONUS * len(words) - BOOST * words.count("ab") + acoustic
        expected[words] = min(expected.get(words, math.inf), total)
    options = {"lm_weight": WEIGHT, "word_bonus": BONUS, "hotwords": [f"ab :{BOOST}"]}
    assert_same_costs(
        decode_paths(names, log_probs, lm=str(tmp_path / "tokens.arpa"), **options), expected, WEIGHT
    )


def test_punctuation_around_words_is_not_scored(tmp_path):
    scheme = {"<blk>": "", "▁a": " a", "b": "b", ".": ".", "▁(": " ("}
    names, texts, model = list(scheme), list(scheme.values()), BigramModel(1)
    log_probs = make_random_scores(2, 5, len(names))
    expected = {}
    for columns, _, acoustic in enumerate_alignments(log_probs):
        words = tuple(word for word, _, _ in list_word_spans(columns, texts))
        stems = [stem for word in words if (stem := word.strip(".("))]
        if set(stems) <= set(WORDS):
            total = WEIGHT * model.compute_cost(stems) - BONUS * len(stems) + acoustic
            expected[words] = min(expected.get(words, math.inf), total)
    options = {"lm_weight": WEIGHT, "word_bonus": BONUS, "unknown_cost": math.inf}
    assert_same_costs(
        decode_paths(names, log_probs, lm=model.save_arpa(tmp_path), **options), expected, WEIGHT
    )


@pytest.mark.parametrize(
    "scheme",
    [
        {"<blk>": "", "|": " ", "a": "a", ".": ".", "-": "-"},
        {"<blk>": "", "▁a": " a", "b.": "b.", ",": ",", "▁(": " ("},
        {"<blk>": "", "a@@": "a", "b": "b ", ".": ". ", "(@@": "("},
        {"<blk>": "", "|": " ", "a": "a", "北": " 北 ", "京": " 京 "},
        {"<blk>": "", "|": " ", "a": "a", "ก": "ก", "ข": "ข"},
    ],
    ids=["letters", "subwords", "end marks", "ideographs", "thai"],
)
def test_each_token_sequence_has_one_segmentation(scheme):
    names, texts = list(scheme), list(scheme.values())
    log_probs = make_random_scores(4, 5, len(names))
    expected = {}
    for columns, _, acoustic in enumerate_alignments(log_probs):
        words = tuple(word for word, _, _ in list_word_spans(columns, texts))
        expected[words] = min(expected.get(words, math.inf), acoustic)
    assert_same_costs(decode_paths(names, log_probs), expected, 1)


def test_a_lexicon_with_homophones_variants_and_a_word_that_the_model_lacks(tmp_path):
    lexicon = [
        ("a", (1,), 1),
        ("b", (1,), 1),
        ("ab", (1, 2), 0.5),
        ("ab", (2, 2), 1),
        ("new", (2, 1), 1),
        ("aa", (2,), 1),
        ("ba", (1, 1, 1), 1),
    ]
    names = ["<blk>", "AH", "B"]
    lines = [
        f"{word} {probability} {' '.join(names[phone] for phone in phones)}\n"
        for word, phones, probability in lexicon
    ]
    (tmp_path / "lexiconp.txt").write_text("".join(lines))
    model, log_probs = BigramModel(5), make_random_scores(5, 6, 3)

    def enumerate_parses(tokens):
        if not tokens:
            yield (), 0
        for word, phones, probability in lexicon:
            if tokens[: len(phones)] == phones:
                for rest, cost in enumerate_parses(tokens[len(phones) :]):
                    yield (word, *rest), cost - math.log(probability) + LISTED_WORD_COST * (word == "new")

    expected = {}
    for _, tokens, acoustic in enumerate_alignments(log_probs):
        for words, cost in enumerate_parses(tokens):
            graph = cost + model.compute_cost([word if word in WORDS else "<unk>" for word in words])
            expected[words] = min(expected.get(words, math.inf), graph + acoustic)
    options = {
        "lm": model.save_arpa(tmp_path),
        "lm_weight": 1,
        "word_bonus": 0,
        "lexicon": str(tmp_path / "lexiconp.txt"),
    }
    assert_same_costs(decode_paths(names, log_probs, **options), expected, 1)


def test_repeated_subwords_need_a_blank_in_a_large_vocabulary():
    """States with many arcs share them, all but the one that would repeat the last token."""
    fillers = ["".join(letters) for letters in itertools.product("cdefgh", repeat=3)]
    names = ["<blk>", *(f"▁{text}" for text in fillers), *fillers]
    used = [0, 1, 100, 216, 217, 300]
    log_probs = np.full((4, len(names)), -np.inf, np.float32)
    log_probs[:, used] = make_random_scores(1, 4, len(used))
    texts = ["", *(names[column].replace("▁", " ") for column in used[1:])]
    expected = {}
    for columns, _, acoustic in enumerate_alignments(log_probs[:, used]):
        words = tuple(word for word, _, _ in list_word_spans(columns, texts))
        expected[words] = min(expected.get(words, math.inf), acoustic)
    assert_same_costs(decode_paths(names, log_probs), expected, 1)
