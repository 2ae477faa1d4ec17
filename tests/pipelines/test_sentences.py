import textwrap
import unicodedata

import pytest

from kaldilat.pipelines.sentences import TextNormalizer

VOCABULARY = "<eps> [noise] #0 the a cat sat on mat don't email well known mp3 café first 'tis x-ray rock"
PROSE = (
    "It was late in the evening when Mr. Brown reached the station, and the last train had left. He asked a "
    "porter whether London was far. Nobody knew! So he walked along the line until Monday morning came."
)


def split_text(text, vocabulary=VOCABULARY):
    """Returns the sentences with | between them, and _ for a skipped token."""
    sentences = TextNormalizer(vocabulary.split()).split_sentences(text).sentences
    return " | ".join(" ".join(word or "_" for word in sentence) for sentence in sentences)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("The cat sat. THE MAT?! A cat...", "the cat sat | the mat | a cat"),
        (
            "“Don\u2019t,” the cat—a \u2018cat\u2019--sat (on) 'the mat.' A _cat_",
            "don't the cat a cat sat on the mat | a cat",
        ),
        ("'Tis the cats' mat", "'tis the cats mat"),
        ("A well-known e-mail X-ray - on/off", "a well known email x-ray on off"),
        (
            "Dr. J. Smith sat in the U.S. Senate. So did I. Yes",
            "dr j smith sat in the u s senate | so did i | yes",
        ),
        ("the 1,000.50 cat 3:30 R2D2 MP3 & 5% mat", "the _ cat _ _ mp3 _ _ mat"),
        ("See https://a.org/b?c=d, me@a.org or a.org. The cat", "see _ _ or _ | the cat"),
        ("COVID-19 cat in 1999. A cat", "covid _ cat in _ | a cat"),
        ("the [noise] cat <eps> #0 mat", "the _ cat _ _ mat"),
        ("\ufeffThe ﬁrst CAFE\u0301\xa0ca\xadt", "the first café cat"),
        ("the cat\r\na mat\r\n\r\n42\r\nthe end\r\n", "the cat | a mat | the end"),
        ("", ""),
    ],
)
def test_tokens_and_sentence_ends(text, expected):
    assert split_text(text) == expected


@pytest.mark.parametrize(
    ("vocabulary", "text", "expected"),
    [
        ("THE CAT [noise]", "The cat purrs", "THE CAT PURRS"),
        ("an Breizh mor Mor bras", "Mor bras. An Mor BREIZH Nevez", "mor bras | an Mor Breizh nevez"),
        ("mr. u.s. cat", "Mr. Cat, U.S. cat. Cat", "mr. cat u.s. cat | cat"),
        ("привет", "«Привет, Мир!» Да", "привет мир | да"),
        ("\u0131ş\u0131k istanbul", "Iş\u0131k İstanbul İzmir", "\u0131ş\u0131k istanbul izmir"),
        ("", "यह किताब है। वह", "यह किताब है | वह"),
        (unicodedata.normalize("NFD", "한국"), "한국", unicodedata.normalize("NFD", "한국")),
        ("我 喜欢 北京 北", "我喜欢北京。我用iPhone、3次", "我 喜欢 北京 | 我 用 iphone _ 次"),
    ],
)
def test_the_spelling_is_that_of_the_vocabulary(vocabulary, text, expected):
    assert split_text(text, vocabulary) == expected


@pytest.mark.parametrize("width", range(40, 100, 7))
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_hard_wrapping_changes_nothing(width, newline):
    paragraph = textwrap.fill(PROSE, width)
    text = f"A title\n\n{paragraph}\n\n{paragraph}\n".replace("\n", newline)
    assert split_text(text) == f"a title | {split_text(PROSE)} | {split_text(PROSE)}"
    assert split_text(PROSE).count("|") == 3


def test_a_word_that_is_broken_across_lines():
    text = "The cat sat on the mat until the day of the fir-\nst rock, and it was then very well-\nknown."
    assert split_text(text).endswith("of the first rock and it was then very well known")


@pytest.mark.parametrize(
    "lines",
    [
        ["turn on the light in the big kitchen", "turn off the light in the small hall", "open the door"],
        ["call dr. smith at the big hospital", "turn off the light in the small hall", "open the door"],
        ["Call Dr. Smith", "open the door"],
        ["Call Dr. Smith", "Open the door", "Is it late?", "Stop"],
        ["call dr. smith", "open the door", "is it late?"],
    ],
)
def test_each_line_of_a_list_is_a_sentence(lines):
    assert split_text("\n".join(lines)) == " | ".join(map(split_text, lines))


def test_new_words_and_skipped_tokens_are_reported():
    corpus = TextNormalizer(VOCABULARY.split()).split_sentences("Zork sat on 2 Grues. 42.\nThe zork.")
    assert corpus == ([["zork", "sat", "on", None, "grues"], ["the", "zork"]], ["zork", "grues"], 2)


def test_a_listed_name_keeps_its_capital():
    assert TextNormalizer(["mor", "Mor", "bras"]).split_words("Mor Bras 2") == ["Mor", "bras", None]


def test_a_long_run_of_periods():
    assert split_text("The cat " + "." * 200_000) == "the cat"


@pytest.mark.parametrize(("vocabulary", "expected"), [("da Brest", "Kemper"), ("da brest", "kemper")])
def test_a_new_name_keeps_its_capital_only_if_the_vocabulary_has_such_names(vocabulary, expected):
    normalizer = TextNormalizer(vocabulary.split())
    normalizer.add_names(["Da Kemper"])
    assert normalizer.split_words("Da Kemper") == ["da", expected]
