import pytest

DIRECTORIES = "data/test exp/tri/graph exp/tri/decode"


@pytest.mark.parametrize("script", ["steps/get_ctm.sh", "steps/conf/get_ctm_conf.sh"])
@pytest.mark.parametrize("by_lexicon", [False, True], ids=["boundaries", "lexicon"])
def test_stock_ctm_scripts_give_the_same_files(recipe, script, by_lexicon):
    prepare = "rm exp/tri/graph/phones/word_boundary.int && " * by_lexicon
    our_shell = recipe.assert_same_files(
        f"{prepare}{script} --min-lmwt 9 --max-lmwt 12 {DIRECTORIES}", "exp/tri/decode/score_*/test.ctm"
    )
    assert our_shell.read("exp/tri/decode/score_10/test.ctm").count("\n") > 700
    aligner = "lattice-align-words" + "-lexicon" * by_lexicon
    assert f"{aligner}[kaldilat" in our_shell.read("exp/tri/decode/scoring/log/get_ctm.10.log")


def test_stock_scorer_gives_the_same_mbr_transcripts(recipe):
    command = f"steps/scoring/score_kaldi_wer.sh --decode-mbr true --max-lmwt 8 {DIRECTORIES}"
    our_shell = recipe.assert_same_files(command, "exp/tri/decode/scoring_kaldi/penalty_*/*.txt")
    assert "lattice-mbr-decode[kaldilat" in our_shell.read(
        "exp/tri/decode/scoring_kaldi/penalty_0.0/log/best_path.7.log"
    )
