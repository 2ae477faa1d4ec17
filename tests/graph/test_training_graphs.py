"""Training graphs: their paths, and their shape, which must be that of Kaldi's."""

import pytest

from egs.benchmark.rows.forced_alignment import compare_graph_tables
from kaldilat.formats.fst import encode_fst
from kaldilat.formats.tree import read_tree
from kaldilat.graph.compile import GraphOptions
from kaldilat.graph.training import TrainingGraphCompiler
from tests.support.fixtures import MODEL
from tests.support.graphs import compute_best_costs, enumerate_paths, format_graph, make_random_graph
from tests.support.lang_dirs import CHAIN_TOPOLOGY, GMM_TOPOLOGY, write_context_model, write_demo_transcripts
from tests.support.lattices import make_source, parse_fst

COMPILE = "compile-train-graphs model/tree model/final.mdl lang/L.fst"
DISAMBIGUATED = "--read-disambig-syms=lang/phones/disambig.int model/tree model/final.mdl lang/L_disambig.fst"
SCALES = "--transition-scale=1 --self-loop-scale=0.1"


class ZeroScores:
    """Stands for a matrix of three frames in `enumerate_paths`."""

    def __len__(self):
        return 3

    def __getitem__(self, _):
        return 0


def list_arcs_and_finals(fst):
    rows = [[float(field) for field in line.split()] for line in encode_fst(fst, binary=False).splitlines()]
    arcs = [(*map(int, row[:4]), sum(row[4:])) for row in rows if len(row) >= 4]
    return arcs, {int(row[0]): sum(row[1:]) for row in rows if 0 < len(row) < 4}


@pytest.mark.parametrize("context", ["1 0 ToPdf TE 0", "2 1 ToPdf TE 1", "3 1 ToPdf TE 1"])
def test_an_expanded_phone_graph_keeps_each_paths_outputs_and_cost(context):
    """Phone p has the forward transition-id 2p. Paths without self-loops stand for the phone graph's."""
    tree = read_tree(
        make_source(f"ContextDependency {context} 4 ( NULL CE 0 CE 1 CE 2 ) EndContextDependency ")
    )
    compiler, num_paths = TrainingGraphCompiler(tree, MODEL, [], GraphOptions(0, 0)), 0
    for seed in range(60):
        phone_graph = make_random_graph(seed)
        arcs, finals = list_arcs_and_finals(
            compiler.expand_phone_graph(parse_fst(format_graph(*phone_graph)))
        )
        forward_arcs = [(*arc[:2], arc[2] // 2, *arc[3:]) for arc in arcs if arc[2] % 2 == 0]
        expected = compute_best_costs(enumerate_paths(*phone_graph, ZeroScores()))
        assert compute_best_costs(enumerate_paths(forward_arcs, finals, ZeroScores())) == expected
        num_paths += len(expected)
    assert num_paths > 100


def assert_same_graphs(command, sh, kaldi):
    sh(f"{command} ark:actual")
    kaldi(f"{command} ark:expected")
    agreement = compare_graph_tables(sh.directory / "actual", sh.directory / "expected")
    assert agreement.same == agreement.total > 0


@pytest.mark.parametrize(
    "arguments",
    [
        "model/tree model/final.mdl lang/L.fst",
        f"{SCALES} model/tree model/final.mdl lang/L.fst",
        DISAMBIGUATED,
    ],
)
def test_graphs_are_isomorphic_to_kaldis(arguments, sh, kaldi):
    write_demo_transcripts(sh)
    assert_same_graphs(f"compile-train-graphs {arguments} 'ark:cat text.int; echo empty|'", sh, kaldi)


@pytest.mark.parametrize("topology", [GMM_TOPOLOGY, CHAIN_TOPOLOGY], ids=["gmm", "chain"])
@pytest.mark.parametrize(("width", "position"), [(1, 0), (2, 1), (3, 1)])
def test_other_contexts_and_topologies_give_kaldis_graphs(width, position, topology, sh, kaldi):
    write_demo_transcripts(sh)
    write_context_model(kaldi, "model", 157, width, position, topology)
    assert_same_graphs(f"{COMPILE} ark:text.int", sh, kaldi)


def test_kaldis_equal_alignment_draws_the_same_paths(sh, kaldi):
    write_demo_transcripts(sh)
    sh(f"{COMPILE} ark:text.int ark:actual")
    kaldi(f"{COMPILE} ark:text.int ark:expected")
    actual, expected = (
        kaldi(f"align-equal-compiled ark:{name} ark:$DEMO/feats.ark ark,t:-").out
        for name in ("actual", "expected")
    )
    assert actual == expected != ""


@pytest.mark.parametrize("word", [999, -3])
def test_a_word_that_the_lexicon_lacks_fails_only_its_utterance(sh, word):
    write_demo_transcripts(sh)
    result = sh(f"{COMPILE} ark:- ark,t:-", f"good 5 6\nbad 5 {word}\n")
    assert result.out.split()[0] == "good"
    assert "bad" not in result.out
    assert result.get_messages("WARNING") == [f"Skipping utterance bad: the lexicon has no word {word}."]
    assert result.get_messages("LOG") == ["compile-train-graphs: succeeded for 1 graphs, failed for 1"]
    assert sh(f"{COMPILE} ark:- ark,t:-", "bad 999\n", status=1).out == ""


def test_an_unlisted_disambiguation_symbol_is_an_error(sh):
    write_demo_transcripts(sh)
    message = sh.get_error(f"{COMPILE.replace('L.fst', 'L_disambig.fst')} ark:- ark:/dev/null", "utt 5\n")
    assert "utterance utt: the model has no phone 161" in message
    assert "unlisted disambiguation symbol" in message
