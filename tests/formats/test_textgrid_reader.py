import pytest

from kaldilat.core.errors import FormatError
from kaldilat.formats.textgrid_reader import read_textgrid
from tests.support.lattices import make_source
from tests.support.textgrids import LONG_TEXTGRID, SHORT_TEXTGRID


@pytest.mark.parametrize(
    "text",
    [LONG_TEXTGRID, SHORT_TEXTGRID, LONG_TEXTGRID.replace("s [", "s["), LONG_TEXTGRID.replace("x = ", "x=")],
    ids=["long", "short", "elan", "unspaced"],
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "latin-1"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_every_text_form_gives_the_interval_tiers(text, encoding, line_end):
    data = ("\ufeff" * (encoding == "utf-16-be") + text.replace("\n", line_end)).encode(encoding)
    assert read_textgrid(make_source(data)) == [
        ("Zoé 2", [(0, 0.1, ""), (0.1, 2.5, 'say "café"!\nxmin = 3 [4]')])
    ]


def test_a_textgrid_may_have_no_tiers():
    assert read_textgrid(make_source('"ooTextFile" "TextGrid" 0 1 <absent>')) == []


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"ooTextFile short"', "ooBinaryFile\x08", "binary Praat file"),
        ("ooTextFile short", "Praat chronological TextGrid text file", "chronological"),
        ('"ooTextFile short"', "hello", "the file starts with 'hello"),
        ('"TextGrid"', '"Pitch"', "the object class is 'Pitch'"),
        ('"TextTier"', '"Tier"', "line 6: the tier class is 'Tier'"),
        ("2\n0 0.1", "1e9\n0 0.1", "expected an interval's xmin, but the data ends"),
        ("2\n0 0.1", "1\n0 0.1", "line 12: found '0.1' after the last tier"),
        ("2\n0 0.1", "1.5\n0 0.1", "a tier's size is 1.5"),
        ("0 0.1", "0.2 0.1", "line 11: an interval has xmin=0.2 and xmax=0.1"),
        ("0 0.1", "0 1e999", "expected a finite number"),
        ("0 0.1", "0", "found '\"\"', expected an interval's xmax"),
        ('[4]"', "[4]", "line 12: an interval's text has no closing quote"),
    ],
)
def test_an_invalid_textgrid_is_reported(old, new, message):
    with pytest.raises(FormatError, match=message):
        read_textgrid(make_source(SHORT_TEXTGRID.replace(old, new)))
