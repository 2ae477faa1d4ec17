"""Kaldi's unmodified nnet3 scripts, on a published chain model and on a network that is trained here."""

import re

import pytest

from egs.benchmark.training import TRAIN_NETWORK

NUM_UTTERANCES = 6
DECODE = (
    "steps/nnet3/decode.sh --nj 2 --acwt 1.0 --post-decode-acwt 10.0 --online-ivector-dir exp/ivectors "
    "--skip-diagnostics true --scoring-opts '--min-lmwt 9 --max-lmwt 11 --word-ins-penalty 0.0 --stats false'"
)
XCONFIG = """input dim=13 name=input
batchnorm-component name=normalized
relu-batchnorm-layer name=tdnn1 dim=64 input=Append(-4,-2,0,2,4)
fast-lstmp-layer name=lstm cell-dim=32 recurrent-projection-dim=16 non-recurrent-projection-dim=16 delay=-3
output-layer name=output dim=NUM_PDFS input=Append(tdnn1, lstm)
"""


def compute_depth(shell, directory):
    log = shell(f". ./path.sh && lattice-depth 'ark:gunzip -c {directory}/lat.*.gz|' ark:/dev/null").err
    return float(re.search(r"Overall density is (\S+)", log)[1])


def test_stock_chain_decoding_gives_the_same_wer_and_depth(recipe):
    def decode(shell, name, options=""):
        shell(
            f". ./path.sh && utils/subset_data_dir.sh --first data/test {NUM_UTTERANCES} data/{name} && "
            f"{DECODE} {options} exp/chain/graph data/{name} exp/chain/{name}",
            timeout=600,
        )
        return shell(f"grep -h %WER exp/chain/{name}/wer_*").out

    our_shell, kaldi = recipe(use_kaldilat=True, source="breton"), recipe(use_kaldilat=False, source="breton")
    expected = decode(kaldi, "one")
    assert expected.count("%WER") == 3
    assert decode(our_shell, "one") == decode(our_shell, "two", "--num-threads 2") == expected
    assert "nnet3-latgen-faster-parallel[kaldilat" in our_shell.read("exp/chain/two/log/decode.1.log")
    assert compute_depth(our_shell, "exp/chain/one") == compute_depth(our_shell, "exp/chain/two")
    assert compute_depth(our_shell, "exp/chain/one") == pytest.approx(
        compute_depth(kaldi, "exp/chain/one"), rel=0.05
    )


def test_stock_looped_decoding_gives_the_same_wer_and_depth(recipe):
    shells = recipe(use_kaldilat=True, source="breton"), recipe(use_kaldilat=False, source="breton")
    for shell in shells:
        shell(
            f". ./path.sh && utils/subset_data_dir.sh --first data/test {NUM_UTTERANCES} data/few && "
            f"{DECODE.replace('decode.sh', 'decode_looped.sh')} exp/chain/graph data/few exp/chain/looped",
            timeout=600,
        )
    assert "nnet3-latgen-faster-looped[kaldilat" in shells[0].read("exp/chain/looped/log/decode.1.log")
    actual, expected = (shell("grep -h %WER exp/chain/looped/wer_*").out for shell in shells)
    assert expected.count("%WER") == 3
    assert actual == expected
    actual_depth, expected_depth = (compute_depth(shell, "exp/chain/looped") for shell in shells)
    assert actual_depth == pytest.approx(expected_depth, rel=0.05)


def test_stock_lattice_alignment_gives_the_same_alignments(recipe, kaldi_root):
    our_shell, kaldi = recipe(use_kaldilat=True), recipe(use_kaldilat=False)
    kaldi.write("network.xconfig", XCONFIG)
    kaldi(
        ". ./path.sh && mkdir exp/nnet && cp exp/tri/{tree,cmvn_opts,phones.txt} exp/nnet && "
        "cp exp/tri/final.mdl transitions.mdl && "
        "apply-cmvn --utt2spk=ark:data/test/utt2spk scp:data/test/{cmvn,feats}.scp ark:train.ark && "
        "lattice-best-path --acoustic-scale=0.08 'ark:gunzip -c exp/tri/decode/lat.*.gz|' "
        "ark:/dev/null ark:- | ali-to-pdf transitions.mdl ark:- ark:pdfs.ark && "
        f"{TRAIN_NETWORK} {kaldi_root} network.xconfig exp/nnet/final.mdl && "
        f"cp -r exp/nnet {our_shell.directory}/exp"
    )
    for shell in (our_shell, kaldi):
        shell(
            ". ./path.sh && utils/subset_data_dir.sh --first data/test 30 data/few && "
            "steps/nnet3/align_lats.sh --nj 2 --beam 12 --extra-left-context 20 "
            "--generate-ali-from-lats true data/few data/lang exp/nnet exp/lats && "
            "ali-to-phones --per-frame exp/nnet/final.mdl 'ark:gunzip -c exp/lats/ali.*.gz|' ark,t:phones"
        )
    assert "nnet3-latgen-faster[kaldilat" in our_shell.read("exp/lats/log/generate_lattices.1.log")
    assert len(our_shell.read("phones").splitlines()) > 25
    assert our_shell.read("phones") == kaldi.read("phones")
    assert compute_depth(our_shell, "exp/lats") == pytest.approx(compute_depth(kaldi, "exp/lats"), rel=0.05)
