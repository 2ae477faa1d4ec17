"""The pipelines of Kaldi's stock scripts, compared with live Kaldi. No checkout of Kaldi is needed.

Each test uses the programs, options and table specifiers of the script that its docstring names. The other
files in this directory run the scripts themselves.
"""

import itertools
import re

import pytest

from egs.benchmark.hits import compare_hits
from egs.benchmark.training import TRAIN_NETWORK
from tests.support.pipelines import ShellPair, convert_ids_to_words
from tests.support.shell import DEMO

LATTICES = "'ark:gunzip -c lat.*.gz|'"
GZIP_OUTPUT = "'ark:|gzip -c >new.gz'"
AN4_UTTERANCE_COUNT = 16
AN4_FEATURES = "ark,s,cs:apply-cmvn --utt2spk=ark:utt2spk scp:cmvn.scp scp:feats.scp ark:- |"
AN4_DELTA_FEATURES = f"{AN4_FEATURES} add-deltas ark:- ark:- |"
GMM_OPTIONS = (
    "--lattice-beam=6.0 --acoustic-scale=0.083333 --allow-partial=true --word-symbol-table=words.txt"
)
ALIGNERS = {
    "word_boundary.int": "lattice-align-words",
    "align_lexicon.int": "lattice-align-words-lexicon",
}
NETWORK_CONFIG = """input-node name=input dim=13
component name=norm type=BatchNormComponent dim=13
component-node name=norm component=norm input=input
component name=affine type=NaturalGradientAffineComponent input-dim=39 output-dim=NUM_PDFS
component-node name=affine component=affine input=Append(Offset(norm, -2), norm, Offset(norm, 2))
component name=softmax type=LogSoftmaxComponent dim=NUM_PDFS
component-node name=softmax component=softmax input=affine
output-node name=output input=softmax
"""


@pytest.fixture
def demo(tmp_path, kaldi_bin):
    """The demo set, with its references as ids in text.int."""
    return ShellPair(
        tmp_path,
        kaldi_bin,
        "ln -s $DEMO/* . && awk 'NR == FNR { id[$1] = $2; next } "
        "{ for (i = 2; i <= NF; i++) $i = id[$i]; print }' words.txt text >text.int",
    )


@pytest.fixture
def an4(tmp_path, kaldi_bin, data_dir):
    """A triphone system with its lang directories, and the features of the first utterances."""
    return ShellPair(
        tmp_path,
        kaldi_bin,
        f"ln -s {data_dir}/an4-recipe/{{data,data/lang*,data/test/cmvn.scp}} . && "
        f"ln -s {data_dir}/an4-recipe/exp/tri/{{final.mdl,tree,graph/*,decode/lat.1.gz}} . && "
        f"for name in feats.scp utt2spk; do head -n {AN4_UTTERANCE_COUNT} data/test/$name >$name; done && "
        "awk '{ keys[$2] = keys[$2] \" \" $1 } END { for (name in keys) print name keys[name] }' utt2spk | "
        "sort >spk2utt",
    )


def build_search_pipeline(lattices, lmwt, penalty="0.0", mbr=False):
    """Returns the stock scorer's pipeline from lattices to word ids."""
    search = "lattice-prune --beam=6 ark:- ark:- | lattice-mbr-decode" if mbr else "lattice-best-path"
    return (
        f"lattice-scale --inv-acoustic-scale={lmwt} {lattices} ark:- | "
        f"lattice-add-penalty --word-ins-penalty={penalty} ark:- ark:- | "
        f"{search} --word-symbol-table=words.txt ark:- ark,t:-"
    )


def assert_same_best_paths(shells, lmwts=(9, 12)):
    """Compares the archives new.gz by their words at each of `lmwts`."""
    for lmwt in lmwts:
        shells.assert_same_output(build_search_pipeline("'ark:gunzip -c new.gz|'", lmwt))


def assert_similar_depth(shells):
    results = shells.run("lattice-depth 'ark:gunzip -c new.gz|' ark:/dev/null")
    actual, expected = (parse_overall_fields(result.err, [6]) for result in results)
    assert actual == pytest.approx(expected, rel=0.05)


def parse_overall_fields(log, field_numbers):
    """Returns the numbers that awk finds in those fields, counted from 1, of the log's one summary line."""
    (fields,) = (line.split() for line in log.splitlines() if re.search(r"\bOverall\b", line))
    return [float(fields[number - 1].rstrip(",")) for number in field_numbers]


def parse_logged_transcripts(log, keys_path):
    keys = {line.split()[0] for line in keys_path.read_text().splitlines()}
    return sorted(fields for fields in map(str.split, log.splitlines()) if fields and fields[0] in keys)


def assert_same_decoding(shells, command):
    """Compares the transcripts and the mean log-likelihood that the decoder logs."""
    logs = [result.err for result in shells.run(command)]
    # Kaldi's threads interleave the words that they log.
    if "--num-threads" not in command:
        actual, expected = (
            parse_logged_transcripts(log, shells.actual.directory / "feats.scp") for log in logs
        )
        assert actual == expected != []
    actual, expected = (
        re.search(r"Overall log-likelihood per frame is (\S+) over (\d+)", log) for log in logs
    )
    assert (float(actual[1]), actual[2]) == (pytest.approx(float(expected[1]), rel=1e-3), expected[2])


@pytest.mark.parametrize("threads", ["", "-parallel --num-threads=2"])
def test_gmm_decoding(threads, an4):
    """steps/decode.sh"""
    assert_same_decoding(
        an4,
        f"gmm-latgen-faster{threads} --max-active=7000 --beam=13.0 {GMM_OPTIONS} "
        f"final.mdl HCLG.fst '{AN4_DELTA_FEATURES}' {GZIP_OUTPUT}",
    )
    assert_same_best_paths(an4)
    assert_similar_depth(an4)


def test_speaker_adapted_decoding(an4):
    """steps/decode_fmllr.sh"""

    def adapt_features(transforms):
        return f"'{AN4_DELTA_FEATURES} transform-feats --utt2spk=ark:utt2spk ark:{transforms} ark:- ark:- |'"

    features, state_lattices = f"'{AN4_DELTA_FEATURES}'", "'ark:gunzip -c states.gz|'"
    posteriors = (
        "lattice-to-post --acoustic-scale=0.083333 ark:- ark:- | "
        "weight-silence-post 0.01 $(cat phones/silence.csl) final.mdl ark:- ark:-"
    )
    estimation = "--fmllr-update-type=full --spk2utt=ark:spk2utt final.mdl"
    determinize = "lattice-determinize-pruned --acoustic-scale=0.083333"
    an4.run(
        f"gmm-latgen-faster --max-active=2000 --beam=10.0 {GMM_OPTIONS} final.mdl HCLG.fst {features} "
        f"{GZIP_OUTPUT} && gunzip -c new.gz | {posteriors} | "
        f"gmm-post-to-gpost final.mdl {features} ark:- ark:- | "
        f"gmm-est-fmllr-gpost {estimation} {features} ark,s,cs:- ark:first.trans"
    )
    assert_same_decoding(
        an4,
        f"gmm-latgen-faster --max-active=7000 --beam=13.0 --determinize-lattice=false {GMM_OPTIONS} "
        f"final.mdl HCLG.fst {adapt_features('first.trans')} 'ark:|gzip -c > states.gz'",
    )
    an4.run(
        f"{determinize} --beam=4.0 {state_lattices} ark:- | {posteriors} | "
        f"gmm-est-fmllr {estimation} {adapt_features('first.trans')} ark,s,cs:- ark:second.trans && "
        "compose-transforms --b-is-affine=true ark:second.trans ark:first.trans ark:both.trans && "
        f"gmm-rescore-lattice final.mdl {state_lattices} {adapt_features('both.trans')} ark:- | "
        f"{determinize} --beam=6.0 ark:- {GZIP_OUTPUT}"
    )
    assert_same_best_paths(an4)


def format_context_options(left_context):
    return (
        f"--frames-per-chunk=50 --extra-left-context={left_context} --extra-right-context=0 "
        "--extra-left-context-initial=-1 --extra-right-context-final=-1"
    )


@pytest.mark.parametrize("threads", ["", "-parallel --num-threads=2"])
def test_chain_decoding(threads, tmp_path, kaldi_bin, data_dir):
    """steps/nnet3/decode.sh"""
    shells = ShellPair(
        tmp_path,
        kaldi_bin,
        f"ln -s {data_dir}/breton/{{vosk/*,exp/ivectors/ivector_online.scp,data/test/{{cmvn.scp,utt2spk}}}} "
        f". && sed -n 2p {data_dir}/breton/data/test/feats.scp >feats.scp",
    )
    assert_same_decoding(
        shells,
        f"nnet3-latgen-faster{threads} --online-ivectors=scp:ivector_online.scp --online-ivector-period=10 "
        f"--frame-subsampling-factor=3 {format_context_options(0)} --minimize=false --max-active=7000 "
        "--min-active=200 --beam=15.0 --lattice-beam=8.0 --acoustic-scale=1.0 --allow-partial=true "
        "--word-symbol-table=words.txt final.mdl HCLG.fst 'ark,s,cs:apply-cmvn --norm-means=false "
        "--norm-vars=false --utt2spk=ark:utt2spk scp:cmvn.scp scp:feats.scp ark:- |' "
        "'ark:|lattice-scale --acoustic-scale=10.0 ark:- ark:- | gzip -c >new.gz'",
    )
    assert_same_best_paths(shells, lmwts=[10])
    assert_similar_depth(shells)


def test_nnet3_lattice_alignment(an4):
    """steps/nnet3/align_lats.sh"""
    an4.expected.write("network.config", NETWORK_CONFIG)
    an4.expected(
        f"cp final.mdl transitions.mdl && copy-feats '{AN4_FEATURES}' ark:train.ark && "
        f"lattice-best-path --acoustic-scale=0.08 {LATTICES} ark,t:words.int ark,t:train.ali && "
        f"head -n {AN4_UTTERANCE_COUNT} train.ali | ali-to-pdf final.mdl ark:- ark:pdfs.ark && "
        f"{TRAIN_NETWORK} . network.config nnet.mdl 4 && head -n 4 words.int | "
        "compile-train-graphs --read-disambig-syms=lang/phones/disambig.int --transition-scale=1.0 "
        "--self-loop-scale=0.1 tree nnet.mdl lang/L.fst ark:- 'ark:|gzip -c >fsts.gz' && "
        f"cp nnet.mdl fsts.gz {an4.actual.directory}"
    )
    actual, _ = an4.assert_same_output(
        f"nnet3-latgen-faster --acoustic-scale=0.1 {format_context_options(20)} --beam=10 --lattice-beam=10 "
        "--allow-partial=false --word-determinize=false nnet.mdl 'ark:gunzip -c fsts.gz |' "
        f"'{AN4_FEATURES}' {GZIP_OUTPUT} && "
        "lattice-best-path --acoustic-scale=0.1 'ark:gunzip -c new.gz |' ark:/dev/null "
        "'ark:|gzip -c >ali.gz' && ali-to-phones --per-frame nnet.mdl 'ark:gunzip -c ali.gz|' ark,t:-"
    )
    assert actual.out.count("\n") == 4
    assert_similar_depth(an4)


@pytest.mark.parametrize("mbr", [False, True], ids=["best path", "MBR"])
def test_scoring(mbr, demo):
    """steps/scoring/score_kaldi_wer.sh, and the tools that replace it"""
    options = f"--decode-mbr {str(mbr).lower()}"
    demo.actual(f"kaldilat score {options} --min-lmwt 9 --max-lmwt 14 --word-ins-penalty 0.0,0.5 . . .")
    for lmwt, penalty in [(9, "0.5"), (14, "0.0")]:
        _, expected = demo.assert_same_output(build_search_pipeline(LATTICES, lmwt, penalty, mbr))
        rows = convert_ids_to_words(expected.out, DEMO / "words.txt", slice(1, None))
        hypotheses = "".join(f"{' '.join(row)} \n" for row in rows)
        assert demo.actual.read(f"scoring_kaldi/penalty_{penalty}/{lmwt}.txt") == hypotheses
        transcribe = f"kaldilat transcribe {options} --lmwt {lmwt} --word-ins-penalty {penalty} ."
        assert [line.split() for line in demo.actual(transcribe).out.splitlines()] == rows
        for shell in (demo.actual, demo.expected):
            shell.write("hypotheses", hypotheses)
        # The script redirects the log into the result file too.
        _, expected = demo.assert_same_output(
            "cat hypotheses | compute-wer --text --mode=present ark:text ark,p:- 2>&1"
        )
        result_lines = demo.actual.read(f"wer_{lmwt}_{penalty}").splitlines()
        assert result_lines[1:] == expected.out.splitlines()[1:]
    demo.assert_same_output("cat hypotheses | align-text --special-symbol='***' ark:text ark:- ark,t:-")
    best = "penalty_$(cat wer_details/wip)/$(cat wer_details/lmwt).txt"
    demo.actual(f"cd scoring_kaldi && tee ../hypotheses {demo.expected.directory}/hypotheses <{best}")
    _, expected = demo.assert_same_output("compute-wer-bootci --mode=present ark:text ark:hypotheses")
    assert demo.actual.read("scoring_kaldi/wer_details/wer_bootci") == expected.out


# OpenFst 1.8 renamed the scripts' --project_output=true.
OLD_LM, NEW_LM = (f"'fstproject --project_type=output {name}/G.fst |'" for name in ("lang", "lang_big"))
SUBTRACT_OLD_LM = f"lattice-lmrescore --lm-scale=-1.0 {LATTICES} {OLD_LM} ark:-"
NEGATE_COSTS = "lattice-scale --acoustic-scale=-1 --lm-scale=-1 ark:- ark:-"
DETERMINIZE = "lattice-determinize ark:- ark:-"
COMPOSE_OLD_LM = f"{NEGATE_COSTS} | lattice-compose ark:- {OLD_LM} ark:- | {DETERMINIZE} | {NEGATE_COSTS}"
COMPOSE_WITH_BACKOFF = "lattice-compose --phi-label=$phi ark:- lang_big/G.fst ark:-"
RESCORING_PIPELINES = {
    "mode 1": f"{SUBTRACT_OLD_LM} | lattice-lmrescore --lm-scale=1.0 ark:- {NEW_LM} 'ark,t:|gzip -c>new.gz'",
    "mode 2": f"gunzip -c lat.1.gz | {COMPOSE_OLD_LM} | lattice-compose ark:- {NEW_LM} ark:- | "
    f"{DETERMINIZE} | gzip -c >new.gz",
    "mode 3": f"gunzip -c lat.1.gz | {COMPOSE_OLD_LM} | {COMPOSE_WITH_BACKOFF} | "
    f"{DETERMINIZE} | gzip -c >new.gz",
    "mode 4": "fstprint lang_big/L_disambig.fst | awk -v phi=$phi '$4 != phi' | fstcompile | "
    "fstdeterminizestar | fstrmsymbols lang_big/phones/disambig.int >lexicon.fst && "
    "gunzip -c lat.1.gz | lattice-scale --lm-scale=0.0 ark:- ark:- | "
    "lattice-to-phone-lattice final.mdl ark:- ark:- | lattice-compose ark:- lexicon.fst ark:- | "
    f"{DETERMINIZE} | {COMPOSE_WITH_BACKOFF} | "
    "lattice-add-trans-probs --transition-scale=1.0 --self-loop-scale=0.1 final.mdl ark:- ark:- | "
    "gzip -c >new.gz",
    "mode 5": "lattice-lmrescore-pruned --acoustic-scale=0.1 lang/G.fst lang_big/G.fst "
    f"{LATTICES} {GZIP_OUTPUT}",
    "const-ARPA": f"{SUBTRACT_OLD_LM} | "
    "lattice-lmrescore-const-arpa --lm-scale=1.0 ark:- lang_big/G.carpa 'ark,t:|gzip -c>new.gz'",
}


@pytest.mark.parametrize("name", RESCORING_PIPELINES)
def test_rescoring(name, an4):
    """steps/lmrescore.sh and steps/lmrescore_const_arpa.sh"""
    an4.run(f"phi=$(awk '$1 == \"#0\" {{ print $2 }}' words.txt) && {RESCORING_PIPELINES[name]}")
    assert_same_best_paths(an4, lmwts=[8, 11])
    rescored, original = (build_search_pipeline(path, 11) for path in ("'ark:gunzip -c new.gz|'", LATTICES))
    assert an4.actual(rescored).out != an4.actual(original).out


@pytest.mark.parametrize("phone_file", ALIGNERS)
def test_best_path_ctm(phone_file, demo):
    """steps/get_ctm.sh"""
    choose_alignment = "lattice-1best ark:- ark:- | " if phone_file == "align_lexicon.int" else ""
    demo.assert_same_output(
        f"lattice-1best --lm-scale=12 {LATTICES} ark:- | "
        f"{ALIGNERS[phone_file]} {phone_file} final.mdl ark:- ark:- | {choose_alignment}"
        "nbest-to-ctm --frame-shift=0.01 --print-silence=false ark:- -"
    )


@pytest.mark.parametrize(
    ("phone_file", "frame_shift"), [("word_boundary.int", 0.01), ("align_lexicon.int", 0.03)]
)
def test_ctm_with_confidences(phone_file, frame_shift, an4):
    """steps/conf/get_ctm_conf.sh, and `kaldilat transcribe`, which times the scorer's words"""
    ctm_pipeline = (
        f"lattice-prune --inv-acoustic-scale=10 --beam=5 {LATTICES} ark:- | "
        f"{ALIGNERS[phone_file]} phones/{phone_file} final.mdl ark:- ark:- | "
        f"lattice-to-ctm-conf --frame-shift={frame_shift} --inv-acoustic-scale=10"
    )
    an4.assert_same_output(f"{ctm_pipeline} --decode-mbr=true ark:- -")
    expected = an4.expected(
        f"{build_search_pipeline(LATTICES, 10, mbr=True)} >words.int && "
        f"{ctm_pipeline} --decode-mbr=false ark:- ark:words.int -"
    )
    rows = convert_ids_to_words(expected.out, an4.expected.directory / "words.txt", slice(4, 5))
    for row, next_row in itertools.pairwise(rows):
        # Kaldi's rounding can make a word overlap the next.
        if row[0] == next_row[0]:
            row[3] = f"{min(float(row[3]), float(next_row[2]) - float(row[2])):.2f}"
    actual = an4.actual(
        f"mkdir graph && cp words.txt phones/{phone_file} graph && kaldilat transcribe --lang graph "
        f"--format ctm --decode-mbr true --lmwt 10 --frame-shift {frame_shift} ."
    )
    assert [line.split() for line in actual.out.splitlines()] == rows


@pytest.mark.parametrize(("beam", "wildcards"), [(None, ""), (2, "13:62")])
def test_oracle_error_rate(beam, wildcards, demo):
    """steps/oracle_wer.sh, which reads fields of the summary lines by their position"""
    lattices = "'ark:gunzip -c new.gz|'" if beam else LATTICES
    if beam:
        demo.run(f"lattice-prune --acoustic-scale=0.08333 --beam={beam} {LATTICES} {GZIP_OUTPUT}")
    for command, field_numbers in [
        (f"lattice-depth {lattices}", [6, 8]),
        (
            f"lattice-oracle --wildcard-symbols={wildcards} {lattices} 'ark:cat text.int |'",
            [7, 9, 10, 12, 14],
        ),
    ]:
        results = demo.run(f"{command} ark:/dev/null")
        actual, expected = (parse_overall_fields(result.err, field_numbers) for result in results)
        assert actual == pytest.approx(expected, rel=1e-5)


def test_lattice_diagnostics(demo):
    """steps/diagnostic/analyze_lats.sh"""
    demo.assert_same_output(
        f"lattice-depth-per-frame {LATTICES} 'ark,t:|gzip -c > depth.gz' ark:- | "
        "lattice-best-path --acoustic-scale=0.1 ark:- ark:/dev/null 'ark,t:|gzip -c >ali.1.gz' && "
        "ali-to-phones --write-lengths=true final.mdl 'ark:gunzip -c ali.1.gz|' ark,t:- && "
        "ali-to-phones --per-frame=true final.mdl 'ark:gunzip -c ali.*.gz|' 'ark,t:|gzip -c >phones.gz' && "
        "gunzip -c depth.gz phones.gz"
    )


def test_system_combination(demo):
    """steps/decode_combine.sh, with a second system that lacks every ninth utterance"""
    demo.expected(
        f"lattice-add-penalty --word-ins-penalty=6 {LATTICES} ark:- | "
        "lattice-prune --acoustic-scale=0.1 --beam=4 ark:- ark,t:- | "
        f"awk -v RS= -v ORS='\\n\\n' 'NR % 9' | gzip | tee second.gz >{demo.actual.directory}/second.gz"
    )
    demo.run(
        f"lattice-interp --alpha=0.4 {LATTICES} 'ark,s,cs:gunzip -c second.gz|' ark:- | "
        f"lattice-copy-backoff 'ark,s,cs:gunzip -c lat.1.gz|' ark,s,cs:- {GZIP_OUTPUT}"
    )
    assert_same_best_paths(demo)
    assert demo.actual("lattice-best-path ark:new.gz ark,t:-").out.count("\n") == 20


@pytest.mark.parametrize(
    ("phone_file", "skip_optimization"), [("word_boundary.int", "false"), ("align_lexicon.int", "true")]
)
def test_keyword_search(phone_file, skip_optimization, an4):
    """steps/make_index.sh and steps/search_index.sh, with either index and either searcher"""
    an4.run(
        "awk '{ print $1, NR }' data/test/text >utterance_ids && "
        f"lattice-best-path {LATTICES} ark,t:- | awk 'NF > 2 {{ print $2; print $2, $3 }}' | sort -u | "
        "awk '{ print \"KW\" NR, $0 }' | transcripts-to-fsts ark:- ark:keywords.fsts && "
        "lattice-add-penalty --word-ins-penalty=0 'ark:gzip -cdf lat.1.gz|' ark:- | "
        f"{ALIGNERS[phone_file]} --max-expand=180 phones/{phone_file} final.mdl ark:- ark:- | "
        "lattice-scale --acoustic-scale=0.083333 --lm-scale=1.0 ark:- ark:- | "
        "lattice-to-kws-index --max-states-scale=4 --allow-partial=true --frame-subsampling-factor=1 "
        "--max-silence-frames=50 --strict=true ark:utterance_ids ark:- ark:- | "
        f"kws-index-union --skip-optimization={skip_optimization} --strict=true --max-states=1000000 "
        "ark:- 'ark:|gzip -c > index.gz'"
    )
    for indexer in ("actual", "expected"):
        an4.run(
            "kws-search --strict=true --negative-tolerance=-1 --frame-subsampling-factor=1 "
            f"'ark:gzip -cdf ../{indexer}/index.gz|' ark:keywords.fsts "
            f"'ark,t:|gzip -c > {indexer}.results.gz' 'ark,t:|gzip -c > {indexer}.stats.gz' && "
            f"gunzip {indexer}.*.gz"
        )
    for shell, indexer in [(an4.actual, "actual"), (an4.actual, "expected"), (an4.expected, "actual")]:
        for table in ("results", "stats"):
            expected_path = an4.expected.directory / f"expected.{table}"
            agreement = compare_hits(shell.directory / f"{indexer}.{table}", expected_path)
            assert agreement.same == agreement.total > 300
