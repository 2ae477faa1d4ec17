"""`kaldilat mkgraph`: its files, its replacements for L and G, and files of other models."""

import re

import pytest

import kaldilat
from egs.benchmark.fst_paths import compare_fsts
from kaldilat.pipelines import make_graph
from tests.support.bad_input import TEXT_VARIANTS
from tests.support.lang_dirs import (
    CHAIN_TOPOLOGY,
    count_errors,
    read_tree_of_files,
    write_context_model,
    write_demo_lang,
)
from tests.support.shell import DEMO

LEXICON = (DEMO / "lexicon.txt").read_text()
FROM_TEXT = "kaldilat mkgraph $DEMO $DEMO graph --lexicon lexicon.txt"


@pytest.fixture
def lang(sh):
    write_demo_lang(sh)
    return sh


def assert_same_graphs(sh, actual, expected):
    agreement = compare_fsts(sh.directory / actual / "HCLG.fst", sh.directory / expected / "HCLG.fst")
    assert agreement.same == agreement.total > 0


def test_the_graph_directory_has_the_scripts_files_and_decodes(lang):
    assert "self-loop scale 0.1" in lang("kaldilat mkgraph lang model graph").err
    files = {str(path) for path in read_tree_of_files(lang.directory / "graph")}
    phone_files = {
        f"phones/{name}" for name in ("word_boundary.int", "align_lexicon.int", "disambig.int", "silence.csl")
    }
    assert files == {"HCLG.fst", "words.txt", "phones.txt", "num_pdfs", "disambig_tid.int", *phone_files}
    assert lang.read("graph/num_pdfs") == "119\n"
    assert count_errors(lang, "graph") == count_errors(lang, DEMO)


def test_the_library_writes_the_same_files(lang):
    lang("kaldilat mkgraph --self-loop-scale 1.0 --transition-scale 0.5 --remove-oov --mono lang model one")
    directories = [lang.directory / name for name in ("lang", "model", "actual")]
    kaldilat.make_graph(*directories, self_loop_scale=1, transition_scale=0.5, remove_oov=True)
    assert read_tree_of_files(directories[2]) == read_tree_of_files(lang.directory / "one")


def test_a_text_lexicon_gives_the_graph_of_the_compiled_one(lang):
    lang.write("lexicon.txt", LEXICON)
    lang(f"{FROM_TEXT} && kaldilat mkgraph lang model expected")
    assert_same_graphs(lang, "graph", "expected")
    for name in ("words.txt", "phones.txt", "phones/align_lexicon.int", "phones/disambig.int"):
        assert lang.read(f"graph/{name}") == lang.read(f"expected/{name}")


@pytest.mark.parametrize("form", TEXT_VARIANTS)
def test_a_lexicon_as_users_save_it_gives_the_same_graph(sh, form):
    sh.write("lexicon.txt", TEXT_VARIANTS[form](LEXICON.encode()))
    sh(f"{FROM_TEXT} && kaldilat mkgraph $DEMO $DEMO expected --lexicon $DEMO/lexicon.txt")
    assert read_tree_of_files(sh.directory / "graph") == read_tree_of_files(sh.directory / "expected")


def test_new_words_follow_the_old_ids_and_homophones_get_more_symbols(sh):
    sh.write("lexicon.txt", LEXICON + "".join(f"two{index} 0.5 T UW\n" for index in range(5)))
    sh(FROM_TEXT)
    assert sh.read("graph/words.txt").startswith((DEMO / "words.txt").read_text() + "two0 127\n")
    assert sh.read("graph/phones/disambig.txt").split()[-1] == "#8"
    assert count_errors(sh, "graph") == count_errors(sh, DEMO)


@pytest.mark.filterwarnings("ignore:weight pushing")
def test_a_larger_model_is_more_accurate_in_a_static_or_a_lookahead_graph(lang):
    lang("kaldilat mkgraph lang model static --lm $DEMO/big.arpa.gz")
    lang("kaldilat mkgraph lang model lookahead --lm $DEMO/big.arpa.gz --lookahead")
    assert count_errors(lang, "static") == count_errors(lang, "lookahead") < count_errors(lang, DEMO)
    lang("rm lookahead/phones/word_boundary.int")
    times = [
        lang(
            f"kaldilat decode $DEMO $DEMO/audio/rms0-test0001.flac --graph {name} --out {name}/decode >&2 && "
            f"kaldilat transcribe {name}/decode {name}.ctm && cut -d' ' -f5 {name}.ctm"
        ).out
        for name in ("static", "lookahead")
    ]
    assert times[0] == times[1] != ""


def test_removing_the_unknown_word_leaves_no_path_with_it(lang):
    lang("echo a >lang/oov.txt && echo 2 >lang/oov.int")
    for options, name in ("", "HCLG.fst"), ("--lookahead", "Gr.fst"):
        for removal in ("false", "true"):
            lang(f"rm -rf graph && kaldilat mkgraph lang model graph {options} --remove-oov={removal}")
            word_id = kaldilat.SymbolTable(lang.directory / "graph/words.txt")["a"]
            graph = kaldilat.Fst(lang.directory / "graph" / name)
            pruned = graph.remove_symbols([word_id], apply_to_output=True, remove_arcs=True)
            assert (pruned.num_arcs == graph.num_arcs) == (removal == "true")


def test_a_chain_topology_selects_its_self_loop_scale(lang, kaldi):
    write_context_model(kaldi, "chain", 157, 2, 1, CHAIN_TOPOLOGY)
    assert "self-loop scale 1." in lang("kaldilat mkgraph lang chain graph").err


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ("rm model/tree", "'model' has no tree"),
        ("rm lang/G.fst", "has no G.fst; --lm can replace it"),
        (
            "echo ContextDependency 1 0 ToPdf CE 5 EndContextDependency >model/tree",
            "the tree has 6 pdfs and the model 119",
        ),
        (
            "echo ContextDependency 1 0 ToPdf CE 118 EndContextDependency >model/tree",
            "the tree that of another model",
        ),
        ("sed -i 's/^AA_B/AO_X/' lang/phones.txt", "differ in the phone 'AA_B'"),
        (
            "rm model/phones.txt && sed -i /^Z_S/d lang/phones.txt",
            "has 156 phones and 'model/final.mdl' has 157",
        ),
        ("seq 158 159 >lang/phones/disambig.int", "reads the label 16[01], which is neither a phone"),
        ("seq 157 161 >lang/phones/disambig.int", "lists 157, which is no `#` symbol"),
        ("head -n 100 $DEMO/words.txt >lang/words.txt", "has the id 100, which 'lang/words.txt' lacks"),
        ("sed -i 's/^#0 124/zoo 124\\n#0 127/' lang/words.txt", "gives '#0' the id 127"),
        ("sed -i 's/^<unk> 1/!SIL 1/' lang/words.txt", "does not give '<unk>' the id 1"),
        (
            "head -n 100 $DEMO/words.txt | sed '$a#0 100' | "
            "arpa2fst --disambig-symbol=#0 --read-symbol-table=- $DEMO/big.arpa.gz | "
            "fstrmsymbols --remove-arcs 'echo 101 102|' - lang/G.fst",
            "the backoff arcs of 'lang/G.fst' read the id 100",
        ),
        ("arpa2fst --read-symbol-table=lang/words.txt $DEMO/big.arpa.gz lang/G.fst", "reads '<s>'"),
        (
            "fstrmsymbols 'seq 159 161|' lang/L_disambig.fst lang/L_disambig.fst",
            "not functional: one input has both the output '[a-z]+' and '[a-z]+'; do the lexicon",
        ),
        ("fstrmsymbols --remove-arcs 'seq 124|' lang/G.fst lang/G.fst", "the graph is empty"),
        ("truncate -s 5000 lang/G.fst", "'lang/G.fst': .* truncated"),
    ],
)
def test_bad_input_is_named_and_the_old_graph_stays(lang, change, cause):
    lang(f"mkdir graph && echo old >graph/HCLG.fst && {change}")
    assert re.search(cause, lang.get_error("kaldilat mkgraph lang model graph"))
    assert [*read_tree_of_files(lang.directory / "graph").values()] == [b"old\n"]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("zoo Z UW1", "'lexicon.txt': line 170: 'zoo' has 'UW1', which is not a phone"),
        ("zoo", "line 170 is 'zoo', expected a word and its"),
        ("zoo 1.5 Z UW", "the probability 1.5"),
        ("<s> SIL", "'<s>' is reserved"),
    ],
)
def test_a_bad_lexicon_entry_is_named(sh, line, cause):
    sh.write("lexicon.txt", f"{LEXICON}{line}\n")
    assert cause in sh.get_error(FROM_TEXT)
    assert not (sh.directory / "graph").exists()


@pytest.mark.parametrize("options", ["", "--lm $DEMO/big.arpa.gz"])
def test_a_lexicon_in_another_letter_case_is_an_error(sh, options):
    sh.write("lexicon.txt", LEXICON.upper().replace("<UNK>", "<unk>"))
    assert "letter case" in sh.get_error(f"{FROM_TEXT} {options}")


@pytest.mark.parametrize(
    ("setup", "arguments", "cause"),
    [
        ("true", "lang", "is the lang directory"),
        ("cp -r lang other", "other", "'other/L_disambig.fst' exists"),
        ("kaldilat mkgraph lang model graph", "graph --lookahead", "'graph/HCLG.fst' exists"),
        ("kaldilat mkgraph lang model graph --lookahead", "graph", "'graph/HCLr.fst' exists"),
        ("mkdir graph && ln -s ../lang/words.txt graph", "graph --lookahead", "both an input and an output"),
    ],
)
def test_a_directory_that_would_be_damaged_is_refused(lang, setup, arguments, cause):
    lang(setup)
    before = read_tree_of_files(lang.directory)
    assert cause in lang.get_error(f"kaldilat mkgraph lang model {arguments}")
    assert read_tree_of_files(lang.directory) == before


def test_a_rerun_replaces_the_graph_and_keeps_other_files(lang):
    lang("kaldilat mkgraph lang model graph && echo notes >graph/notes && rm lang/phones/word_boundary.int")
    lang("for name in graph expected; do kaldilat mkgraph lang model $name --self-loop-scale=1; done")
    lang("echo notes >expected/notes")
    assert read_tree_of_files(lang.directory / "graph") == read_tree_of_files(lang.directory / "expected")


def test_an_interrupted_write_leaves_the_old_result_whole(lang, monkeypatch):
    def interrupt_chunks(*_):
        yield b"partial"
        raise KeyboardInterrupt

    lang("kaldilat mkgraph lang model graph")
    before = read_tree_of_files(lang.directory / "graph")
    monkeypatch.setattr(make_graph, "encode_fst_chunks", interrupt_chunks)
    lang.write("lexicon.txt", LEXICON + "zoo Z UW\n")
    with pytest.raises(KeyboardInterrupt):
        kaldilat.make_graph(DEMO, DEMO, lang.directory / "graph", lexicon=lang.directory / "lexicon.txt")
    assert read_tree_of_files(lang.directory / "graph") == before
