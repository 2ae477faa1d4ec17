"""Each layout reads the files and accepts the options of its own program, and no others."""

import hashlib
import re
import struct

import numpy as np
import pytest

import kaldilat
from kaldilat.formats import model_configs
from kaldilat.pipelines.recognize.kaldi_model import KaldiModel
from kaldilat.pipelines.recognize.segments import Recording, Utterance
from kaldilat.pipelines.recognize.speech_model import SearchOptions
from kaldilat.recipe.model_dir.layout import ModelOptions
from tests.support.networks import encode_demo_network
from tests.support.recordings import CLIPS, format_matrix, make_extractor_files, read_clip
from tests.support.shell import DEMO

# Each creates the model `m` from the files in the working directory.
LAYOUTS = {
    "vosk": "mkdir -p m/{am,conf,graph}; cp final.mdl m/am; cp mfcc.conf m/conf; cp -r ivector m; "
    "cp HCLG.fst words.txt m/graph; echo --beam=8 >m/conf/model.conf",
    "flat": "mkdir m; cp -r final.mdl mfcc.conf HCLG.fst words.txt ivector m",
    "recipe": "mkdir -p conf exp/{tdnn/graph,nnet3}; cp mfcc.conf conf; cp final.mdl exp/tdnn; "
    "cp HCLG.fst words.txt exp/tdnn/graph; cp -r ivector exp/nnet3/extractor",
    "online": "mkdir -p m/{conf,graph}; cp -r final.mdl ivector m; cp mfcc.conf m/conf; "
    "cp HCLG.fst words.txt m/graph; echo --mfcc-config=/moved/conf/mfcc.conf >m/conf/online.conf",
}
STATS = "cp ivector/global_cmvn.stats"
SHORT_WINDOW = "--cmn-window=50 --speaker-frames=50 --global-frames=20"


@pytest.fixture
def files(sh, monkeypatch):
    """An nnet3 model with an i-vector extractor, for the demo's graph."""
    monkeypatch.chdir(sh.directory)
    sh("cp $DEMO/{HCLG.fst,words.txt,mfcc.conf} .; chmod u+w *; mkdir ivector")
    (sh.directory / "final.mdl").write_bytes(encode_demo_network(ivector_dim=3))
    for name, text in make_extractor_files().items():
        sh.write(f"ivector/{name}", text)
    return sh


def load_model(layout="vosk", **options):
    return KaldiModel("exp/tdnn" if layout == "recipe" else "m", SearchOptions(), ModelOptions(**options))


def compute_input(layout, **options):
    """Returns the features of one clip, with its i-vector appended to each row."""
    utterance = Utterance("a", Recording("a", "a", 0, None), 0, 0, read_clip(0))
    (prepared,) = load_model(layout, **options).prepare_inputs(iter([utterance]))
    features, ivector = prepared.data.features, prepared.data.ivector
    return features if ivector is None else np.hstack([features, np.tile(ivector, (len(features), 1))])


@pytest.mark.parametrize(
    ("layout", "command"),
    [
        ("vosk", "echo --norm-means=true >m/am/cmvn_opts; touch m/am/online_cmvn"),
        ("vosk", f"{STATS} m"),
        ("vosk", "touch m/ivector/online_cmvn_iextractor; echo invalid >m/ivector/splice_opts"),
        ("vosk", "echo invalid | tee m/conf/{mfcc_hires,fbank,online}.conf m/{mfcc.conf,final.mdl}"),
        ("vosk", "echo invalid | tee m/am/{final.alimdl,final.mat,frame_subsampling_factor}"),
        ("vosk", "mkdir m/graph_big; echo invalid >m/graph_big/HCLG.fst"),
        ("flat", "mkdir m/conf; echo invalid | tee m/conf/{mfcc,online}.conf m/final.alimdl"),
        ("flat", "mv m/ivector/* m"),
        ("flat", "mv m/ivector/* m; echo --norm-means=false >m/cmvn_opts"),
        ("recipe", f"{STATS} exp/tdnn"),
        ("recipe", "echo invalid | tee exp/tdnn/final.{alimdl,oalimdl,mat}"),
        ("recipe", "mv exp/nnet3/extractor/* exp/tdnn"),
        ("recipe", "cd exp/nnet3/extractor; mv splice.conf splice_opts; echo invalid >splice.conf"),
        ("recipe", "printf -- '--min-duration=0.1\\n--vtln-warp=1.0\\n--verbose=2\\n' >>conf/mfcc.conf"),
        ("online", f"{STATS} m; touch m/online_cmvn; echo --norm-means=true >m/cmvn_opts"),
        ("online", f"{STATS} m; echo --global-cmvn-stats=global_cmvn.stats >>m/conf/online.conf"),
        ("online", "echo invalid | tee m/conf/{model,mfcc_hires}.conf"),
    ],
)
def test_files_that_do_not_change_the_model_input(files, layout, command):
    files(LAYOUTS[layout])
    expected = compute_input(layout)
    files(command)
    np.testing.assert_array_equal(compute_input(layout), expected)


@pytest.mark.parametrize(
    ("layout", "command"),
    [
        ("vosk", f"{STATS} m/am"),
        ("vosk", f"{STATS} m/am; echo --norm-means=false >m/am/cmvn_opts"),
        ("flat", f"{STATS} m; echo --norm-means=false >m/cmvn_opts"),
        ("flat", f"{STATS} m; touch m/online_cmvn"),
        ("flat", "mv m/ivector/* m; touch m/{online_cmvn,cmvn_opts}"),
        (
            "recipe",
            f"{STATS} exp/tdnn; touch exp/tdnn/online_cmvn conf/online_cmvn.conf; "
            "echo --config=conf/online_cmvn.conf >exp/tdnn/cmvn_opts",
        ),
        (
            "online",
            f"{STATS} m; touch m/conf/online_cmvn.conf; printf -- '--cmvn-config=conf/online_cmvn.conf\\n"
            "--global-cmvn-stats=global_cmvn.stats\\n' >>m/conf/online.conf",
        ),
    ],
)
def test_files_that_enable_online_cmvn(files, layout, command):
    files(LAYOUTS[layout])
    raw = compute_input(layout)
    files(command)
    # The first frame is averaged with 200 frames of the global mean, which is (60, 0, 0, ...).
    expected = raw[0, :13] - (raw[0, :13] + 200 * 60 * np.eye(13)[0]) / 201
    np.testing.assert_allclose(compute_input(layout)[0, :13], expected, atol=1e-4)


def test_cmvn_opts_override_the_config_that_they_name(files, monkeypatch):
    files(f"{LAYOUTS['recipe']}; {STATS} exp/tdnn; touch exp/tdnn/online_cmvn")
    files.write("exp/tdnn/cmvn_opts", f"{SHORT_WINDOW} --norm-vars=true\n")
    expected = compute_input("recipe")
    files.write("conf/cmvn.conf", SHORT_WINDOW.replace(" ", "\n") + "\n--norm-vars=false\n")
    files.write("exp/tdnn/cmvn_opts", "--norm-vars=true --config=conf/cmvn.conf\n")
    np.testing.assert_array_equal(compute_input("recipe"), expected)
    monkeypatch.chdir("exp")
    assert "../conf/cmvn.conf" in KaldiModel("tdnn", SearchOptions(), ModelOptions()).files


@pytest.mark.parametrize("original", ["$PWD/m", "m"])
def test_copy_of_an_online_model_reads_its_own_files(files, original):
    files(f"{LAYOUTS['online']}; echo --mfcc-config={original}/conf/mfcc.conf >m/conf/online.conf")
    extractor_options = {
        "ivector-extractor": "final.ie",
        "diag-ubm": "final.dubm",
        "lda-matrix": "final.mat",
        "global-cmvn-stats": "global_cmvn.stats",
        "cmvn-config": "online_cmvn.conf",
        "splice-config": "splice.conf",
    }
    options = " ".join(f"--{option}={original}/ivector/{name}" for option, name in extractor_options.items())
    files(f"printf '%s\\n' {options} >m/conf/ivectors.conf")
    files(f"echo --ivector-extraction-config={original}/conf/ivectors.conf >>m/conf/online.conf")
    files("mkdir conf exp; cp -r m exp/copy; echo invalid | tee m/conf/mfcc.conf m/ivector/*")
    model = KaldiModel("exp/copy", SearchOptions(), ModelOptions())
    assert [path for path in model.files if not path.startswith("exp/copy/")] == []


def test_online_config_may_name_a_file_of_another_model(files):
    files(f"{LAYOUTS['online']}; cp -r m other; echo invalid >m/conf/mfcc.conf; {STATS} m")
    options = "--mfcc-config=$PWD/other/conf/mfcc.conf --global-cmvn-stats=$PWD/m/global_cmvn.stats"
    files(f"printf '%s\\n' {options} >m/conf/online.conf")
    assert str(files.directory / "other/conf/mfcc.conf") in load_model("online").files


@pytest.mark.parametrize("path", ["tuned.mdl", "m/tuned.mdl", "m/am/tuned.mdl", "download/final.mdl"])
def test_acoustic_model_without_configs_takes_those_of_the_named_directory(files, path):
    files(f"{LAYOUTS['vosk']}; {STATS} m/am; mkdir download; mv final.mdl {path}; rm mfcc.conf")
    np.testing.assert_array_equal(compute_input("vosk", acoustic_model=path), compute_input("vosk"))
    assert load_model(acoustic_model=path).get_metadata().model == path


def test_acoustic_model_of_a_recipe_takes_the_configs_beside_it(files):
    files(f"{LAYOUTS['recipe']}; mkdir exp/other; cp final.mdl exp/other; echo invalid >exp/tdnn/cmvn_opts")
    files("echo --norm-means=true >exp/other/cmvn_opts")
    assert "exp/other/cmvn_opts" in load_model("recipe", acoustic_model="exp/other/final.mdl").files


def test_extractor_without_an_id_file_is_identified_by_its_md5(files):
    files(f"{LAYOUTS['recipe']}; cp -r exp/nnet3/{{extractor,another}}; echo >>exp/nnet3/another/final.ie")
    digest = hashlib.md5((files.directory / "ivector/final.ie").read_bytes()).hexdigest()
    files.write("exp/tdnn/final.ie.id", f"{digest}\r\n")
    assert "exp/nnet3/extractor/final.ie" in load_model("recipe").files
    files("rm -r exp/nnet3/extractor")
    with pytest.raises(kaldilat.KaldilatError, match="its extractor was not found"):
        load_model("recipe")


def test_silence_list_with_a_byte_order_mark(files):
    files(f"{LAYOUTS['flat']}; echo 1 >m/silence.csl")
    samples = np.concatenate([np.zeros(32000, np.float32), read_clip(0)])
    utterance = Utterance("a", Recording("a", "a", 0, None), 0, 0, samples)
    (expected,) = load_model("flat").prepare_inputs(iter([utterance]))
    files.write("m/silence.csl", "\ufeff1\r\n")
    (actual,) = load_model("flat").prepare_inputs(iter([utterance]))
    assert actual.data.is_silence.sum() == expected.data.is_silence.sum() > 0


def test_subtract_mean_in_the_config_of_a_recipe(files):
    files(f"{LAYOUTS['recipe']}; echo --subtract-mean >>conf/mfcc.conf")
    np.testing.assert_allclose(compute_input("recipe")[:, :13].mean(axis=0), 0, atol=1e-3)


def test_add_deltas_truncates(files):
    files(f"{LAYOUTS['recipe']}; cp $DEMO/final.mdl exp/tdnn")
    expected = compute_input("recipe")
    files("echo --num-ceps=20 >>conf/mfcc.conf; echo --truncate=13 >exp/tdnn/delta_opts")
    np.testing.assert_allclose(compute_input("recipe"), expected, atol=1e-3)


def test_online_gmm_reads_what_its_config_names(files):
    files(f"{LAYOUTS['online']}; cd m; mv conf/online{{,_decoding}}.conf; cp $DEMO/final.mdl adapted.mdl")
    files("echo --num-ceps=10 >>m/conf/mfcc.conf; echo invalid | tee m/{final.mat,cmvn_opts,delta_opts}")
    files.write("m/stats", format_matrix([[6e4, *np.zeros(9), 1000], np.ones(11)]))
    options = "--add-deltas --add-pitch --global-cmvn-stats=stats --model=adapted.mdl"
    files(f"printf '%s\\n' {options} >>m/conf/online_decoding.conf")
    assert compute_input("online").shape[1] == 39
    assert load_model("online").files[:2] == ("m/conf/online_decoding.conf", "m/adapted.mdl")


@pytest.mark.parametrize(
    ("layout", "command", "message"),
    [
        (
            "vosk",
            "echo --mfcc-config=x >m/conf/model.conf",
            "--mfcc-config is not a supported option of Vosk",
        ),
        ("vosk", "echo --endpoint.rule6.x=1 >m/conf/model.conf", "--endpoint.rule6.x is not a supported"),
        ("online", "echo --add-deltas >>m/conf/online.conf", "option of online2-wav-nnet3-latgen-faster"),
        ("recipe", "echo --cmn-window=50 >exp/tdnn/cmvn_opts", "not a supported option of apply-cmvn"),
        ("recipe", "echo --reverse >exp/tdnn/cmvn_opts", "is not supported, expected --reverse=false"),
        ("recipe", "echo --vtln-warp=0.9 >>conf/mfcc.conf", "is not supported, expected --vtln-warp=1.0"),
        ("recipe", "echo --config=conf/x >exp/tdnn/cmvn_opts", "cmvn_opts' sets --config=conf/x, but there"),
        ("recipe", "touch exp/tdnn/{online_cmvn,cmvn_opts}", "has no global_cmvn.stats"),
    ],
)
def test_invalid_options_are_named(files, layout, command, message):
    files(f"{LAYOUTS[layout]}; {command}")
    with pytest.raises(kaldilat.KaldilatError, match=message):
        load_model(layout)


def test_model_conf_accepts_options_of_the_decoder(files):
    options = (
        "--minimize=false --phone-determinize --delta=0.001 --determinize-max-delay=60 --print-args=false"
    )
    files(f"{LAYOUTS['vosk']}; printf '%s\\n' {options} >>m/conf/model.conf")
    assert "beam 8," in files(f"kaldilat decode m {CLIPS[0]}").err


@pytest.mark.parametrize(
    ("program", "config_format", "unsupported"),
    [
        ("online2-wav-nnet3-latgen-faster", model_configs.ONLINE_NNET3_DECODING, ""),
        ("online2-wav-gmm-latgen-faster", model_configs.ONLINE_GMM_DECODING, ""),
        ("compute-mfcc-feats", model_configs.MFCC_PROGRAM, "utt2spk vtln_map"),
        ("compute-fbank-feats", model_configs.FBANK_PROGRAM, "utt2spk vtln_map"),
        ("compute-and-process-kaldi-pitch-feats", model_configs.PITCH, "channel"),
        ("apply-cmvn", model_configs.CMVN, "utt2spk"),
        ("apply-cmvn-online", model_configs.ONLINE_CMVN, "spk2utt"),
        ("add-deltas", model_configs.DELTAS_PROGRAM, ""),
        ("splice-feats", model_configs.SPLICE, ""),
    ],
)
def test_options_equal_those_of_kaldis_program(kaldi, program, config_format, unsupported):
    usage = kaldi(f"{program} --help").err.partition("Standard options")[0]
    expected = {name.replace("-", "_") for name in re.findall(r"^  --(\S+) +:", usage, re.MULTILINE)}
    assert {*config_format.options, *config_format.unused} == expected - set(unsupported.split())


def test_gmm_with_old_tokens(files):
    model = (DEMO / "final.mdl").read_bytes().replace(b"<DiagGMM>", b"<DiagGMMBegin>")
    (files.directory / "final.mdl").write_bytes(model.replace(b"</DiagGMM>", b"<DiagGMMEnd>"))
    assert kaldilat.Recognizer(".").recognize(CLIPS[0]).text == "i need six seats in vienna tonight"


def embed_words(path, suffix):
    """Adds the demo's words, each with `suffix`, to the FST at `path` as its output symbols."""

    def encode_string(text):
        return struct.pack("<i", len(text)) + text

    graph = bytearray(path.read_bytes())
    flags_offset = graph.index(b"standard") + 12
    graph[flags_offset] = 2
    entries = [line.split() for line in (DEMO / "words.txt").read_bytes().splitlines()]
    table = b"\x74\xfb\xb2\x7e" + encode_string(b"words") + struct.pack("<qq", len(entries), len(entries))
    table += b"".join(encode_string(word + suffix) + struct.pack("<q", int(key)) for word, key in entries)
    graph[flags_offset + 36 : flags_offset + 36] = table
    path.write_bytes(graph)


@pytest.mark.parametrize(
    ("layout", "has_words_file", "uses_embedded"),
    [("vosk", True, True), ("flat", False, True), ("recipe", True, False), ("recipe", False, True)],
)
def test_embedded_word_table(files, layout, has_words_file, uses_embedded):
    embed_words(files.directory / "HCLG.fst", b"!")
    files(LAYOUTS[layout] + ("" if has_words_file else "; find -name words.txt -delete"))
    assert load_model(layout).symbols.get_symbols([0]) == ["<eps>!" if uses_embedded else "<eps>"]


def test_files_lists_everything_that_determines_the_result(files):
    files(f"{LAYOUTS['vosk']}; {STATS} m/am; mkdir m/rescore; cp $DEMO/G.fst m/rescore")
    files("cp $DEMO/word_boundary.int m/graph")
    files("arpa-to-const-arpa --word-symbol-table=words.txt $DEMO/big.arpa.gz m/rescore/G.carpa")
    model = load_model()
    assert sorted(model.files) == sorted(files("find m -type f").out.split())
    assert model.get_metadata().lm == "m/rescore/G.carpa"
    assert load_model(graph="m/graph").files == model.files
    files("cp -r m/graph m/other")
    assert "m/rescore/G.carpa" not in KaldiModel("m/other", SearchOptions(), ModelOptions()).files


def test_files_lists_both_forms_of_the_alignment_lexicon(files):
    files(f"{LAYOUTS['flat']}; cp $DEMO/align_lexicon.int m; touch m/align_lexicon.txt")
    assert sorted(load_model("flat").files) == sorted(files("find m -type f").out.split())


def test_look_ahead_grammar_is_the_language_model(data_dir):
    directory = data_dir / "english" / "vosk"
    model = KaldiModel(str(directory), SearchOptions(), ModelOptions())
    assert model.get_metadata().lm == str(directory / "graph" / "Gr.fst")
    assert set(model.files) == {str(path) for path in directory.glob("*/**/*") if path.is_file()}


@pytest.mark.parametrize("name", ["final.mdl", "HCLG.fst", "words.txt", "mfcc.conf", "ivector/final.ie"])
def test_git_lfs_pointer_in_a_model(files, name):
    files(LAYOUTS["flat"])
    files.write(f"m/{name}", f"version https://git-lfs.github.com/spec/v1\noid sha256:{7:064}\nsize 123\n")
    assert f"'m/{name}': it is a Git LFS pointer" in files.get_error(f"kaldilat decode m {CLIPS[0]}")


@pytest.mark.parametrize("rspecifier", ["ark:lat.gz", "ark:gunzip -c lat.gz|", "scp:echo a lat.gz:900|"])
def test_git_lfs_pointer_as_a_table(sh, rspecifier):
    sh.write("lat.gz", f"version https://git-lfs.github.com/spec/v1\noid sha256:{7:064}\nsize 123\n")
    assert "it is a Git LFS pointer" in sh.get_error(f"lattice-copy '{rspecifier}' ark:out")
