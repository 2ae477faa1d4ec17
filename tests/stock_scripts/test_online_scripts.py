"""Kaldi's unmodified online scripts, on a published chain model."""

import pytest

# Without dither, whose random numbers differ, the two sides have the same features.
PREPARE = """. ./path.sh && mkdir -p conf lang/phones && cp exp/chain/phones.txt lang && : >exp/chain/tree &&
    cp vosk/ivector/online_cmvn.conf conf && { cat vosk/mfcc.conf; echo --dither=0; } >conf/mfcc.conf &&
    seq -s : 10 | tee lang/phones/silence.csl >exp/chain/graph/phones/silence.csl &&
    steps/online/nnet3/prepare_online_decoding.sh lang vosk/ivector exp/chain exp/online &&
    mkdir data/few && head -n 6 data/test/wav.scp >data/few/wav.scp &&
    utils/filter_scp.pl data/few/wav.scp data/test/text >data/few/text &&
    awk '{ print $1, "speaker" int((NR + 2) / 3) }' data/few/wav.scp >data/few/utt2spk &&
    utils/utt2spk_to_spk2utt.pl data/few/utt2spk >data/few/spk2utt"""
DECODE = (
    "steps/online/nnet3/decode.sh --nj 2 --acwt 1.0 --post-decode-acwt 10.0 --beam 11 "
    "--scoring-opts '--min-lmwt 9 --max-lmwt 11 --word-ins-penalty 0.0 --stats false'"
)
COUNT_FRAMES = (
    "lattice-best-path --acoustic-scale=0.1 'ark:gunzip -c exp/online/decode/lat.*.gz|' "
    "ark:/dev/null ark,t:- | awk '{ print NF - 1 }'"
)


@pytest.mark.parametrize("options", ["", "--silence-weight 0.001 --do-endpointing true"])
def test_stock_online_decoding_gives_the_same_wer(recipe, options):
    results = []
    for use_kaldilat in (False, True):
        shell = recipe(use_kaldilat=use_kaldilat, source="breton")
        shell(f"{PREPARE} && {DECODE} {options} exp/chain/graph data/few exp/online/decode", timeout=600)
        results.append(shell(f". ./path.sh && grep -h %WER exp/online/decode/wer_* && {COUNT_FRAMES}").out)
    assert "online2-wav-nnet3-latgen-faster[kaldilat" in shell.read("exp/online/decode/log/decode.1.log")
    assert results[0].count("%WER") == 3
    assert results[1] == results[0]
