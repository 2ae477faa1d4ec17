import pytest

REFERENCE = "u1 a b c d\nu2 the cat\nu3\nu4 x y z\nu5 b a\n"
HYPOTHESIS = "u2 the the cat\nu1 a x d\nu3 uh\nu5 a b\nextra q\n"
SECOND_HYPOTHESIS = "u1 a b c d\nu2 cat\nu4 x\nu5 b\n"


@pytest.fixture
def sh(sh):
    for name, text in {"ref": REFERENCE, "hyp": HYPOTHESIS, "rival": SECOND_HYPOTHESIS}.items():
        sh.write(name, text)
    return sh


@pytest.mark.parametrize(
    "command",
    [
        "compute-wer --text --mode=present ark:ref ark:hyp",
        "compute-wer --mode=all ark:ref ark:hyp",
        "grep -v u3 ref | compute-wer-bootci --mode=all ark:- ark:hyp ark:rival",
        "compute-wer-bootci --mode=present --replications=50 ark:ref ark:hyp ark:rival",
        "align-text ark:ref ark:hyp ark,t:-",
        "align-text --special-symbol=GAP --separator=a ark:hyp ark:ref ark:-",
        "cat ref ref | align-text ark:- ark:ref ark:-",
    ],
)
def test_output_matches_kaldi(sh, recorded, command):
    assert sh(command).out == recorded(command)


@pytest.mark.parametrize(
    "text",
    [
        REFERENCE.replace("\n", "\r\n"),
        REFERENCE.replace(" ", " \t").replace("\n", "\n\n \n"),
        REFERENCE.rstrip(),
        "\ufeff" + REFERENCE.replace("u4", "\ufeffu4"),
    ],
    ids=["crlf", "blanks", "no last newline", "bom"],
)
def test_whitespace_and_bom_variants_parse_identically(sh, text):
    assert sh("compute-wer ark:- ark:ref", text).out.startswith("%WER 0.00 [ 0 / 11,")


def test_script_tables(sh):
    sh("align-text ark:ref ark:hyp ark,scp:pairs.ark,pairs.scp")
    assert sh("compute-wer scp:pairs.scp ark:pairs.ark").out.startswith("%WER 0.00 [ 0 / 26,")


def test_words_are_bytes(sh):
    sh.write("latin", b"u caf\xe9 \xff\n")
    assert sh("align-text ark:latin ark:- ark:-", b"u \xff\n").stdout == b"u caf\xe9 <eps> ; \xff \xff \n"


@pytest.mark.parametrize(
    "command", ["compute-wer --mode=all ark:ref ark:-", "align-text ark:ref ark:- ark:-"]
)
def test_a_repeated_hypothesis_without_a_reference_is_ignored(sh, command):
    assert sh(command, f"extra r\n{HYPOTHESIS}extra s\n").out == sh(command, HYPOTHESIS).out != ""


def test_words_that_differ_in_any_one_byte_or_in_length_differ(sh):
    words = [
        ("a" * n, "a" * k + end + "a" * (n - k - 1))
        for n in range(1, 14)
        for k in range(n)
        for end in ("b", "aa")
    ]
    for side, name in enumerate(["first", "second"]):
        sh.write(name, "".join(f"u{index} {pair[side]}\n" for index, pair in enumerate(words)))
    assert sh("compute-wer ark:first ark:second").out.startswith(f"%WER 100.00 [ {len(words)} /")


def test_lines_beyond_one_buffer(sh):
    sh.write("many", "".join(f"u{index} one two three\n" for index in range(30_000)))
    assert sh("tac many | compute-wer ark:many ark:-").out.startswith("%WER 0.00 [ 0 / 90000,")


@pytest.mark.parametrize(
    ("command", "stdin", "message"),
    [
        ("compute-wer ark:ref ark:hyp", "", "utterance u4 has no hypothesis in 'ark:hyp'"),
        ("compute-wer ark:- ark:ref", REFERENCE * 2, "standard input holds the key u1 twice"),
        ("compute-wer-bootci ark:ref ark:-", REFERENCE * 2, "standard input holds the key u1 twice"),
        ("compute-wer ark:- ark:ref", REFERENCE + "u6 a\0b\n", "utterance u6: found binary data"),
        ("compute-wer ark:- ark:ref", REFERENCE + "\x01u6 a\n", "after utterance u5: found the bytes"),
        ("compute-wer ark:- ark:ref", REFERENCE + "u6 a\ru7 b\n", "carriage return"),
        ("align-text --special-symbol=x ark:ref ark:hyp ark:-", "", "utterance u1: the second text holds"),
        ("align-text --separator= ark:ref ark:hyp ark:-", "", "--separator must be one word"),
    ],
)
def test_errors(sh, command, stdin, message):
    assert message in sh.get_error(command, stdin)


@pytest.mark.parametrize("tool", ["compute-wer", "compute-wer-bootci"])
@pytest.mark.parametrize(
    ("text", "cause"), [("", "is empty"), ("u3\n", "has no words"), ("v a\n", "shares no key")]
)
def test_an_empty_test_set_is_an_error(sh, tool, text, cause):
    result = sh(f"{tool} --mode=present ark:- ark:hyp", text, status=255)
    assert cause in result.get_messages("ERROR")[0]
    assert not result.out
    assert "WER" not in result.err
