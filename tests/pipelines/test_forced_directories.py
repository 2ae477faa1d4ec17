"""The tools on a directory in the form that `kaldilat align` writes."""

import csv
import json
import math
import re

import pytest

import kaldilat
from kaldilat.core.errors import KaldilatError
from kaldilat.core.symbols import SymbolTable
from kaldilat.formats.segments import Segment
from kaldilat.formats.textgrid_reader import read_textgrid
from kaldilat.formats.transition_model import encode_transition_model
from kaldilat.recipe.decode_dir.metadata import DecodeDirMetadata
from kaldilat.recipe.decode_dir.weighting import Weighting
from kaldilat.recipe.decode_dir.writer import DecodeDirWriter
from kaldilat.tables.inputs import read_file
from tests.support import fixtures
from tests.support.lattices import parse_lattice

PHONES = SymbolTable({"<eps>": 0, "sil": 1, "a_S": 2, "b_S": 3})
# A word, its score and its transition-ids.
STEPS = [
    ("<eps>", 1, "1_2"),
    ("Hello,", 0.8, "3_3_4_6"),
    ("<unspoken:big>", 0.1, ""),
    ('<unspoken:"old">', 0.1, ""),
    ("world.", 1, "5_6"),
    ("<untranscribed>", 0.5, "3_3_4"),
    ("<eps>", 1, "2"),
]
UNSPOKEN_STEPS = [("<unspoken:Never>", 0.2, "")]


def write_forced_dir(path, entries, *, is_ctc=False, **options):
    """Each entry has a key, steps, and the remaining arguments of `write`."""
    ids = {"<eps>": 0}
    defaults = {"sources": [], "run": "run" if "num_jobs" in options else ""}
    with DecodeDirWriter(str(path), **defaults | options) as writer:
        for key, steps, *arguments in entries:
            arcs = [
                f"{state} {state + 1} {ids.setdefault(word, len(ids))} {-math.log(score)},0,{frames}"
                for state, (word, score, frames) in enumerate(steps)
            ]
            writer.write(key, parse_lattice("; ".join([*arcs, str(len(steps))])), *arguments[:2])
            writer.add_report_rows(arguments[2] if arguments[2:] else ())
        metadata = DecodeDirMetadata(SymbolTable(ids), Weighting(), 0.1, forced=True, ctc=is_ctc)
        if not is_ctc:
            model_content = encode_transition_model(fixtures.MODEL)
            metadata = metadata._replace(
                phones=PHONES, model_content=model_content, boundaries=fixtures.BOUNDARIES
            )
        writer.finish(metadata)


@pytest.fixture
def forced(sh):
    write_forced_dir(sh.directory / "out", [("u", STEPS), ("v", UNSPOKEN_STEPS)])
    return sh


def read_tiers(path):
    return {
        name: [tuple(interval) for interval in intervals]
        for name, intervals in read_file(str(path), read_textgrid)
    }


@pytest.mark.parametrize("options", ["", "--decode-mbr true --word-ins-penalty 50 --beam 0"])
@pytest.mark.parametrize("is_ctc", [False, True])
def test_words_and_times_are_those_of_the_arcs(options, is_ctc, sh):
    write_forced_dir(sh.directory / "out", [("u", STEPS), ("v", UNSPOKEN_STEPS)], is_ctc=is_ctc)
    result = sh(f"kaldilat transcribe --format ctm {options} out")
    assert result.out.splitlines() == [
        "u 1 0.20 0.40 Hello, 0.80",
        "u 1 0.60 0.00 <unspoken:big> 0.10",
        'u 1 0.60 0.00 <unspoken:"old"> 0.10',
        "u 1 0.60 0.20 world. 1.00",
        "u 1 0.80 0.30 <untranscribed> 0.50",
        "v 1 0.00 0.00 <unspoken:Never> 0.20",
    ]
    assert "WARNING" not in result.err
    assert sh(f"kaldilat transcribe {options} out").out.splitlines()[1] == "v <unspoken:Never>"
    assert ('"phones"' in sh("kaldilat transcribe --format json out").out) != is_ctc


def test_json_and_the_library_have_phones_and_scores(forced):
    first, second = map(json.loads, forced("kaldilat transcribe --format json out").out.splitlines())
    assert [[tuple(phone.values()) for phone in word["phones"]] for word in first["words"]] == [
        [("a", 0.2, 0.5), ("b", 0.5, 0.6)],
        [],
        [],
        [("b", 0.6, 0.8)],
        [],
    ]
    assert 0 <= second["score"] < first["score"] < 1
    directory = kaldilat.DecodeDir(forced.directory / "out")
    assert directory.alignment_scores() == pytest.approx(
        {"u": first["score"], "v": second["score"]}, abs=1e-3
    )
    assert directory.timed_phones()["u"][-1] == ("b", pytest.approx(0.6), pytest.approx(0.8), 3)
    assert directory.timed_words()["u"][0].confidence == pytest.approx(0.8)


def test_the_library_refuses_scores_and_phones_that_a_directory_lacks(sh):
    sh("mkdir decode && cp $DEMO/lat.1.gz $DEMO/words.txt decode")
    with pytest.raises(KaldilatError, match="does not hold forced alignments"):
        kaldilat.DecodeDir(sh.directory / "decode").alignment_scores()
    write_forced_dir(sh.directory / "out", [("u", STEPS)], is_ctc=True)
    with pytest.raises(KaldilatError, match="no Kaldi model"):
        kaldilat.DecodeDir(sh.directory / "out").timed_phones()


def test_unspoken_words_shift_no_interval(forced):
    forced("kaldilat transcribe --format textgrid out grids")
    assert read_tiers(forced.directory / "grids/u.TextGrid") == {
        "words": [
            (0, 0.2, ""),
            (0.2, 0.6, "Hello,"),
            (0.6, 0.8, "world."),
            (0.8, 1.1, "<untranscribed>"),
            (1.1, 1.2, ""),
        ],
        "phones": [(0, 0.2, ""), (0.2, 0.5, "a"), (0.5, 0.6, "b"), (0.6, 0.8, "b"), (0.8, 1.2, "")],
    }
    pattern = r'"TextTier"\n *name = "unspoken"\n(?:.*\n){4} *number = (.*)\n *mark = (.*)'
    assert re.findall(pattern, forced.read("grids/u.TextGrid")) == [("0.6", '"big ""old"""')]
    assert re.findall(pattern, forced.read("grids/v.TextGrid")) == [("0.0", '"Never"')]


def test_subtitles_omit_the_markers(forced):
    forced("kaldilat transcribe --format srt out subtitles")
    assert forced.read("subtitles/u.srt") == "1\n00:00:00,200 --> 00:00:01,200\nHello, world.\n\n"
    assert forced.read("subtitles/v.srt") == ""


def test_the_segments_of_an_utterance_share_one_record(sh):
    entries = [("t-1", STEPS, Segment("t", 0, 1.2), "t"), ("t-2", STEPS[1:2], Segment("t", 5, 5.4), "t")]
    write_forced_dir(sh.directory / "out", entries)
    record = json.loads(sh("kaldilat transcribe --format json out").out)
    assert (record["utterance"], len(record["words"])) == ("t", 6)
    assert record["words"][-1]["phones"] == [
        {"name": "a", "start": 5.0, "end": 5.3},
        {"name": "b", "start": 5.3, "end": 5.4},
    ]


def test_search_ignores_punctuation_and_unspoken_words(forced):
    terms = ["hello", "HELLO world", "big", "<unspoken:big>", "never"]
    with pytest.warns(kaldilat.KaldilatWarning, match="the vocabulary lacks") as warnings:
        hits = kaldilat.DecodeDir(forced.directory / "out").search(terms)
    assert len(warnings) == 3
    assert sorted((hit.term, hit.start, hit.end) for hit in hits) == [
        ("HELLO world", 0.2, 0.8),
        ("hello", 0.2, 0.6),
    ]


def test_other_tools_read_the_directory(forced):
    assert "Hello," in forced("kaldilat draw --utterance u --format dot out").out
    assert "Never" in forced("kaldilat draw --utterance v --format dot out").out
    assert re.search(
        r"(?i)(utterances|lattices)\W+2\b|\b2 (utterances|lattices)", forced("kaldilat info out").out
    )
    assert "W=Hello," in forced("kaldilat convert --to slf out -").out
    forced("printf 'u Hello, world.\\nv Never\\n' >text")
    assert "%WER" in forced("kaldilat score text out").out


def test_rescoring_and_mixed_directories_are_refused(forced):
    error = forced.get_error("kaldilat rescore out --lm $DEMO/big.arpa.gz --out rescored")
    assert "holds forced alignments" in error
    assert not (forced.directory / "rescored").exists()
    forced("cp -r out decoded && sed -i /forced/d decoded/kaldilat.conf")
    assert "only some of the directories" in forced.get_error("kaldilat transcribe out decoded")


def test_the_report_is_merged_across_jobs_and_reruns(sh):
    def write_job(job, parent, rows, **options):
        entry = f"{parent}-1", STEPS, Segment(parent, 0, 1), parent, [(parent, *row) for row in rows]
        write_forced_dir(sh.directory / "out", [entry], job=job, num_jobs=2, **options)
        with open(sh.directory / "out/report.tsv", newline="") as file:
            return list(csv.reader(file, dialect="excel-tab"))

    header = ["utterance", "utterance_score", "kind", "start", "end", "text"]
    assert write_job(1, "a", []) == [header]
    write_job(
        1, "a", [(0.9, "unspoken", 10, 10, '"x"\ty\nz'), (0.9, "untranscribed", 2, 3, "")], overwrite=True
    )
    row_of_b = ["b", "0.2500", "unspoken", "1.000", "1.000", "w"]
    assert write_job(2, "b", [(0.25, "unspoken", 1, 1, "w")]) == [
        header,
        row_of_b,
        ["a", "0.9000", "untranscribed", "2.000", "3.000", ""],
        ["a", "0.9000", "unspoken", "10.000", "10.000", '"x" y z'],
    ]
    assert write_job(1, "a", [], overwrite=True) == [header, row_of_b]


def test_a_new_run_removes_the_report_and_phones_of_the_earlier_one(forced):
    with DecodeDirWriter(str(forced.directory / "out"), sources=[], overwrite=True) as writer:
        writer.write("u", fixtures.WORD_LATTICE)
        writer.finish(DecodeDirMetadata(SymbolTable({"a": 1, "b": 2}), Weighting()))
    assert forced("ls out").out.split() == ["kaldilat.conf", "lat.1.gz", "num_jobs", "words.txt"]
