"""Models in the standard directory layouts, each made from the demo's files."""

import numpy as np
import pytest

import kaldilat
from tests.support.recordings import CLIPS, format_matrix
from tests.support.shell import DEMO, ROOT

WORDS = "where does the ferry from houston stop on sunday night"
RECIPE = """
mkdir -p conf exp/tri/graph/phones; cp $DEMO/mfcc.conf conf; cp $DEMO/final.mdl exp/tri
cp $DEMO/{HCLG.fst,words.txt} exp/tri/graph; cp $DEMO/word_boundary.int exp/tri/graph/phones
printf -- '--num-ceps=40\\n--num-mel-bins=40\\n' >conf/mfcc_hires.conf
"""


@pytest.fixture
def recipe(sh, monkeypatch):
    monkeypatch.chdir(sh.directory)
    sh(RECIPE)
    return sh


def recognize_clip(model="exp/tri/graph", **options):
    return kaldilat.Recognizer(model, **options).recognize(CLIPS[1])


def compute_costs(model="exp/tri/graph", **options):
    path = recognize_clip(model, **options).lattices[0].best_path()
    return path.graph_cost, path.acoustic_cost


@pytest.mark.parametrize("model", ["exp/tri/graph", "exp/tri/graph/", "exp/tri"])
def test_a_recipe_takes_the_config_that_fits_its_model(recipe, model):
    assert compute_costs(model) == compute_costs(DEMO)
    assert recognize_clip(model).words()[0].word == "where"


@pytest.mark.parametrize("target", ["exp/tri/graph", "exp/tri"])
def test_symbolic_link_into_a_recipe(recipe, target):
    recipe(f"ln -s {target} link")
    assert compute_costs("link") == compute_costs(DEMO)


def test_from_inside_the_graph_directory(recipe):
    assert recipe(f"cd exp/tri/graph; kaldilat decode . {CLIPS[1]}").out.endswith(f" {WORDS}\n")


def test_lda_that_computes_deltas_gives_the_same_costs(recipe):
    delta = np.arange(-2, 3) / 10
    filters = [np.eye(9)[4], np.pad(delta, 2), np.convolve(delta, delta)]
    recipe.write("exp/tri/final.mat", format_matrix(np.kron(filters, np.eye(13))))
    assert compute_costs() == pytest.approx(compute_costs(DEMO), abs=0.1)
    recipe.write("exp/tri/splice_opts", "--left-context=3 --right-context=3\n")
    with pytest.raises(kaldilat.KaldilatError, match="39 dimensions after LDA"):
        recognize_clip()


def test_cmvn_opts_are_applied(recipe):
    recipe.write("exp/tri/cmvn_opts", "\n")
    assert compute_costs() == compute_costs(DEMO)
    recipe.write("exp/tri/cmvn_opts", "--norm-means=false --norm-vars=false\n")
    assert compute_costs()[1] > compute_costs(DEMO)[1] + 100


def test_pitch_is_added_where_the_model_needs_it(recipe):
    recipe.write("conf/mfcc.conf", "--num-ceps=10\n")
    recipe.write("conf/pitch.conf", "--sample-frequency=16000\n")
    assert "conf/mfcc.conf, conf/pitch.conf" in recipe(f"kaldilat decode exp/tri {CLIPS[1]}").err


def test_an_unreadable_adapted_model_leaves_the_speaker_independent_one(recipe):
    recipe("mv exp/tri/final.{mdl,alimdl}; echo adapted >exp/tri/final.mdl")
    finished = recipe(f"kaldilat decode exp/tri/graph {CLIPS[1]}")
    assert finished.out.endswith(f" {WORDS}\n")
    assert "is used without 'exp/tri/final.mdl'" in finished.get_messages("WARNING")[0]


def test_a_moved_directory_for_online_decoding(recipe):
    recipe("mkdir -p online/conf; cp -r exp/tri/graph online; cp exp/tri/final.mdl online/final.oalimdl")
    recipe("cp conf/mfcc.conf online/conf/features; echo --global-frames=50 >online/conf/online_cmvn.conf")
    recipe.write("online/global_cmvn.stats", format_matrix([[8e4, *np.zeros(12), 1000], np.ones(14)]))
    files = {
        "mfcc-config": "conf/features",
        "cmvn-config": "conf/online_cmvn.conf",
        "global-cmvn-stats": "global_cmvn.stats",
    }
    lines = [f"--{option}=/gone/tri_online/{name}\n" for option, name in files.items()]
    recipe.write(
        "online/conf/online_decoding.conf", "".join(lines) + "--add-deltas\n--endpoint.silence-phones=1:2\n"
    )
    assert "ferry" in recognize_clip("online").text
    assert compute_costs("online") != compute_costs(DEMO)


@pytest.fixture
def vosk(recipe):
    recipe("mkdir -p vosk/{am,conf}; cp -r exp/tri/graph vosk")
    recipe("cp exp/tri/final.mdl vosk/am; cp conf/mfcc.conf vosk/conf")
    recipe.write(
        "vosk/conf/model.conf", "--beam=11.0\n--max-active=3000\n--endpoint.rule2.min-trailing-silence=0.5\n"
    )
    return recipe


def test_beams_come_from_the_model_unless_overridden(vosk):
    assert "beam 11, lattice beam 6, 3000 active" in vosk(f"kaldilat decode vosk {CLIPS[1]}").err
    assert "beam 12, lattice beam 6, 3000 active" in vosk(f"kaldilat decode vosk {CLIPS[1]} --beam 12").err


def test_the_larger_language_model_of_a_vosk_model_is_applied(vosk):
    vosk(f"kaldilat decode vosk {CLIPS[1]} --out first_pass; mkdir vosk/rescore; cp $DEMO/G.fst vosk/rescore")
    vosk("arpa-to-const-arpa --word-symbol-table=$DEMO/words.txt $DEMO/big.arpa.gz vosk/rescore/G.carpa")
    vosk(
        "lattice-lmrescore-pruned --acoustic-scale=0.083333 --add-const-arpa vosk/rescore/G.{fst,carpa} "
        "ark:first_pass/lat.1.gz ark:expected"
    )
    expected = next(kaldilat.read_lattices("expected"))[1].best_path(acoustic_scale=1 / 12)
    assert compute_costs("vosk") == pytest.approx((expected.graph_cost, expected.acoustic_cost))
    assert abs(compute_costs("vosk")[0] - compute_costs(DEMO)[0]) > 0.1


def test_rescoring_subtracts_the_shortest_path_of_the_old_grammar(vosk):
    """Each word has a direct arc of cost 3, and a path of cost 1.5 through a backoff arc."""
    rescore_dir = vosk.directory / "vosk" / "rescore"
    rescore_dir.mkdir()
    vosk("arpa-to-const-arpa --word-symbol-table=$DEMO/words.txt $DEMO/big.arpa.gz vosk/rescore/G.carpa")
    word_ids = dict(line.split() for line in (DEMO / "words.txt").read_text().splitlines())
    backoff_arc = f"0 1 {word_ids['#0']} 0 1\n"
    word_ids = [word_id for word, word_id in word_ids.items() if word not in ("<eps>", "#0")]

    def rescore_with_arcs(*arc_formats, extra_arc=""):
        arcs = "".join(template.format(word_id) for template in arc_formats for word_id in word_ids)
        kaldilat.Fst.from_text(f"{extra_arc}{arcs}0\n").save(rescore_dir / "G.fst")
        return compute_costs("vosk")

    expected = rescore_with_arcs("0 0 {0} {0} 1.5\n")
    assert rescore_with_arcs("0 0 {0} {0} 3\n") != pytest.approx(expected)
    actual = rescore_with_arcs("0 0 {0} {0} 3\n", "1 0 {0} {0} 0.5\n", extra_arc=backoff_arc)
    assert actual == pytest.approx(expected)
    vosk("rm vosk/rescore/G.fst")
    with pytest.raises(kaldilat.KaldilatError, match=r"vosk/rescore/G\.fst"):
        recognize_clip("vosk")


def test_decode_records_the_graph_directory(vosk):
    vosk(f"kaldilat decode vosk {CLIPS[1]} --out out")
    assert f"--graph={vosk.directory}/vosk/graph" in vosk.read("out/kaldilat.conf").splitlines()
    # rescore finds the old language model through that key.
    vosk("mkdir elsewhere; mv out elsewhere; cp $DEMO/G.fst vosk/graph")
    result = vosk("cd elsewhere; kaldilat rescore out --lm $DEMO/big.arpa.gz --out big")
    assert "vosk/graph/G.fst" in result.err


def test_fst_reads_an_ngram_grammar():
    directory = ROOT / "tests" / "recorded" / "lookahead"
    expected = kaldilat.Fst.from_text((directory / "Gr.txt").read_text())
    assert kaldilat.Fst(directory / "Gr.fst").to_text() == expected.to_text()


@pytest.mark.parametrize(
    "change", ["true", "rm phones/align_lexicon.txt", "sort -k2n -o words.txt words.txt"]
)
def test_word_times_with_a_stale_alignment_lexicon(recipe, change):
    """As utils/mkgraph_lookahead.sh does, this renumbers the words of the graph but not of the lexicon."""
    graph_dir = recipe.directory / "exp/tri/graph"
    recipe("cd exp/tri/graph; chmod u+w *; rm phones/*; cp $DEMO/align_lexicon.int phones")
    expected = [(word.word, word.start, word.end) for word in recognize_clip().words()]
    recipe.write("graph.txt", kaldilat.Fst(graph_dir / "HCLG.fst").to_text())
    recipe("""
        cd exp/tri/graph; count=$(wc -l <words.txt)
        awk 'NR == FNR { word[$2] = $1; next } { $1 = word[$1]; $2 = word[$2]; print }' \\
            words.txt phones/align_lexicon.int >phones/align_lexicon.txt
        awk -v n=$count '$2 { $2 = n - $2 } 1' $DEMO/words.txt >words.txt
        awk -v n=$count 'NF > 3 && $4 { $4 = n - $4 } 1' ../../../graph.txt >HCLG.txt
    """)
    kaldilat.Fst.from_text((graph_dir / "HCLG.txt").read_text()).save(graph_dir / "HCLG.fst")
    recipe(f"cd exp/tri/graph; {change}")
    assert [(word.word, word.start, word.end) for word in recognize_clip().words()] == expected


def test_phone_tables_of_model_and_graph_must_agree(recipe):
    recipe("cd exp/tri; cp $DEMO/phones.txt .; grep -v '^#' phones.txt >graph/phones.txt")
    assert compute_costs() == compute_costs(DEMO)
    recipe("echo extra 999 >>exp/tri/graph/phones.txt")
    with pytest.raises(kaldilat.KaldilatError, match=r"differ in the phone 'extra'.*another model"):
        recognize_clip()


def test_recipe_whose_data_has_plp_features(recipe):
    recipe("mkdir -p data/{train,test}/conf; touch conf/plp.conf data/train/conf/plp.conf")
    with pytest.raises(kaldilat.KaldilatError, match=r"data/train/conf/plp\.conf.*`mfcc_config`"):
        recognize_clip()
    assert compute_costs(mfcc_config="conf/mfcc.conf") == compute_costs(DEMO)
    recipe("cp conf/mfcc.conf data/test/conf")
    assert compute_costs() == compute_costs(DEMO)


def test_a_frame_is_a_whole_number_of_samples(recipe):
    recipe.write("conf/mfcc.conf", "--use-energy=false\n--sample-frequency=22050\n--high-freq=8000\n")
    assert recognize_clip().lattices[0].frame_shift == pytest.approx(220 / 22050)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ("rm conf/*", "found no mfcc.conf or fbank.conf .* `mfcc_config`"),
        ("rm conf/mfcc.conf", "39 dimensions with deltas, but conf/mfcc_hires.conf gives 40"),
        ("echo --sample-frequency=8000 >conf/mfcc_8k.conf", "several configs fit .* `mfcc_config`"),
        ("rm conf/*; : >conf/plp.conf", "takes PLP features"),
        ("rm exp/tri/final.mdl", "found no final.mdl .* `acoustic_model`"),
        ("rm exp/tri/graph/HCLG.fst", "found no HCLG.fst .* `graph`"),
        ("cp -r exp/tri/graph{,_big}", r"several graphs \(exp/tri/graph, exp/tri/graph_big\)"),
        ("echo 7 >exp/tri/graph/num_pdfs", "graph has 7 pdfs, but the model has .* another model"),
        (r"printf '\xef\xbb\xbf7\r\n' >exp/tri/graph/num_pdfs", "graph has 7 pdfs"),
        ("rm exp/tri/graph/words.txt", "has no words.txt"),
        ("echo --num-cepstra=13 >conf/mfcc.conf", "mfcc.conf': line 1: --num-cepstra is not a supported"),
        ("echo '--dither 0' >conf/mfcc.conf", "should have the form --name=value"),
        ("echo --dither=0,5 >conf/mfcc.conf", "--dither: '0,5' is not a number"),
        ("echo --use-energy=no >conf/mfcc.conf", "is not true or false"),
        ("echo --high-freq=9000 >conf/mfcc.conf", "no band below 8000 Hz"),
        ("echo --num-mel-bins=400 >conf/mfcc.conf", "too many for frames of 400 samples"),
        ("echo --skip-dims=13 >exp/tri/cmvn_opts", "--skip-dims should be like"),
        ("echo three >exp/tri/frame_subsampling_factor", "should be one integer"),
        ("mkdir exp/tri/conf; echo '--mfcc-config=touch ran |' >exp/tri/conf/online.conf", "no such file"),
    ],
)
def test_missing_or_invalid_files_are_reported(recipe, change, cause):
    recipe(change)
    with pytest.raises(kaldilat.KaldilatError, match=cause):
        recognize_clip("exp/tri")


@pytest.mark.parametrize(
    ("model", "cause"),
    [("model.zip", "unpack it first"), ("talk.MP3", "the model comes first"), ("missing", "does not exist")],
)
def test_model_that_is_not_a_directory(sh, model, cause):
    assert cause in sh.get_error(f"touch model.zip talk.MP3; kaldilat decode {model} $DEMO/audio")


def test_options_override_every_file(recipe):
    recipe("mv exp/tri/final.mdl 20.mdl; mv conf/mfcc.conf features; mv exp/tri/graph elsewhere")
    assert compute_costs(
        "exp/tri", acoustic_model="20.mdl", mfcc_config="features", graph="elsewhere"
    ) == compute_costs(DEMO)
