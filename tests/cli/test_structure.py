"""The commands that edit and combine lattices, and those that convert n-best lists."""

import pytest

from tests.support.lattices import (
    format_archive,
    format_lattice,
    list_all_paths,
    make_random_lattice,
    read_archive,
)

FIRST = format_archive(
    a="0 1 7 1,2,1_2; 0 2 7 2,2,1_3; 0 3 8 1,4,1_2; 1 4 0 0.5,0,4; 2 4 9 0,1,4; 3 5 0 1,0,4;4 0,0,5; 5 1,1,5",
    b="0 1 7 1,1,1; 1 2 8 1,1,2; 2",
    c="0 1 9 1,1,3; 1",
)
SECOND = format_archive(a="0 1 7 3,1,6_6_6_6; 0 1 6 2,2,5_5_5_5; 1", b="0 1 7 0,1,3; 1 2 8 0,1,4; 2")
NBEST = format_archive(**{"a-b-1": "0 1 7 1,2,3_4; 1 0.5,0,5", "a-b-2": "0 1 0; 1 2 8 2,2,6; 2", "c-1": "0"})
DEGENERATE = format_archive(empty="", cycle="0 1 7; 1 0 8; 1", dead="0 1 7", good="0 1 7 1,2,3; 1")


@pytest.fixture(autouse=True)
def write_tables(sh):
    for name, content in {"first": FIRST, "second": SECOND, "nbest": NBEST, "odd": DEGENERATE}.items():
        sh.write(name, content)


def list_paths_by_key(text):
    return {key: list_all_paths(lattice) for key, lattice in read_archive(text).items()}


@pytest.mark.parametrize(
    "command",
    [
        "lattice-push ark:first",
        "lattice-push --push-strings=false ark:first",
        "lattice-minimize ark:first",
        "lattice-minimize --push-weights=false ark:first",
        "lattice-project ark:first",
        "lattice-project --project-output=false ark:first",
        "lattice-reverse ark:first",
        "lattice-reverse ark:odd",
        "lattice-rmali ark:odd",
        "lattice-to-fst ark:odd",
        "lattice-to-fst --lm-scale=1 --acoustic-scale=0.5 ark:first",
        "lattice-to-fst --rm-eps=false ark:first",
        "lattice-copy-backoff ark:first ark:second",
        "nbest-to-lattice ark:nbest",
        "nbest-to-linear ark:nbest ark,t:- ark,t:- ark,t:-",
        "nbest-to-linear ark:odd '' ark,t:- ark,t:-",
    ],
)
def test_same_text_as_kaldi(sh, recorded, command):
    assert sh(f"{command} ark,t:-").out == recorded(f"{command} ark,t:-")


@pytest.mark.parametrize(
    "command",
    [
        "lattice-determinize ark:first",
        "lattice-determinize --prune --beam=1.25 --acoustic-scale=0.5 --minimize ark:first",
        "lattice-determinize-non-compact ark:first",
        "lattice-union ark:first ark:second",
        "lattice-combine --lm-scale=2 --lat-weights=1:3 ark:second ark:first",
        "lattice-interp --alpha=0.25 ark:first ark:second",
        "lattice-difference ark:first ark:second",
    ],
)
def test_same_paths_as_kaldi(sh, recorded, command):
    assert list_paths_by_key(sh(f"{command} ark,t:-").out) == list_paths_by_key(
        recorded(f"{command} ark,t:-")
    )


@pytest.mark.parametrize("command", ["lattice-minimize", "lattice-push", "lattice-to-fst --lm-scale=1"])
def test_random_lattices_match_kaldi(sh, kaldi, command):
    lattices = {
        f"u{seed}": format_lattice(make_random_lattice(seed, num_ids=2, timed=True)) for seed in range(300)
    }
    kaldi("lattice-prune --beam=1000 ark:- ark:trimmed", format_archive(**lattices))
    assert sh(f"{command} ark:trimmed ark,t:-").out == kaldi(f"{command} ark:trimmed ark,t:-").out


@pytest.mark.parametrize("command", ["lattice-push", "lattice-minimize"])
def test_pushing_skips_empty_and_cyclic_lattices(sh, command):
    result = sh(f"{command} ark:odd ark,t:-")
    assert list(read_archive(result.out)) == ["dead", "good"]
    assert result.get_messages("WARNING")[1] == "Skipping utterance cycle: the lattice has a cycle."


@pytest.mark.parametrize(
    "command", ["lattice-determinize", "lattice-union ark:odd", "lattice-difference ark:odd"]
)
def test_determinizing_a_cycle_is_an_error(sh, command):
    assert "utterance cycle: the lattice has a cycle" in sh.get_error(f"{command} ark:odd ark:/dev/null")


def test_determinizing_warns_when_max_mem_reduces_the_beam(sh):
    command = "lattice-determinize --max-mem=20000 --acoustic-scale=0.07 %s ark:$DEMO/lat.1.gz ark:/dev/null"
    assert "so its beam is" in sh(command % "").get_messages("WARNING")[0]
    assert (
        "even after 0 narrower beams" in sh(command % "--num-loops=0", status=None).get_messages("WARNING")[0]
    )


@pytest.mark.parametrize(
    ("arguments", "status"),
    [
        ("ark:first 'ark:lattice-minimize ark:first ark:- |'", 0),
        ("ark:odd ark:odd", 0),
        ("ark:/dev/null ark:first", 0),
        ("ark:second ark:first", 1),
        ("--max-error-proportion=1 ark:second ark:first", 0),
        ("ark:first ark:second", 255),
        ("--max-error-proportion=0.34 ark:first ark:second", 1),
        ("ark:first 'ark:lattice-add-penalty --word-ins-penalty=0.2 ark:first ark:- |'", 1),
        ("--delta=0.5 ark:first 'ark:lattice-add-penalty --word-ins-penalty=0.2 ark:first ark:- |'", 0),
    ],
)
def test_the_exit_status_reports_equivalence(sh, arguments, status):
    assert sh(f"lattice-equivalent {arguments}", status=None).status == status


def test_combining_fails_when_many_lattices_are_missing_but_writes_the_rest(sh):
    result = sh("lattice-combine ark:first ark:second ark:second ark,t:-", status=1)
    assert list(read_archive(result.out)) == ["a", "b", "c"]
    assert "Utterance c is not in 'second'" in result.get_messages("WARNING")[0]


def test_combining_skips_lattices_with_zero_probability(sh):
    sh.write("full", format_archive(**dict.fromkeys(["empty", "cycle", "dead", "good"], "0 1 9; 1")))
    words = {
        weights: {
            key: [path.words for path in paths]
            for key, paths in list_paths_by_key(
                sh(f"lattice-combine {weights} ark:odd ark:full ark,t:-").out
            ).items()
        }
        for weights in ("", "--lat-weights=0:1")
    }
    assert words[""] == {"empty": [(9,)], "cycle": [(9,)], "dead": [(9,)], "good": [(7,), (9,)]}
    assert words["--lat-weights=0:1"]["good"] == [(9,)]


def test_invalid_weights_are_replaced_or_rejected(sh):
    command = "lattice-combine --lat-weights=%s ark:second ark:first ark,t:-"
    for weights in ("1", "1:2:3", "-1:2", ":"):
        result = sh(command % weights)
        assert result.out == sh(command % "0.5:0.5").out
        assert "equal weights are used" in result.get_messages("WARNING")[0]
    for weights in ("0.5,0.5", "0:0", "nan:1", "inf:1"):
        assert f"--lat-weights={weights} " in sh.get_error(command % weights)


def test_linear_tables_make_the_same_entries_as_in_kaldi(sh, recorded):
    sh.write("ali", "a 1 2 3\nb 4\nc\nd 5 0 6\n")
    sh.write("words", "d 0 8\nb 7 8 9\na 7 8\nc\n")
    sh.write("costs", "a 1.5\nb -2\nc 0\nd 3\n")
    command = "linear-to-nbest ark:ali ark:words '' ark:costs ark,t:-"
    assert sh(command).out == recorded(command)


def test_n_best_lists_round_trip_through_linear_tables(sh):
    entries = NBEST + format_archive(**{"d-1": ""})
    sh("nbest-to-linear ark:- ark:ali ark,t:words ark,t:lm ark:ac", entries)
    assert list_paths_by_key(
        sh("linear-to-nbest ark:ali ark:words ark:lm ark:ac ark,t:-").out
    ) == list_paths_by_key(entries)


def test_a_missing_transcript_is_an_error(sh):
    sh.write("ali", "a 1 2\n")
    message = sh.get_error("linear-to-nbest ark:ali ark:/dev/null '' '' ark:-")
    assert message == "utterance a has an alignment, but is not in '/dev/null'"


def test_joining_needs_ranked_and_adjacent_keys(sh):
    assert "the key a does not end in a rank" in sh.get_error("nbest-to-lattice ark:first ark:-")
    result = sh("nbest-to-lattice ark:- ark,t:-", NBEST + format_archive(**{"a-b-3": "0"}))
    assert "utterance a-b are not adjacent" in result.get_messages("WARNING")[0]
