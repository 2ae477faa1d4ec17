import itertools

import pytest

from kaldilat.algorithms.align.lexicon import align_words_by_lexicon
from kaldilat.algorithms.align.pending import PARTLY_ALIGNED
from kaldilat.algorithms.align.phones import align_phones
from kaldilat.algorithms.align.words import align_words
from kaldilat.algorithms.epsilons import remove_epsilons
from kaldilat.algorithms.paths.spans import compute_phone_spans, compute_word_spans
from kaldilat.core.errors import CycleError, LatticeError
from kaldilat.hmm.lexicon import Lexicon
from kaldilat.hmm.word_boundaries import WordBoundaries
from tests.support.lattices import (
    SEEDS,
    format_lattice,
    list_all_paths,
    list_arcs,
    make_random_lattice,
    parse_lattice,
)
from tests.support.phones import BOUNDARIES, LEXICON, MODEL, make_random_sentences


def align_by_boundaries(source, **options):
    return align_words(source, MODEL, BOUNDARIES, **options)


def align_by_lexicon(source, **options):
    return align_words_by_lexicon(source, MODEL, LEXICON, **options)


def align_to_phones(source, **options):
    return align_phones(source, MODEL, **options)


def list_arc_sequences(source):
    """Returns each path as a list of (word, ids)."""
    steps, pending, paths = list_arcs(source), [(source.start, [])], []
    while pending:
        state, prefix = pending.pop()
        for dest, step in steps[state]:
            if dest is None:
                paths.append(prefix)
            else:
                pending.append((dest, [*prefix, (sum(step.words), step.ids)]))
    return sorted(paths)


def make_parallel_arcs(count, word, ids):
    """Returns a chain of `count` steps, each with one parallel arc for each of `ids`."""
    arcs = [
        f"{state} {state + 1} {word} 0,0,{transition_id}" for state in range(count) for transition_id in ids
    ]
    return parse_lattice(";".join([*arcs, str(count)]))


@pytest.mark.parametrize("align", [align_by_boundaries, align_by_lexicon])
def test_ids_move_to_their_words(align):
    aligned, warning = align(parse_lattice("0 1 7 1,2,2_1_4; 1 2 9 3,4,3_8_7_10; 2 0.5,0,9_2"))
    assert not warning
    assert compute_word_spans(aligned).to_list() == [(0, 0, 2), (7, 2, 4), (9, 6, 2), (0, 8, 1)]


@pytest.mark.parametrize("align", [align_by_boundaries, align_by_lexicon])
@pytest.mark.parametrize("reorder", [True, False])
def test_every_path_keeps_its_costs_and_gets_its_true_words(align, reorder):
    for seed in SEEDS:
        text, sentences = make_random_sentences(seed, reorder)
        aligned, warning = align(parse_lattice(text), reorder=reorder)
        assert not warning
        assert aligned.top_sorted
        assert list_all_paths(aligned) == list_all_paths(parse_lattice(text))
        assert list_arc_sequences(aligned) == sorted(sentences)


def test_each_arc_is_one_phone():
    for seed in SEEDS:
        source = parse_lattice(make_random_sentences(seed)[0])
        assert list_all_paths(align_to_phones(source, keep_epsilons=True).lattice) == list_all_paths(source)
        for path in list_arc_sequences(align_to_phones(source, phone_labels=True).lattice):
            assert all(ids[0] == 2 * phone and set(ids[1:]) <= {2 * phone - 1} for phone, ids in path)


@pytest.mark.parametrize("align", [align_by_boundaries, align_by_lexicon])
@pytest.mark.parametrize(("label", "subject"), [(8, "word 8"), (0, "a segment without a word")])
def test_unfinished_last_word_is_kept_and_reported(align, label, subject):
    aligned, warning = align(parse_lattice(f"0 1 9 0,0,10_4; 1 2 {label} 0,0,3_6; 2"), partial_word_label=99)
    assert compute_word_spans(aligned).to_list() == [(9, 0, 1), (label or 99, 1, 3)]
    assert warning.startswith(f"{PARTLY_ALIGNED}{subject} has the phones 2 ")
    assert "final state" in warning


def test_mismatch_warnings_name_the_word_the_phones_and_the_file():
    assert align_by_boundaries(parse_lattice("0 1 7 0,0,4_10_8_2; 1")).warning == (
        f"{PARTLY_ALIGNED}word 7 has the phones 2 (begin) 5 (singleton) 4 (end), which do not form a word; "
        "the word-boundary file or the model does not fit the lattices"
    )
    assert align_by_lexicon(parse_lattice("0 1 9 0,0,10; 1 2 7 0,0,4_6_8_2; 2")).warning.endswith(
        "word 7 has the phones 2 3, which begin none of its pronunciations; "
        "the lexicon or the model does not fit the lattices"
    )
    assert (
        "5 (not listed)"
        in align_words(parse_lattice("0 1 9 0,0,10; 1"), MODEL, WordBoundaries({1: "nonword"})).warning
    )
    assert "reorder" in align_to_phones(parse_lattice("0 1 7 0,0,3_4_7_8; 1")).warning
    with pytest.raises(LatticeError, match="word 55 is not in the lexicon"):
        align_by_lexicon(parse_lattice("0 1 55 0,0,10; 1"))


@pytest.mark.parametrize("align", [align_by_boundaries, align_by_lexicon])
def test_mismatched_input_cannot_make_the_search_exponential(align):
    assert "kept growing" in align(make_parallel_arcs(200, 0, ["6", "8"])).warning


def test_max_expand_stops_the_search():
    source = make_parallel_arcs(14, 0, ["4_8", "4_6_8"])
    assert "limit of 1030 states" in align_by_boundaries(source, max_expand=2).warning
    assert align_by_lexicon(source, max_expand=2).lattice.num_states == 0


def test_require_all_paths_discards_the_result_of_a_stopped_search():
    source = make_parallel_arcs(14, 7, ["4_8", "4_6_8"])
    assert align_by_boundaries(source, require_all_paths=True).lattice.num_states
    source = make_parallel_arcs(14, 0, ["4_8", "4_6_8"])
    aligned, warning = align_by_boundaries(source, max_expand=2, require_all_paths=True)
    assert aligned.num_states == 0
    assert "limit of 1030 states" in warning


def test_lexicon_maps_words_and_keeps_every_segmentation():
    lexicon = Lexicon([[0, 50, 1], [7, 7, 5], [7, 7, 5, 1], [9, 9]])
    aligned, _ = align_words_by_lexicon(
        parse_lattice("0 1 7 0,0,10_2; 1 2 9 0,0,12; 2"), MODEL, Lexicon([[7, 3, 5], [9, 9, 1, 6]])
    )
    assert list_arc_sequences(aligned) == [[(3, (10,)), (9, (2, 12))]]
    aligned, _ = align_words_by_lexicon(parse_lattice("0 1 7 0,0,10_2; 1"), MODEL, lexicon)
    assert list_arc_sequences(aligned) == [[(7, (10,)), (50, (2,))], [(7, (10, 2))]]


@pytest.mark.parametrize("align", [align_by_boundaries, align_by_lexicon, align_to_phones])
def test_degenerate_lattices(align):
    for text in ("", "0 1 9 0,0,10"):
        assert align(parse_lattice(text)).warning == "the lattice has no complete path"
    with pytest.raises(CycleError):
        align(parse_lattice("0 0 9 0,0,10; 0"))
    with pytest.raises(LatticeError, match="no transition-id 13"):
        align(parse_lattice("0 1 9 0,0,13; 1"))
    for seed in SEEDS:
        source = make_random_lattice(seed, num_words=0, num_ids=12)
        assert {path.ids for path in list_all_paths(align(source).lattice)} <= {
            path.ids for path in list_all_paths(source)
        }


@pytest.mark.parametrize("align", [align_by_boundaries, align_by_lexicon])
def test_long_path(align):
    aligned, warning = align(make_parallel_arcs(50_000, 7, ["4_3_8"]))
    assert (warning, aligned.num_arcs) == ("", 50_000)


def test_epsilon_removal_keeps_the_best_path_of_each_sentence():
    def list_best_paths(source):
        paths = sorted(
            list_all_paths(source),
            key=lambda path: (
                path.words,
                path.cost,
                path.graph,
                len(path.ids),
                [-transition_id for transition_id in path.ids],
            ),
        )
        return [next(group) for _, group in itertools.groupby(paths, lambda path: path.words)]

    assert (
        format_lattice(remove_epsilons(parse_lattice("0 1 0 1,1,3; 1 2 7 1,2,4; 2 3 0 0,1,5; 3")))
        == "0 1 7 2,3,3_4; 1 0,1,5"
    )
    for seed in SEEDS:
        result = remove_epsilons(make_random_lattice(seed))
        assert list_best_paths(result) == list_best_paths(make_random_lattice(seed))
        assert all(
            step.words for steps in list_arcs(result).values() for dest, step in steps if dest is not None
        )


@pytest.mark.parametrize("alignment", [[2, 1, 1, 10, 10, 9], [1, 1, 2, 10, 9, 10]])
def test_phones_split_with_self_loops_on_either_side(alignment):
    assert compute_phone_spans(alignment, MODEL).to_list() == [(1, 0, 3), (5, 3, 1), (5, 4, 2)]
