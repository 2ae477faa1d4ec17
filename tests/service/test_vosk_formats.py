import itertools
import json
import math
import random
from xml.etree import ElementTree

import pytest

import kaldilat
from kaldilat.formats.vosk_requests import ConfigUpdate, Control, parse_message, parse_phrase_list
from kaldilat.formats.vosk_results import Alternative, format_nlsml, format_result
from kaldilat.lm.phrase_bigram import build_phrase_bigram
from kaldilat.pipelines.serve.origins import is_origin_allowed
from tests.support.fsts import Relation


def test_words_stay_text_in_json_and_xml():
    text = '<unk> & "é" \\ {0} \x01 \udce9'
    assert json.loads(format_result(text).encode()) == {"text": text.replace("\udce9", "\ufffd")}
    document = ElementTree.fromstring(format_nlsml([Alternative(text, 1)]).encode())
    assert document.findtext("*/instance") == '<unk> & "é" \\ {0} \ufffd \ufffd'


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        ('{"eof" : 1}', Control.EOF),
        ('{"eof":true}', Control.EOF),
        ('{"reset" : 1}', Control.RESET),
        ('{"config" : {"sample_rate" : 48000.0 }}', ConfigUpdate(sample_rate=48000)),
        ('{"config": {"max_alternatives": "3", "words": 0, "language": "x"}}', ConfigUpdate(None, False, 3)),
        ('{"config": {"phrase_list": ["a  b", ""]}}', ConfigUpdate(phrase_list=(("a", "b"), ()))),
        ('{"config": {"phrase_list": null}}', ConfigUpdate(phrase_list=())),
    ],
)
def test_valid_messages(message, expected):
    assert parse_message(message) == expected


@pytest.mark.parametrize(
    ("message", "error"),
    [
        ("EOS", "not valid JSON"),
        pytest.param("[" * 500_000, "not valid JSON", id="nested"),
        ('{"eof": 0}', "a text message must be"),
        ('{"config": 3}', "config must be an object, not 3"),
        ('{"config": {"model": "x"}}', "config.model is not supported"),
        ('{"config": {"sample_rate": NaN}}', "sample_rate must be a finite number"),
        ('{"config": {"max_alternatives": [1]}}', r"max_alternatives must be .*, not \[1\]"),
        ('{"config": {"phrase_list": "a b"}}', "must be a JSON array of strings, not 'a b'"),
        ('{"config": {"phrase_list": ["a b", "", "c"]}}', "phrase_list has more than 3 words"),
    ],
)
def test_invalid_messages(message, error):
    with pytest.raises(kaldilat.FormatError, match=error):
        parse_message(message, max_phrase_words=3)


def test_a_phrase_list_must_be_json():
    with pytest.raises(kaldilat.FormatError, match="the phrase list is not valid JSON"):
        parse_phrase_list("one two three")


def compute_bigram_probability(phrases, sentence):
    """The best path's probability, where each word takes half of its bigram or backs off at another half."""
    pairs = [pair for phrase in phrases for pair in itertools.pairwise([0, *phrase, 0])]
    probability = 1
    for previous, word in itertools.pairwise([0, *sentence, 0]):
        unigram = 0.5 * sum(second == word for _, second in pairs) / len(pairs)
        successors = [second for first, second in pairs if first == previous] or [None]
        bigram = 0.5 * successors.count(word) / len(successors)
        probability *= max(bigram, 0.5 * unigram) if previous else unigram
    return probability


@pytest.mark.parametrize("seed", range(20))
def test_the_phrase_bigram_has_vosks_probabilities(seed):
    rng = random.Random(seed)
    phrases = [rng.choices((1, 2, 3), k=rng.randint(0, 3)) for _ in range(rng.randint(1, 4))]
    relation = Relation(kaldilat.Fst._wrap(build_phrase_bigram(phrases)))
    for sentence in (words for length in range(4) for words in itertools.product((1, 2, 3), repeat=length)):
        cost = min((cost for _, cost in relation.list_paths(sentence)), default=math.inf)
        assert math.exp(-cost) == pytest.approx(compute_bigram_probability(phrases, sentence), rel=1e-4)


@pytest.mark.parametrize(
    ("origin", "host", "local_address", "allowed_origins", "expected"),
    [
        ("http://localhost:8080", "localhost:2700", "127.0.0.1", "", True),
        ("http://[::1]:8080", "localhost:2700", "127.0.0.1", "", True),
        ("https://page.example", "localhost:2700", "127.0.0.1", "", False),
        ("http://localhost.page.example", "localhost:2700", "127.0.0.1", "", False),
        ("http://page.example:2700", "page.example:2700", "127.0.0.1", "", False),
        ("http://asr.example:2700", "asr.example:2700", "192.0.2.1", "", True),
        ("https://page.example", "asr.example:2700", "192.0.2.1", "", False),
        ("null", "", "192.0.2.1", "", False),
        ("http://[", "localhost", "127.0.0.1", "", False),
        ("https://page.example", "localhost", "127.0.0.1", "null, https://Page.example/", True),
        ("null", "localhost", "127.0.0.1", "*", True),
    ],
)
def test_origins(origin, host, local_address, allowed_origins, expected):
    assert is_origin_allowed(origin, host, local_address, allowed_origins) == expected
