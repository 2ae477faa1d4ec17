import gzip
import math
import random
import shutil

import pytest

import kaldilat
from kaldilat.algorithms.rescoring.exact import apply_scorer
from kaldilat.core.errors import LatticeError
from kaldilat.core.topology import trim
from kaldilat.formats.fst import encode_fst
from kaldilat.lm.language_model import FstModel
from kaldilat.lm.shortest_path import ShortestPathModel
from tests.support.ctc import format_arpa
from tests.support.lattices import list_all_paths, make_random_lattice, parse_fst, parse_lattice
from tests.support.rescoring import BIG_LM, COMPILE_LM, UniformByteModel, have_equal_costs
from tests.support.shell import DEMO
from tests.support.transformers import save_tiny_model

RESCORE = "kaldilat rescore $DEMO --lmwt 14 --lm"


@pytest.mark.parametrize("seed", range(40))
def test_an_fst_model_adds_its_shortest_path_cost(seed):
    rng = random.Random(seed)
    arcs = [
        (s, rng.randrange(4), rng.randint(1, 3), rng.randint(-2, 9) / 4) for s in range(4) for _ in range(4)
    ]
    arcs += [(s, rng.randrange(s), 0, rng.randint(-2, 9) / 4) for s in range(1, 4)]
    finals = {0: 1.5, 2: 0.25}
    text = "".join(f"{s} {d} {w} {w} {c}\n" for s, d, w, c in arcs) + "0 1.5\n2 0.25\n"

    def compute_min_cost(state, words):
        costs = [] if words else [finals.get(state, math.inf)]
        costs += [
            c + compute_min_cost(d, words[1:] if w else words)
            for s, d, w, c in arcs
            if s == state and w in (0, *words[:1])
        ]
        return min(costs, default=math.inf)

    lattice = make_random_lattice(seed)
    rescored = trim(apply_scorer(lattice, ShortestPathModel(FstModel(parse_fst(text))).create_scorer(), 1))
    expected = [
        (path.words, path.graph + compute_min_cost(0, path.words)) for path in list_all_paths(lattice)
    ]
    assert sorted((path.words, path.graph) for path in list_all_paths(rescored)) == sorted(
        (words, cost) for words, cost in expected if cost < math.inf
    )


def test_a_negative_cycle_of_epsilons_is_refused():
    model = ShortestPathModel(FstModel(parse_fst("0 1 1 1 0\n1 2 0 0 -1\n2 1 0 0 0\n2\n")))
    with pytest.raises(LatticeError, match="cycle of epsilons"):
        apply_scorer(parse_lattice("0 1 1 0,0,5\n1\n"), model.create_scorer(), 1)


def test_the_output_matches_the_pipeline_and_is_self_contained(sh):
    sh(
        f"{COMPILE_LM} && {RESCORE} G.carpa --out out && cp -r out piped && mv out moved && "
        "lattice-lmrescore-pruned --acoustic-scale=0.0714 --lattice-compose-beam=30 --add-const-arpa "
        "$DEMO/G.fst G.carpa ark:$DEMO/lat.1.gz 'ark:|gzip -c >piped/lat.1.gz'"
    )
    assert sh("kaldilat transcribe moved").out == sh("kaldilat transcribe piped").out
    assert "%WER 29.53" in sh("kaldilat score moved >/dev/null && cat moved/wer_14_0.0").out
    assert sh("kaldilat transcribe --format ctm moved").out and sh("kaldilat search moved from").out


def test_every_format_of_a_model_gives_the_same_lattices(sh):
    text = gzip.decompress((DEMO / "big.arpa.gz").read_bytes())
    (sh.directory / "upper").write_bytes(text.upper())
    sh(
        f"{COMPILE_LM} && {RESCORE} G.carpa --out compiled && {RESCORE} {BIG_LM} --out arpa && "
        f"{RESCORE} upper --out cased && mkdir lang && "
        "awk '{ print $1, $2 ? 500 - $2 : 0 }' $DEMO/words.txt >lang/words.txt && "
        f"arpa-to-const-arpa --word-symbol-table=lang/words.txt {BIG_LM} lang/G.carpa && "
        f"{RESCORE} lang --out renumbered"
    )
    assert all(have_equal_costs(sh, "compiled", other) for other in ("arpa", "cased", "renumbered"))
    sh("mv lang/G.carpa other.carpa")
    sh(f"{RESCORE} other.carpa --lm-words lang/words.txt --out named")
    sh("kaldilat rescore named --lm $DEMO/G.fst --out back")
    assert have_equal_costs(sh, "compiled", "named") and have_equal_costs(sh, "back", DEMO)


def test_repeated_rescoring_subtracts_every_model_at_its_weight(sh):
    sh(f"{RESCORE} {BIG_LM} --lm-scale 0.5 --out half && {RESCORE} {BIG_LM} --lm-scale 0.75 --out most")
    sh(f"kaldilat rescore half --lm {BIG_LM} --lm-scale 0.5 --out twice")
    sh("kaldilat rescore twice --lm $DEMO/G.fst --out back")
    assert have_equal_costs(sh, "twice", "most") and have_equal_costs(sh, "back", DEMO)
    assert not have_equal_costs(sh, "half", "most")


def test_tuning_prints_the_error_rate_that_scoring_computes(sh):
    _, *rows, last = sh(f"kaldilat rescore $DEMO --lm {BIG_LM} --text $DEMO --out out").out.splitlines()
    rates = {float(row.split()[0]): float(row.split()[3].rstrip("*")) for row in rows}
    [best] = [row.rstrip("*").split() for row in rows if row.endswith("*")]
    assert len(rates) == 11 and float(best[3]) == min(rates.values()) < rates[0]
    directory = kaldilat.DecodeDir(sh.directory / "out")
    assert (directory.lmwt, directory.word_penalty) == (float(best[1]), float(best[2]))
    assert sh("kaldilat score out").out.split("%WER ")[-1].split("]")[0] in last
    result = kaldilat.DecodeDir(DEMO).rescore(DEMO / "big.arpa.gz", sh.directory / "lib", references=DEMO)
    assert (result.percents, result.lm_scale) == (rates, float(best[0]))
    assert result.folder.transcribe() == directory.transcribe()


@pytest.fixture
def small(sh):
    """The demo's lattices, pruned and rescored with its larger model."""
    sh(
        "mkdir pruned && cp $DEMO/{words.txt,G.fst,final.mdl,word_boundary.int} pruned && "
        "lattice-prune --acoustic-scale=0.0714 --beam=2 ark:$DEMO/lat.1.gz ark:- | gzip >pruned/lat.1.gz && "
        f"kaldilat rescore pruned --lm {BIG_LM} --lmwt 14 --out small"
    )
    return kaldilat.DecodeDir(sh.directory / "small")


def test_a_neural_model_follows_an_ngram_and_predicts_each_token_once_for_all_weights(sh, small):
    fixed, tuning = UniformByteModel(), UniformByteModel()
    result = small.rescore(fixed, sh.directory / "fixed")
    old = kaldilat.LanguageModel(DEMO / "big.arpa.gz", symbols=small.symbols)
    expected = kaldilat.rescore_neural(small.lattices(), UniformByteModel(), old_lm=old)
    assert [lattice.best_path().cost for _, lattice in result.folder.lattices()] == pytest.approx(
        [lattice.best_path().cost for _, lattice in expected], abs=0.01
    )
    tuned = small.rescore(tuning, sh.directory / "tuned", references=DEMO)
    assert len(tuned.percents) == 11 and len(tuning.requests) == len(set(tuning.requests))
    assert "if it is a neural model" in sh.get_error(f"kaldilat rescore tuned --lm {BIG_LM} --out again")


def test_a_hugging_face_model_loads_from_a_directory(sh, small, neural):
    save_tiny_model(sh.directory / "tiny")
    output = sh("kaldilat rescore small --lm tiny --out out --text $DEMO --device cpu --max-hypotheses 4").out
    assert len(output.splitlines()) == 13 and len(sh("kaldilat transcribe out").out.splitlines()) == 20
    with pytest.raises(kaldilat.KaldilatError, match="torch cannot use the device 'abacus'"):
        small.rescore(sh.directory / "tiny", sh.directory / "other", device="abacus")


def test_a_rescoring_log_identifies_an_ngram_model_but_not_a_neural_one(sh):
    sh(
        f"{COMPILE_LM} && {RESCORE} G.carpa --out dec && rm dec/kaldilat.conf && "
        "cp $DEMO/G.fst dec && mkdir dec/log"
    )
    log = (
        "# lattice-lmrescore --lm-scale=-1 ark:- dec/G.fst ark:- | lattice-lmrescore-{} ark:- G.carpa ark:-\n"
    )
    sh.write("dec/log/rescorelm.1.log", log.format("const-arpa"))
    sh("kaldilat rescore dec --lm $DEMO/G.fst --out back")
    assert have_equal_costs(sh, "back", DEMO)
    sh.write("dec/log/rescorelm.1.log", log.format("kaldi-rnnlm"))
    assert "with --old-lm" in sh.get_error("kaldilat rescore dec --lm $DEMO/G.fst --out other")


def test_an_utterance_that_a_grammar_rejects_keeps_its_lattice(sh):
    one_word = parse_fst("".join(f"0 1 {word} {word}\n" for word in range(1, 120)) + "1\n")
    sh.write("G.fst", encode_fst(one_word))
    assert "is not rescored: the models accept none" in sh(f"{RESCORE} G.fst --out out").err
    assert len(sh("kaldilat transcribe out").out.splitlines()) == 20


def test_replacing_an_output_requires_overwrite_and_valid_inputs(sh):
    sh(f"{RESCORE} {BIG_LM} --out out")
    before = (sh.directory / "out/lat.1.gz").read_bytes()
    assert "give --overwrite" in sh.get_error(f"{RESCORE} {BIG_LM} --out out")
    assert "cannot read 'no.arpa'" in sh.get_error(f"{RESCORE} no.arpa --out out --overwrite")
    assert "both an input and an output" in sh.get_error(
        f"kaldilat rescore out --lm {BIG_LM} --out out --overwrite"
    )
    assert (sh.directory / "out/lat.1.gz").read_bytes() == before
    sh(f"{RESCORE} {BIG_LM} --out out --overwrite --lm-scale 0.5")
    assert (sh.directory / "out/lat.1.gz").read_bytes() != before


@pytest.mark.parametrize(
    ("setup", "arguments", "message"),
    [
        ("true", "", "with --lm"),
        (f"head -c 2000 {BIG_LM} >lm", "--lm lm", "'lm': "),
        ("head -c 300 $DEMO/G.fst >lm", "--lm lm", "'lm': "),
        (f"{COMPILE_LM} && head -c 300 G.carpa >lm", "--lm lm", "'lm': "),
        (": >lm", "--lm lm", "is this an ARPA file"),
        ("true", "--lm $DEMO/final.mdl", "not a const-ARPA model"),
        ("true", "--lm $DEMO/HCLG.fst", "by --lm-words"),
        ("true", "--lm foreign.arpa", "has none of the words"),
        ("echo 'other a b' >text", f"--lm {BIG_LM} --text text", "share no utterance"),
        (
            "awk '{ k = $1; $1 = \"\"; print k toupper($0) }' $DEMO/text >text",
            f"--lm {BIG_LM} --text text",
            "letter case",
        ),
        ("true", f"--lm {BIG_LM} --lm-scale 2", "--lm-scale"),
        ("true", f"--lm {BIG_LM} --device cpu", "--device is for a neural model"),
        ("true", f"--lm {BIG_LM} --lm-words dir/words.txt", "takes no --lm-words"),
        ("rm dir/G.fst", f"--lm {BIG_LM}", "with --old-lm"),
        ("head -c 9000 $DEMO/lat.1.gz >dir/lat.1.gz", f"--lm {BIG_LM}", "lat.1.gz"),
        ("mv dir/G.fst . && echo '--lm=cat G.fst |' >dir/kaldilat.conf", f"--lm {BIG_LM}", "is not a file"),
        ("rm dir/G.fst && echo --lm=gone.fst >dir/kaldilat.conf", f"--lm {BIG_LM}", "if it has moved"),
        ("printf -- '--lm=a\\n--lm-share=x\\n' >dir/kaldilat.conf", f"--lm {BIG_LM}", "--lm-share should be"),
    ],
)
def test_bad_input_is_reported_and_writes_no_lattices(sh, setup, arguments, message):
    shutil.copytree(DEMO, sh.directory / "dir", ignore=shutil.ignore_patterns("audio", "feats.ark"))
    sh.write("foreign.arpa", format_arpa({"ker": 1, "mor": 2}))
    sh(setup)
    assert message in sh.get_error(f"kaldilat rescore dir --out out {arguments}")
    assert not (sh.directory / "out/lat.1.gz").exists()
