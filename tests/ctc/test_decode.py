"""`kaldilat decode` and `Recognizer` on CTC scores."""

import json

import numpy as np
import pytest

import kaldilat
from kaldilat.formats.matrix import MATRIX
from tests.support.ctc import LETTERS, format_arpa, log_softmax, make_emissions

# "he sees bertha", where the acoustic model prefers "seas", and the language model lacks "bertha".
FRAMES = "_ _ h e | _ s e _ a/e s _ | _ _ b e r r t h a _"
SCORES = make_emissions(LETTERS, FRAMES)
LM = format_arpa({"he": 2, "sees": 6, "seas": 6, "the": 2, "berth": 9}, {"he sees": 1})
TRANSCRIPT = "he sees bertha"


@pytest.fixture
def workspace(sh, monkeypatch):
    sh.write(
        "vocab.json",
        json.dumps({name.upper() if len(name) == 1 else name: column for column, name in enumerate(LETTERS)}),
    )
    sh.write("lm.arpa", LM)
    (sh.directory / "scores").mkdir()
    np.save(sh.directory / "scores" / "one.npy", SCORES.astype(np.float16))
    np.save(
        sh.directory / "scores" / "two.npy", make_emissions(LETTERS, "_ t h e | o w l _ | b e r t h a")[None]
    )
    monkeypatch.chdir(sh.directory)
    return sh


def recognize_text(scores, tokens=LETTERS, **options):
    return kaldilat.Recognizer(tokens, **options).recognize(scores).text


def test_other_tools_read_the_decode_directory_without_a_model(workspace):
    output = workspace("kaldilat decode vocab.json scores --lm lm.arpa --frame-shift 0.02 --out dec").out
    assert output == f"one {TRANSCRIPT}\ntwo the owl bertha\n"
    assert workspace("kaldilat transcribe dec").out == output
    assert workspace("grep -c '^bertha ' dec/words.txt").out == "1\n"
    times = [
        line.split()[2:5] for line in workspace("kaldilat transcribe --format=ctm dec").out.splitlines()[:3]
    ]
    assert times == [["0.04", "0.04", "he"], ["0.12", "0.10", "sees"], ["0.30", "0.14", "bertha"]]
    assert "two" in workspace("kaldilat search dec owl").out
    workspace.write("text", f"one {TRANSCRIPT}\ntwo the owl berth\n")
    assert "16.67" in workspace("kaldilat score text dec").out
    n_best = "lattice-to-nbest --n=2 --acoustic-scale=2.5 'ark:gunzip -c dec/lat.1.gz|' ark:-"
    words = "lattice-best-path --word-symbol-table=dec/words.txt ark:- ark:/dev/null"
    assert "one-2 he seas bertha" in workspace(f"{n_best} | {words}").err


def test_word_times_require_the_frame_shift(workspace):
    workspace("kaldilat decode vocab.json scores --out dec")
    assert workspace("kaldilat transcribe dec").out.startswith("one HE SEAS BERTHA\n")
    assert "--frame-shift" in workspace.get_error("kaldilat transcribe --format=ctm dec")
    assert " 0.08 0.08 HE" in workspace("kaldilat transcribe --format=ctm --frame-shift=0.04 dec").out


def test_archives_threads_and_jobs_give_the_same_words(workspace):
    frames = ["o w l", "b e r t h a | o w l", "h e | s a w | w o/a r/l s", "t h e | c a t"]
    matrices = {f"u{index}": log_softmax(make_emissions(LETTERS, text)) for index, text in enumerate(frames)}
    workspace.write(
        "all.ark",
        b"".join(f"{key} ".encode() + MATRIX.encode(value, True) for key, value in matrices.items()),
    )
    decode = "kaldilat decode vocab.json --lm lm.arpa"
    output = workspace(f"{decode} all.ark --out single").out
    assert output == "u0 owl\nu1 bertha owl\nu2 he saw wors\nu3 the cat\n"
    assert workspace(f"{decode} 'ark:cat all.ark|' --num-threads 3 --out threads").out == output
    workspace("cmp single/words.txt threads/words.txt && zcmp single/lat.1.gz threads/lat.1.gz")
    workspace(f"{decode} all.ark --job 2/2 --out jobs && {decode} all.ark --job 1/2 --out jobs")
    assert sorted(workspace("kaldilat transcribe jobs").out.splitlines()) == output.splitlines()


def test_the_library_gives_lattices_and_times(workspace):
    result = kaldilat.Recognizer(LETTERS, lm="lm.arpa", frame_shift=0.5).recognize(SCORES)
    assert [(word.word, word.start, word.end) for word in result.words()] == [
        ("he", 1, 2),
        ("sees", 3, 5.5),
        ("bertha", 7.5, 11),
    ]
    (lattice,) = result.lattices
    assert [path.text for path in lattice.n_best(2)] == [TRANSCRIPT, "he seas bertha"]
    assert kaldilat.Recognizer("vocab.json", lm="lm.arpa").decode("scores")["one"] == TRANSCRIPT


def test_either_letter_case_and_gzip(workspace):
    workspace("sed -E 's/(he|sees|seas|the|berth)\\b/\\U\\1/g' lm.arpa | gzip >upper.arpa.gz")
    assert recognize_text(SCORES, lm="upper.arpa.gz") == TRANSCRIPT.upper()


@pytest.mark.parametrize("unknown", [{}, {"<unk>": 228}, {"<UNK>": 0.5}])
def test_the_unk_unigram_is_ignored(unknown, workspace):
    workspace.write("other.arpa", format_arpa({"he": 2, "sees": 4, "seas": 6} | unknown))
    assert recognize_text(SCORES, lm="other.arpa") == TRANSCRIPT


def test_adjacent_oov_words_are_not_merged(workspace):
    assert recognize_text(make_emissions(LETTERS, "o w l |/_ c a t"), lm="lm.arpa") == "owl cat"


def test_a_cased_language_model_without_sentence_marks(workspace):
    workspace.write("cased.arpa", "\\data\\\nngram 1=3\n\\1-grams:\n-1 He\n-1 sees\n-1 O'Hara\n\\end\\\n")
    scores = make_emissions(LETTERS, "h e | s e _ e s | o ' h a r a | t o _ o")
    with pytest.warns(kaldilat.KaldilatWarning, match="'cased.arpa': the model has no unigram for </?s>"):
        assert recognize_text(scores, lm="cased.arpa", hotwords=["o\u2019hara"]) == "He sees O'Hara too"


def test_hotwords_and_a_closed_vocabulary(workspace):
    scores = make_emissions(LETTERS, "h e | s e _ e s | t/d h/o e/r _/a")
    assert recognize_text(scores, lm="lm.arpa") == "he sees the"
    assert recognize_text(scores, lm="lm.arpa", hotwords=["Dora"]) == "he sees dora"
    assert recognize_text(scores, lm="lm.arpa", hotwords=["sees dora"]) == "he sees dora"
    assert recognize_text(scores, lm="lm.arpa", hotwords=["seen dora", "dora sees"]) == "he sees the"
    assert recognize_text(scores, lm="lm.arpa", hotwords=["dora :0.1"]) == "he sees the"
    assert recognize_text(SCORES, lm="lm.arpa", unknown_cost=np.inf) == "he sees berth"


@pytest.mark.parametrize(
    "transform",
    [
        log_softmax,
        lambda scores: scores.astype(">f8") + 1000,
        lambda scores: np.asfortranarray(scores),
        lambda scores: scores[:, None],
        lambda scores: np.where(scores > 0, scores, -np.inf),
        lambda scores: np.concatenate([scores, np.zeros((9, len(LETTERS)))]),
        lambda scores: np.concatenate([scores, np.full((len(scores), 2), -9.0)], axis=1),
    ],
)
def test_score_dtypes_layouts_and_padding(transform):
    assert recognize_text(transform(SCORES)) == "he seas bertha"


def test_an_unlisted_blank():
    last = np.roll(SCORES, -1, axis=1)
    assert recognize_text(SCORES, LETTERS[1:]) == recognize_text(last, LETTERS[1:]) == "he seas bertha"
    assert (
        recognize_text(SCORES, LETTERS[1:], blank="first")
        == recognize_text(SCORES, ["*", *LETTERS[1:]], blank="*")
        == "he seas bertha"
    )


@pytest.mark.parametrize(
    ("tokens", "frames", "text"),
    [
        (["<blk>", "<unk>", "▁caf", "<0xC3>", "<0xA9>", "▁"], "▁caf <0xC3> <0xA9> <unk> ▁ _", "café"),
        (["<pad>", "Ġcaf", "Ã©", "Ġa"], "Ġa Ġcaf Ã©", "a café"),
        (["<blank>", "ca", "fé</w>", "a</w>"], "a</w> ca fé</w>", "a café"),
        (["<blank>", "你", "好"], "你 好 _ 好", "你 好 好"),
        (["<pad>", "|", "a", "A", "b"], "A b | a", "Ab a"),
        (["<s>", "<pad>", "|", "a", "b"], "a _ a | _ b", "aa b"),
    ],
)
def test_tokenization_schemes(tokens, frames, text):
    assert recognize_text(make_emissions(tokens, frames), tokens) == text


def test_unspaced_scripts_and_unicode_normalization(workspace):
    workspace.write("zh.arpa", format_arpa({"你好": 3, "好": 5, "café": 3}))
    tokens = ["<blank>", "你", "好", "吗", *"cafe\u0301"]
    assert (
        recognize_text(make_emissions(tokens, "你 好 吗 c a f e \u0301"), tokens, lm="zh.arpa")
        == "你好 吗 café"
    )


def test_a_model_of_phones(workspace):
    phones = ["<blk>", "SIL", "HH", "IY", "S", "Z"]
    workspace.write(
        "cmudict", "!SIL SIL\nHE  HH IY\nSEAS  S IY Z\nSEES  S IY S\nSEES(2)  S IY Z\nTHE  DH IY\n;;; note\n"
    )
    scores = make_emissions(phones, "SIL HH IY _ SIL S IY IY Z")
    with pytest.warns(kaldilat.KaldilatWarning, match="'DH' on line 6"):
        result = kaldilat.Recognizer(phones, lm="lm.arpa", lexicon="cmudict", frame_shift=1).recognize(scores)
    assert [(word.word, word.start, word.end) for word in result.words()] == [("he", 1, 3), ("sees", 5, 9)]
    with pytest.warns(kaldilat.KaldilatWarning):
        assert recognize_text(scores, phones, lexicon="cmudict", hotwords=["seas"]) == "HE SEAS"
    with pytest.raises(kaldilat.KaldilatError, match="needs a `lexicon`"):
        recognize_text(scores, phones, lm="lm.arpa")


def test_an_utterance_that_stops_within_a_word_keeps_it(workspace):
    assert recognize_text(make_emissions(LETTERS, "h e | b e r"), lm="lm.arpa", beam=1) == "he ber"


@pytest.mark.parametrize("lattice_beam", [0, 1, 4])
def test_scores_that_all_tie_give_a_small_lattice(lattice_beam):
    scores = np.zeros((200, len(LETTERS)))
    scores[:, -1] = -1
    (lattice,) = kaldilat.Recognizer(LETTERS, lattice_beam=lattice_beam).recognize(scores).lattices
    assert lattice.best_path().acoustic_cost == pytest.approx(-log_softmax(scores)[:, 0].sum(), rel=1e-4)
    assert lattice.num_arcs < 50_000


@pytest.mark.parametrize(
    ("scores", "message"),
    [
        (np.tile(SCORES.T, 2), "17 rows and 46 columns, and seem to be transposed"),
        (log_softmax(SCORES)[: len(LETTERS)].T, "transposed"),
        (np.exp(log_softmax(SCORES)), "probabilities, not logarithms"),
        (-log_softmax(SCORES), "costs, not log-probabilities"),
        (log_softmax(SCORES) / np.log(10), "base 10"),
        (SCORES[:, :9], "9 columns, but there are 17 tokens"),
        (np.concatenate([SCORES, SCORES[:, 6:9] + 1], axis=1), "use the last ones"),
        (make_emissions(LETTERS, "w w a w b " * 12), "has the highest score in 0 frames, and 'W' in 36"),
    ],
)
def test_invalid_scores_are_rejected(scores, message, workspace):
    np.save("bad.npy", scores)
    assert message in workspace.get_error("kaldilat decode vocab.json bad.npy")


def test_one_bad_file_does_not_stop_the_rest(workspace):
    np.save("scores/nan.npy", np.where(np.arange(len(SCORES))[:, None] == 3, np.nan, SCORES))
    np.save("scores/ids.npy", SCORES.argmax(axis=1))
    np.save("scores/empty.npy", SCORES[:0])
    np.save("scores/pickled.npy", np.array([{}], object))
    workspace("head -c 200 scores/one.npy >scores/cut.npy")
    result = workspace("kaldilat decode vocab.json scores")
    assert [line.split()[0] for line in result.out.splitlines()] == ["one", "two"]
    warnings = dict(line.removeprefix("Utterance ").split(":", 1) for line in result.get_messages("WARNING"))
    assert warnings.keys() == {"nan", "ids", "empty", "pickled", "cut"}
    assert "frame 3, column 0 is nan" in warnings["nan"]
    assert "must be floats" in warnings["ids"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("vocab.json scores --lm-weight 1", "needs an --lm"),
        ("vocab.json scores --graph x", "--graph does not apply to a CTC model"),
        ("$DEMO scores --word-bonus 1", "--word-bonus does not apply to a Kaldi model"),
        ("vocab.json talk.flac", "is audio"),
        ("vocab.json scores scores/one.npy", "two inputs have the key one"),
        ("vocab.json scores --blank nothing", "expected a token, 'first' or 'last'"),
        ("vocab.json scores --hotwords <(echo R2-D2)", "cannot spell 'R2-D2'"),
        ("vocab.json scores --lm vocab.json", "ARPA"),
        ("lm.arpa scores", "should be a token and its id"),
        ("missing.json scores", "No such file"),
    ],
)
def test_invalid_arguments_are_rejected(arguments, message, workspace):
    assert message in workspace.get_error(f"kaldilat decode {arguments}")
