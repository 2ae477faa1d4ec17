"""Kaldi's unmodified scripts for alignment and for the training that realigns."""

import re

import pytest

from egs.benchmark.rows.forced_alignment import compare_frames
from egs.benchmark.scripts import SCRIPTS

ARGUMENTS = "--nj 2 data/test data/lang exp/tri exp/result"
PRINT_ALIGNMENTS = "copy-int-vector 'ark:gunzip -c exp/result/ali.*.gz|' ark,t:alignments"


def assert_same_frames(recipe, command, source="an4-recipe"):
    """Returns our shell."""
    shells = [recipe(use_kaldilat=use_kaldilat, source=source) for use_kaldilat in (True, False)]
    for shell in shells:
        shell(f". ./path.sh && {command} && {PRINT_ALIGNMENTS}", timeout=600)
    agreement = compare_frames(*(shell.directory / "alignments" for shell in shells))
    assert agreement.same >= 0.999 * agreement.total > 0
    return shells[0]


@pytest.mark.parametrize(
    ("script", "log"),
    [
        ("align_si.sh", "align"),
        ("align_si.sh --careful true", "align"),
        ("align_fmllr.sh", "align_pass2"),
        ("align_fmllr_lats.sh --generate-ali-from-lats true", "align_pass1"),
    ],
)
def test_stock_alignment_gives_the_same_frames(script, log, recipe):
    our_shell = assert_same_frames(recipe, f"steps/{script} {ARGUMENTS}")
    assert "gmm-align-compiled[kaldilat" in our_shell.read(f"exp/result/log/{log}.1.log")


def test_stock_nnet3_alignment_gives_the_same_frames(recipe):
    script = next(script for script in SCRIPTS if script.name == "steps/nnet3/align.sh")
    our_shell = assert_same_frames(
        recipe, f"{script.preparation} && {script.name} --nj 2 data/deltas data/lang exp/nnet exp/result"
    )
    assert "the network runs on the CPU" in our_shell.read("exp/result/log/align.1.log")


def test_stock_monophone_training_gives_the_same_likelihood(recipe):
    """The early models are so flat that the beam prunes best paths, and so the two runs drift apart."""
    log_likes = []
    for use_kaldilat in (False, True):
        shell = recipe(use_kaldilat=use_kaldilat)
        summary = shell(
            ". ./path.sh && steps/train_mono.sh --nj 2 --num-iters 6 data/test data/lang exp/mono",
            timeout=600,
        ).out
        # steps/info/gmm_dir_info.pl parses these figures from the aligner's log.
        log_likes.append(float(re.search(r"align prob=(\S+) over 0.10h \[retry=0.0%, fail=0.0%", summary)[1]))
    assert log_likes[1] == pytest.approx(log_likes[0], abs=0.1)
    assert "gmm-align-compiled[kaldilat" in shell.read("exp/mono/log/align.5.1.log")


def test_stock_triphone_training_gives_the_same_wer(recipe):
    our_shell = recipe.assert_same_files(
        f"steps/align_si.sh {ARGUMENTS} && "
        "steps/train_deltas.sh --num-iters 12 200 1000 data/test data/lang exp/result exp/deltas && "
        "utils/mkgraph.sh data/lang exp/deltas exp/deltas/graph && "
        "steps/decode.sh --nj 2 --scoring-opts '--min-lmwt 12 --max-lmwt 12 --stats false' "
        "exp/deltas/graph data/test exp/deltas/decode && "
        "cut -d' ' -f1-2 exp/deltas/decode/scoring_kaldi/best_wer >result",
        "result",
    )
    assert "gmm-align-compiled[kaldilat" in our_shell.read("exp/deltas/log/align.10.1.log")
