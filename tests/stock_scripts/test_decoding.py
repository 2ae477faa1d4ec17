import pytest


@pytest.mark.parametrize("options", ["", "--num-threads 2"])
def test_stock_decoding_gives_the_same_wer(options, recipe):
    decode = f"steps/decode.sh --nj 2 {options} exp/tri/graph data/test exp/tri/again"
    our_shell = recipe.assert_same_files(
        f"{decode} && cut -d' ' -f1-2 exp/tri/again/scoring_kaldi/best_wer >result", "result"
    )
    assert "kaldilat" in our_shell.read("exp/tri/again/log/decode.1.log")


def test_stock_speaker_adapted_decoding_gives_the_same_wer(recipe):
    """Both passes decode, and the lattices of the first give the posteriors for the transforms."""
    scoring = "--scoring-opts '--min-lmwt 10 --max-lmwt 13 --word-ins-penalty 0.0 --stats false'"
    decode = f"steps/decode_fmllr.sh --nj 2 {scoring} exp/tri/graph data/test exp/tri/adapted"
    our_shell = recipe.assert_same_files(
        f"{decode} && grep -h %WER exp/tri/adapted/wer_* | cut -d' ' -f2 >result", "result"
    )
    assert len(our_shell.read("result").split()) == 4
    assert "gmm-rescore-lattice[kaldilat" in our_shell.read("exp/tri/adapted/log/acoustic_rescore.1.log")
