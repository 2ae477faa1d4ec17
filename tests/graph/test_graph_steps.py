"""C, H and self-loops: by eye, against the windows of each phone sequence, and against live Kaldi."""

import itertools

import pytest

import kaldilat
from egs.benchmark.fst_paths import compare_fsts
from egs.benchmark.rows.graphs import compare_context_fsts
from tests.support.fsts import INPUTS, Relation, format_fst, make_fst, make_random_fst
from tests.support.lang_dirs import CHAIN_TOPOLOGY, GMM_TOPOLOGY, write_context_model, write_demo_lang
from tests.support.shell import DEMO

CONTEXTS = [(1, 0), (2, 1), (2, 0), (3, 1), (3, 2), (4, 1), (5, 2)]
# Phone 1 has the transition-ids 1 (its self-loop) and 2, and phone 2 has 3 and 4.
MODEL = """<TransitionModel> <Topology> <TopologyEntry> <ForPhones> 1 2 </ForPhones>
<State> 0 <PdfClass> 0 <Transition> 0 0.5 <Transition> 1 0.5 </State> <State> 1 </State> </TopologyEntry>
</Topology> <Triples> 2 1 0 0 2 0 1 </Triples> <LogProbs> [ 0 -0.693147 -0.693147 -0.287682 -1.386294 ]
</LogProbs> </TransitionModel>
"""
# The first state emits nothing, and the second can be re-entered.
UNUSUAL_TOPOLOGY = """<State> 0 <Transition> 1 0.6 <Transition> 2 0.4 </State>
<State> 1 <PdfClass> 0 <Transition> 2 1 </State>
<State> 2 <PdfClass> 1 <Transition> 1 0.2 <Transition> 2 0.5 <Transition> 3 0.3 </State> <State> 3 </State>"""


def load_tree(tmp_path, width=1, position=0, nodes="TE 0 3 ( NULL CE 0 CE 1 )"):
    (tmp_path / "tree").write_text(f"ContextDependency {width} {position} ToPdf {nodes} EndContextDependency")
    return kaldilat.Tree(tmp_path / "tree")


@pytest.fixture
def model(tmp_path):
    (tmp_path / "final.mdl").write_text(MODEL)
    return kaldilat.Model(tmp_path / "final.mdl")


def assert_same_fsts(directory, compare=compare_fsts):
    agreement = compare(directory / "actual.fst", directory / "expected.fst")
    assert agreement.same == agreement.total > 0


def test_disambiguation_symbols_overtake_the_delayed_phone(tmp_path):
    fst, windows = load_tree(tmp_path, 3, 1).compose_context(
        make_fst("0 1 1 7; 1 2 9 0; 2 3 2 0; 3 2"), disambig_syms=[9]
    )
    assert format_fst(fst) == "0 1 1 7; 1 2 2 0; 2 3 3 0; 3 4 4 0 2; 4"
    assert windows == [(), (0,), (-9,), (0, 1, 2), (1, 2, 0)]


@pytest.mark.parametrize(("width", "position"), CONTEXTS)
def test_each_phone_sequence_is_read_as_its_windows(tmp_path, width, position):
    tree = load_tree(tmp_path, width, position)
    for seed in range(30):
        fst = make_random_fst(seed)
        result, windows = tree.compose_context(fst)
        original, relation = Relation(fst), Relation(result)
        for phones in INPUTS:
            padded = (0,) * position + phones + (0,) * width
            expected_windows = [padded[index : index + width] for index in range(len(phones))]
            labels = tuple(windows.index(window) if window in windows else -1 for window in expected_windows)
            assert sorted(relation.list_paths(labels)) == sorted(original.list_paths(phones))


def test_h_has_a_loop_for_each_window(tmp_path, model):
    fst, disambiguation = load_tree(tmp_path).make_h_transducer([(), (2,), (-9,), (1,)], model)
    assert disambiguation == [5]
    assert [outputs for outputs, _ in Relation(fst).list_paths((4, 5, 2, 2))] == [(1, 2, 3, 3)]


@pytest.mark.parametrize(
    ("nodes", "window", "cause"),
    [
        ("TE 0 3 ( NULL CE 1 CE 0 )", (1,), "gives state 0 of phone 1 the pdf 1, which it never has"),
        ("TE 0 3 ( NULL NULL CE 1 )", (1,), r"no pdf for class 0 of the phones \[1\]"),
        ("CE 0", (1,), "the tree has 1 pdfs and the model 2"),
        ("CE 1", (3,), "the model has no phone 3"),
        ("CE 1", (1, 2, 1), "a window of 3 phones, expected the tree's 1"),
        ("CE 1", (-9, 1), "set `nonterm_phones_offset`"),
    ],
)
def test_a_tree_or_windows_of_another_model_are_errors(tmp_path, model, nodes, window, cause):
    with pytest.raises(kaldilat.LatticeError, match=cause):
        load_tree(tmp_path, nodes=nodes).make_h_transducer([(), window], model)


def test_a_tree_may_be_deeper_than_the_python_stack(tmp_path):
    assert load_tree(tmp_path, nodes="SE 0 [ 1 ] { CE 0 " * 5000 + "CE 7" + " }" * 5000).num_pdfs == 8


@pytest.mark.parametrize("reorder", [True, False])
def test_each_phone_gets_the_cost_of_its_duration(model, reorder):
    fst = make_fst("0 1 2 5; 0 1 4 6 1; 1 0 4 0; 1 2 0 7; 0; 2")
    original, looped = (
        Relation(fst),
        Relation(fst.add_self_loops(model, self_loop_scale=0.5, reorder=reorder)),
    )
    costs = {1: 0.693147, 2: 0.693147, 3: 0.287682, 4: 1.386294}
    for phones in INPUTS[:15]:
        for counts in itertools.product(range(3), repeat=len(phones)):
            groups = [
                [2 * phone, *[2 * phone - 1] * count] for phone, count in zip(phones, counts, strict=True)
            ]
            ids = tuple(label for group in groups for label in (group if reorder else group[::-1]))
            extra_cost = 0.5 * sum(map(costs.get, ids))
            paths = original.list_paths(tuple(2 * phone for phone in phones))
            assert looped.list_paths(ids) == [
                (words, pytest.approx(cost + extra_cost, abs=1e-4)) for words, cost in paths
            ]


@pytest.mark.parametrize(
    ("label", "cause"), [(1, "is a self-loop"), (5, "nor a listed disambiguation symbol")]
)
def test_self_loops_reject_a_graph_that_has_them_or_has_other_labels(model, label, cause):
    with pytest.raises(kaldilat.LatticeError, match=cause):
        make_fst(f"0 1 {label} 0; 1").add_self_loops(model)


def test_the_steps_of_the_library_give_the_graph_of_one_call(sh):
    write_demo_lang(sh)
    tree, model, symbols = kaldilat.Tree(DEMO / "tree"), kaldilat.Model(DEMO / "final.mdl"), range(158, 162)
    lexicon, grammar = kaldilat.Fst(sh.directory / "lang/L_disambig.fst"), kaldilat.Fst(DEMO / "G.fst")
    lg = lexicon.compose(grammar).determinize(use_log=True).minimize().push()
    clg, windows = tree.compose_context(lg, disambig_syms=symbols)
    hmms, inputs = tree.make_h_transducer(windows, model)
    graph = (
        hmms.compose(clg).determinize(use_log=True).remove_symbols(inputs).remove_local_epsilons().minimize()
    )
    graph.add_self_loops(model, self_loop_scale=0.1).save(sh.directory / "actual.fst")
    kaldilat.compile_graph(tree, model, lexicon, grammar, disambig_syms=symbols).save(
        sh.directory / "expected.fst"
    )
    assert_same_fsts(sh.directory)


@pytest.mark.parametrize(
    ("width", "position", "topology"),
    [*((*context, GMM_TOPOLOGY) for context in CONTEXTS), (2, 1, CHAIN_TOPOLOGY), (3, 1, UNUSUAL_TOPOLOGY)],
    ids=[*map(str, CONTEXTS), "chain", "non-emitting"],
)
def test_any_context_and_topology_give_kaldis_graph(sh, kaldi, width, position, topology):
    write_demo_lang(sh)
    write_context_model(kaldi, "model", 157, width, position, topology)
    command = (
        "compile-graph --read-disambig-syms=lang/phones/disambig.int --transition-scale=0.7 "
        "--self-loop-scale=0.3 model/tree model/final.mdl lang/L_disambig.fst lang/G.fst"
    )
    sh(f"{command} actual.fst")
    kaldi(f"{command} expected.fst")
    assert_same_fsts(sh.directory)


@pytest.mark.parametrize("binary", ["true", "false"])
def test_each_side_reads_the_phone_windows_of_the_other(sh, kaldi, binary):
    write_demo_lang(sh)
    for side, name in (sh, "actual"), (kaldi, "expected"):
        side(
            f"fstcomposecontext --binary={binary} --read-disambig-syms=lang/phones/disambig.int "
            f"--write-disambig-syms={name}.int {name}.fst.ilabels lang/L_disambig.fst {name}.fst"
        )
    assert len(sh.read("actual.int").split()) == len(sh.read("expected.int").split()) == 5
    if binary == "true":
        assert_same_fsts(sh.directory, compare_context_fsts)
    for windows in ("actual", "expected"):
        for side, name in (sh, "actual"), (kaldi, "expected"):
            side(f"make-h-transducer {windows}.fst.ilabels model/tree model/final.mdl {name}.fst")
        assert_same_fsts(sh.directory)
