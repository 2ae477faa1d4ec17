"""How `kaldilat rescore` identifies the old model, word tables and words, and how Gr.fst is read."""

import gzip
import hashlib
import re
import shutil

import numpy as np
import pytest

import kaldilat
from kaldilat.core.symbols import SymbolTable
from kaldilat.formats.const_arpa import parse_const_arpa
from kaldilat.formats.fst import encode_fst
from kaldilat.formats.matrix import MATRIX
from kaldilat.lm.ngram_fst import build_ngram_fst
from kaldilat.lm.ngram_trie import create_trie
from kaldilat.pipelines.rescore.word_matching import match_by_word
from kaldilat.recipe.lang_dir import LangDir
from tests.support.lattices import parse_fst
from tests.support.rescoring import (
    BIG_LM,
    COMPILE_LM,
    RESCORE,
    UNIFORM_FST,
    UniformByteModel,
    have_equal_costs,
    perturb_grammar,
    remove_digests,
)
from tests.support.shell import DEMO, ROOT

BIG_TEXT = gzip.decompress((DEMO / "big.arpa.gz").read_bytes()).decode()
LOOKAHEAD = ROOT / "tests/recorded/lookahead"


@pytest.fixture
def sh(sh):
    """`dir` is a copy of the demo, and `expected` is its rescoring with the larger model."""
    sh("mkdir dir && cp $DEMO/{lat.1.gz,words.txt,G.fst,final.mdl,word_boundary.int} dir")
    sh(f"{RESCORE} dir --lm {BIG_LM} --out expected")
    return sh


def test_the_costs_select_among_the_grammars_of_a_recipe(sh):
    sh(
        "mkdir -p exp/tri/{graph,decode} data/lang{,_test,_other} && cp dir/final.mdl exp/tri && "
        "cp dir/lat.1.gz exp/tri/decode && cp dir/word_boundary.int exp/tri/graph && "
        "cp dir/G.fst data/lang_other && "
        "for lang in exp/tri/graph data/*; do cp dir/words.txt $lang; done"
    )
    sh.write("data/lang/G.fst", UNIFORM_FST)
    perturb_grammar(sh, "data/lang_test/G.fst", fraction=0.2)
    command = f"{RESCORE} exp/tri/decode --lm {BIG_LM} --out out"
    assert "the costs of data/lang_other/G.fst" in sh(command).err
    assert have_equal_costs(sh, "out", "expected")
    message = sh.get_error(f"mv data/lang_other/G.fst moved.fst && {command}")
    assert "do not match 'data/lang/G.fst'" in message and "do not match 'data/lang_test/G.fst'" in message
    sh(f"{command} --old-lm moved.fst")


def test_a_recorded_graph_directory_leads_to_its_recipe(sh):
    sh(
        "mkdir -p recipe/{exp/graph,data/lang} && mv dir/G.fst recipe/data/lang && "
        "cp dir/words.txt recipe/data/lang"
    )
    sh.write("dir/kaldilat.conf", f"--graph={sh.directory}/recipe/exp/graph\n")
    sh(f"{RESCORE} dir --lm {BIG_LM} --out out")
    assert have_equal_costs(sh, "out", "expected")


@pytest.mark.parametrize("setup", ["true", "rm dir/final.mdl"])
@pytest.mark.parametrize("old_lm", ["uniform.fst", "G.carpa", BIG_LM])
def test_a_named_model_that_the_lattices_do_not_hold_is_refused(sh, setup, old_lm):
    sh.write("uniform.fst", UNIFORM_FST)
    sh(f"{setup} && {COMPILE_LM} && {RESCORE} dir --lm {BIG_LM} --old-lm 'cat dir/G.fst |' --out piped")
    assert "do not match" in sh.get_error(f"{RESCORE} dir --lm {BIG_LM} --old-lm {old_lm} --out out")


def test_each_utterance_alone_accepts_its_model(sh):
    for key, lattice in kaldilat.DecodeDir(DEMO).lattices():
        kaldilat.write_lattices(
            sh.directory / "dir/lat.1.gz", [(key, lattice.prune(1.5, acoustic_scale=0.07))]
        )
        result = kaldilat.DecodeDir(sh.directory / "dir").rescore(DEMO / "big.arpa.gz", sh.directory / key)
        assert list(result.folder.transcribe()) == [key]


def test_an_arpa_or_const_arpa_file_is_subtracted_with_the_backoff_semantics_of_its_graph(sh):
    sh(COMPILE_LM)
    model = parse_const_arpa(memoryview((sh.directory / "G.carpa").read_bytes()))
    begin, end, _ = model.parts.special
    sh.write("big.fst", encode_fst(build_ngram_fst(create_trie(model), begin=begin, end=end)))
    sh(
        "lattice-lmrescore --lm-scale=-1 ark:$DEMO/lat.1.gz dir/G.fst ark:- |"
        "lattice-lmrescore ark:- big.fst 'ark:|gzip >dir/lat.1.gz'"
    )
    for old_lm in (BIG_LM, "G.carpa"):
        sh(f"{RESCORE} dir --old-lm {old_lm} --lm $DEMO/G.fst --out out")
        assert have_equal_costs(sh, "out", DEMO)


def test_a_changed_or_moved_model_is_identified_by_its_digest(sh):
    sh.write("lm.arpa", BIG_TEXT)
    sh(f"{RESCORE} dir --lm lm.arpa --lm-scale 0.5 --out half")
    settings = sh.read("half/kaldilat.conf")
    assert f"--lm-sha256={hashlib.sha256(BIG_TEXT.encode()).hexdigest()}\n" in settings
    assert f"--lm2-sha256={hashlib.sha256((DEMO / 'G.fst').read_bytes()).hexdigest()}\n" in settings
    command = f"{RESCORE} half --lm {BIG_LM} --out out"
    assert "has changed since" in sh.get_error(f"cp lm.arpa moved.arpa && echo >>lm.arpa && {command}")
    sh(f"{command} --old-lm moved.arpa")
    assert have_equal_costs(sh, "out", "expected")
    sh(f"mv moved.arpa half/lm.arpa && mv dir/G.fst half && {command}")
    assert have_equal_costs(sh, "out", "expected")


def test_a_record_without_a_digest_is_tested_by_its_costs(sh):
    sh.write("lm.arpa", BIG_TEXT)
    sh(f"{RESCORE} dir --lm lm.arpa --lm-scale 0.5 --out half")
    remove_digests(sh, "half")
    command = f"{RESCORE} half --lm {BIG_LM} --out out"
    sh(command)
    assert have_equal_costs(sh, "out", "expected")
    sh.write("dir/G.fst", UNIFORM_FST)
    assert "do not match" in sh.get_error(command)


def test_a_record_without_lm_case_holds_exact_spellings(sh):
    sh.write("lm.arpa", re.sub(r"\b(boston|paris|to)\b", r"\1_", BIG_TEXT))
    sh(f"{RESCORE} dir --lm lm.arpa --out unknown")
    sh.write("lm.arpa", re.sub(r"\b(boston|paris|to)\b", lambda match: match[0].title(), BIG_TEXT))
    remove_digests(sh, "unknown")
    sh(f"{RESCORE} unknown --lm {BIG_LM} --out out")
    assert have_equal_costs(sh, "out", "expected")


def test_a_neural_model_records_no_digest_of_the_old_model(sh):
    sh("lattice-1best --acoustic-scale=0.07 ark:$DEMO/lat.1.gz 'ark:|gzip >dir/lat.1.gz'")
    kaldilat.DecodeDir(sh.directory / "dir").rescore(UniformByteModel(), sh.directory / "out")
    assert "--lm-sha256" not in sh.read("out/kaldilat.conf")


@pytest.mark.parametrize("added, removed", [(["aardvark", "abbey"], []), (["aardvark"], ["vienna"])])
@pytest.mark.parametrize("path", ["lm/G.carpa", "dir/G.carpa"])
def test_a_compiled_model_of_another_vocabulary_needs_its_table(sh, added, removed, path):
    first, *words = (line.split()[0] for line in sh.read("dir/words.txt").splitlines())
    words = [first, *sorted({*words[:-3], *added} - {*removed}), *words[-3:]]
    sh.write("table", "".join(f"{word} {index}\n" for index, word in enumerate(words)))
    sh(f"mkdir lm && arpa-to-const-arpa --word-symbol-table=table {BIG_LM} {path}")
    assert "by --lm-words" in sh.get_error(f"{RESCORE} dir --lm {path} --out out")
    sh(f"{RESCORE} dir --lm {path} --lm-words table --out out")
    assert removed or have_equal_costs(sh, "out", "expected")
    assert "--old-lm-words" in sh.get_error(f"echo >>table && {RESCORE} out --lm {BIG_LM} --out again")


def capitalize_names(text):
    return re.sub(r"\b(boston|paris|london|vienna|\w+day|i)\b", lambda match: match[0].title(), text)


def add_rare_lower_case(text):
    text = capitalize_names(text).replace("\\1-grams:\n", "\\1-grams:\n-9 boston\n-9 i\n")
    return text.replace("ngram  1=       125", "ngram 1=127")


@pytest.mark.parametrize("change_case", [capitalize_names, add_rare_lower_case])
def test_letter_case_is_matched_word_by_word(sh, change_case):
    sh.write("cased.arpa", change_case(BIG_TEXT))
    sh(f"{RESCORE} dir --lm cased.arpa --out out && {RESCORE} out --lm dir/G.fst --out back")
    assert have_equal_costs(sh, "out", "expected") and have_equal_costs(sh, "back", DEMO)


def test_words_that_differ_in_case_stay_distinct():
    lattice_words = SymbolTable({"<eps>": 0, "us": 1, "US": 2, "may": 3, "Bill": 4, "bill": 5, "café": 6})
    model_words = SymbolTable({"US": 1, "us": 2, "May": 3, "may": 4, "bill": 5, "Cafe\u0301": 6})
    actual = match_by_word(lattice_words, model_words, lambda word_id: True)
    assert actual == {1: [2], 2: [1], 3: [4, 3], 4: [5], 5: [5], 6: [6]}


class UniformWordModel:
    """Gives each word the same cost, so that the search prunes very differently at each weight."""

    def tokenize(self, text, is_first):
        return [int.from_bytes(text.encode())]

    def predict(self, prefixes, candidates):
        return [[-5.0] * len(row) for row in candidates]


def test_tuning_warns_of_a_model_that_only_adds_errors(sh):
    sh.write("uniform.fst", UNIFORM_FST)
    result = sh("kaldilat rescore expected --lm uniform.fst --lm-scale 1 --text $DEMO --out out")
    assert "raises the word error rate at every weight" in result.err


@pytest.mark.filterwarnings("ignore:the new model raises")
@pytest.mark.parametrize("is_mbr", [False, True])
@pytest.mark.parametrize("model", [UniformWordModel(), DEMO / "big.arpa.gz"])
def test_tuned_settings_give_the_printed_error_rate(sh, model, is_mbr):
    sh("lattice-copy --include=<(head -n 8 $DEMO/text) ark:$DEMO/lat.1.gz 'ark:|gzip >dir/lat.1.gz'")
    sh.write("dir/kaldilat.conf", f"--decode-mbr={str(is_mbr).lower()}\n")
    references = sh.directory / "text"
    sh("head -n 8 $DEMO/text >text")
    directory = kaldilat.DecodeDir(sh.directory / "dir")
    tuned = directory.rescore(model, sh.directory / "tuned", references=references)
    settings = {
        "lm_scale": tuned.lm_scale,
        "lmwt": tuned.folder.lmwt,
        "word_penalty": tuned.folder.word_penalty,
    }
    directory.rescore(model, sh.directory / "fixed", **settings)
    for name in ("tuned", "fixed"):
        report = sh(f"kaldilat transcribe {name} | compute-wer ark:text ark:-").out
        assert float(report.split()[1]) == tuned.percents[tuned.lm_scale]


@pytest.fixture
def lookahead(sh):
    """`decode` holds lattices of the look-ahead graph, and `vector.fst` is its Gr.fst as a vector file."""
    shutil.copytree(LOOKAHEAD, sh.directory / "graph")
    features = np.random.default_rng(0).normal(size=(8, 7, 2)).astype(np.float32)
    sh.write(
        "feats.ark", b"".join(b"u%d " % i + MATRIX.encode(rows, True) for i, rows in enumerate(features))
    )
    sh.write("vector.fst", encode_fst(parse_fst(sh.read("graph/Gr.txt"))))
    sh(
        "mkdir decode && cp graph/words.txt decode && gmm-latgen-faster --acoustic-scale=1 --beam=50 "
        "--lattice-beam=4 graph/final.mdl graph/HCLG.fst ark:feats.ark 'ark:|gzip >decode/lat.1.gz'"
    )
    return sh


@pytest.mark.parametrize(
    "command",
    [
        "lattice-lmrescore ark:decode/lat.1.gz {} ark,t:-",
        "lattice-lmrescore-pruned --lm-scale=0.5 vector.fst {} ark:decode/lat.1.gz ark,t:-",
        "lattice-compose ark:decode/lat.1.gz {} ark,t:-",
    ],
)
def test_commands_read_an_ngram_fst(lookahead, command):
    assert lookahead(command.format("graph/Gr.fst")).out == lookahead(command.format("vector.fst")).out != ""


def test_a_directory_is_rescored_from_and_to_an_ngram_fst(lookahead):
    sh = lookahead
    sh("rm graph/words.txt")
    sh.write("lm.arpa", "\\data\\\nngram 1=4\n\n\\1-grams:\n-9 <s>\n-1 </s>\n-1 a\n-2 b\n\n\\end\\\n")
    sh(
        f"{RESCORE} decode --old-lm graph --lm lm.arpa --out out && "
        f"{RESCORE} out --lm graph/Gr.fst --out back"
    )
    assert have_equal_costs(sh, "back", "decode") and not have_equal_costs(sh, "out", "decode")


def test_the_library_matches_the_words_of_an_ngram_fst_by_spelling():
    embedded = kaldilat.LanguageModel(LOOKAHEAD / "Gr.fst")
    renumbered = kaldilat.LanguageModel(LOOKAHEAD / "Gr.fst", symbols={"<eps>": 0, "b": 1, "a": 7})
    assert embedded.symbols["ba"] == 4
    # <s> a, a b after one backoff, and the end after another.
    assert embedded.score("a b") == renumbered.score("a b") == -(0.25 + 0.125 + 1 + 0.5)


@pytest.mark.parametrize("name", ["an4", "an4-chain", "indonesian"])
def test_a_real_graph_fits_its_grammar(sh, data_dir, name):
    directory = data_dir / name
    result = sh(f"{RESCORE} {directory} --lm {directory}/G.fst --out out")
    assert f"Subtracting the costs of {directory}/G.fst." in result.err


def test_a_small_vosk_model_records_its_grammar(sh, data_dir):
    sh(f"kaldilat decode {data_dir}/english/vosk $DEMO/audio/awb0-test000[01].flac --out vosk")
    assert "graph/Gr.fst." in sh(f"{RESCORE} vosk --lm {BIG_LM} --out out").err


def test_a_tiny_lattice_never_selects_a_grammar_by_its_name(sh):
    sh(
        f"{COMPILE_LM} && mv G.carpa dir && "
        "lattice-to-nbest --n=2 --acoustic-scale=0.07 ark:$DEMO/lat.1.gz ark:- |"
        "nbest-to-lattice ark:- ark:all.ark && head -n 1 $DEMO/text >first && "
        "lattice-copy --include=first ark:all.ark 'ark:|gzip >dir/lat.1.gz' && rm dir/final.mdl"
    )
    assert "the costs of dir/G.fst" in sh(f"{RESCORE} dir --lm {BIG_LM} --out out").err
    sh("mkdir -p data/lang{,_b} && cp dir/words.txt data/lang && cp dir/words.txt data/lang_b")
    assert LangDir(f"{sh.directory}/dir").find_grammar() == f"{sh.directory}/dir/G.fst"
    perturb_grammar(sh, "data/lang/G.fst", fraction=1)
    sh("mv dir/G.fst data/lang_b && rm dir/G.carpa")
    assert LangDir(f"{sh.directory}/dir").find_grammar() == ""
    result = sh(f"{RESCORE} dir --lm {BIG_LM} --out out", status=None)
    assert "equally well" in result.err or "the costs of data/lang_b/G.fst" in result.err
