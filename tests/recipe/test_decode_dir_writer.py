import itertools
import json
import os
import sys
import warnings
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest

import kaldilat
from kaldilat.core.errors import KaldilatError, KaldilatWarning
from kaldilat.core.symbols import SymbolTable
from kaldilat.formats.lattice import LATTICE
from kaldilat.formats.segments import Segment
from kaldilat.library.sources import create_entry_source
from kaldilat.recipe.decode_dir.context import Overrides
from kaldilat.recipe.decode_dir.directory import DecodeDir
from kaldilat.recipe.decode_dir.metadata import DecodeDirMetadata, derive_metadata
from kaldilat.recipe.decode_dir.weighting import Weighting
from kaldilat.recipe.decode_dir.writer import DecodeDirWriter
from kaldilat.runtime.runner import Runner
from tests.support.shell import DEMO

# Two frames of pause, and three of word 1 or, at a higher graph and lower acoustic cost, word 2.
TWO_PATH_LATTICE = LATTICE.read(create_entry_source("0 1 0 0,0,5_5\n1 2 1 0,4,7_7_7\n1 2 2 1,0,8_8_8\n2\n"))


def write_decode_dir(path, keys=("u",), words=("a", "b"), lmwt=1, frame_shift=0.02, **options):
    table = SymbolTable({word: word_id for word_id, word in enumerate(["<eps>", *words])})
    defaults = {"sources": ["talk"], "run": "first" if "num_jobs" in options else ""}
    with DecodeDirWriter(str(path), **defaults | options) as writer:
        for key in keys:
            writer.write(key, TWO_PATH_LATTICE)
        writer.finish(DecodeDirMetadata(table, Weighting(lmwt), frame_shift, aligned=True))


def test_a_copy_of_the_demo_is_self_contained(sh):
    demo = DecodeDir([str(DEMO)], Overrides(), Runner())
    with DecodeDirWriter(str(sh.directory / "out"), sources=[str(DEMO)]) as writer:
        for key, lattice in demo.read_lattices():
            writer.write(key, lattice)
        writer.finish(derive_metadata(demo, Weighting(14, mbr=True)))
    expected = sh("kaldilat transcribe --format ctm --lmwt 14 --decode-mbr true --beam 5 $DEMO").out
    assert sh("mv out moved && kaldilat transcribe --format ctm moved").out == expected
    assert (sh.directory / "moved/final.mdl").stat().st_size < (DEMO / "final.mdl").stat().st_size / 2


def test_aligned_lattices_need_no_model_and_ignore_one_nearby(sh):
    sh("cp $DEMO/final.mdl . && echo 3 >frame_subsampling_factor")
    write_decode_dir(sh.directory / "out")
    assert sh("kaldilat transcribe --format ctm out").out == "u 1 0.04 0.06 b 0.95\n"


def test_an_unknown_frame_shift_is_asked_for_only_with_times(sh):
    write_decode_dir(sh.directory / "out", frame_shift=0, lmwt=10)
    assert sh("kaldilat transcribe out").out == "u a\n"
    assert "give --frame-shift" in sh.get_error("kaldilat transcribe out out.ctm")


def test_jobs_share_one_table_and_the_directory_waits_for_all(sh):
    write_decode_dir(sh.directory / "out", keys=["u3"], words=["a", "c"], job=3, num_jobs=3)
    write_decode_dir(sh.directory / "out", keys=[], job=2, num_jobs=3)
    assert "unfinished: it has no lat.1.gz" in sh.get_error("kaldilat transcribe out")
    write_decode_dir(sh.directory / "out", keys=["u1"], words=["a", "d"], job=1, num_jobs=3)
    assert sh("kaldilat transcribe out").out == "u1 d\nu3 c\n"


def test_an_interrupted_run_looks_unfinished_and_can_be_repeated(sh):
    with pytest.raises(KeyboardInterrupt), DecodeDirWriter(str(sh.directory / "out"), sources=[]) as writer:
        writer.write("u", TWO_PATH_LATTICE)
        raise KeyboardInterrupt
    assert "is unfinished" in sh.get_error("kaldilat transcribe out")
    write_decode_dir(sh.directory / "out")
    assert sh("kaldilat transcribe out").out == "u b\n"


def test_overwriting_is_asked_for_and_leaves_nothing_stale(sh):
    out = sh.directory / "out"
    for job in (1, 2):
        write_decode_dir(out, keys=[f"old{job}"], job=job, num_jobs=2)
    sh("mkdir out/scoring_kaldi && echo wer_17_0.0 >out/scoring_kaldi/best_wer && echo notes >out/notes")
    for options in ({}, {"job": 2, "num_jobs": 2}, {"job": 3, "num_jobs": 3, "run": "second"}):
        with pytest.raises(KaldilatError, match="give `overwrite=True`"):
            write_decode_dir(out, **options)
    write_decode_dir(out, overwrite=True)
    assert sh("kaldilat transcribe out && cat out/notes").out == "u b\nnotes\n"
    with pytest.raises(KaldilatError, match="both an input and an output"):
        write_decode_dir(out, sources=[str(out)], overwrite=True)


def test_a_model_directory_is_never_an_output(sh):
    sh("cp $DEMO/final.mdl .")
    with pytest.raises(KaldilatError, match="kaldilat did not write it"):
        write_decode_dir(sh.directory, overwrite=True)
    assert sh("cmp final.mdl $DEMO/final.mdl && ls").out == "final.mdl\n"


def test_jobs_that_start_together_lose_no_words(sh):
    def run_job(job):
        write_decode_dir(sh.directory / "out", keys=[f"u{job}"], words=["a", f"w{job}"], job=job, num_jobs=12)

    with ThreadPoolExecutor(12) as pool:
        list(pool.map(run_job, range(1, 13)))
    assert sh("kaldilat transcribe out").out == "".join(f"u{n} w{n}\n" for n in range(1, 13))


def test_segments_of_a_recording_are_joined(sh):
    table = SymbolTable({"<eps>": 0, "a": 1, "b": 2})
    with DecodeDirWriter(str(sh.directory / "out"), sources=[]) as writer:
        for key, start in (("talk-1", 0), ("talk-2", 60)):
            writer.write(key, TWO_PATH_LATTICE, Segment("talk", start, start + 0.1), parent_key="talk")
        writer.finish(DecodeDirMetadata(table, Weighting(1), frame_shift=0.02, aligned=True))
    assert sh("kaldilat transcribe out").out == "talk b b\n"
    write_decode_dir(sh.directory / "first")
    assert sh("kaldilat transcribe first out").out == "u b\ntalk b b\n"
    assert "talk\t60.04\t60.10" in sh("kaldilat search first ./out b").out
    assert "[ 1 / 3," in sh("echo talk b b b >text && kaldilat score --min-lmwt 1 --max-lmwt 1 text out").out
    record = json.loads(sh("kaldilat transcribe --format json out").out)
    assert [word["start"] for word in record["words"]] == [0.04, 60.04]
    assert "00:01:00,040 --> 00:01:01,040\nb\n" in sh("kaldilat transcribe out talk.srt && cat talk.srt").out


def read_words(path):
    """Returns each utterance's word in the decode directory at `path`, or None if that is unfinished."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return kaldilat.DecodeDir(path).transcribe()
    except KaldilatError as error:
        assert "is unfinished" in str(error)
        return None


def test_a_new_run_replaces_the_old_one_only_when_all_its_jobs_have_finished(sh):
    write_decode_dir(out := sh.directory / "out", keys=["old"])
    options = {"words": ["a", "c"], "num_jobs": 2, "overwrite": True}
    with pytest.warns(KaldilatWarning, match="keeps its earlier lattices"):
        write_decode_dir(out, keys=["u2"], job=2, **options)
    earlier = sh("kaldilat transcribe out")
    assert earlier.out == "old b\n"
    assert "holds the earlier result" in earlier.get_messages("WARNING")[0]
    write_decode_dir(out, keys=["u1"], job=1, **options)
    assert read_words(out) == {"u1": "c", "u2": "c"}
    assert os.listdir(out / ".kaldilat") == ["lock"]


def test_of_two_concurrent_runs_the_second_to_finish_is_refused(tmp_path):
    table = SymbolTable({"<eps>": 0, "a": 1, "c": 2})
    with DecodeDirWriter(str(tmp_path), sources=[]) as writer:
        writer.write("slow", TWO_PATH_LATTICE)
        write_decode_dir(tmp_path, keys=["fast"])
        with pytest.raises(KaldilatError, match="exists"):
            writer.finish(DecodeDirMetadata(table, Weighting(1), aligned=True))
    assert read_words(tmp_path) == {"fast": "b"}


@pytest.mark.parametrize("run", ["first", "second"], ids=["the same run", "another run"])
def test_a_kill_at_any_step_leaves_the_old_result_or_a_recoverable_new_one(tmp_path, run):
    old, new = {"u1": "b", "u2": "b"}, {"u1": "b" if run == "first" else "c", "v2": "c"}
    states = []
    for num_steps in itertools.count():
        out = tmp_path / str(num_steps)
        options = {"num_jobs": 2, "run": run, "overwrite": True, "words": ["a", "c"]}
        for job in (1, 2):
            write_decode_dir(out, keys=[f"u{job}"], job=job, num_jobs=2)
        if run == "second":
            with pytest.warns(KaldilatWarning):
                write_decode_dir(out, keys=["u1"], job=1, **options)
        was_killed = run_until_killed(
            partial(write_decode_dir, out, keys=["v2"], job=2, **options), num_steps
        )
        states.append(read_words(out))
        assert states[-1] in (old, None, new)
        # Even a writer that is refused completes an interrupted commit.
        with pytest.raises(KaldilatError, match="exists"):
            write_decode_dir(out)
        assert read_words(out) in (states[-1] or new, new)
        if not was_killed:
            break
    assert [state for state, _ in itertools.groupby(states)] == [old, None, new]


def run_until_killed(function, num_steps):
    """Runs `function` in a child, which dies at its change to a directory after `num_steps` others."""
    with warnings.catch_warnings(action="ignore"):
        if pid := os.fork():
            status = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
            assert status in (0, 9)
            return status == 9
    steps = itertools.count()

    def count_step(event, _):
        if event in ("os.rename", "os.remove", "os.rmdir") and next(steps) == num_steps:
            os._exit(9)

    try:
        sys.addaudithook(count_step)
        function()
        os._exit(0)
    finally:
        os._exit(1)


def test_only_files_that_kaldilat_or_scoring_wrote_are_removed(sh):
    write_decode_dir(out := sh.directory / "out")
    sh("echo u b >text && kaldilat score text out")
    user_files = ["scoring_kaldi/notes.txt", "wer_2024_notes.txt", "wer_7_9"]
    sh(f"cd out && echo notes | tee {' '.join(user_files)}")
    write_decode_dir(out, frame_shift=0, overwrite=True)
    remaining = sh("cd out && find * -type f").out.split()
    assert sorted(remaining) == sorted([*user_files, "kaldilat.conf", "lat.1.gz", "num_jobs", "words.txt"])


def test_scores_that_cannot_be_removed_do_not_cost_the_archives(sh, monkeypatch):
    write_decode_dir(out := sh.directory / "out")
    sh("echo u b >text && kaldilat score text out")
    remove = os.remove

    def remove_unless_scoring(path):
        if "scoring_kaldi" in path:
            raise PermissionError(13, "Permission denied", path)
        remove(path)

    monkeypatch.setattr(os, "remove", remove_unless_scoring)
    with pytest.raises(KaldilatError, match="Permission denied"):
        write_decode_dir(out, keys=["v"], overwrite=True)
    assert list(read_words(out)) == ["u"]


@pytest.mark.parametrize("setup", ["mkdir pieces", "touch segments", "touch lat.backup.gz", "touch wav.scp"])
def test_a_users_file_under_a_reserved_name_is_refused_and_kept(sh, setup):
    write_decode_dir(out := sh.directory / "out")
    sh(f"cd out && {setup}")
    with pytest.raises(KaldilatError, match="kaldilat did not write it"):
        write_decode_dir(out, overwrite=True)
    assert (out / setup.split()[1]).exists()


def test_a_directory_of_version_0_2_0_is_read_and_replaced(sh):
    write_decode_dir(out := sh.directory / "out")
    sh("rm -r out/.kaldilat && sed -i 's/^--files=.*/--run=0123456789abcdef/' out/kaldilat.conf")
    assert read_words(out) == {"u": "b"}
    write_decode_dir(out, keys=["v"], frame_shift=0, overwrite=True)
    assert read_words(out) == {"v": "b"}
    assert not (out / "frame_shift").exists()


def test_a_text_lexicon_in_a_directory_of_version_0_2_0_is_the_users(sh):
    write_decode_dir(out := sh.directory / "out")
    sh("sed -i '/^--files=/d' out/kaldilat.conf && touch out/align_lexicon.txt")
    with pytest.raises(KaldilatError, match="kaldilat did not write it"):
        write_decode_dir(out, overwrite=True)
