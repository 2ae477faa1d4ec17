import itertools
import random
import unicodedata

import pytest

from kaldilat.core.errors import KaldilatError
from kaldilat.g2p.graphones import Aligner, search_graphones
from kaldilat.g2p.model import train_g2p
from kaldilat.lm.kneser_ney import estimate_ngrams
from tests.support.language_models import BEGIN, END
from tests.support.ngram_tries import compute_sentence_cost, make_random_text


def encode_phones(phones):
    return tuple(map(ord, phones))


def train_model(lexicon):
    return train_g2p((word, encode_phones(phones)) for word, phones in lexicon.items())


def predict_phones(model, word):
    return "".join(map(chr, model.predict(word)[0].phones))


def apply_rules(word):
    """An orthography with a digraph, a silent letter, a letter of two phones and one that needs context."""
    for letters, phones in [("sh", "S"), ("h", ""), ("x", "ks"), ("ci", "si"), ("c", "k"), ("é", "E")]:
        word = word.replace(letters, phones)
    return word


def make_words(count, onsets=("c", "s", "sh", "h", "x", "t", "m"), vowels="aieé"):
    rng = random.Random(0)
    syllables = ["".join(pair) for pair in itertools.product(onsets, vowels)]
    return list(dict.fromkeys("".join(rng.choices(syllables, k=rng.randint(2, 4))) for _ in range(count)))


@pytest.fixture(scope="module")
def model():
    return train_model({word: apply_rules(word) for word in make_words(2000)[100:]})


def test_held_out_words_follow_the_rules(model):
    words = make_words(2000)[:100]
    assert [predict_phones(model, word) for word in words] == list(map(apply_rules, words))


def test_letter_case_and_normalization_form_are_ignored(model):
    assert model.predict("CiTÉ", 3) == model.predict("cite\u0301", 3) == model.predict("cité", 3)


def test_posteriors_follow_the_frequencies_of_variants():
    words = make_words(400, "ptk", "aiu")
    lexicon = {f"{word}z": word + ("z" if index % 4 else "s") for index, word in enumerate(words[1:])}
    first, second = train_model(lexicon).predict(f"{words[0]}z", 10)
    assert (first.phones, second.phones) == (encode_phones(f"{words[0]}z"), encode_phones(f"{words[0]}s"))
    assert 0.6 < first.posterior < 0.95
    assert first.posterior + second.posterior == pytest.approx(1)


def test_hangul_syllables_that_the_lexicon_lacks():
    syllables = "가나다고노도간난단곤논"
    words = map("".join, itertools.product(syllables, repeat=2))
    model = train_model({word: unicodedata.normalize("NFD", word) for word in words})
    assert predict_phones(model, "돈가") == unicodedata.normalize("NFD", "돈가")
    with pytest.raises(KaldilatError, match=r"'가방'.* the letter '방'"):
        model.predict("가방")


def test_characters_that_are_syllables():
    readings = {"中": "zhoN", "人": "ren", "大": "da", "小": "xiao", "天": "tian"}
    words = ["".join(pair) for pair in itertools.product(readings, repeat=2) if pair != ("小", "人")]
    model = train_model({word: "".join(map(readings.get, word)) for word in words})
    assert predict_phones(model, "小人") == "xiaoren"


def test_a_letter_that_occurs_only_in_an_abbreviation():
    lexicon = {word: word for word in make_words(300, "ptk", "aiu")} | {"w": "dabLyu"}
    assert predict_phones(train_model(lexicon), "paw") == "padabLyu"


def test_markers_and_empty_entries_are_left_out():
    model = train_model({"a": "A", "<unk>": "N", "": "A", "b": "", "c" * 200: "C"})
    assert predict_phones(model, "aa") == "AA"
    for word in "ubc":
        with pytest.raises(KaldilatError, match=f"the letter '{word}'"):
            model.predict(word)
    with pytest.raises(KaldilatError, match="the lexicon has 0 words"):
        train_model({"[noise]": "N"})


@pytest.mark.parametrize(
    ("word", "count", "message"),
    [
        ("taxò", 1, "'taxò': the lexicon has no word with the letter 'ò'"),
        ("", 1, "has 0 letters"),
        ("a" * 101, 1, "has 101 letters"),
        ("ta", 0, "count is 0"),
    ],
)
def test_invalid_words_are_refused(model, word, count, message):
    with pytest.raises(KaldilatError, match=message):
        model.predict(word, count)


def test_a_pronunciation_is_never_empty():
    model = train_model({"a": "A", "ah": "A", "ha": "A", "aha": "AA"})
    with pytest.raises(KaldilatError, match="'hh': all its letters are silent"):
        model.predict("hh")


@pytest.mark.parametrize("seed", range(10))
def test_alignments_spell_their_entries(seed):
    rng = random.Random(seed)
    entries = [
        ("".join(rng.choices("abc", k=rng.randint(1, 6))), tuple(rng.choices(range(4), k=rng.randint(1, 9))))
        for _ in range(30)
    ]
    aligner = Aligner(entries, max_phones=2)
    aligner.estimate_probabilities(num_iterations=3, entries_per_letter=1 + seed * 10)
    ids, offsets = aligner.align_entries()
    for entry, (start, end) in zip(entries, itertools.pairwise(offsets), strict=True):
        letters, phones = zip(*map(aligner.get_graphone, ids[start:end]), strict=True)
        assert ("".join(letters), sum(phones, ())) == entry


@pytest.mark.parametrize("seed", range(12))
def test_the_search_scores_as_brute_force_does(seed):
    sentences = [[1, 2, 3, 4, 5], *make_random_text(seed, (3, 1, 4, 2, 5))]
    ngrams = estimate_ngrams(sentences, 1 + seed % 4, begin=BEGIN, end=END)
    candidates = random.Random(seed).choices([range(1, 3), range(3, 6)], k=4)
    expected = {ids: compute_sentence_cost(ngrams, ids) for ids in itertools.product(*candidates)}
    actual = search_graphones(ngrams, candidates, BEGIN, END, 1000, 1000)
    assert [cost for cost, _ in actual] == pytest.approx(sorted(expected.values()))
    assert {tuple(ids): cost for cost, ids in actual} == pytest.approx(expected)
    assert len(search_graphones(ngrams, candidates, BEGIN, END, 1000, 3)) == 3
