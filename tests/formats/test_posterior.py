import pytest

from kaldilat.core.errors import FormatError
from kaldilat.formats.posterior import POSTERIOR
from tests.support.lattices import make_source

FRAMES = [[(3, 0.25), (7, 0.75)], [], [(2147483647, -1.5)]]


def make_posterior(frames):
    text = "".join(f"[ {' '.join(f'{id} {weight}' for id, weight in frame)} ]" for frame in frames)
    return POSTERIOR.read(make_source(text + "\n"))


def test_text_form():
    assert POSTERIOR.encode(make_posterior(FRAMES), False) == b"[ 3 0.25 7 0.75 ] [ ] [ 2147483647 -1.5 ] \n"


@pytest.mark.parametrize("binary", [True, False])
@pytest.mark.parametrize("frames", [FRAMES, []])
def test_round_trip(frames, binary):
    data = POSTERIOR.encode(make_posterior(frames), binary)
    assert POSTERIOR.read(make_source(data)).to_list() == frames


@pytest.mark.parametrize("text", ["[ 1 0.5 ]", "[\t1\t0.5\t]\r\n", " [ 1 5e-1] \n"])
def test_text_variants(text):
    assert POSTERIOR.read(make_source(text)).to_list() == [[(1, 0.5)]]


@pytest.mark.parametrize("text", ["1 2 3", "[ 1 ]", "[ 1 0.5", "[", "[ 1.5 ]", "[ 1 0.5x ]", "[ ] \0"])
def test_invalid_text_is_rejected(text):
    with pytest.raises(FormatError, match="found"):
        POSTERIOR.read(make_source(text))


def test_truncated_binary_is_rejected():
    data = POSTERIOR.encode(make_posterior(FRAMES), True)
    for length in range(1, len(data)):
        with pytest.raises(FormatError):
            POSTERIOR.read(make_source(data[:length]))
