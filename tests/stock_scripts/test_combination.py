SECOND_SYSTEM = """mkdir exp/tri/other && cp exp/tri/decode/num_jobs exp/tri/other &&
for file in exp/tri/decode/lat.*.gz; do
  lattice-add-penalty --word-ins-penalty=6 "ark:gunzip -c $file |" ark:- |
    lattice-prune --acoustic-scale=0.1 --beam=2 ark:- ark,t:- |
    awk 'NF == 1 && !open { open = 1; count++ } count % 9 { print } NF == 0 { open = 0 }' |
    gzip >exp/tri/other/${file##*/}
done"""


def test_stock_combination_gives_the_same_results(recipe):
    """The second system lacks every ninth utterance, for which the script backs off to the first."""
    combine = "steps/decode_combine.sh --weight1 0.4 data/test exp/tri/graph exp/tri/{decode,other,both}"
    results = "grep -v compute-wer exp/tri/both/wer_* >results"
    our_shell = recipe.assert_same_files(f"{SECOND_SYSTEM} && {combine} && {results}", "results")
    assert our_shell.read("results").count("%WER") == 33
    assert "PARTIAL" not in our_shell.read("results")
    log = our_shell.read("exp/tri/both/log/interp.1.log")
    assert "lattice-interp[kaldilat" in log
    assert "Skipping utterance" in log
