"""The search of a stream against the offline search, and the endpoint rules."""

import itertools
import math
import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from kaldilat.algorithms.paths.best_path import compute_best_path
from kaldilat.algorithms.paths.linear import Path
from kaldilat.core.errors import KaldilatError
from kaldilat.decoder import decode
from kaldilat.decoder.composer import ComposedGraph
from kaldilat.decoder.decode import Decoder
from kaldilat.decoder.endpointing import EndpointRules, count_trailing_silence, is_endpoint
from kaldilat.decoder.scores import MatrixScores
from tests.support.graphs import UNPRUNED, enumerate_paths, format_graph, make_random_graph
from tests.support.lattices import format_lattice, parse_fst


def test_a_partial_path_reports_the_first_frame_that_changed():
    graph = parse_fst("0 1 1 5; 1 2 1 6; 2 2 1 0; 1 3 2 0; 3 4 0 7; 4 4 2 0; 4 1.5")
    stream = Decoder(graph, None, UNPRUNED).create_stream()
    assert stream.trace_best_path() == ([], [], [], 0)
    stream.advance(np.array([[0, 0], [0, -1]], np.float32))
    assert stream.trace_best_path() == ([5, 6], [0, 1], [1, 1], 0)
    assert stream.trace_best_path().first_changed_frame == 2
    assert stream.compute_final_relative_cost() == 2.5
    stream.advance(np.array([[-3, 0]], np.float32))
    assert stream.trace_best_path() == ([5, 7], [0, 2], [1, 2, 2], 1)
    assert (stream.num_frames, stream.compute_final_relative_cost()) == (3, 1.5)
    stream.start()
    assert stream.trace_best_path() == ([], [], [], 0)
    assert stream.compute_final_relative_cost() == math.inf


def test_each_partial_path_is_a_best_path():
    for seed in range(100):
        arcs, finals = make_random_graph(seed)
        scores = (np.random.default_rng(seed).integers(-8, 0, (4, 3)) / 4).astype(np.float32)
        stream = Decoder(parse_fst(format_graph(arcs, finals)), None, UNPRUNED).create_stream()
        for end in range(1, 5):
            stream.advance(scores[end - 1 : end])
            paths = enumerate_paths(arcs, dict.fromkeys(range(4), 0), scores[:end])
            if not paths:
                break
            best = min(path[2] + path[3] for path in paths)
            actual = stream.trace_best_path()
            assert (tuple(actual.words), tuple(actual.alignment)) in [
                path[:2] for path in paths if path[2] + path[3] == best
            ]
            final_costs = [path[2] + path[3] for path in enumerate_paths(arcs, finals, scores[:end])]
            assert stream.compute_final_relative_cost() == min(final_costs, default=math.inf) - best


def test_interleaved_streams_give_the_offline_result():
    """Enough links for several rounds of pruning, which renumbers the tokens of the traced path."""
    rng = np.random.default_rng(0)
    size = 60
    arcs = [
        (source, dest, dest + 1, dest % 3, rng.uniform(0, 1))
        for source, dest in itertools.product(range(size), repeat=2)
    ]
    graph = parse_fst(format_graph(arcs, dict.fromkeys(range(size), 0)))
    decoder = Decoder(graph, None, UNPRUNED._replace(lattice_beam=1))
    matrices = rng.uniform(-3, 0, (2, 1400, size)).astype(np.float32)
    streams = [decoder.create_stream() for _ in matrices]
    for first in range(0, 1400, 7):
        for stream, matrix in zip(streams, matrices, strict=True):
            previous = list(stream.trace_best_path().alignment)
            stream.advance(matrix[first : first + 7])
            path = stream.trace_best_path()
            changed = path.first_changed_frame
            assert path.alignment[:changed] == previous[:changed]
            assert path.alignment[changed : changed + 1] != previous[changed : changed + 1]
    for stream, matrix in zip(streams, matrices, strict=True):
        expected = decoder.decode(MatrixScores(matrix)).lattice
        assert stream.trace_best_path().words == list(Path(compute_best_path(expected)).words)
        assert format_lattice(stream.finish().lattice) == format_lattice(expected)


def make_grammar(seed):
    """A bigram model of the words 1 and 2, whose state 0 is the backoff state."""
    costs = np.random.default_rng(seed).uniform(0, 3, 6)
    arcs = [(0, 1, 1), (0, 2, 2), (1, 2, 2), (2, 2, 2), (1, 0, 0), (2, 0, 0)]
    weighted = [(*arc, arc[2], cost) for arc, cost in zip(arcs, costs, strict=True)]
    return parse_fst(format_graph(weighted, {0: 1}))


@pytest.mark.parametrize("simple", [False, True])
@pytest.mark.parametrize("is_composed", [False, True])
def test_shared_workspaces_and_frequent_pruning_change_no_result(is_composed, simple, monkeypatch):
    monkeypatch.setattr(decode, "STREAM_LINKS_BETWEEN_PRUNINGS", 10)
    monkeypatch.setattr(decode, "STREAM_MIN_PRUNED_FRAMES", 3)
    settings = UNPRUNED._replace(beam=4, lattice_beam=2, min_active=2, max_active=6, simple=simple)
    num_lattices = 0
    for seed in range(30):
        graph = parse_fst(format_graph(*make_random_graph(seed)))
        decoder = Decoder(ComposedGraph(graph, make_grammar(0)) if is_composed else graph, None, settings)
        decoders = [decoder] * 3
        if is_composed:
            decoders[1] = decoder.replace_grammar(parse_fst("0 0 2 1 1; 0 0 3 2 0.5; 0"))
        matrices = np.random.default_rng(seed).uniform(-3, 0, (3, 40, 3)).astype(np.float32)
        streams = [decoder.create_stream() for decoder in decoders]
        for first in range(0, 40, 2):
            for stream, matrix in zip(streams, matrices, strict=True):
                stream.advance(matrix[first : first + 2])
                stream.trace_best_path()
        for decoder, stream, matrix in zip(decoders, streams, matrices, strict=True):
            expected = decoder.decode(MatrixScores(matrix))
            if expected.lattice.num_states:
                one_chunk = decoder.create_stream()
                one_chunk.advance(matrix)
                assert stream.trace_best_path()[:3] == one_chunk.trace_best_path()[:3]
                num_lattices += 1
            actual = stream.finish()
            assert format_lattice(actual.lattice) == format_lattice(expected.lattice)
            assert actual.reached_final == expected.reached_final
    assert num_lattices > 40


def test_a_burst_of_streams_leaves_one_workspace():
    graph = ComposedGraph(parse_fst("0 0 1 1; 0 0 2 2; 0"), make_grammar(0))
    decoder = Decoder(graph, None, UNPRUNED._replace(lattice_beam=1))
    scores = np.random.default_rng(0).uniform(-3, 0, (3000, 2)).astype(np.float32)

    def decode_stream(stream):
        stream.advance(scores)
        return format_lattice(stream.finish().lattice)

    streams = [decoder.create_stream() for _ in range(12)]
    with ThreadPoolExecutor(12) as pool:
        assert len(set(pool.map(decode_stream, streams))) == 1
    assert len(decoder._idle_searches) <= os.process_cpu_count()
    streams.clear()
    assert (len(decoder._idle_searches), len(decoder._idle_composers)) == (1, 1)


def test_a_finished_stream_must_be_started_again():
    stream = Decoder(parse_fst("0 0 1 7; 0"), None, UNPRUNED).create_stream()
    scores = np.zeros((1, 1), np.float32)
    stream.finish()
    with pytest.raises(KaldilatError, match="before start"):
        stream.advance(scores)
    stream.start()
    stream.advance(scores)
    assert stream.trace_best_path().words == [7]


@pytest.mark.parametrize(("scores", "cause"), [([[0, math.nan]], "column 1 is nan"), ([[0]], "1 columns")])
def test_a_stream_rejects_bad_scores(scores, cause):
    stream = Decoder(parse_fst("0 0 2 0; 0"), None, UNPRUNED).create_stream()
    with pytest.raises(KaldilatError, match=cause):
        stream.advance(np.array(scores, np.float32))


@pytest.mark.parametrize(
    ("num_frames", "num_silence_frames", "relative_cost", "expected"),
    [
        (0, 0, 0, False),
        (499, 499, 0, False),
        (500, 500, math.inf, True),
        (60, 49, 0, False),
        (60, 50, 2, True),
        (60, 50, 2.1, False),
        (110, 100, 8, True),
        (210, 199, 9, False),
        (210, 200, math.inf, True),
        (1999, 0, 0, False),
        (2000, 0, math.inf, True),
    ],
)
def test_default_endpoint_rules(num_frames, num_silence_frames, relative_cost, expected):
    assert is_endpoint(EndpointRules(), num_frames, num_silence_frames, 0.01, relative_cost) == expected


def test_trailing_silence():
    assert [count_trailing_silence(ids, {1, 2}) for ids in ([], [1, 2], [1, 3, 2, 1], [1, 3])] == [0, 2, 2, 0]
