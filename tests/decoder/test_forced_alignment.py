"""The aligners and their library equivalents: by eye on a tiny model, and against Kaldi on the demo set."""

import re

import numpy as np
import pytest

import kaldilat
from kaldilat.decoder.scores import MatrixScores, StreamedScores
from kaldilat.pipelines.compiled_graph_alignment import AlignmentSettings, GraphAligner
from tests.support.fixtures import MODEL, MODEL_TEXT
from tests.support.lang_dirs import write_demo_transcripts
from tests.support.lattices import parse_fst
from tests.support.networks import TEXT_MODEL

# Phone 2 and then phone 3, which have pdfs 1 and 2. Every transition has the log-probability -0.7.
GRAPH = "0 1 4 1\n1 1 3 0\n1 2 6 2\n2 2 5 0\n2\n"
# Thirty dead ends with pdf 0 outnumber the tokens that a search keeps whatever its beam.
GRAPH_WITH_DEAD_ENDS = "".join(f"0 {3 + n} 2 0 {n / 100}\n{3 + n} {3 + n} 1 0\n" for n in range(30)) + GRAPH
LOG_LIKES = "[\n 0 -8 -9\n 0 -1 -9\n 0 -9 -2 ]\n"
MAPPED = "align-compiled-mapped %s final.mdl ark:graphs ark:loglikes ark,t:- ark,t:scores"
COMPILE = "compile-train-graphs %s model/tree model/final.mdl lang/L.fst ark:text.int"
RECIPE = "--acoustic-scale=0.1 --self-loop-scale=0.1"
ALIGN = "gmm-align-compiled %s model/final.mdl ark:- ark:$DEMO/feats.ark ark,t:-"


def write_inputs(sh, graph):
    sh.write("final.mdl", MODEL_TEXT)
    sh.write("graphs", f"utt \n{graph}\n")
    sh.write("loglikes", f"utt {LOG_LIKES}")


def test_the_alignment_its_score_and_the_summary(sh):
    write_inputs(sh, GRAPH)
    result = sh(MAPPED % "--acoustic-scale=0.5")
    assert result.out.split() == ["utt", "4", "3", "6"]
    assert float(sh.read("scores").split()[1]) == pytest.approx(0.5 * (-8 - 1 - 2) - 3 * 0.7)
    assert result.get_messages("LOG") == [
        "Overall log-likelihood per frame is -5.06667 over 3 frames.",
        "Retried 0 out of 1 utterances.",
        "Done 1, errors on 0",
    ]


@pytest.mark.parametrize("seed", range(10))
def test_of_equal_paths_the_one_that_enters_each_state_first_wins(seed):
    """Both states have pdf 1, so every boundary between them gives the same cost."""
    scores = np.random.default_rng(seed).normal(-80, 9, (30, 3)).astype(np.float32)
    graph = parse_fst("0 1 4 0 0.3; 1 2 4 0 0.7; 1 1 3 0; 2 2 3 0; 2")
    path = GraphAligner(MODEL, AlignmentSettings(acoustic_scale=0.1)).align(graph, MatrixScores(scores))
    assert path.alignment == [4, 4] + [3] * 28


def test_a_failed_search_is_retried_with_the_wider_beam(sh):
    write_inputs(sh, GRAPH_WITH_DEAD_ENDS)
    failed = sh(MAPPED % "--beam=2 --retry-beam=4", status=1)
    assert "utt: no path of its 3 frames reaches the end of the graph within beam 4" in failed.err
    assert "too long for the audio?\n" in failed.err
    assert failed.get_messages("LOG")[1:] == ["Retried 1 out of 1 utterances.", "Done 0, errors on 1"]
    retried = sh(MAPPED % "--beam=2 --retry-beam=40")
    assert retried.out.split() == ["utt", "4", "3", "6"]
    assert retried.get_messages("LOG")[1:] == ["Retried 1 out of 1 utterances.", "Done 1, errors on 0"]


def test_a_retry_does_not_compute_the_scores_again():
    """The iterator of batches, which stands for a network, can be read only once."""
    batches = iter([np.array([[0, -8, -9], [0, -1, -9], [0, -9, -2]], np.float32)])
    aligner = GraphAligner(MODEL, AlignmentSettings(beam=2, retry_beam=40))
    with pytest.warns(kaldilat.KaldilatWarning, match="retrying with 40"):
        path = aligner.align(parse_fst(GRAPH_WITH_DEAD_ENDS), StreamedScores(batches, 3, 3))
    assert path.alignment == [4, 3, 6]


@pytest.mark.parametrize(
    ("options", "expected"),
    [("--beam=0", "--beam is 0, expected more than 0"), ("--retry-beam=9", "expected 0 or more than --beam")],
)
def test_invalid_beams_are_an_error(options, expected, sh):
    write_inputs(sh, GRAPH)
    assert expected in sh.get_error(MAPPED % options)
    assert not (sh.directory / "scores").exists()


def test_each_failed_utterance_is_named_and_counted(sh):
    write_inputs(sh, GRAPH)
    sh.write("graphs", f"empty \n\nshort \n{GRAPH}\nutt \n{GRAPH}\nzero \n{GRAPH}\n")
    sh.write("loglikes", f"absent {LOG_LIKES}empty {LOG_LIKES}short [ 0 0 0 ]\nutt {LOG_LIKES}zero [ ]\n")
    result = sh(MAPPED % "")
    assert re.findall(r"Skipping utterance (\w+)", result.err) == ["absent", "empty", "short", "zero"]
    assert result.get_messages("LOG")[-1] == "Done 1, errors on 4"


@pytest.mark.parametrize(
    ("option", "is_reported"), [("", True), ("--use-gpu=wait", True), ("--use-gpu=no", False)]
)
def test_a_network_aligns_on_the_cpu(option, is_reported, sh):
    sh.write("final.mdl", TEXT_MODEL)
    sh.write("graphs", "utt \n0 0 1 1\n0 1 3 2\n1 1 3 2\n1\n\n")
    sh.write("feats", "utt [\n 1\n 2\n -3\n 4 ]\n")
    result = sh(
        f"nnet3-align-compiled {option} --retry-beam=400 '--ivectors=ark:echo utt [ 5 ]|' --acoustic-scale=1 "
        "--write-per-frame-acoustic-loglikes=ark,t:frames final.mdl ark:graphs ark:feats ark,t:-"
    )
    assert result.out.split() == ["utt", "1", "1", "3", "3"]
    assert list(map(float, sh.read("frames").split()[2:-1])) == pytest.approx([6, 6, 9, 9])
    assert ("the network runs on the CPU" in result.err) == is_reported


def parse_numbers(text):
    return [float(field) for field in text.split() if re.fullmatch(r"-?[\d.]+", field)]


@pytest.mark.parametrize(
    ("compiling", "aligning"),
    [
        ("", f"{RECIPE} --beam=10 --retry-beam=40"),
        ("", f"{RECIPE} --beam=10 --retry-beam=40 --careful"),
        ("--reorder=false", RECIPE),
        ("", ""),
    ],
)
def test_alignments_and_scores_match_recorded_kaldi(compiling, aligning, sh, recorded):
    write_demo_transcripts(sh)
    frames = "--write-per-frame-acoustic-loglikes=ark,t:frames"
    command = (
        f"sed -i 4q text.int; {COMPILE % compiling} ark:- | {ALIGN % f'{frames} {aligning}'} ark,t:scores && "
        "echo = && cat scores frames"
    )
    actual, expected = sh(command).out.split("="), recorded(command).split("=")
    assert actual[0] == expected[0]
    assert parse_numbers(actual[1]) == pytest.approx(parse_numbers(expected[1]), rel=1e-4)


@pytest.mark.parametrize("options", ["--beam=1 --retry-beam=3", "--beam=4 --retry-beam=8 --careful"])
def test_narrow_beams_on_wrong_transcripts_fail_as_in_kaldi(options, sh, kaldi):
    write_demo_transcripts(sh)
    sh(f"awk 'NR % 2 {{ NF -= 2 }} 1' text.int >short && mv short text.int && {COMPILE % ''} ark:graphs")
    actual, expected = (shell(f"{ALIGN % f'{RECIPE} {options}'} <graphs") for shell in (sh, kaldi))
    assert actual.out == expected.out
    assert actual.get_messages("LOG")[-2:] == expected.get_messages("LOG")[-2:]
    assert "Retried 0" not in actual.err


@pytest.mark.parametrize("options", ["", "--rm-eps", "--reorder=false"])
def test_the_graphs_of_cyclic_grammars_pipe_both_ways(options, sh, kaldi):
    write_demo_transcripts(sh)
    sh("for key in $(head -n 3 text.int | cut -d' ' -f1); do echo $key lang/G.fst; done >grammars")
    outputs = set()
    for compiling_shell in (sh, kaldi):
        graphs = compiling_shell(
            f"compile-train-graphs-fsts {options} --read-disambig-syms=lang/phones/disambig.int "
            "model/tree model/final.mdl lang/L_disambig.fst scp:grammars ark:-"
        ).stdout
        outputs |= {shell(ALIGN % f"{RECIPE} --beam=30", graphs).out for shell in (sh, kaldi)}
    (output,) = outputs
    assert len(output.splitlines()) == 3


def test_threads_one_process_and_the_library_give_the_same_alignments(sh):
    write_demo_transcripts(sh)
    expected = sh(f"{COMPILE % ''} ark:- | {ALIGN % RECIPE}").out
    assert sh(f"{COMPILE % '--num-threads=3'} ark:- | {ALIGN % f'--num-threads=3 {RECIPE}'}").out == expected
    inputs = "model/tree model/final.mdl lang/L.fst ark:$DEMO/feats.ark ark:text.int"
    assert sh(f"gmm-align {RECIPE} {inputs} ark,t:-").out == expected
    sh("cp $DEMO/{text,feats.ark} .")
    model, lang = kaldilat.Model(sh.directory / "model/final.mdl"), sh.directory / "lang"
    compiler = kaldilat.TrainingGraphCompiler(
        kaldilat.Tree(sh.directory / "model/tree"),
        model,
        kaldilat.Fst(lang / "L.fst"),
        symbols=lang / "words.txt",
    )
    aligner = kaldilat.GraphAligner(model, acoustic_scale=0.1, self_loop_scale=0.1)
    transcripts = dict(kaldilat.read_transcripts(sh.directory / "text"))
    for (key, features), line in zip(
        kaldilat.read_matrices(sh.directory / "feats.ark"), expected.splitlines(), strict=True
    ):
        graph = compiler.compile(transcripts[key])
        result = aligner.align_features(graph, features)
        assert [key, *map(str, result.alignment)] == line.split()
        assert aligner.align(graph, model.log_likelihoods(features)).alignment == result.alignment


def test_the_gmm_aligner_does_not_import_numpy(sh):
    write_demo_transcripts(sh)
    sh.write("timed-python", f'#!/bin/sh\nexec {sh.env["KALDILAT_PYTHON"]} -X importtime "$@"\n')
    log = sh(
        f"chmod +x timed-python; export KALDILAT_PYTHON=./timed-python; {COMPILE % ''} ark:- | {ALIGN % ''}"
    ).err
    assert "kaldilat.hmm.gmm_window" in log
    assert "numpy" not in log
