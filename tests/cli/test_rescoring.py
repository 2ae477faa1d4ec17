import itertools

import pytest

from kaldilat.formats.fst import FST
from tests.support.language_models import ARPA, RandomModel
from tests.support.lattices import format_archive, list_all_paths, parse_fst, read_archive

COMPILE = "arpa-to-const-arpa --bos-symbol=8 --eos-symbol=9"
LATTICES = format_archive(
    u="0 1 1 1,2,2_1; 0 2 2 2,2,2_1; 1 3 2 0.5,1,4_3; 1 3 3 3,1,4_3; 2 3 1 1,1,4_3; 3 4 1 0,1,6; 4 1,0,5",
    v="0 1 0 1,0,2; 0 2 1 1,1,2; 1 2 1 2,1,; 2 1,0,1",
)
LM_COMMANDS = [
    "lattice-lmrescore ark:- words.fst ark,t:-",
    "lattice-lmrescore-const-arpa ark:- G.carpa ark,t:-",
    "lattice-lmrescore-pruned G.fst words.fst ark:- ark,t:-",
    "lattice-lmrescore-pruned --add-const-arpa G.fst G.carpa ark:- ark,t:-",
]


@pytest.fixture
def sh(sh):
    sh.write("lm.arpa", ARPA)
    sh.write("G.fst", FST.encode(RandomModel(5).fst(7), True))
    sh.write("words.fst", FST.encode(RandomModel(5).fst(), True))
    sh.write("scores", "u 0 1 1\nu 0 2 2\nu 1 3 3\nu 2 3 4\nu 3 4 5\nu 4 4 6\nv 0 1 1\nv 0 2 2\nv 1 2 3\n")
    sh(f"{COMPILE} lm.arpa G.carpa")
    return sh


def read_approximate_paths(text):
    return {
        key: [path._replace(graph=pytest.approx(path.graph, abs=1e-3)) for path in list_all_paths(lattice)]
        for key, lattice in read_archive(text).items()
    }


@pytest.mark.parametrize(
    "command",
    [
        *LM_COMMANDS,
        "lattice-lmrescore --lm-scale=-0.5 ark:- words.fst ark,t:-",
        "lattice-lmrescore --lm-scale=0 ark:- words.fst ark,t:-",
        "lattice-lmrescore-const-arpa --lm-scale=-1 ark:- 'cat G.carpa |' ark,t:-",
        "lattice-lmrescore-const-arpa --lm-scale=0 ark:- G.carpa ark,t:-",
        "lattice-add-trans-probs --transition-scale=2 --self-loop-scale=0.1 $DEMO/final.mdl ark:- ark,t:-",
        "lattice-to-phone-lattice $DEMO/final.mdl ark:- ark,t:-",
    ],
)
def test_same_paths(sh, recorded, command):
    # Kaldi does not prune lattices as small as these.
    output = sh(command.replace("-pruned ", "-pruned --lattice-compose-beam=99 "), LATTICES).stdout
    actual = {key: list_all_paths(lattice) for key, lattice in read_archive(output).items()}
    assert actual == read_approximate_paths(recorded(command, LATTICES))
    assert list(actual) == ["u", "v"]


@pytest.mark.parametrize(
    "command",
    [
        f"{COMPILE} --unk-symbol=3 lm.arpa - | od -An -tx1",
        "lattice-expand --inv-acoustic-scale=2 ark:- ark,t:-",
        "lattice-expand-ngram ark:- ark,t:-",
        "lattice-path-cover --lm-scale=0.3 ark:- ark,t:- ark,t:- ark,t:-",
        "lattice-path-cover ark:- '' '' ark:- | od -An -tx1",
        "lattice-add-nnlmscore --lm-scale=0.5 ark:- scores ark,t:-",
    ],
)
def test_same_text(sh, recorded, command):
    assert sh(command, LATTICES).out == recorded(command, LATTICES)


def test_unknown_word(sh, recorded):
    command = f"{COMPILE} --unk-symbol=3 lm.arpa unk && lattice-lmrescore-const-arpa ark:- unk ark,t:-"
    lattices = format_archive(u="0 1 1; 1 2 77; 2 3 2; 3")
    actual = read_archive(sh(command, lattices).stdout)
    assert list_all_paths(actual["u"]) == read_approximate_paths(recorded(command, lattices))["u"]


@pytest.mark.parametrize("command", LM_COMMANDS)
def test_missing_words_are_named_and_the_lost_utterances_counted(sh, command):
    lattices = format_archive(some="0 1 1; 0 1 77; 1", all="0 1 78; 0 1 79; 1", empty="", dead="0 1 1")
    result = sh(command, lattices)
    assert list(read_archive(result.stdout)) == ["some"]
    assert result.get_messages("WARNING") == [
        "Utterance some: paths are lost: the language model lacks word id 77.",
        "Skipping utterance all: no path is left: the language model lacks word ids 78, 79.",
        "Skipping utterance empty: the lattice has no complete path.",
        "Skipping utterance dead: the lattice has no complete path.",
    ]
    assert result.get_messages("LOG")[-1] == "Done 1 utterances, failed for 3."


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("input_offset", [0, 10])
def test_an_unprojected_model_equals_its_projection(sh, seed, input_offset):
    """With an offset the inputs are renumbered, as in a look-ahead graph's Gr.fst."""
    model = next(
        candidate for candidate in map(RandomModel, itertools.count(10 * seed)) if candidate.order > 1
    )
    rows = [line.split() for line in FST.encode(model.fst(7), False).decode().splitlines()]
    for row in rows:
        if len(row) > 3 and row[3] != "0":
            row[2] = str(int(row[2]) + input_offset)
    sh.write("G.fst", FST.encode(parse_fst("\n".join(map(" ".join, filter(None, rows)))), True))
    sh.write("words.fst", FST.encode(model.fst(), True))
    actual, expected = (
        sh(f"lattice-lmrescore ark:- {name} ark,t:-", LATTICES) for name in ("G.fst", "words.fst")
    )
    assert read_approximate_paths(actual.out) == read_approximate_paths(
        expected.out
    ) and not actual.get_messages("WARNING")


def test_a_transducer_that_deletes_a_word_is_not_projected(sh):
    sh.write("map.fst", FST.encode(parse_fst("0 0 1 1\n0 0 2 1\n0 0 3 0\n0"), True))
    result = sh("lattice-lmrescore ark:- map.fst ark,t:-", format_archive(u="0 1 2; 1 2 3; 2"))
    assert [path.words for path in list_all_paths(read_archive(result.stdout)["u"])] == [(1,)]


def test_the_renamed_flag_of_fstproject_is_named(sh):
    sh("printf '#!/bin/sh\\nexit 1\\n' >fstproject && chmod +x fstproject")
    message = sh.get_error("lattice-lmrescore ark:- './fstproject --project_output=true G.fst |' ark:out")
    assert "--project_type=output" in message


@pytest.mark.parametrize(("model", "cause"), [("G.fst", "it is an FST"), ("lm.arpa", "arpa-to-const-arpa")])
def test_another_kind_of_model_is_refused(sh, model, cause):
    message = sh.get_error(f"lattice-lmrescore-const-arpa ark:- {model} ark:out")
    assert model in message
    assert cause in message


def test_a_gzipped_model_is_read(sh):
    expected = sh("lattice-lmrescore-const-arpa ark:- G.carpa ark,t:-", LATTICES).out
    assert sh("gzip G.carpa; lattice-lmrescore-const-arpa ark:- G.carpa.gz ark,t:-", LATTICES).out == expected


def test_a_bad_arpa_file_leaves_the_old_model(sh):
    before = sh.read("G.carpa")
    assert "truncated" in sh.get_error(f"head -n 15 lm.arpa | {COMPILE} - G.carpa")
    assert "--bos-symbol" in sh.get_error("arpa-to-const-arpa lm.arpa G.carpa")
    assert sh.read("G.carpa") == before


@pytest.mark.parametrize(("limit", "printed"), [(0, 0), (1, 1), (-1, 2)])
def test_arpa_warnings_are_limited(sh, limit, printed):
    sh.write("odd.arpa", ARPA.replace("ngram 1", "hello\nngram 1"))
    result = sh(f"{COMPILE} --unk-symbol=55 --max-arpa-warnings={limit} odd.arpa out")
    assert len(result.get_messages("WARNING")) == printed


def test_a_one_state_lattice_is_covered_by_its_one_path(sh):
    result = sh("lattice-path-cover ark:- ark,t:- ark,t:- ark,t:-", format_archive(u="0 1,2,3_4", empty=""))
    assert result.out == "u-1 \nu-1 0 \nu-1 3 \n"
    assert result.get_messages("LOG")[-1] == "Done 1 utterances, failed for 1."


def test_scores_read_the_same_however_they_were_typed(sh):
    sh.write("typed", "\ufeff" + sh.read("scores").replace(" ", " \t").replace("\n", " \r\n\r\n").rstrip())
    outputs = [
        sh(f"lattice-add-nnlmscore ark:- {name} ark,t:-", LATTICES).out for name in ("scores", "typed")
    ]
    assert outputs[0] == outputs[1]


@pytest.mark.parametrize("line", ["u", "u 0 1", "u 0 1 x", "u 0 1 nan", "u 0 -1 2", "u 0 1 2 3", "u 0 1.5 2"])
def test_bad_scores_are_refused(sh, line):
    sh.write("bad", f"u 0 1 1\n{line}\n5\n")
    assert "'bad': line 2 is 'u" in sh.get_error("lattice-add-nnlmscore ark:- bad ark:out", LATTICES)


def test_an_arc_without_a_score_is_named(sh):
    message = sh.get_error("lattice-add-nnlmscore ark:- 'grep -v 4$ scores |' ark:out", LATTICES)
    assert "utterance u" in message
    assert "from state 2 to 3" in message


@pytest.mark.parametrize("command", ["lattice-add-trans-probs", "lattice-to-phone-lattice"])
def test_ids_that_the_model_lacks_are_refused(sh, command):
    message = sh.get_error(f"{command} $DEMO/final.mdl ark:- ark:out", format_archive(u="0 0,0,999999"))
    assert "no transition-id 999999" in message


@pytest.mark.parametrize("option", ["--lattice-compose-beam=0", "--max-arcs=1"])
def test_pruned_rescoring_can_be_narrowed_to_the_best_path(option, sh):
    rescore = (
        "lattice-lmrescore-pruned --acoustic-scale=0.07 {} $DEMO/G.fst $DEMO/G.fst ark:$DEMO/lat.1.gz ark:-"
    )
    paths = "| lattice-to-nbest --acoustic-scale=0.07 --n={} ark:- ark:- | lattice-best-path ark:- ark,t:-"
    assert sh(rescore.format(option) + paths.format(9)).out == sh(rescore.format("") + paths.format(1)).out
