"""The five Kaldi commands, against what Kaldi printed."""

import pytest

from egs.benchmark.hits import compare_indexes
from kaldilat.core.convert import fst_to_lattice
from kaldilat.core.topology import sort_depth_first, trim
from kaldilat.formats.fst import encode_fst
from tests.support.lattices import (
    SEEDS,
    format_archive,
    format_lattice,
    list_all_paths,
    make_random_lattice,
    parse_fst,
)

LATTICES = format_archive(
    a="0 1 5 0,0,1_1; 1 2 6 1,0,1_1; 1 2 7 2,0,1_1; 2 3 0 0,0,1_1_1; 3 4 5 0,0,1; 4 5 6 0,0,1; 5",
    b="0 1 0 0,0,1; 0 2 5 0,1,1_1; 1 3 5 0.5,0,1_1; 2 3 0 0,0,1; 3 4 6 0,0,1_1; 4",
)
KEYWORDS = format_archive(
    word="0 1 5 5; 1",
    phrase="0 1 5 5; 1 2 6 6; 2",
    paused="0 1 6 6; 1 2 5 5; 2",
    proxies="0 1 9 6 0.5; 0 1 9 7 2; 1 2 8 0 0.25; 2 3 9 5; 1 0.125; 3",
    choice="0 1 6 6 3; 0 1 7 7 1; 0 1 5 5 2; 1",
    empty="0",
    absent="0 1 4 4; 1",
)
REFERENCES = "k 1 100 150 1\nk 1 180 220 1\nk 2 10 30 1\nm 2 50 90 1\nm 2 400 420 1\n"
DETECTIONS = "k 1 140 200 0.9\nk 1 90 160 0.3\nk 1 100 150 0.8\nk 3 1 9 0.55\nm 2 55 80 0.2\nn 1 5 9 0.7\n"


@pytest.fixture
def files(sh):
    sh.write("lats", LATTICES)
    sh.write("numbers", "a 1\nb 2\n")
    sh.write("keywords", KEYWORDS)


def make_pipeline(index="", union="", search="", outputs="ark,t:-", form="ark"):
    return (
        f"lattice-to-kws-index {index} ark:numbers ark:lats {form}:- | "
        f"kws-index-union {union} ark:- {form}:- | "
        f"kws-search {search} ark:- ark:keywords {outputs} | "
        "awk '{ $5 = sprintf(\"%.2f\", $5); print }' | sort"
    )


PIPELINES = {
    "plain": make_pipeline(),
    "stats": make_pipeline(outputs="ark:/dev/null ark,t:-"),
    "text": make_pipeline(form="ark,t"),
    "silence": make_pipeline(index="--max-silence-frames=2"),
    "no_silence": make_pipeline(index="--max-silence-frames=-1"),
    "chain": make_pipeline(
        "--max-silence-frames=7 --frame-subsampling-factor=3", "", "--frame-subsampling-factor=3"
    ),
    "unoptimized": make_pipeline(union="--skip-optimization"),
    "beam": make_pipeline(search="--keyword-beam=1.2"),
    "keyword_nbest": "sed -i '/^proxies/,/^$/d' keywords; " + make_pipeline(search="--keyword-nbest=2"),
    "nbest": "sed -i '/^proxies/,$d; /^word/,/^$/d' keywords; " + make_pipeline(search="--nbest=2"),
}


def test_transcripts_in_bulk_give_the_same_fsts_as_one_by_one(sh):
    edge_cases = "empty\nblank \ntabs\t1\t2\ncrlf 3 0 4\r\n\nh\u00e9 5\nplus +6\nbig 2147483647 \n"
    sh.write(
        "text",
        edge_cases + "".join(f"u{n} {'7 ' * (n % 9)}{n}\n" for n in range(5000)) + edge_cases + "last 1",
    )
    bulk = sh("transcripts-to-fsts ark:text ark:-")
    assert bulk.stdout == sh("transcripts-to-fsts ark:text ark,f:-").stdout
    assert bulk.get_messages("LOG") == ["Done 5015 utterances, failed for 0."]
    for word in ("-1", "2x", "2147483648", "1.5"):
        assert "utterance c" in sh.get_error(
            "transcripts-to-fsts ark:- ark:out", f"a 1\nb 2\nc 3 {word}\nd 4\n"
        )


@pytest.mark.parametrize("name", PIPELINES)
def test_search(name, files, sh, recorded):
    assert sh(PIPELINES[name]).out == recorded(PIPELINES[name])


@pytest.mark.parametrize(
    "options", ["", "--score-threshold=0.25 --sweep-step=0.125 --max_distance=20", "--sweep-step=0"]
)
def test_atwv(options, sh, recorded):
    sh.write("ref", REFERENCES)
    sh.write("hyp", DETECTIONS)
    command = f"compute-atwv {options} --cost-fa=0.2 --frames-per-sec=50 9000 ark:ref ark:hyp csv && sort csv"
    assert sh(command).out == recorded(command)


@pytest.mark.parametrize("costs", ["", "ark:costs"])
def test_acceptors(costs, sh, recorded):
    sh.write("costs", "b 1.5\n")
    command = f"printf 'a 3 0 4\\nb 5 6\\nc\\n' | transcripts-to-fsts ark:- {costs} ark,t:-"
    assert sh(command).out == recorded(command)


@pytest.mark.parametrize(
    "options",
    [
        "--left-compose=L.fst",
        "--right-compose=R.fst --project-output",
        "--left-compose=L.fst --right-compose=R.fst --project-input",
    ],
)
def test_composed_acceptors(options, sh, recorded):
    sh.write("L.fst", encode_fst(parse_fst("0 1 1 5 0.5; 1 0 2 0; 0 0 3 6; 0 0 4 6 1; 0")))
    sh.write("R.fst", encode_fst(parse_fst("0 0 5 7 1; 0 0 5 8; 0 1 6 9; 1 0 0 9 0.25; 0 2")))
    command = f"echo a 5 6 | transcripts-to-fsts {options} ark:- ark,t:- | tail -n +2"
    actual, expected = (
        list_all_paths(fst_to_lattice(parse_fst(text))) for text in (sh(command).out, recorded(command))
    )
    assert actual == expected != []


def test_random_lattices_are_indexed_as_kaldi_indexes_them(sh, kaldi):
    lattices = {f"u{seed}": sort_depth_first(trim(make_random_lattice(seed, timed=True))) for seed in SEEDS}
    sh.write(
        "lats",
        format_archive(**{key: format_lattice(value) for key, value in lattices.items() if value.num_arcs}),
    )
    sh.write("numbers", "".join(f"{key} {number}\n" for number, key in enumerate(lattices, 1)))
    command = "lattice-to-kws-index --max-silence-frames=2 --max-states-scale=-1 ark:numbers ark:lats ark:"
    sh(command + "actual")
    kaldi(command + "expected")
    agreement = compare_indexes(sh.directory / "actual", sh.directory / "expected")
    assert agreement.same == agreement.total > 500


def test_binary_results_are_scored_as_text_ones_are(files, sh):
    sh("lattice-to-kws-index ark:numbers ark:lats ark:- | kws-index-union ark:- ark:index")
    sh("kws-search ark:index ark:keywords ark:binary; kws-search ark:index ark:keywords ark,t:text")
    sh("sed 's/ /\\t/; s/$/\\r/' text | head -c -2 >typed")
    scores = [sh(f"compute-atwv 99 ark:text {name}").out for name in ("ark:text", "ark:binary", "ark:typed")]
    assert scores[0] == scores[1] == scores[2]
    assert "STWV = 1.0000" in scores[0]


@pytest.mark.parametrize(
    ("index", "union", "option"),
    [
        ("--max-states-scale=0.2", "", "--max-states-scale=0.2"),
        ("--max-states-scale=0.2 --allow-partial=false", "", "--max-states-scale=0.2"),
        ("", "--max-states=2", "--max-states=2"),
    ],
)
def test_a_state_limit_warns_and_keeps_all_hits(index, union, option, files, sh):
    limited = sh(make_pipeline(index, union))
    assert limited.out == sh(make_pipeline()).out
    assert any(option in warning for warning in limited.get_messages("WARNING"))


def test_scoring_without_references_warns(sh):
    (warning,) = sh("compute-atwv 10 ark:/dev/null ark:-", DETECTIONS).get_messages("WARNING")
    assert "no references" in warning


def test_unusable_lattices_are_skipped(sh):
    sh.write("numbers", "empty 1\ncyclic 2\nendless 3\n")
    sh.write("lats", format_archive(empty="", cyclic="0 0 1 0,0,1; 0", endless="0 1 1 0,0,1", unlisted="0"))
    assert (
        len(sh("lattice-to-kws-index ark:numbers ark:lats ark:index", status=1).get_messages("WARNING")) == 4
    )
    sh("lattice-to-kws-index --strict=false ark:numbers ark:lats ark:index")
    sh("kws-index-union ark:index ark:global", status=1)
    sh("kws-index-union --strict=false ark:index ark:global")
    sh("kws-search ark:global ark:- ark:-", KEYWORDS, status=1)
    assert sh("kws-search --strict=false ark:global ark:- ark:-", KEYWORDS).out == ""


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("echo a 0 | lattice-to-kws-index ark:- ark:lats ark:out", "utterance a: its number is 0"),
        (
            "lattice-to-kws-index ark:numbers ark:lats ark:i; kws-search ark:i ark:keywords ark:-",
            "kws-index-union",
        ),
        ("lattice-copy ark:lats ark:b; kws-index-union ark:b ark:-", "not a keyword index"),
        ("printf 'k 1 2 3 4\\nk 1 2 3\\n' >r; compute-atwv 10 ark:r ark:r", "3 numbers, expected 4"),
        ("printf 'k 1 2 3 4\\nk 1 2 3 4x\\n' >r; compute-atwv 10 ark:r ark:r", "expected numbers"),
        ("echo k 1 2 3 nan >r; compute-atwv 10 ark:r ark:r", "out of range"),
        ("echo k 1 2 3 4 >r; compute-atwv 1 ark:r ark:r", "fewer than 1 trials"),
        ("kws-search --keyword-beam=-0.5 ark:i ark:keywords ark:-", "cannot be negative"),
        ("compute-atwv ten ark:r ark:r", "positive number"),
    ],
)
def test_usage_errors_have_clear_messages(command, message, files, sh):
    assert message in sh.get_error(command)
