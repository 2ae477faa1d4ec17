def test_stock_scorer_gives_the_same_results(recipe):
    command = "steps/scoring/score_kaldi_wer.sh data/test exp/tri/graph exp/tri/decode"
    our_shell = recipe.assert_same_files(
        f"{command} && grep -v compute-wer exp/tri/decode/wer_* >results", "results"
    )
    assert our_shell.read("results").count("%WER") == 33
    assert "kaldilat" in our_shell.read("exp/tri/decode/scoring_kaldi/penalty_0.0/log/best_path.7.log")
    for name in ("per_utt", "ops", "wer_bootci"):
        path = f"exp/tri/decode/scoring_kaldi/wer_details/{name}"
        assert our_shell.read(path) == our_shell.read(f"../kaldi/{path}") != ""
