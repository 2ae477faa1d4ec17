"""Operations that need word times keep the words of a lattice whose alignment fails."""

import pytest

import kaldilat
from tests.support.phones import write_lang

WORDS = {"seven": 7, "eight": 8, "nine": 9}
# Word 7 has the phones of word 9.
UNALIGNABLE = kaldilat.Lattice.from_text("0 1 7 0,0,10_9\n1 2 9 0,0,10\n2", symbols=WORDS, key="utt")


@pytest.fixture
def load_aligner(sh):
    write_lang(sh)
    model = kaldilat.Model(sh.directory / "model")
    return lambda **files: kaldilat.WordAligner(
        model, max_expand=2, **{kind: sh.directory / name for kind, name in files.items()}
    )


def test_no_path_aligns(load_aligner):
    aligner = load_aligner(lexicon="lexicon")
    with pytest.raises(kaldilat.LatticeError, match="word 7 has the phones"):
        UNALIGNABLE.align_words(aligner)
    with pytest.warns(kaldilat.KaldilatWarning, match="utterance utt: the lattice stays unaligned"):
        assert UNALIGNABLE.best_path().word_times(aligner) == [(7, "seven", 0, 2), (9, "nine", 2, 3)]
    with pytest.warns(kaldilat.KaldilatWarning, match="stays unaligned"):
        assert kaldilat.KeywordIndex({"utt": UNALIGNABLE}, aligner=aligner).search("nine") == [
            ("nine", "utt", 2, 3, 1)
        ]


def test_exceeding_max_expand_loses_no_path(load_aligner):
    """The only word is on the last arc, so each of the 2^14 alignments stays pending."""
    arcs = [(state, state + 1, 0, 0, 0, ids) for state in range(14) for ids in ([4, 3, 8], [4, 6, 8])]
    lattice = kaldilat.Lattice([*arcs, (14, 15, 9, 0, 0, [10])], [15], symbols=WORDS)
    with pytest.warns(kaldilat.KaldilatWarning, match="stays unaligned.*limit of"):
        (hit,) = lattice.search("nine", aligner=load_aligner(word_boundary="boundaries"))
    assert hit == ("nine", 42, 43, pytest.approx(1))
