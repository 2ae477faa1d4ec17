"""info, draw and convert, through the command line."""

import re

import pytest

from tests.support.lattices import format_archive
from tests.support.shell import ROOT

WORDS = "--word-symbol-table=$DEMO/words.txt"
KEY = "kal164-test0019"
CTM = "lattice-to-nbest --acoustic-scale=0.07 --n=3 ark:- ark:- | nbest-to-ctm ark:- -"
SLF = "N=2 L=1\nI=0 t=0\nI=1 t=0.02\nJ=0 S=0 E=1 W=hello a=-3\n"


def parse_report(text):
    return [(line[:15].strip(), line[15:]) for line in text.splitlines()]


def test_info_reports_statistics_and_invalid_lattices(sh):
    good = "0 1 1 0,0,1_1; 0 1 2 0,0,1_1; 1"
    sh.write("a.txt", format_archive(b=good, a="0 1 5 5; 1 0 5 0; 1", c="", d="0 1 1 0,0,1; 0 2 1 0,0,1; 1"))
    sh.write("b.txt", format_archive(b=good))
    assert parse_report(sh("kaldilat info a.txt ark:b.txt").out) == [
        ("utterances", "5 in 2 archives"),
        ("kind", "4 compact, 1 non-compact"),
        ("states", "9"),
        ("arcs", "8, of which 1 have no word"),
        ("largest", "2 arcs (d)"),
        ("frames", "5"),
        ("depth", "2.00 overall, median 2.00, highest 2.00 (d)"),
        ("sorted keys", "no: a follows b"),
        ("sorted states", "4 of 5"),
        ("deterministic", "4 of 5"),
        ("problems", "1 with a cycle (a)"),
        ("problems", "1 with no complete path (c)"),
        ("problems", "1 with dead states (d)"),
        ("problems", "1 with a repeated key (b)"),
        ("damage", "none"),
    ]


def test_info_reports_a_read_error_and_continues(sh):
    result = sh("head -c 20000 $DEMO/lat.1.gz >cut.gz; kaldilat info cut.gz $DEMO", status=255)
    report = dict(parse_report(result.out))
    assert 20 < int(report["utterances"].split()[0]) < 40
    assert re.match("'cut.gz', utterance", report["damage"])
    assert result.get_messages("ERROR") == [report["damage"]]


def test_draw_finds_words_and_word_times_beside_the_archive(sh):
    dot = sh(f"kaldilat draw --utterance {KEY} --max-arcs 0 --acoustic-scale 0.07 $DEMO").out
    ctm = sh(
        "lattice-1best --acoustic-scale=0.07 ark:$DEMO/lat.1.gz ark:- |"
        f"lattice-align-words $DEMO/word_boundary.int $DEMO/final.mdl ark:- ark:- |"
        f"nbest-to-ctm ark:- - | grep {KEY}"
    ).out
    assert " ".join(re.findall(r"label=<(\w+)<", dot)) == "i need five rooms to denver on thursday"
    assert {f"{float(line.split()[2]):.2f}" for line in ctm.splitlines()} < set(
        re.findall('label="(.*?)"', dot)
    )


def test_draw_and_convert_follow_a_chain_models_frame_rate(sh):
    sh("mkdir decode; cp $DEMO/final.mdl .; echo 3 >frame_subsampling_factor")
    sh.write("decode/lat.ark", format_archive(a="0 1 2 0,0,2_1; 1"))
    result = sh("kaldilat draw decode/lat.ark; kaldilat convert --to slf decode/lat.ark -")
    assert 'label="0.06"' in result.out
    assert "t=0.06" in result.out
    assert "Words stay ids" in result.get_messages("WARNING")[0]


@pytest.mark.parametrize(
    ("name", "magic"), [("a.svg", b"<?xml"), ("a.PNG", b"\x89PNG"), ("a.gv", b"digraph")]
)
def test_the_extension_selects_the_image_format(name, magic, sh, graphviz):
    sh(f"kaldilat draw $DEMO/lat.1.gz {name}")
    assert (sh.directory / name).read_bytes().startswith(magic)


def test_the_image_in_the_docs_matches_its_command(sh, graphviz):
    (command,) = re.findall(r"kaldilat draw.* lattice.svg", (ROOT / "docs/inspecting.md").read_text())
    sh(command.replace(" . ", " $DEMO "))
    actual, expected = sh.read("lattice.svg"), (ROOT / "docs/lattice.svg").read_text()
    assert sorted(re.findall(r">(\S+)</text", actual)) == sorted(re.findall(r">(\S+)</text", expected))


@pytest.mark.parametrize("output", ["slf/", "all.slf", "all.slf.gz"])
def test_slf_keeps_the_best_paths_and_their_times(output, sh):
    sh(f"kaldilat convert --to slf --align $DEMO {output}")
    sh(f"kaldilat convert --from slf {WORDS} {output} lat.gz")
    aligned = "lattice-align-words $DEMO/word_boundary.int $DEMO/final.mdl ark:$DEMO/lat.1.gz ark:-"
    assert sh(f"gunzip -c lat.gz | {CTM}").out == sh(f"{aligned} | {CTM}").out != ""


def test_k2_transducers_keep_words_and_alignments(sh):
    sh("kaldilat convert --to k2 --acceptor false --acoustic-scale 0.07 $DEMO k2/")
    sh("kaldilat convert --from k2 --acceptor false k2 ark,t:back.txt")
    best = "lattice-best-path --acoustic-scale=0.07 ark:{} ark,t:- ark,t:-"
    assert sh(best.format("back.txt")).out == sh(best.format("$DEMO/lat.1.gz")).out != ""


def test_keys_come_from_the_header_or_the_file_name(sh):
    sh("mkdir in")
    for name, header in {"a.lat": "", "b.slf": "UTTERANCE=mfc/b.mfc\n", "c.lat": "U=x.1\n"}.items():
        sh.write(f"in/{name}", header + SLF)
    out = sh("kaldilat convert --from slf --write-symbol-table words.txt in ark,t:-").out
    assert out == "".join(f"{key} \n0\t1\t1\t0,3,1_1\n1\n\n" for key in ("a", "b", "x.1"))
    assert sh.read("words.txt") == "<eps> 0\nhello 1\n"


@pytest.mark.parametrize("format", ["slf", "k2"])
def test_a_key_with_slashes_stays_inside_the_directory_and_round_trips(format, sh):
    sh.write("in.txt", format_archive(**{"../a%2F": "0 1 2; 1"}))
    sh(f"kaldilat convert --to {format} in.txt out/")
    assert sh(f"kaldilat convert --from {format} out ark,t:-").out.split()[0] == "../a%2F"


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("draw --utterance nobody $DEMO old.svg", "no utterance 'nobody'"),
        ("draw $DEMO a.jpg", "--format"),
        ("convert $DEMO old.svg", "either --to or --from"),
        ("convert --to k2 --words-on-nodes $DEMO old.svg", "--words-on-nodes does not apply"),
        ("convert --to k2 $DEMO one.txt", "holds one lattice"),
        ("convert --to slf $DEMO $DEMO out/", "occurs twice"),
        ("convert --to slf $DEMO missing.gz old.svg", "missing.gz"),
        ("convert --to slf --align 'zcat $DEMO/lat.1.gz|' old.svg", "need a model"),
        ("convert --from slf a.lat out.ark", "'a.lat': line 4, .*symbol table is needed"),
        (f"convert --from slf {WORDS} a.lat out.ark", "'hello' is not in"),
        (
            f"convert --from slf {WORDS} --map-oov '<unk>' a.lat a.lat out.ark",
            "utterance a is in 'a.lat' already",
        ),
        ("convert --from slf . a.lat", "both an input and an output"),
        ("convert --from slf a.lat b.lat", "forgot"),
        ("convert --to slf lat.*.gz", "forgot"),
    ],
)
def test_usage_errors_name_the_cause_and_modify_no_files(command, message, sh):
    existing_files = {
        "old.svg": "original",
        "a.lat": SLF,
        "b.lat": SLF,
        "lat.1.gz": "",
        "lat.2.gz": "original",
    }
    for name, content in existing_files.items():
        sh.write(name, content)
    assert re.search(message, sh.get_error(f"kaldilat {command}"))
    assert {name: sh.read(name) for name in existing_files} == existing_files


def test_an_undeterminized_lattice_is_drawn_unaligned_within_the_memory_limit(sh):
    sh(
        "cp $DEMO/{final.mdl,words.txt,word_boundary.int} . && gmm-latgen-faster --determinize-lattice=false "
        "--max-active=500 final.mdl $DEMO/HCLG.fst ark:$DEMO/feats.ark ark:raw.ark"
    )
    result = sh("ulimit -v 1000000; kaldilat draw raw.ark")
    assert "stays unaligned" in result.get_messages("WARNING")[0]
    assert "label=<vienna<" in result.out
