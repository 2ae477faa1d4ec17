"""Runs under a live Slurm give what local runs give."""

import shutil
import subprocess

import pytest

GMM_STEPS = """
steps/decode.sh --nj 2 --cmd $CMD --scoring-opts "$FEW" exp/tri/graph data/test exp/tri/first &&
steps/lmrescore_const_arpa.sh --cmd $CMD --scoring-opts "$FEW" \\
  data/{lang,lang_big,test} exp/tri/{first,second} &&
grep WER exp/tri/{first,second}/wer_* >result
"""
CHAIN_STEPS = """
utils/subset_data_dir.sh --first data/test 8 data/few &&
steps/nnet3/decode.sh --nj 2 --cmd $CMD --acwt 1.0 --post-decode-acwt 10.0 --scoring-opts "$FEW" \\
  --online-ivector-dir exp/ivectors --skip-diagnostics true exp/chain/graph data/few exp/chain/decode &&
grep WER exp/chain/decode/wer_* >result
"""
SCORING_OPTIONS = "--min-lmwt 10 --max-lmwt 11 --word-ins-penalty 0.0 --stats false"


@pytest.fixture(scope="module", autouse=True)
def slurm():
    if not shutil.which("sinfo") or subprocess.run(["sinfo"], capture_output=True, check=False).returncode:
        pytest.skip("no Slurm is running")


@pytest.mark.parametrize(
    ("source", "steps"), [("an4-recipe", GMM_STEPS), ("breton", CHAIN_STEPS)], ids=["GMM", "chain"]
)
def test_stock_scripts_give_the_wer_of_a_local_run_with_kaldi(source, steps, recipe):
    results = []
    for use_kaldilat, launcher in [(True, "slurm.pl"), (False, "run.pl")]:
        shell = recipe(use_kaldilat, source)
        shell(f". ./path.sh; CMD={launcher} FEW='{SCORING_OPTIONS}'; {steps}", timeout=3000)
        results.append(shell.read("result"))
    assert "%WER" in results[0]
    assert results[0] == results[1]


def test_jobs_fill_one_decode_directory(recipe):
    shell = recipe(use_kaldilat=True)
    decode = "kaldilat decode $DEMO $DEMO/audio"
    expected = shell(f". ./path.sh; {decode}").out
    shell(f". ./path.sh; slurm.pl JOB=1:3 log/decode.JOB.log {decode} --job JOB/3 --out decode", timeout=3000)
    assert len(expected.splitlines()) == 20
    assert sorted(shell(". ./path.sh; kaldilat transcribe decode").out.splitlines()) == sorted(
        expected.splitlines()
    )
