import pytest

from kaldilat.core.orthography import is_marker

MARKERS = "<unk> <UNK> </s> <eps> [noise] {breath} (()) ((um)) +um+ ++UM++ !SIL !sil !ENTER !!UNK #0"
WORDS = "sil SIL ! !Kung !KUNG !EXCLAMATION-POINT !silly #1 #metoo C++ ++ <3 a<b> (a) [a"


@pytest.mark.parametrize("word", MARKERS.split())
def test_a_non_speech_marker_is_recognized(word):
    assert is_marker(word)


@pytest.mark.parametrize("word", ["", *WORDS.split()])
def test_a_spoken_word_is_not_a_marker(word):
    assert not is_marker(word)
