"""`latgen-ctc` and `Decoder` on a graph that was built beforehand."""

import itertools

import numpy as np
import pytest

import kaldilat
from kaldilat.formats.matrix import MATRIX
from tests.support.ctc import log_softmax, make_emissions
from tests.support.lattices import format_archive, list_all_paths, list_arcs, read_archive

TOKENS = ["<blk>", "|", "a", "b"]
WORDS = {"ab": 1, "abb": 2, "b": 3}
FRAMES = "_ _ a b b _ _ | _ a _ b _ b | _ _ b | _"
TWO_WORDS = "0 0 1 0; 0 1 2 1 2; 1 1 2 0; 1 0 1 0; 0 2 3 2 2; 2 2 3 0; 2 0 1 0; 0; 1; 2"


def make_graph_text(spellings, label_index, tokens=TOKENS):
    """Each word's label is on the arc of its token at `label_index`, and a blank follows each word."""
    lines, states = ["0 0 1 0"], itertools.count(1)
    for word, spelling in spellings.items():
        sources = [0]
        for position, token in enumerate(spelling):
            label, inside, after = tokens.index(token) + 1, next(states), next(states)
            output = word if position == range(len(spelling))[label_index] else 0
            repeats = position and spelling[position - 1] == token
            lines += [
                f"{source} {inside} {label} {output}" for source in (sources[1:] if repeats else sources)
            ]
            lines += [f"{inside} {inside} {label} 0", f"{inside} {after} 1 0", f"{after} {after} 1 0"]
            sources = [inside, after]
        lines.append(f"{sources[0]} 0 0 0")
    return "; ".join([*lines, "0"])


def list_best_spans(lattice):
    """Returns the word, first frame and end frame of each word arc on the best path."""
    steps, best = list_arcs(lattice), min(list_all_paths(lattice), key=lambda path: path.cost)

    def enumerate_spans(state, frame, words):
        for dest, step in steps[state]:
            end = frame + len(step.ids)
            if step.ids == best.ids[frame:end] and step.words == words[: len(step.words)]:
                if dest is None and end == len(best.ids):
                    yield []
                for rest in () if dest is None else enumerate_spans(dest, end, words[len(step.words) :]):
                    yield [(word, frame, end) for word in step.words] + rest

    return next(enumerate_spans(lattice.start, 0, best.words))


@pytest.fixture
def workspace(sh):
    sh.write("tokens.txt", "".join(f"{name} {label}\n" for label, name in enumerate(["<eps>", *TOKENS])))
    sh.write("words.txt", "<eps> 0\n" + "".join(f"{word} {word_id}\n" for word, word_id in WORDS.items()))
    sh.write("scores.ark", b"u " + MATRIX.encode(log_softmax(make_emissions(TOKENS, FRAMES, margin=5)), True))
    return sh


@pytest.mark.parametrize("label_index", [0, -1])
def test_tokens_give_exact_word_times_and_change_no_path(label_index, workspace):
    workspace.write(
        "graph",
        format_archive(
            u=make_graph_text({word_id: f"{word}|" for word, word_id in WORDS.items()}, label_index)
        ),
    )
    untimed, timed = (
        workspace(f"latgen-ctc --lattice-beam=11 {option} ark:graph ark:scores.ark ark:-")
        for option in ("", "--tokens=tokens.txt")
    )
    assert not timed.get_messages("WARNING")
    before, after = (list_all_paths(read_archive(result.stdout)["u"]) for result in (untimed, timed))
    assert len(before) > 3
    assert [path[:2] for path in before] == [path[:2] for path in after]
    assert [path.cost for path in before] == pytest.approx([path.cost for path in after], abs=1e-3)
    assert list_best_spans(read_archive(timed.stdout)["u"]) == [(1, 2, 5), (2, 9, 14), (3, 17, 18)]


def test_tokens_without_word_marks_are_aligned_by_lexicon_or_spelling(workspace):
    workspace.write(
        "graph",
        format_archive(u=make_graph_text({word_id: word for word, word_id in WORDS.items()}, label_index=0)),
    )
    workspace.write(
        "scores.ark", b"u " + MATRIX.encode(make_emissions(TOKENS, "_ a b _ _ a b b _ b _"), True)
    )
    workspace(
        "sed -i 's/|/SIL/' tokens.txt; printf 'ab a b\\nabb a b b\\nb b\\n' >lexicon; echo 'ab b a' >other"
    )
    command = "latgen-ctc --tokens=tokens.txt --lattice-beam=1 %s ark:graph ark:scores.ark ark:-"
    assert "--word-symbol-table" in workspace.get_error(command % "")
    for options in ("", "--lexicon=lexicon"):
        lattice = read_archive(workspace(command % f"--word-symbol-table=words.txt {options}").stdout)["u"]
        assert {path.words for path in list_all_paths(lattice)} == {(1, 2), (1, 1, 3), (1, 1, 3, 3)}
        assert {
            step.ids for _, step in itertools.chain(*list_arcs(lattice).values()) if step.words == (2,)
        } == {(3, 4, 4, 1, 4)}
    result = workspace(command % "--word-symbol-table=words.txt --lexicon=other")
    assert "no word times" in result.get_messages("WARNING")[0]
    assert len(list_all_paths(read_archive(result.stdout)["u"])) == 3


@pytest.mark.parametrize("label_index", [0, -1])
@pytest.mark.parametrize(
    ("english_tokens", "chinese_tokens"),
    [(["▁se", "at"], ["北", "京"]), (["se@@", "at"], ["北", "京"]), (["▁SE", "AT"], ["▁北", "▁京"])],
)
def test_chinese_words_need_no_lexicon_despite_word_marks(english_tokens, chinese_tokens, label_index, sh):
    tokens = ["<blk>", "<unk>", "我", *english_tokens, *chinese_tokens]
    spellings = {1: ["我"], 2: chinese_tokens, 3: english_tokens, 4: ["<unk>"]}
    frames = "_ 我 _ {} _ {} _ _ {} {} _ <unk> _".format(*chinese_tokens, *english_tokens)
    sh.write("tokens.txt", "\n".join(tokens))
    sh.write("words.txt", "<eps> 0\n我 1\n北京 2\nseat 3\n<UNK> 4\n")
    sh.write("graph", format_archive(u=make_graph_text(spellings, label_index, tokens)))
    sh.write("scores.ark", b"u " + MATRIX.encode(make_emissions(tokens, frames), True))
    command = "latgen-ctc --tokens=tokens.txt --lattice-beam=1 %s ark:graph ark:scores.ark ark:-"
    assert "--word-symbol-table" in sh(command % "").get_messages("WARNING")[0]
    result = sh(command % "--word-symbol-table=words.txt")
    assert not result.get_messages("WARNING")
    assert list_best_spans(read_archive(result.stdout)["u"]) == [
        (1, 1, 2),
        (2, 3, 6),
        (3, 8, 10),
        (4, 11, 12),
    ]


def test_library_decoder():
    fst = kaldilat.Fst.from_text(
        make_graph_text({word_id: f"{word}|" for word, word_id in WORDS.items()}, -1).replace("; ", "\n")
    )
    path = (
        kaldilat.Decoder(fst, None, tokens=TOKENS, symbols=WORDS)
        .decode(make_emissions(TOKENS, FRAMES))
        .best_path()
    )
    assert [span[1:] for span in path.word_times(None)] == [("ab", 2, 5), ("abb", 9, 14), ("b", 17, 18)]
    with pytest.raises(kaldilat.KaldilatError, match="transposed"):
        kaldilat.Decoder(fst, None).decode(make_emissions(TOKENS, FRAMES).T)


LOGITS = make_emissions(TOKENS[:3], "_ _ | | _ _ a _ " * 5, margin=5.3)


@pytest.mark.parametrize(
    ("text", "scores", "message"),
    [
        (TWO_WORDS, log_softmax(LOGITS).T, "3 rows and 40 columns, and seem to be transposed"),
        (TWO_WORDS, LOGITS.T, "3 rows and 40 columns, and seem to be transposed"),
        (TWO_WORDS, np.exp(log_softmax(LOGITS)).round(2), "probabilities, not logarithms"),
        ("0 0 0 0; 0 1 1 1; 1 1 1 0; 1 0 0 0; 0", LOGITS, "blank as label 0"),
    ],
)
def test_invalid_scores_and_graphs_are_rejected(text, scores, message, sh):
    sh.write("graph", format_archive(u=text))
    assert message in sh.get_error("latgen-ctc ark:graph ark:- ark:-", b"u " + MATRIX.encode(scores, False))


def test_a_short_utterance_with_more_tokens_than_the_graph_has_is_not_transposed(sh):
    sh.write("graph", format_archive(u=TWO_WORDS))
    scores = make_emissions([*TOKENS, *"cdefg"], "_ a _")
    for matrix in (scores, log_softmax(scores)):
        assert (
            sh("latgen-ctc ark:graph ark:- ark:/dev/null ark,t:-", b"u " + MATRIX.encode(matrix, True)).out
            == "u 2 \n"
        )
