import pytest

from egs.benchmark.hits import compare_hits

PREPARE = """
. ./path.sh && mkdir data/kws && awk '{ print $1, NR }' data/test/text >data/kws/utter_id &&
utils/sym2int.pl -f 2- --map-oov 1 data/lang/words.txt data/test/text |
  awk '{ print $2; if (NF > 2) print $2, $3; if (NF > 4) print $3, $4, $5 }' | sort -u |
  awk '{ print "KW" NR, $0 }' | transcripts-to-fsts ark:- ark:data/kws/keywords.fsts
"""
INDEX = ". ./path.sh && steps/make_index.sh %s data/kws data/lang exp/tri/decode exp/kws"
SEARCH = """
. ./path.sh && steps/search_index.sh --indices-dir ../%s/exp/kws data/kws exp/found &&
gunzip -c exp/found/result.*.gz >results.%s && gunzip -c exp/found/stats.*.gz >stats.%s
"""


@pytest.mark.parametrize("by_lexicon", [False, True])
def test_stock_scripts_find_the_same_with_either_index_and_either_searcher(by_lexicon, recipe):
    our_shell, kaldi = recipe(use_kaldilat=True), recipe(use_kaldilat=False)
    for shell in (our_shell, kaldi):
        shell(PREPARE)
        if by_lexicon:
            shell("rm data/lang/phones/word_boundary.int")
        shell(INDEX % ("--skip-optimization true" if by_lexicon else ""))
    for shell in (our_shell, kaldi):
        for indexer in ("ours", "kaldi"):
            shell(SEARCH % (indexer, indexer, indexer))
    for shell, indexer in ((our_shell, "ours"), (our_shell, "kaldi"), (kaldi, "ours")):
        for table in ("results", "stats"):
            agreement = compare_hits(
                shell.directory / f"{table}.{indexer}", kaldi.directory / f"{table}.kaldi"
            )
            assert agreement.same == agreement.total > 1000
    assert "kws-index-union[kaldilat" in our_shell.read("exp/kws/log/index.1.log")
    assert "kws-search[kaldilat" in our_shell.read("exp/found/log/search.1.log")
