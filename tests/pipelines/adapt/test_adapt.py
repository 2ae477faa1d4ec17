import shutil

import pytest

import kaldilat
from kaldilat.core.errors import KaldilatError
from kaldilat.formats.const_arpa import encode_const_arpa, parse_const_arpa
from kaldilat.lm.const_arpa import SpecialWords
from kaldilat.lm.grammar_fst import build_grammar_fst
from kaldilat.lm.ngram_trie import create_trie
from kaldilat.pipelines.adapt.compiling import compile_lexicon_graph
from kaldilat.pipelines.adapt.graph_files import compile_graph_files
from kaldilat.recipe.model_dir import writer
from kaldilat.recipe.model_dir.layout import Layout, ModelOptions
from kaldilat.recipe.model_dir.parts import ModelParts
from tests.support.ctc import format_arpa
from tests.support.shell import DEMO

FILES = ["final.mdl", "HCLG.fst", "G.fst", "words.txt", "phones.txt", "word_boundary.int", "mfcc.conf"]
RECORDING = DEMO / "audio/rms0-test0001.flac"
TRANSCRIPT = "is there a quiet car on the one fifteen bus to atlanta"
# The cost makes the new spelling win over its homophone.
RESPELLING = {"words": "words.txt", "word_cost": 0}


@pytest.fixture
def model(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (directory := tmp_path / "model").mkdir()
    for name in FILES:
        shutil.copyfile(DEMO / name, directory / name)
    (tmp_path / "words.txt").write_text("Atlantis = Atlanta\nbus to Atlantis\n")
    return directory


def load_parts(directory):
    return ModelParts(Layout(str(directory), ModelOptions()))


def recognize_text(directory):
    return kaldilat.Recognizer(directory).recognize(RECORDING).text


def compute_cost(directory, phrase):
    parts = load_parts(directory)
    return sum(parts.read_ngrams().compute_costs([parts.words.ids[word] for word in phrase.split()]))


def read_files(directory):
    return {path.relative_to(directory): path.read_bytes() for path in directory.rglob("*") if path.is_file()}


def remove_grammar(model):
    (model / "G.fst").unlink()
    return model


def replace_boundaries_with_lexicon(model):
    (model / "word_boundary.int").unlink()
    shutil.copyfile(DEMO / "align_lexicon.int", model / "align_lexicon.int")
    return model


def move_files(model, directory, *names):
    (model / directory).mkdir(parents=True, exist_ok=True)
    for name in names:
        (model / name).rename(model / directory / name)


def convert_to_vosk(model):
    move_files(model, "am", "final.mdl")
    move_files(model, "conf", "mfcc.conf")
    move_files(model, "graph", "HCLG.fst", "G.fst", "words.txt", "phones.txt")
    move_files(model, "graph/phones", "word_boundary.int")
    (model / "conf/model.conf").write_text("--beam=13\n")
    return model


def convert_to_lookahead(model):
    parts = load_parts(convert_to_vosk(model))
    lexicon = parts.recover_lexicon()
    ids = parts.words.ids
    grammar = build_grammar_fst(
        parts.read_ngrams(), begin=ids["<s>"], end=ids["</s>"], backoff_label=ids["#0"]
    )
    parts.is_lookahead, parts.recover_lexicon = True, lambda _: lexicon
    for name, chunks in compile_graph_files(parts, grammar, parts.words, {}).items():
        (model / "graph" / name).write_bytes(b"".join(chunks))
    for name in ("HCLG.fst", "G.fst", "words.txt"):
        (model / "graph" / name).unlink()
    return model


def convert_to_recipe(model):
    move_files(model, "exp/tri", "final.mdl")
    move_files(model, "conf", "mfcc.conf")
    move_files(model, "exp/tri/graph", "HCLG.fst", "words.txt", "phones.txt")
    move_files(model, "exp/tri/graph/phones", "word_boundary.int")
    (model / "exp/tri/ali.1.gz").write_text("alignments")
    return model / "exp/tri/graph"


@pytest.mark.parametrize(
    ("convert", "expected_files"),
    [
        (lambda model: model, {"HCLG.fst", "final.mdl", "mfcc.conf"}),
        (remove_grammar, {"HCLG.fst", "G.fst"}),
        (replace_boundaries_with_lexicon, {"align_lexicon.int"}),
        (convert_to_vosk, {"am/final.mdl", "graph/HCLG.fst", "graph/phones/word_boundary.int"}),
        (convert_to_lookahead, {"graph/HCLr.fst", "graph/Gr.fst", "graph/disambig_tid.int"}),
        (convert_to_recipe, {"final.mdl", "conf/mfcc.conf", "graph/HCLG.fst"}),
    ],
)
def test_each_layout_gains_a_word_and_can_be_adapted_again(model, tmp_path, convert, expected_files):
    source = convert(model)
    original = read_files(model)
    assert recognize_text(source) == TRANSCRIPT
    assert list(kaldilat.adapt_model(source, "first", **RESPELLING)) == ["atlantis"]
    assert expected_files <= set(map(str, read_files(tmp_path / "first"))) - {"ali.1.gz"}
    assert read_files(model) == original
    shutil.rmtree(model)
    assert recognize_text("first") == TRANSCRIPT.replace("atlanta", "atlantis")
    (tmp_path / "words.txt").write_text("coach = bus\n")
    kaldilat.adapt_model("first", "second", **RESPELLING)
    assert {"atlantis", "coach"} <= load_parts("second").words.ids.keys()
    assert [word.word for word in kaldilat.Recognizer("second").recognize(RECORDING).words()][
        -1
    ] == "atlantis"


def test_the_report_gives_the_same_model_when_it_is_passed_back(model, tmp_path, sh):
    sh.write(
        "words.txt", "\ufeff# Cities\r\nSantos\r\n\r\nR2 = /AA R T UW/  # a robot\r\nto R2\r\nBoston\r\n"
    )
    sh("kaldilat adapt model --words words.txt --out out")
    report = sh.read("out/pronunciations.txt").splitlines()
    assert [report[1], *report[-2:]] == ["r2 = /AA R T UW/", "to r2", "boston"]
    assert report[2].startswith("santos = /S ")
    expected = read_files(tmp_path / "out")
    for _ in range(2):
        sh("touch out/.DS_Store && kaldilat adapt model --words out/pronunciations.txt --out out")
    changed = [path.name for path, data in read_files(tmp_path / "out").items() if data != expected[path]]
    assert changed == [writer.MANIFEST]
    assert "pronunciations.txt' would be lost" in sh.get_error(
        "kaldilat adapt model --words words.txt --out out"
    )


def test_only_the_models_own_files_are_copied(model, tmp_path):
    for name in ("text", "names.txt", "talk.wav", "LICENSE"):
        (model / name).write_text("private")
    kaldilat.adapt_model(model, "out")
    assert [path.name for path, data in read_files(tmp_path / "out").items() if data == b"private"] == [
        "LICENSE"
    ]


def test_a_grammar_file_is_used_only_if_it_has_the_costs_of_the_graph(model, sh):
    assert "Using the language model in model/G.fst" in sh("kaldilat adapt model --out expected").err
    sh("arpa2fst --disambig-symbol=#0 --read-symbol-table=model/words.txt $DEMO/big.arpa.gz model/G.fst")
    assert "model/G.fst does not have the costs of the graph" in sh("kaldilat adapt model --out actual").err
    graphs = [kaldilat.Fst(f"{name}/HCLG.fst") for name in ("actual", "expected")]
    assert graphs[0].num_arcs == pytest.approx(graphs[1].num_arcs, rel=0.1)


def test_a_model_that_was_compiled_from_a_grammar_has_no_ngrams_to_adapt(model, sh):
    sh("echo quiet car >phrases.txt && kaldilat adapt model --grammar phrases.txt --out first")
    assert "compiled from the grammar" in sh.get_error(
        "kaldilat adapt first --words phrases.txt --out second"
    )


def test_known_words_and_phrases_are_boosted_and_others_keep_their_costs(model, tmp_path):
    (tmp_path / "words.txt").write_text("boston\nvienna ferry\n")
    assert kaldilat.adapt_model(model, "out", words="words.txt") == {}
    assert compute_cost("out", "boston") == pytest.approx(compute_cost(model, "boston") - 1, abs=1e-3)
    assert compute_cost("out", "vienna ferry") <= compute_cost(model, "vienna ferry") - 0.999
    assert compute_cost("out", "quiet car") == pytest.approx(compute_cost(model, "quiet car"), abs=1e-3)


def test_text_is_interpolated_and_its_new_words_are_added(model, sh):
    sh.write("domain.txt", "Take the tram to Santos.\nThe tram is late, by 5 minutes!\n\nÇa va.\n")
    result = sh("kaldilat adapt model --text domain.txt --lm-scale 0.5 --out out")
    assert "the lexicon has no word with the letter 'ç'" in result.get_messages("WARNING")[0]
    assert compute_cost("out", "the tram") < compute_cost("out", "the ferry") + 1
    assert compute_cost("out", "quiet") == pytest.approx(compute_cost(model, "quiet") + 0.693, abs=0.01)
    assert recognize_text("out") == TRANSCRIPT


def test_an_arpa_model_at_scale_1_replaces_the_grammar(model, tmp_path):
    (tmp_path / "lm.arpa").write_text(format_arpa({"BUS": 1, "Atlantas": 2}))
    assert list(kaldilat.adapt_model(model, "out", lm="lm.arpa", lm_scale=1)) == ["atlantas"]
    assert set(recognize_text("out").split()) == {"bus", "atlantas"}


def test_the_rescoring_model_of_a_large_vosk_model_gains_the_words(model, tmp_path, sh):
    parts = load_parts(model)
    special = SpecialWords(parts.words.ids["<s>"], parts.words.ids["</s>"], -1)
    (model / "G.carpa").write_bytes(b"".join(encode_const_arpa(parts.read_ngrams().to_const_arpa(special))))
    move_files(convert_to_vosk(model), "rescore", "G.carpa")
    (model / "graph/G.fst").rename(model / "rescore/G.fst")
    kaldilat.adapt_model(model, "out", **RESPELLING)
    rescoring = create_trie(parse_const_arpa(memoryview((tmp_path / "out/rescore/G.carpa").read_bytes())))
    assert rescoring.compute_costs([load_parts("out").words.ids["atlantis"]]) == [0]
    assert recognize_text("out").endswith("atlantis")
    (tmp_path / "hotwords.txt").write_text("atlantah :20\n")
    result = sh(f"kaldilat decode model {RECORDING} --hotwords hotwords.txt --lattice-beam 12 --out lattices")
    assert "Rescoring with model/rescore/G.carpa" in result.err
    assert "atlantah" in sh("kaldilat search lattices atlantah").out
    assert not result.get_messages("WARNING")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("bus\nnaïve\n", "line 2: .*'naïve'.*no word with the letter 'ï'"),
        ("R2D2\n", "line 1: 'R2D2' has characters that are not letters"),
        ("tram = /T R XX M/\n", "no phone 'XX'"),
        ("tram = T R AE M\n", "may be phones; put them between slashes"),
        ("tram T R AE1 M\n", "write phones as"),
        ("tram = /T R\n", "expected phones between two slashes"),
        ("new york = bus\n", "a phrase cannot have a pronunciation"),
        ("= bus\n", "no word before"),
        ("</s> = bus\n", "is reserved"),
        ("# nothing\n", "has no words"),
        ("café\n".encode("latin-1"), "line 1 is not UTF-8"),
        ("tram\n".encode("utf-16"), "UTF-16"),
    ],
)
def test_a_bad_word_list_is_an_error_and_writes_nothing(model, tmp_path, content, message):
    (tmp_path / "words.txt").write_bytes(content.encode() if isinstance(content, str) else content)
    with pytest.raises(KaldilatError, match=f"words.txt.*{message}"):
        kaldilat.adapt_model(model, "out", words="words.txt")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["model", "words.txt"]


@pytest.mark.parametrize("out", ["model", "model/adapted", ".", "link"])
def test_the_output_must_not_overlap_the_input(model, tmp_path, out):
    (tmp_path / "link").symlink_to(model)
    with pytest.raises(KaldilatError, match="overlaps the input"):
        kaldilat.adapt_model(model, out)


@pytest.mark.parametrize("name", ["notes.txt", "pronunciations.txt", "mfcc.conf"])
def test_a_rerun_replaces_no_file_that_the_user_added_or_edited(model, tmp_path, name):
    kaldilat.adapt_model(model, "out")
    (tmp_path / "out" / name).write_text("edited")
    with pytest.raises(KaldilatError, match=f"{name}' would be lost"):
        kaldilat.adapt_model(model, "out", words="words.txt")
    assert (tmp_path / "out" / name).read_text() == "edited"


@pytest.mark.parametrize("interrupted_call", [1, 2])
def test_an_interruption_keeps_the_earlier_model(model, tmp_path, monkeypatch, interrupted_call):
    kaldilat.adapt_model(model, "out")
    expected, calls, rename = read_files(tmp_path), [], writer.os.rename

    def interrupt_rename(*paths):
        calls.append(paths)
        if len(calls) == interrupted_call:
            raise KeyboardInterrupt
        rename(*paths)

    monkeypatch.setattr(writer.os, "rename", interrupt_rename)
    with pytest.raises(KeyboardInterrupt):
        kaldilat.adapt_model(model, "out", words="words.txt")
    assert read_files(tmp_path) == expected


def test_a_rerun_removes_what_a_killed_process_left(model, tmp_path):
    (tmp_path / ".out.partial/new").mkdir(parents=True)
    (tmp_path / ".out.partial/new/stale").write_text("")
    kaldilat.adapt_model(model, "out")
    assert not (tmp_path / ".out.partial").exists()
    assert not (tmp_path / "out/stale").exists()


def test_missing_or_idle_options_and_files_are_errors(model, sh):
    assert "--out" in sh.get_error("kaldilat adapt model")
    assert "applies only to --text and --lm" in sh.get_error("kaldilat adapt model --out out --lm-scale 1")
    (model / "word_boundary.int").unlink()
    assert "neither word_boundary.int nor align_lexicon.int" in sh.get_error("kaldilat adapt model --out out")


@pytest.mark.parametrize(("language", "expected"), [("english", False), ("korean", True)])
def test_crossed_silence_corrections_are_detected(data_dir, language, expected):
    assert load_parts(data_dir / language / "vosk").has_crossed_silence == expected


def test_the_english_vosk_model_gives_its_pronunciations(data_dir):
    parts = load_parts(data_dir / "english/vosk")
    word = parts.words.ids["cat"]
    # The phones K, AE and T at the start, inside and at the end of a word.
    assert parts.find_pronunciations([word]) == {word: [(87, 17, 132)]}
    assert len({parts.words.ids[symbol] for symbol in ("#0", "<s>", "</s>")}) == 3
    assert compile_lexicon_graph(parts, [word], parts.words, {})[0].num_arcs < 100
