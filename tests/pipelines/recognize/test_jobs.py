"""Reruns, failures and mismatched jobs of `kaldilat decode --out` lose nothing."""

import numpy as np
import pytest

from tests.support.recordings import CLIPS, read_clip, write_wav

DECODE = "kaldilat decode model"


@pytest.fixture(autouse=True)
def inputs(sh):
    sh("mkdir model audio && cp $DEMO/{final.mdl,HCLG.fst,words.txt,word_boundary.int,mfcc.conf} model")
    sh(f"cp {' '.join(map(str, CLIPS[:5]))} audio")


def list_keys(sh):
    return [line.split()[0] for line in sh("kaldilat transcribe out").out.splitlines()]


def test_a_repaired_recording_keeps_its_job(sh):
    """Its duration becomes known, which would otherwise move recordings between the jobs."""
    write_wav(sh.directory / "audio/z.wav", np.concatenate([read_clip(index) for index in range(5)]))
    sh(f": >audio/y.flac; for job in 1 2; do {DECODE} audio --job $job/2 --out out; done")
    sh(f"cp {CLIPS[5]} audio/y.flac; {DECODE} audio --job 2/2 --out out --overwrite")
    assert list_keys(sh) == [*(clip.stem for clip in CLIPS[:5]), "y", "z"]


def test_a_rerun_leaves_no_segment_of_its_earlier_lattices(sh):
    write_wav(sh.directory / "talk.wav", np.concatenate([read_clip(0), np.zeros(32000), read_clip(1)]))
    sh(f"for job in 1 2; do {DECODE} talk.wav {CLIPS[0]} --job $job/2 --out out; done")
    write_wav(sh.directory / "talk.wav", read_clip(0))
    sh(f"{DECODE} talk.wav {CLIPS[0]} --job 1/2 --out out --overwrite")
    assert sh("cut -d' ' -f1 out/segments out/pieces").out.split() == [CLIPS[0].stem, "talk"]


def test_jobs_are_matched_by_content_and_not_by_spelling(sh):
    sh(f"{DECODE} audio --job 1/3 --beam 12.1 --out out; cp -r model copy")
    sh('kaldilat decode copy "$PWD/audio/" --job 2/3 --beam 12.10 --out out/')
    script = (
        "import kaldilat; kaldilat.Recognizer('model', beam=12.1).decode('audio', 'out', job=3, num_jobs=3)"
    )
    sh(f'"$KALDILAT_PYTHON" -c "{script}"')
    assert len(list_keys(sh)) == 5


@pytest.mark.parametrize(
    ("change", "arguments"),
    [
        ("echo --dither=2 >>model/mfcc.conf", "audio"),
        ("true", "audio --beam 9"),
        (f"cp {CLIPS[5]} audio", "audio"),
        ("cp -r audio noisy", "noisy"),
    ],
    ids=["model", "option", "new recording", "other recordings with the same keys"],
)
def test_a_job_of_another_run_neither_joins_nor_removes_the_others(sh, change, arguments):
    sh(f"for job in 1 2; do {DECODE} audio --job $job/2 --out out; done; {change}")
    expected = sh("kaldilat transcribe out").out
    command = f"{DECODE} {arguments} --job 2/2 --out out"
    assert "from a run with other models, options or recordings" in sh.get_error(command)
    assert "keeps its earlier lattices" in sh(f"{command} --overwrite").get_messages("WARNING")[0]
    assert sh("kaldilat transcribe out").out == expected


def test_jobs_of_two_different_streams_are_not_mixed(sh):
    sh.write("tokens.txt", "<blank>\n|\na\n")
    decode = "printf '%s [\\n0 0 9\\n9 0 0 ]\\n' {} | kaldilat decode tokens.txt ark:- --job {}/2 --out out"
    sh(decode.format("u v", 1))
    assert "from a run with other" in sh.get_error(decode.format("v u", 2))
    sh(decode.format("u v", 2))
    assert list_keys(sh) == ["u", "v"]


@pytest.mark.parametrize(
    "command",
    [
        f"{DECODE} audoi --out out --overwrite; test $? = 1",
        f"head -c 30000 {CLIPS[0]} >cut.flac; {DECODE} cut.flac --out out --overwrite; test $? = 1",
        f"(ulimit -f 1; {DECODE} audio --out out --overwrite >/dev/null 2>&1); test $? != 0",
        f"echo 'a kill -KILL $PPID |' >wav.scp; {DECODE} wav.scp --out out --overwrite; test $? = 137",
    ],
    ids=["misspelt input", "corrupt input", "full disk", "killed"],
)
def test_a_failed_run_keeps_the_earlier_result(sh, command):
    expected = sh(f"{DECODE} audio --out out").out
    sh(command)
    assert sh("kaldilat transcribe out").out == expected
    sh(f"{DECODE} {CLIPS[0]} --out out --overwrite")
    assert sh("ls -A out/.kaldilat").out == "lock\n"


@pytest.mark.parametrize("out", ["audio", "model", "link"])
def test_an_input_or_model_directory_is_never_the_output(sh, out):
    before = sh("ln -s audio link; ls -A audio model").out
    assert "is both an input and an output" in sh.get_error(f"{DECODE} audio --out {out} --overwrite")
    assert sh("ls -A audio model").out == before


def test_scores_that_the_model_rejects_fail_only_their_recording(sh):
    sh.write("tokens.txt", "<blank>\n|\na\n")
    np.save(sh.directory / "bad.npy", 9 * np.eye(9, dtype=np.float32))
    np.save(sh.directory / "good.npy", np.array([[0, 0, 9], [9, 0, 0]], np.float32))
    finished = sh("kaldilat decode tokens.txt bad.npy good.npy")
    assert finished.out == "good a\n"
    assert finished.get_messages("WARNING")[0].startswith("Utterance bad: ")
    assert sh.get_error("kaldilat decode tokens.txt bad.npy").startswith("bad: ")


def test_a_job_whose_only_recording_the_model_rejects_still_finishes(sh):
    sh.write("tokens.txt", "<blank>\n|\na\n")
    np.save(sh.directory / "bad.npy", 9 * np.eye(9, dtype=np.float32))
    np.save(sh.directory / "good.npy", np.array([[0, 0, 9], [9, 0, 0]], np.float32))
    decode = "kaldilat decode tokens.txt bad.npy good.npy --out out --job"
    sh(f"{decode} 1/2; test $? = 1 && {decode} 2/2")
    assert list_keys(sh) == ["good"]


@pytest.mark.parametrize("jobs", ["1 2", "2 1"])
def test_a_job_whose_only_recording_is_unreadable_does_not_block_a_new_run(sh, jobs):
    sh(f": >bad.flac; {DECODE} audio --out out")
    sh(f"for job in {jobs}; do {DECODE} bad.flac {CLIPS[5]} --job $job/2 --out out --overwrite; done; true")
    assert list_keys(sh) == [CLIPS[5].stem]
    assert "failed" not in (sh.directory / "out/kaldilat.conf").read_text()


def test_a_new_run_in_which_every_job_fails_replaces_nothing(sh):
    expected = sh(f"{DECODE} audio --out out").out
    sh(f"for job in 1 2 3; do {DECODE} x.wav y.wav --job $job/3 --out out --overwrite; done; true")
    finished = sh("kaldilat transcribe out")
    assert (finished.out, finished.get_messages("WARNING")) == (expected, [])


def test_a_failed_job_of_a_new_run_keeps_the_earlier_lattices_of_its_recordings(sh):
    expected = sh(f"{DECODE} audio --out out").out
    decode = f"{DECODE} audio/{CLIPS[0].name} audio/{CLIPS[1].name} --out out --overwrite --job"
    sh(f"{decode} 1/2 && mv audio unmounted && {decode} 2/2; test $? = 1")
    assert sh("kaldilat transcribe out").out == expected
    sh(f"mv unmounted audio && {decode} 2/2")
    assert list_keys(sh) == [CLIPS[0].stem, CLIPS[1].stem]


def test_two_scripts_in_one_directory_are_different_inputs(sh):
    sh.write("wav.scp", f"u {CLIPS[0]}\nv {CLIPS[1]}\n")
    sh.write("noisy.scp", f"u {CLIPS[2]}\nv {CLIPS[3]}\n")
    sh(f"{DECODE} wav.scp --job 1/2 --out out")
    assert "from a run with other" in sh.get_error(f"{DECODE} noisy.scp --job 2/2 --out out")
    sh(f"{DECODE} . --job 2/2 --out out")
    assert list_keys(sh) == ["u", "v"]


def test_a_job_names_an_emptied_word_table(sh):
    sh(f"{DECODE} audio --job 1/2 --out out; : >out/words.txt")
    assert "'out/words.txt' is empty" in sh.get_error(f"{DECODE} audio --job 2/2 --out out")
