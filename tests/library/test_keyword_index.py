import math

import pytest

import kaldilat
from kaldilat import Detection, KeywordIndex

TERMS = ["train", "to vienna", "to"]
SCALE = 0.0714


@pytest.fixture(scope="module")
def lattices(demo_shell):
    directory = demo_shell.directory
    aligner = kaldilat.WordAligner(
        kaldilat.Model(directory / "final.mdl"), word_boundary=directory / "word_boundary.int"
    )
    entries = list(kaldilat.read_lattices(directory / "lat.1.gz", symbols=directory / "words.txt"))[:6]
    return {
        key: lattice.with_defaults(acoustic_scale=SCALE).prune(4).align_words(aligner)
        for key, lattice in entries
    }


def search_terms(index):
    hits = sorted(hit for term in TERMS for hit in index.search(term))
    assert len(hits) > 5
    return hits


def approximate_hits(hits):
    return [(*hit[:4], pytest.approx(hit.posterior, rel=0.01)) for hit in hits]


def test_commands_and_library_share_the_index_format(demo, lattices, tmp_path):
    index, words = KeywordIndex(lattices), kaldilat.SymbolTable("words.txt")
    index.write(tmp_path / "library.gz", utterances=tmp_path / "ids")
    kaldilat.write_lattices(tmp_path / "lats", lattices)
    (tmp_path / "terms").write_text(
        "".join(f"{n} {' '.join(str(words[w]) for w in term.split())}\n" for n, term in enumerate(TERMS))
    )
    output = demo(
        f"cd {tmp_path}; lattice-scale --acoustic-scale={SCALE} ark:lats ark:- | "
        "lattice-to-kws-index ark:ids ark:- ark:command.idx; "
        "transcripts-to-fsts ark:terms ark:- | kws-search ark:library.gz ark:- ark,t:-"
    ).out
    keys = {utterance_id: key for key, utterance_id in index.utterances.items()}
    rows = [line.split() for line in output.splitlines()]
    expected = [
        Detection(TERMS[int(n)], keys[int(u)], int(a), int(b), math.exp(-float(c))) for n, u, a, b, c in rows
    ]
    assert search_terms(index) == approximate_hits(sorted(expected))
    command_index = KeywordIndex.read(tmp_path / "command.idx", utterances=tmp_path / "ids", symbols=words)
    assert search_terms(index) == approximate_hits(search_terms(command_index))
    assert list(KeywordIndex.read(tmp_path / "library.gz").utterances) == list("123456")


def test_joined_indexes_equal_a_single_index(lattices):
    entries = list(lattices.items())
    first, second, third = (KeywordIndex(entries[start : start + 2]) for start in (0, 2, 4))
    assert search_terms(first.join(second, third)) == approximate_hits(search_terms(KeywordIndex(lattices)))
    with pytest.raises(ValueError, match=f"utterance {entries[0][0]} would be in the index twice"):
        first.join(second, first)


def test_search_with_a_limit_an_fst_and_an_oov_word(lattices):
    index = KeywordIndex(lattices)
    train = next(iter(lattices.values())).symbols["train"]
    best = index.search("train", n=1)
    assert best == index.search("train")[:1]
    (halved,) = index.search(kaldilat.Fst.from_text(f"0 1 {train} {train} {math.log(2)}\n1"), n=1)
    assert halved.posterior == pytest.approx(best[0].posterior / 2, rel=1e-5)
    with pytest.warns(kaldilat.KaldilatWarning, match="'zeppelin' is not in the symbol table"):
        assert index.search("to zeppelin") == []


def test_term_weighted_value_matches_a_manual_calculation():
    references = [Detection("a", "u1", 0, 20), Detection("a", "u2", 0, 20)]
    # Of two overlapping detections, the lower-scoring one is the false alarm, in either order.
    detections = [
        Detection("a", "u1", 0, 20, 0.57),
        Detection("a", "u1", 2, 20, 0.9),
        Detection("a", "u2", 0, 20, 0.2),
    ]
    values = kaldilat.term_weighted_value(references, detections, trials=12, beta=6)
    assert values == pytest.approx((0.5 - 6 / 10, 1, 0.5, 0.6, 0.5))
