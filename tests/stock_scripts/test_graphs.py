"""The stock scripts that build lang directories and graphs, with our commands and with Kaldi's."""

import pytest

from egs.benchmark.fst_paths import compare_fsts
from tests.support.lang_dirs import CHAIN_TOPOLOGY, GMM_TOPOLOGY, read_tree_of_files, write_context_model
from tests.support.shell import DEMO

MAKE_DICTIONARY = f"""
mkdir dict && cp {DEMO}/lexicon.txt dict &&
echo SIL | tee dict/optional_silence.txt >dict/silence_phones.txt &&
cut -d' ' -f2- dict/lexicon.txt | tr ' ' '\\n' | sort -u | grep -vx SIL >dict/nonsilence_phones.txt
"""
MAKE_LANG = f"""
utils/prepare_lang.sh %s dict '<unk>' tmp lang_base &&
utils/format_lm.sh lang_base {DEMO}/big.arpa.gz dict/lexicon.txt lang
"""
# The first grammar calls the second.
GRAMMARS = {
    "top": "0 1 a a 1; 0 1 #nonterm:city <eps> 2; 1 2 to to; 1 2 #0 <eps> 1; 2 3 #nonterm:city two; 1; 3 0.5",
    "city": "0 1 #nonterm_begin <eps>; 1 2 after after; 1 4 #0 <eps> 2; 4 2 two two; "
    "2 3 #nonterm_end <eps> 1; 3 1",
}


@pytest.fixture
def sides(recipe):
    return recipe(use_kaldilat=True), recipe(use_kaldilat=False)


def run_both(sides, command):
    for shell in sides:
        shell(f". ./path.sh && {command}", timeout=600)


def make_lang(sides, step="true", options=""):
    """Runs `step` between making the dictionary and the lang directory."""
    run_both(sides, " && ".join(map(str.strip, [MAKE_DICTIONARY, step, MAKE_LANG % options])))


def assert_same_fsts(sides, name, actual_name=None):
    paths = sides[0].directory / (actual_name or name), sides[1].directory / name
    agreement = compare_fsts(*paths)
    assert agreement.same == agreement.total > 0
    actual, expected = (
        [float(cost) for cost in sides[1](f". ./path.sh && fstisstochastic {path}", status=None).out.split()]
        for path in paths
    )
    assert actual[0] <= expected[0] + 0.002 and actual[1] >= expected[1] - 0.002


def assert_same_graphs(sides, lang, model, script_options="", tool_options=""):
    """Compares the script on both sides, and `kaldilat mkgraph`."""
    run_both(sides, f"rm -rf graph {lang}/tmp && utils/mkgraph.sh {script_options} {lang} {model} graph")
    sides[0](f". ./path.sh && rm -rf one && kaldilat mkgraph {tool_options} {lang} {model} one")
    expected = read_tree_of_files(sides[1].directory / "graph")
    for name in ("graph", "one"):
        assert_same_fsts(sides, "graph/HCLG.fst", f"{name}/HCLG.fst")
        actual = read_tree_of_files(sides[0].directory / name)
        assert actual.keys() == expected.keys()
        assert [path.name for path in actual if actual[path] != expected[path]] == ["HCLG.fst"]


@pytest.mark.parametrize("options", ["", "--remove-oov --transition-scale 0.5 --self-loop-scale 1.0"])
def test_mkgraph_on_a_recipe(sides, options):
    assert_same_graphs(sides, "data/lang", "exp/tri", options, options)


def test_both_decoders_give_the_same_words_with_our_graph(sides):
    sides[0](". ./path.sh && kaldilat mkgraph data/lang exp/tri ../one")
    decode = "steps/decode.sh --nj 1 --skip-scoring true %s data/test exp/tri/new >&2 && "
    decode += "lattice-best-path --acoustic-scale=0.08 'ark:gunzip -c exp/tri/new/lat.1.gz|' ark,t:-"
    expected = sides[1](f". ./path.sh && {decode % 'exp/tri/graph'}").out
    assert [shell(f". ./path.sh && {decode % '../one'}").out for shell in sides] == [expected] * 2


@pytest.mark.parametrize(
    ("width", "position", "topology", "options"),
    [(1, 0, GMM_TOPOLOGY, ""), (2, 1, CHAIN_TOPOLOGY, "--self-loop-scale 1.0")],
    ids=["monophone", "left-biphone chain"],
)
def test_from_a_dictionary_and_an_arpa_file_to_a_graph(sides, kaldi, width, position, topology, options):
    make_lang(sides)
    for name in ("L_disambig.fst", "G.fst"):
        assert_same_fsts(sides, f"lang/{name}")
    write_context_model(kaldi, "model", 157, width, position, topology)
    assert_same_graphs(sides, "lang", "../model", options)
    assert_same_graphs(
        sides, "lang", "../model", options, f"--lexicon dict/lexicon.txt --lm {DEMO}/big.arpa.gz"
    )


def test_grammars_with_nonterminals_expand_to_kaldis_graph(sides, kaldi):
    make_lang(sides, "echo '#nonterm:city' >dict/nonterminals.txt")
    write_context_model(kaldi, "model", 157, 2, 1, CHAIN_TOPOLOGY)
    for name, text in GRAMMARS.items():
        kaldi.write("G.txt", text.replace("; ", "\n") + "\n")
        run_both(
            sides,
            "fstcompile --isymbols=lang/words.txt --osymbols=lang/words.txt ../G.txt | "
            "fstarcsort >lang/G.fst && rm -rf lang/tmp && "
            f"utils/mkgraph.sh --self-loop-scale 1.0 lang ../model graph_{name}",
        )
        sides[0](f". ./path.sh && kaldilat mkgraph lang ../model one_{name}")
    expand = (
        "make-grammar-fst --write-as-grammar=false "
        "--nonterm-phones-offset=$(<lang/phones/nonterm_phones_offset.int) "
        "{0}_top/HCLG.fst $(<lang/phones/nonterminals.int) {0}_city/HCLG.fst {0}.fst"
    )
    run_both(sides, expand.format("graph"))
    run_both(sides[:1], expand.format("one"))
    for name in ("graph.fst", "one.fst"):
        assert_same_fsts(sides, "graph.fst", name)


def test_mkgraph_lookahead_and_our_lookahead_graph_compose_to_kaldis(sides, kaldi, kaldi_bin):
    make_lang(sides)
    write_context_model(kaldi, "model", 157, 2, 1, CHAIN_TOPOLOGY)
    libraries = f"export LD_LIBRARY_PATH={kaldi_bin.parent}/lib/fst"
    run_both(
        sides,
        f"{libraries} && utils/mkgraph_lookahead.sh --compose-graph "
        "--self-loop-scale 1.0 lang ../model graph",
    )
    agreement = compare_fsts(*(shell.directory / "graph/HCLG.fst" for shell in sides))
    assert agreement.same == agreement.total > 0
    sides[0](
        f". ./path.sh && {libraries} && kaldilat mkgraph --lookahead lang ../model one && "
        "awk '{ print $2, $1 }' one/relabel >original_ids && fstcompose one/HCLr.fst one/Gr.fst | "
        "fstrmsymbols one/disambig_tid.int | fstrelabel --relabel_opairs=original_ids >one.fst"
    )
    agreement = compare_fsts(sides[0].directory / "one.fst", sides[1].directory / "graph/HCLG.fst")
    assert agreement.same == agreement.total > 0


def test_mkgraph_lookahead_with_triphones_fails_quickly(recipe):
    result = recipe(use_kaldilat=True)(
        "utils/mkgraph_lookahead.sh data/lang exp/tri graph", status=1, timeout=30
    )
    assert "as #0 does in HCL with a right context" in result.err


def test_a_phone_model_of_the_unknown_word(sides, kaldi):
    """The script's first stage estimates the phone model, which the test replaces with a fixed one."""
    kaldi.write("phone_model.txt", "0 1 AH AH 1\n0 0 T T 2\n1 0 #1 <eps> 0.5\n1 1 S S 1\n0 2\n1 1\n")
    script = "utils/lang/make_unk_lm.sh --use-pocolm false"
    step = f"{script} dict unk && cp ../phone_model.txt unk/unk_fst_orig.txt && {script} --stage 2 dict unk"
    make_lang(sides, step, "--unk-fst unk/unk_fst.txt")
    assert "AH_B" in sides[0].read("unk/unk_fst.txt")
    assert_same_fsts(sides, "lang/L_disambig.fst")
    run_both(sides, f"cp {DEMO}/G.fst lang")
    assert_same_graphs(sides, "lang", DEMO)
