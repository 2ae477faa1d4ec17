"""The search against brute force, on small graphs whose labels are columns plus one."""

import itertools
import math
import random

import numpy as np
import pytest

from kaldilat.algorithms.paths.best_path import compute_best_path
from kaldilat.algorithms.paths.linear import Path
from kaldilat.core.errors import KaldilatError
from kaldilat.decoder.composer import ComposedGraph
from kaldilat.decoder.decode import Decoder
from kaldilat.decoder.scores import MatrixScores
from kaldilat.formats.matrix import MATRIX
from kaldilat.formats.transition_model import read_transition_model
from kaldilat.tables.inputs import read_file
from tests.support.fixtures import MODEL
from tests.support.graphs import UNPRUNED, enumerate_paths, format_graph, make_random_graph
from tests.support.lattices import format_archive, list_all_paths, parse_fst, read_archive
from tests.support.shell import DEMO


def decode(text, scores, settings=UNPRUNED):
    return Decoder(parse_fst(text), None, settings).decode(MatrixScores(np.array(scores, np.float32)))


@pytest.mark.parametrize("simple", [True, False])
@pytest.mark.parametrize("lattice_beam", [0, 1, math.inf])
def test_the_lattice_holds_every_path_within_its_beam(simple, lattice_beam):
    num_paths = 0
    for seed in range(120):
        scores = np.random.default_rng(seed).integers(-8, 0, (4, 3)) / 4
        graph = make_random_graph(seed)
        expected = enumerate_paths(*graph, scores)
        result = decode(
            format_graph(*graph), scores, UNPRUNED._replace(lattice_beam=lattice_beam, simple=simple)
        )
        assert result.reached_final == bool(expected)
        if not expected:
            expected = enumerate_paths(graph[0], dict.fromkeys(range(4), 0), scores)
        if expected:
            cutoff = min(path[2] + path[3] for path in expected) + lattice_beam
            actual = [path for path in list_all_paths(result.lattice) if path.cost <= cutoff]
            assert actual == [path for path in expected if path[2] + path[3] <= cutoff]
            num_paths += len(actual)
    assert num_paths > 80


def test_periodic_pruning_keeps_every_arc_within_the_beam():
    """Enough links for many rounds of pruning; the reference is a dense Viterbi pass."""
    rng = np.random.default_rng(0)
    size, frames = 60, 1500
    costs = rng.integers(0, 12, (size, size)) / 4
    scores = (rng.integers(-12, 0, (frames, size)) / 4).astype(np.float32)
    arcs = [
        (source, dest, dest + 1, 0, costs[source, dest]) for source in range(size) for dest in range(size)
    ]
    forward = [np.where(np.arange(size) == 0, 0, np.inf)]
    backward = [np.zeros(size)]
    for frame in range(frames):
        forward.append((forward[-1][:, None] + costs - scores[frame]).min(0))
        backward.append((costs - scores[-1 - frame] + backward[-1]).min(1))
    cutoff = forward[-1].min() + 2
    expected_num_arcs = sum(
        (forward[frame][:, None] + costs - scores[frame] + backward[-2 - frame] <= cutoff).sum()
        for frame in range(frames)
    )
    lattice = decode(
        format_graph(arcs, dict.fromkeys(range(size), 0)), scores, UNPRUNED._replace(lattice_beam=2)
    ).lattice
    path = Path(compute_best_path(lattice))
    assert (path.graph_cost + path.acoustic_cost, lattice.num_arcs) == (forward[-1].min(), expected_num_arcs)


PARALLEL_PATHS = "\n".join(
    f"0 {branch} 1 {branch} {branch}; {branch} {branch} 1 0; {branch}" for branch in range(8, 0, -1)
)


@pytest.mark.parametrize(
    ("settings", "survivors"),
    [
        ({"beam": 2.5, "min_active": 0}, 3),
        ({"beam": 2.5, "simple": True}, 3),
        ({"max_active": 3, "min_active": 0}, 4),
        ({"beam": 0.5, "min_active": 5}, 6),
    ],
)
def test_beam_and_active_limits(settings, survivors):
    """As in Kaldi, a limit of n keeps the tokens up to and including rank n."""
    lattice = decode(PARALLEL_PATHS, np.zeros((3, 1)), UNPRUNED._replace(**settings)).lattice
    assert [path.words for path in list_all_paths(lattice)] == [
        (branch,) for branch in range(1, survivors + 1)
    ]


@pytest.mark.parametrize(
    ("graph", "scores", "cause"),
    [
        ("0 0 1 0; 0", [[0], [math.nan]], "frame 1, column 0 is nan"),
        ("0 0 1 0; 0", [[math.inf]], "is inf"),
        ("0 0 2 0; 0", [[0]], "1 columns, but the graph's labels need 2"),
        ("0 1 0 0 1; 1 0 0 0 -2; 0 0 1 0; 0", [[0]], "negative cost"),
        ("0 1 0 0 1; 1 0 0 0 1; 0 0 1 0; 0", [[0]], "cycle of epsilon arcs"),
        ("", [[0]], "graph is empty"),
    ],
)
def test_bad_input_names_its_cause(graph, scores, cause):
    with pytest.raises(KaldilatError, match=cause):
        decode(graph, scores)


def test_a_search_with_no_surviving_token_gives_an_empty_lattice():
    assert decode("0 0 1 0; 0", [[0], [-math.inf], [0]]).lattice.num_states == 0


def test_ctc_gives_the_best_alignment_of_every_word_sequence(sh):
    """Columns are blank, a and b; a state is the last column, and a change to a letter emits it."""
    arcs = [
        (last, column, column + 1, column if column != last else 0, 0)
        for last in range(3)
        for column in range(3)
    ]
    log_probs = np.log(np.random.default_rng(3).dirichlet(np.ones(3), 6)).astype(np.float32)
    best = {}
    for columns in itertools.product(range(3), repeat=6):
        words = tuple(column for column, _ in itertools.groupby(columns) if column)
        cost = -float(log_probs[range(6), columns].sum())
        best[words] = min(best.get(words, (math.inf,)), (cost, tuple(column + 1 for column in columns)))
    sh.write("graphs.txt", format_archive(utt=format_graph(arcs, dict.fromkeys(range(3), 0))))
    sh.write("scores.ark", b"utt " + MATRIX.encode(log_probs, True))
    output = sh(
        "latgen-ctc --beam=99 --lattice-beam=99 ark:graphs.txt ark:scores.ark ark:- ark,t:words"
    ).stdout
    actual = {path.words: path for path in list_all_paths(read_archive(output)["utt"])}
    assert {words: path.ids for words, path in actual.items()} == {
        words: ids for words, (_, ids) in best.items()
    }
    assert [actual[words].cost for words in best] == pytest.approx(
        [cost for cost, _ in best.values()], abs=1e-3
    )
    assert tuple(map(int, sh.read("words").split()[1:])) == min(best, key=best.get)


@pytest.mark.parametrize("num_arcs", [5, 40, 300])
def test_a_state_with_many_arcs_loses_none_within_the_beam(num_arcs):
    """Screening stops early in its sorted arcs. A fifth are epsilons, so they may fill several groups."""
    for seed in range(10):
        rng = random.Random(seed)
        labels = [rng.randint(0, 4) for _ in range(num_arcs - 1)] + [1]
        arcs = [
            (0, 1 if label else 2, label, word, rng.randint(0, 40) / 4)
            for word, label in enumerate(labels, 1)
        ]
        graph = [*arcs, (2, 1, 1, 0, 0)], {1: 0}
        scores = np.random.default_rng(seed).integers(-20, 0, (1, 4)) / 4
        paths = enumerate_paths(*graph, scores)
        cutoff = min(path[2] + path[3] for path in paths) + 12
        result = decode(format_graph(*graph), scores, UNPRUNED._replace(beam=12, min_active=0))
        actual = [path for path in list_all_paths(result.lattice) if path.cost <= cutoff]
        assert actual == [path for path in paths if path[2] + path[3] <= cutoff]


def test_a_graph_whose_self_loops_are_not_the_models_is_refused():
    def make_linear_graph(loop):
        return parse_fst(
            "".join(f"{state} {state + 1} 2 0; {state} {state} {loop} 0;" for state in range(30)) + "30"
        )

    Decoder(make_linear_graph(loop=1), MODEL, UNPRUNED)
    with pytest.raises(KaldilatError, match="built for another model"):
        Decoder(make_linear_graph(loop=4), MODEL, UNPRUNED)


def test_a_graph_whose_phones_are_not_the_models_is_refused():
    """Both models have three states per phone, so every self-loop of the graph is one of either."""
    model = read_file(str(DEMO / "final.mdl"), read_transition_model)
    phones = model.phones()
    first = phones.index(phones[-1])

    def make_linear_graph(shift):
        labels = [first + 1 + 2 * state - (shift if state == 1 else 0) for state in range(3)] * 30
        arcs = (f"{n} {n + 1} {label} 0; {n + 1} {n + 1} {label - 1} 0;" for n, label in enumerate(labels))
        return parse_fst("".join(arcs) + "90")

    Decoder(make_linear_graph(shift=0), model, UNPRUNED)
    with pytest.raises(KaldilatError, match=r"leave the model's phones .* another model"):
        Decoder(make_linear_graph(shift=6), model, UNPRUNED)


def test_the_largest_word_id_is_refused_in_on_the_fly_composition():
    with pytest.raises(KaldilatError, match="word id 2147483647, expected a lower one"):
        ComposedGraph(parse_fst("0 0 1 2147483647; 0"), parse_fst("0 0 1 1; 0"))
