"""`kaldilat score` and `kaldilat transcribe` beside the stock scripts that they replace."""

import itertools

import pytest

ARGUMENTS = "data/test exp/tri/graph exp/tri/decode"
SMALL_GRID = "--min_lmwt 9 --max-lmwt 11 --word-ins-penalty -0.5,1"
# Gives words outside ASCII, a marker, an empty reference, and an utterance that was never decoded.
EDGE_CASE_TEXT = """
echo 'sed "s/ ONE/ 一个/g; s/ TWO/ ZWÖ/g; s/ FIVE/ <5>/g; s/ E / É /g"' >local/wer_output_filter
echo 'local/wer_output_filter | sed "s/ ENTER//"' >local/wer_hyp_filter
chmod +x local/wer_*
sed -i '3s/ .*//; $a zz-unheard a b' data/test/text
"""
NO_PATH = """
key=$(head -1 data/test/text | cut -d' ' -f1)
for job in 1 2; do
  lattice-copy "ark:gunzip -c exp/tri/decode/lat.$job.gz|" ark,t:- |
    awk -v key=$key '$1 == key { print; drop = 1 } !NF { drop = 0 } !drop' | gzip >job.gz
  mv job.gz exp/tri/decode/lat.$job.gz
done
"""


def read_results(shell, directory="exp/tri/decode"):
    files = (path for path in (shell.directory / directory).rglob("*") if path.is_file())
    return {
        str(path.relative_to(shell.directory)): path.read_bytes()
        for path in files
        if path.suffix not in (".log", ".gz")
    }


@pytest.mark.parametrize(
    ("setup", "options"),
    [
        ("", ""),
        (EDGE_CASE_TEXT, SMALL_GRID),
        (NO_PATH, SMALL_GRID),
        (NO_PATH, f"{SMALL_GRID} --decode-mbr true --beam 3"),
    ],
    ids=["defaults", "filters", "no path", "MBR"],
)
def test_score_writes_the_stock_files(setup, options, recipe):
    our_shell, kaldi = recipe(use_kaldilat=True), recipe(use_kaldilat=False)
    for shell in (our_shell, kaldi):
        shell(f"set -e; . ./path.sh\n{setup}")
    kaldi(f"steps/scoring/score_kaldi_wer.sh {options} {ARGUMENTS}", timeout=600)
    kaldi(f"steps/scoring/score_kaldi_cer.sh --stage 2 {options} {ARGUMENTS}", timeout=600)
    our_shell(f"rm steps utils && . ./path.sh && kaldilat score --cer true {options} {ARGUMENTS}")
    assert "exp/tri/decode/scoring_kaldi/cer_details/ops" in read_results(kaldi)
    assert read_results(our_shell) == read_results(kaldi)
    assert ("一 个" in our_shell.read("exp/tri/decode/scoring_kaldi/test_filt.chars.txt")) == (
        setup == EDGE_CASE_TEXT
    )


@pytest.mark.parametrize("mbr", ["false", "true"])
def test_transcribe_writes_the_words_that_the_stock_scorer_chose(mbr, recipe):
    our_shell = recipe(use_kaldilat=True)
    options = f"--decode-mbr {mbr} --beam 3 --min-lmwt 17 --word-ins-penalty 1.0 --stats false"
    our_shell("cp $DEMO/lat.1.gz exp/tri/decode && rm exp/tri/decode/{lat.2.gz,num_jobs} exp/tri/final.mdl")
    our_shell(f"steps/scoring/score_kaldi_wer.sh {options} $DEMO $DEMO exp/tri/decode")
    expected = our_shell.read("exp/tri/decode/scoring_kaldi/penalty_1.0/17.txt").replace(" \n", "\n")
    assert our_shell(". ./path.sh && kaldilat transcribe --lang $DEMO exp/tri/decode").out == expected


def test_score_serves_stock_decoding_and_transcribe_follows_its_log(recipe):
    our_shell = recipe(use_kaldilat=True)
    our_shell("rm local/score.sh && mv exp/tri/graph exp/elsewhere")
    our_shell.write("local/score.sh", '#!/usr/bin/env bash\n. ./path.sh\nexec kaldilat score "$@"\n')
    decode = "steps/decode.sh --nj 2 --scoring-opts '--min-lmwt 12' exp/elsewhere data/test exp/tri/again"
    assert "%WER" in our_shell(f"chmod +x local/score.sh && {decode}", timeout=600).out
    details = "exp/tri/again/scoring_kaldi/wer_details"
    weight, penalty = (our_shell.read(f"{details}/{name}").strip() for name in ("lmwt", "wip"))
    best = our_shell.read(f"exp/tri/again/scoring_kaldi/penalty_{penalty}/{weight}.txt").replace(" \n", "\n")
    assert our_shell(". ./path.sh && cd exp/tri && kaldilat transcribe again").out == best


@pytest.mark.parametrize(
    "setup", ["true", "echo 3 >exp/tri/frame_subsampling_factor", "rm exp/tri/graph/phones/word_boundary.int"]
)
def test_transcribe_writes_the_stock_ctm(setup, recipe):
    our_shell, kaldi = recipe(use_kaldilat=True), recipe(use_kaldilat=False)
    kaldi(f"{setup} && steps/conf/get_ctm_conf.sh --min-lmwt 10 --max-lmwt 10 {ARGUMENTS}")
    our_shell(f"{setup} && . ./path.sh && kaldilat transcribe --decode-mbr true exp/tri/decode test.ctm")
    expected = [line.split() for line in kaldi.read("exp/tri/decode/score_10/test.ctm").splitlines()]
    for word, next_word in itertools.pairwise(expected):
        # Kaldi's rounding can make a word overlap the next.
        if word[0] == next_word[0]:
            word[3] = f"{min(float(word[3]), float(next_word[2]) - float(word[2])):.2f}"
    # The script runs MBR after alignment, which gives this utterance other words than the stock scorer's.
    actual = [line.split() for line in our_shell.read("test.ctm").splitlines()]
    assert {row[0] for row in actual if row not in expected} == {"mjgm-cen8"}
    assert [row for row in actual if row[0] != "mjgm-cen8"] == [
        row for row in expected if row[0] != "mjgm-cen8"
    ]


# Shifts the ids of the words from S on, as a lang directory with one more word does.
ONE_MORE_WORD = """
cd exp/tri/graph && first=$(awk '$1 ~ /^S/ { print $2; exit }' words.txt)
awk -v n=$first '$2 == n { print "RZ", n } $2 >= n { $2++ } 1' words.txt >new && mv new words.txt
awk -v n=$first '$1 >= n { $1++; $2++ } 1' phones/align_lexicon.int >new && mv new phones/align_lexicon.int
"""


def test_copied_and_rescored_directories_keep_their_words_and_weight(recipe):
    our_shell = recipe(use_kaldilat=True)
    our_shell(
        "steps/decode.sh --nj 2 --skip-scoring true --acwt 0.0625 exp/tri/graph data/test exp/tri/again"
    )
    our_shell(
        "steps/lmrescore_const_arpa.sh --skip-scoring true data/lang data/lang_big data/test "
        "exp/tri/{again,big}"
    )
    expected = {
        name: our_shell(f". ./path.sh && kaldilat transcribe exp/tri/{name}") for name in ("again", "big")
    }
    assert all("weight 16, as decoded" in result.err for result in expected.values())
    # The log of the first pass is no evidence against lattices that have replaced its own.
    our_shell(
        ". ./path.sh && cd exp/tri && cp -r again edited && lattice-1best --lm-scale=99 ark:again/lat.1.gz "
        "'ark:|gzip >edited/lat.1.gz' && kaldilat transcribe edited"
    )
    our_shell(
        f"cp -r exp exp_old && cp -r exp/tri exp/tri_old && cp -r exp/tri/again alone && {ONE_MORE_WORD}"
    )
    for name, result in expected.items():
        for copy in ("exp_old/tri", "exp/tri_old"):
            assert our_shell(f". ./path.sh && kaldilat transcribe {copy}/{name}").out == result.out
    for stale in ("exp/tri/again", "exp/tri/big", "exp/tri/decode", "alone"):
        assert "does not fit the lattices" in our_shell.get_error(
            f". ./path.sh && kaldilat transcribe {stale}"
        )
    assert "the decoder's log has" in our_shell.get_error(
        "rm exp/tri/final.mdl; . ./path.sh && kaldilat transcribe alone"
    )
