import pytest

# Far from the weight of its search, which is 10, Kaldi's pruned rescoring loses best paths that ours keeps.
ARGUMENTS = "--scoring-opts '--min-lmwt 8 --max-lmwt 11 --word-ins-penalty 0.0 --stats false' "
ARGUMENTS += "data/lang data/lang_big data/test exp/tri/decode exp/tri/rescored"


@pytest.mark.parametrize(
    "script", ["lmrescore_const_arpa.sh", *(f"lmrescore.sh --mode {mode}" for mode in range(1, 6))]
)
def test_stock_rescoring_gives_the_same_error_rates(recipe, script):
    command = f"steps/{script} {ARGUMENTS} && grep -v compute-wer exp/tri/rescored/wer_* >results"
    our_shell = recipe.assert_same_files(command, "results")
    assert our_shell.read("results").count("%WER") == 4
    log = our_shell.read("exp/tri/rescored/log/rescorelm.1.log")
    assert "[kaldilat-" in log
    assert "[5.5" not in log
