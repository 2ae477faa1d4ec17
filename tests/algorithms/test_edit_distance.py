import random

import pytest

from kaldilat.algorithms.scoring.bootstrap import Bootstrap
from kaldilat.algorithms.scoring.edit_distance import align_word_sequences, count_edits
from kaldilat.algorithms.scoring.error_rate import ErrorRate
from kaldilat.core.transcripts import Transcripts

INSERTION, DELETION, PAIR = (0, 1), (1, 0), (1, 1)


def align_by_table(reference, hypothesis, preference):
    """Aligns by the full Levenshtein table, tracing back with the first optimal step in `preference`."""

    def compute_cost(step, row, column):
        if row < step[0] or column < step[1]:
            return len(reference) + len(hypothesis) + 1
        is_error = step != PAIR or reference[row - 1] != hypothesis[column - 1]
        return table[row - step[0], column - step[1]] + is_error

    table = {}
    for row in range(len(reference) + 1):
        for column in range(len(hypothesis) + 1):
            table[row, column] = min(compute_cost(step, row, column) for step in preference) if table else 0
    pairs = []
    while row or column:
        up, left = next(step for step in preference if compute_cost(step, row, column) == table[row, column])
        row, column = row - up, column - left
        pairs.append((reference[row] if up else None, hypothesis[column] if left else None))
    return pairs[::-1]


def generate_text_pairs():
    rng = random.Random(0)
    sizes = [(rng.randint(0, 8), rng.randint(0, 8)) for _ in range(200)]
    for pair in [*sizes, (63, 64), (64, 63), (65, 256), (128, 257), (200, 20), (70, 530), (0, 600)]:
        yield [rng.choices("abcd", k=size) for size in pair]


def test_edits_of_short_sequences():
    assert count_edits("abc", "xacd") == (2, 1, 0)
    assert align_word_sequences("abc", "ac") == [("a", "a"), ("b", None), ("c", "c")]


def test_pairs_match_the_full_levenshtein_table():
    for texts in generate_text_pairs():
        assert align_word_sequences(*texts) == align_by_table(*texts, [PAIR, DELETION, INSERTION])


def test_counts_match_the_full_levenshtein_table():
    for texts in generate_text_pairs():
        errors = [pair for pair in align_by_table(*texts, [INSERTION, DELETION, PAIR]) if pair[0] != pair[1]]
        insertions, deletions = (sum(pair[side] is None for pair in errors) for side in (0, 1))
        assert count_edits(*texts) == (insertions, deletions, len(errors) - insertions - deletions)


def test_similar_words_get_distinct_ids():
    words = [b"a" * length + end for length in range(20) for end in (b"b", b"\xff", b"b\x01")]
    references = Transcripts()
    hypotheses = Transcripts(references)
    for index, (first, second) in enumerate((first, second) for first in words for second in words):
        references.add_lines(b"%d %s" % (index, first))
        hypotheses.add_lines(b"%d %s" % (index, second))
    assert ErrorRate(references, hypotheses, range(len(references))).num_errors == len(words) * (
        len(words) - 1
    )


def test_unrelated_transcripts_and_invalid_lines_raise():
    references = Transcripts()
    references.add_lines(b"u a")
    with pytest.raises(ValueError, match="different key ids"):
        ErrorRate(references, Transcripts(), [0])
    with pytest.raises(IndexError):
        ErrorRate(references, references, [1])


def test_equal_sentences_give_a_zero_width_interval():
    assert Bootstrap(100).compute_interval([1, 1, 1], [4, 4, 4]) == (25, 25, 25)
    assert Bootstrap(100).estimate_improvement([1, 1], [0, 0]) == 100


def test_replications_without_words_are_excluded():
    assert Bootstrap(100).compute_interval([0, 1], [0, 2]) == (50, 50, 50)
