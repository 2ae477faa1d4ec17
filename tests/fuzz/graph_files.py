"""The fuzzing targets of graph construction: trees, phone windows, and FSTs for each operation."""

from kaldilat.formats.fst import FST, encode_fst_chunks
from kaldilat.formats.phone_windows import encode_phone_windows, read_phone_windows
from kaldilat.formats.transition_model import read_transition_model
from kaldilat.formats.tree import read_tree
from kaldilat.fst.compose import Composition, compose
from kaldilat.fst.determinize import determinize
from kaldilat.fst.epsilons import remove_local_epsilons
from kaldilat.fst.label_edits import add_label_loops, remove_labels
from kaldilat.fst.minimize import minimize
from kaldilat.fst.options import DeterminizeOptions
from kaldilat.fst.stochastic import compute_state_cost_range, push_evenly
from kaldilat.graph.context import PhoneWindows, compose_context
from kaldilat.graph.hmm_transducer import make_hmm_transducer
from kaldilat.graph.nonterminals import prepare_nonterminals
from kaldilat.graph.self_loops import add_self_loops
from kaldilat.tables.inputs import read_file
from tests.support.lattices import make_source, parse_fst
from tests.support.shell import DEMO

MODEL = read_file(str(DEMO / "final.mdl"), read_transition_model)
TREE = read_file(str(DEMO / "tree"), read_tree)
WINDOWS = PhoneWindows([(), (0,), (-158,), (0, 1, 6), (1, 6, 7), (-163, 6), (157, 9, 0)])
TEXT_TREE = (
    b"ContextDependency 3 1 ToPdf SE 1 [ 1 6 ] { TE -1 3 ( CE 0 NULL CE 118 ) CE 2 } EndContextDependency"
)
FSTS = [
    "0 1 20 1 0.5; 0 2 20 1 1; 1 1 22 0; 1 3 0 2; 2 3 24 2 2; 3 0 0 0 3; 3 4 0 0; 4 4 20 20; 4 1; 2",
    "0 1 10001001 0; 0 2 10001001 0 1; 1 2 10005002 3; 2 3 10004001 0; 3 4 10003001 1; 3 1 2 0; 4 1",
]
OPTIONS = [DeterminizeOptions(use_log, max_states=200) for use_log in (False, True)]

GRAPH_TARGETS = {
    "tree": (
        [(DEMO / "tree").read_bytes(), TEXT_TREE],
        lambda data: read_tree(make_source(data)),
        [lambda tree: make_hmm_transducer(WINDOWS, tree, MODEL, 1, 162)],
    ),
    "phone-windows": (
        [encode_phone_windows(WINDOWS, binary) for binary in (True, False)],
        lambda data: read_phone_windows(make_source(data)),
        [
            lambda windows: make_hmm_transducer(windows, TREE, MODEL, 1, 162),
            PhoneWindows.list_disambiguation_labels,
        ],
    ),
    "fst-operations": (
        [FST.encode(parse_fst(text), binary) for text in FSTS for binary in (True, False)],
        lambda data: FST.read(make_source(data)),
        [
            lambda fst: compose(fst, fst),
            *(lambda fst, options=options: determinize(fst, options) for options in OPTIONS),
            lambda fst: determinize(Composition(fst, fst), OPTIONS[1]),
            minimize,
            push_evenly,
            remove_local_epsilons,
            lambda fst: compute_state_cost_range(fst, True),
            lambda fst: remove_labels(fst, [1, 22], on_output=True, remove_arcs=True),
            lambda fst: add_label_loops(fst, [7], [7]),
            lambda fst: compose_context(fst, [22], 3, 1),
            lambda fst: compose_context(fst, [2], 2, 1, 19),
            lambda fst: add_self_loops(fst.copy(), MODEL, 0.1),
            lambda fst: add_self_loops(fst.copy(), MODEL, 0.1, reorder=False),
            lambda fst: prepare_nonterminals(fst.copy(), 1),
            lambda fst: list(encode_fst_chunks(fst, "const")),
        ],
    ),
}
