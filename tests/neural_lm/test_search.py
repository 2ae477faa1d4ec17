"""The search against brute force, through the protocol for a caller's own model. Nothing here needs torch."""

import math
import random

import pytest

import kaldilat
from kaldilat.lm.language_model import FstModel
from kaldilat.neural_lm.options import NeuralSearchOptions
from kaldilat.neural_lm.rescoring import MAX_READ_AHEAD, rescore_stream
from kaldilat.neural_lm.text import TextStyle
from tests.support.language_models import ARPA, RandomModel, compile_const_arpa
from tests.support.lattices import list_all_paths, make_random_lattice, parse_lattice
from tests.support.shell import DEMO

# The first two words together have the tokens of the third.
SPELLINGS = {1: "a", 2: "bc", 3: "abc"}
EXACT = NeuralSearchOptions(acoustic_scale=0.5, beam=math.inf, max_hypotheses=10**6)


class LetterModel:
    """Each letter is a token, whose cost depends on everything before it."""

    def __init__(self):
        self.calls = []

    def tokenize(self, text, is_first):
        return list(text.strip().lower().encode())

    def predict(self, prefixes, candidates):
        self.calls.append(list(prefixes))
        return [
            [self.score_token(prefix, token) for token in row]
            for prefix, row in zip(prefixes, candidates, strict=True)
        ]

    def score_token(self, prefix, token):
        return -3 * random.Random(bytes([*prefix, token])).random()

    def compute_cost(self, words):
        letters = ("".join(words) + ".").encode()
        return -sum(self.score_token(letters[:end], token) for end, token in enumerate(letters))


def run_search(input_lattice, options, old):
    ((_, utterance),) = rescore_stream(
        [("u", input_lattice)], compile_const_arpa(old.arpa()), SPELLINGS, LetterModel(), options
    )
    return utterance


def rescore_by_brute_force(input_lattice, old, weight):
    def compute_cost_delta(words):
        return LetterModel().compute_cost(SPELLINGS[word] for word in words) - old.cost(words)

    return sorted(
        path._replace(graph=path.graph + weight * compute_cost_delta(path.words))
        for path in list_all_paths(input_lattice)
    )


def drop_graph_costs(paths):
    return sorted((path.words, path.ids, path.acoustic) for path in paths)


@pytest.mark.parametrize("seed", range(60))
def test_without_pruning_every_path_is_exact_at_any_weight(seed):
    input_lattice, old = make_random_lattice(seed), RandomModel(seed)
    utterance = run_search(input_lattice, EXACT, old)
    for weight in (0, 0.3, 1):
        actual, expected = (
            list_all_paths(utterance.compute_lattice(weight).lattice),
            rescore_by_brute_force(input_lattice, old, weight),
        )
        assert drop_graph_costs(actual) == drop_graph_costs(expected)
        assert [path.graph for path in actual] == pytest.approx([path.graph for path in expected], abs=1e-3)


@pytest.mark.parametrize("seed", range(60))
@pytest.mark.parametrize(("beam", "max_hypotheses"), [(0, 1), (2, 2)])
def test_with_pruning_every_path_stays_and_the_best_is_exact(seed, beam, max_hypotheses):
    input_lattice, old = make_random_lattice(seed), RandomModel(seed)
    for weight, scale, penalty in [(0.7, 0.5, 0), (0.2, 0.5, 1), (1, 2, -1)]:
        utterance = run_search(
            input_lattice, NeuralSearchOptions(weight, scale, beam, max_hypotheses, penalty), old
        )
        actual, expected = (
            list_all_paths(utterance.compute_lattice(weight).lattice),
            rescore_by_brute_force(input_lattice, old, weight),
        )
        assert drop_graph_costs(actual) == drop_graph_costs(expected)
        exact_paths = list_all_paths(utterance.compute_exact_paths(weight))
        for path in exact_paths:
            assert path._replace(graph=pytest.approx(path.graph, abs=1e-3)) in expected
        if actual:
            costs = [path.graph + scale * path.acoustic + penalty * len(path.words) for path in actual]
            assert actual[costs.index(min(costs))] in exact_paths


def test_pruned_paths_keep_their_cost_differences():
    """The first word is exact and expensive, and the others are pruned before their last token."""
    input_lattice = parse_lattice("0 1 1 0,0,; 0 1 2 3,0,; 0 1 3 3.5,0,; 1")
    model = LetterModel()
    model.score_token = lambda prefix, token: -20.0 if prefix else -1.0
    old = compile_const_arpa(ARPA)
    [(_, utterance)] = rescore_stream(
        [("u", input_lattice)], old, {1: "a", 2: "bb", 3: "cc"}, model, NeuralSearchOptions(1, 1, 99, 1)
    )
    best, second, third = sorted(path.graph for path in list_all_paths(utterance.compute_lattice(1).lattice))
    assert second == pytest.approx(best + 1, abs=1e-3) and third > second + 0.4


@pytest.mark.parametrize("is_fst", [False, True])
def test_a_word_that_the_old_model_lacks_keeps_its_paths(is_fst):
    input_lattice, old = parse_lattice("0 1 1 0,0,; 1 2 2 0,0,; 1 2 4 0,0,; 2"), RandomModel(5)
    model = FstModel(old.fst()) if is_fst else compile_const_arpa(old.arpa())
    [(_, utterance)] = rescore_stream(
        [("u", input_lattice)], model, SPELLINGS | {4: "d"}, LetterModel(), EXACT
    )
    rescored, warning = utterance.compute_lattice(1)
    old_cost = (old.compute_shortest_path_cost if is_fst else old.cost)([1]) + math.log(4)
    costs = {path.words: path.graph for path in list_all_paths(rescored)}
    assert len(costs) == 2 and "lacks word id 4" in warning
    assert costs[1, 4] == pytest.approx(LetterModel().compute_cost("ad") - old_cost, abs=1e-3)


@pytest.mark.parametrize("seed", range(20))
def test_an_old_fst_subtracts_the_cost_of_its_cheapest_path(seed):
    input_lattice, old = make_random_lattice(seed), RandomModel(seed)
    ((_, utterance),) = rescore_stream(
        [("u", input_lattice)], FstModel(old.fst()), SPELLINGS, LetterModel(), EXACT
    )
    old.cost = old.compute_shortest_path_cost
    expected = [path.graph for path in rescore_by_brute_force(input_lattice, old, weight=1)]
    assert [path.graph for path in list_all_paths(utterance.compute_lattice(1).lattice)] == pytest.approx(
        expected, abs=1e-3
    )


def test_a_non_speech_marker_is_not_scored_and_keeps_its_cost():
    utterances = [("u", parse_lattice("0 1 1 0,0,; 1 2 2 0,0,; 2"))]
    ((_, utterance),) = rescore_stream(
        utterances, compile_const_arpa(ARPA), {1: "[noise]", 2: "bc"}, LetterModel(), EXACT
    )
    (path,) = list_all_paths(utterance.compute_lattice(1).lattice)
    word_and_end = (0.0625 + 0.25 + 0.125) * math.log(10)
    assert path.graph == pytest.approx(LetterModel().compute_cost(["bc"]) - word_and_end, abs=1e-4)


def test_a_long_archive_is_batched_in_order_with_bounded_read_ahead():
    model, read = LetterModel(), []
    utterances = ((read.append(key) or key, make_random_lattice(key % 20)) for key in range(400))
    for index, (key, _) in enumerate(
        rescore_stream(utterances, compile_const_arpa(ARPA), SPELLINGS, model, EXACT)
    ):
        assert key == index
        assert len(read) <= index + MAX_READ_AHEAD
    assert key == 399
    assert max(map(len, model.calls)) > 100


def test_a_batch_stays_within_max_tokens():
    model = LetterModel()
    model.max_tokens = 64
    chain = parse_lattice("".join(f"{state} {state + 1} 3 0,0,;" for state in range(10)) + "10")
    assert (
        len(list(rescore_stream([("u", chain)] * 50, compile_const_arpa(ARPA), SPELLINGS, model, EXACT)))
        == 50
    )
    assert max(sum(map(len, call)) for call in model.calls) <= 64


def test_utterances_before_a_read_error_are_yielded():
    def utterances():
        yield "good", parse_lattice("0 1 1 0,0,; 1")
        raise kaldilat.KaldilatError("corrupt")

    results = rescore_stream(utterances(), compile_const_arpa(ARPA), SPELLINGS, LetterModel(), EXACT)
    assert next(results)[0] == "good"
    with pytest.raises(kaldilat.KaldilatError, match="corrupt"):
        next(results)


@pytest.mark.parametrize(
    ("vocabulary", "text"),
    [
        ("the <unk> i'm [NOISE] in Paris", "The I'm in Paris."),
        ("!SIL THE DOG <UNK> I SAW", "The dog I saw."),
        ("vado i gatti", "Vado i gatti."),
        ("我们 喜欢 猫", "我们喜欢猫。"),
        ("ฉัน รัก แมว", "ฉันรักแมว."),
        ("나는 고양이를 좋아한다", "나는 고양이를 좋아한다."),
    ],
)
def test_words_become_ordinary_text(vocabulary, text):
    style, actual = TextStyle(vocabulary.split()), ""
    for word in vocabulary.split():
        actual += style.format_word(word, is_first=not actual)
    assert actual + style.full_stop == text


@pytest.fixture(scope="module")
def demo():
    with kaldilat.read_lattices(DEMO / "lat.1.gz", symbols=DEMO / "words.txt") as reader:
        return [next(reader) for _ in range(3)], kaldilat.LanguageModel(
            DEMO / "G.fst", symbols=DEMO / "words.txt"
        )


def test_the_library_preserves_word_aligned_arcs(demo):
    lattices, old = demo
    aligner = kaldilat.WordAligner(
        kaldilat.Model(DEMO / "final.mdl"), word_boundary=DEMO / "word_boundary.int"
    )
    aligned = [(key, input_lattice.align_words(aligner)) for key, input_lattice in lattices]
    results = kaldilat.rescore_neural(aligned, LetterModel(), old_lm=old, acoustic_scale=0.07)
    for (_, before), (_, after) in zip(aligned, results, strict=True):
        expected, actual = (
            {(arc.word, arc.acoustic_cost, *arc.alignment) for arc in side.list_arcs()}
            for side in (before, after)
        )
        assert actual == expected


@pytest.mark.parametrize(
    ("scores", "message"), [([], "one log-probability for each"), ([math.nan], "not finite")]
)
def test_invalid_predictions_are_an_error(demo, scores, message):
    model = LetterModel()
    model.predict = lambda prefixes, candidates: [scores * len(row) for row in candidates]
    with pytest.raises(kaldilat.KaldilatError, match=message):
        list(kaldilat.rescore_neural(demo[0], model, old_lm=demo[1]))


def test_the_library_checks_its_arguments_at_the_call(demo):
    with pytest.raises(TypeError, match="model"):
        kaldilat.rescore_neural(demo[0], "gpt2", old_lm=demo[1])
    with pytest.raises(ValueError, match="max_hypotheses"):
        kaldilat.rescore_neural(demo[0], LetterModel(), old_lm=demo[1], max_hypotheses=0)


def test_the_library_warns_of_a_lattice_without_a_path(demo):
    with pytest.warns(kaldilat.KaldilatWarning, match="utterance u: .*no complete path"):
        ((_, result),) = kaldilat.rescore_neural(
            [("u", kaldilat.Lattice.from_text(""))], LetterModel(), old_lm=demo[1]
        )
    assert result.num_states == 0
