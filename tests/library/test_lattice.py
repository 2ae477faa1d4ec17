"""Construction, array views, pickling, reprs, and the results that the library layer computes."""

import copy
import gc
import math
import pickle
import shutil

import numpy as np
import pytest

import kaldilat
from kaldilat import Arc, Final, Lattice
from tests.support.lattices import SEEDS, format_lattice, list_all_paths, make_random_lattice

WORDS = {"<eps>": 0, "a": 1, "b": 2, "c": 3}


def make_lattice():
    arcs = [Arc(1, 2, "c", 0.5, 0, [6]), Arc(0, 1, "a", 1, 2, [4, 4]), Arc(0, 1, "b", 2, 0.5, [8, 8])]
    return Lattice(arcs, [Final(2, 0.25, 0, [2])], symbols=WORDS, key="utt")


def make_lattice_with_paths(seed):
    """Returns a random lattice and all its paths."""
    core_lattice = make_random_lattice(seed)
    return Lattice.from_text(format_lattice(core_lattice).replace("; ", "\n"), symbols=WORDS), list_all_paths(
        core_lattice
    )


def test_unordered_arcs_convert_to_kaldi_text():
    assert make_lattice().to_text() == "0\t1\t1\t1,2,4_4\n0\t1\t2\t2,0.5,8_8\n1\t2\t3\t0.5,0,6\n2\t0.25,0,2\n"
    assert (
        Lattice.from_text("\ufeff\r\n" + make_lattice().to_text().replace("\n", "\r\n\r\n").strip())
        == make_lattice()
    )
    assert (make_lattice().num_frames, make_lattice().depth) == (4, 1.5)


@pytest.mark.parametrize(
    ("arcs", "finals", "message"),
    [
        ([(0, -1, 1)], [0], "arc 0: dest must be from 0"),
        ([(0, 1, 1), (0, 1, "z")], [1], "arc 1: the word 'z' is not in the symbol table"),
        ([(0, 1, 1, math.nan)], [1], "arc 0: graph_cost must be finite"),
        ([(0, 1, 1, 0, math.inf)], [1], "arc 0: acoustic_cost must be finite"),
        ([(0, 1, 1, 0, 0, [0])], [1], "arc 0: a transition-id must be from 1"),
        ([(0, 1.0, 1)], [1], "arc 0: dest must be an integer"),
        ([(0, 1, "\ud800")], [1], "arc 0: the word"),
        ([(0, 1)], [1], "arc 0 must be a kaldilat.Arc"),
        ([(0, 2**31 - 1, 1)], [1], "far too high"),
        ([(0, 1, 1)], [1, 1], "state 1 twice"),
        ([(0, 1, 1)], {1: 0.5}, "finals must be a list"),
        ([(0, 1, 1)], Final(1, 0), "finals must be a list"),
    ],
)
def test_errors_identify_the_invalid_arc(arcs, finals, message):
    with pytest.raises((TypeError, ValueError), match=message):
        Lattice(arcs, finals, symbols=WORDS)


def test_lists_text_and_pickles_round_trip():
    for seed in SEEDS:
        lattice, _ = make_lattice_with_paths(seed)
        assert Lattice(lattice.list_arcs(), lattice.list_finals(), start=lattice.start) == lattice
        for form in (lattice, lattice.to_plain()):
            assert pickle.loads(pickle.dumps(form)) == copy.deepcopy(form) == form
    assert Lattice([], [], start=Lattice().start) == Lattice.from_text("") != make_lattice()


def test_pickles_keep_the_key_symbols_and_scales():
    hypothesis = make_lattice().n_best(2, acoustic_scale=0.5, word_penalty=1)[1]
    restored = pickle.loads(pickle.dumps(hypothesis))
    assert (restored.text, restored.cost, restored.posterior) == ("b c", 5, hypothesis.posterior)
    assert restored.lattice.key == "utt"
    assert pickle.loads(pickle.dumps(make_lattice().best_path())).text == "b c"
    consensus = pickle.loads(pickle.dumps(make_lattice().mbr()))
    assert (consensus.text, consensus.bin_times[1]) == ("b c", pytest.approx((0, 2), abs=1e-3))
    assert consensus.sausage[1] == [(2, pytest.approx(0.622, abs=1e-3)), (1, pytest.approx(0.378, abs=1e-3))]
    with pytest.raises(TypeError, match="load it in each process"):
        pickle.dumps(kaldilat.Fst.from_text("0"))


def test_a_corrupt_pickle_raises():
    data = pickle.dumps(make_lattice())
    with pytest.raises(kaldilat.LatticeError, match="leads to 127"):
        pickle.loads(data.replace(b"\6\0\0\0\2\0\0\0", b"\6\0\0\0\x7f\0\0\0"))


@pytest.mark.parametrize("name", ["arcs", "finals", "first_arc", "transition_ids"])
def test_views_are_read_only_and_outlive_the_lattice(name):
    lattice = make_lattice()
    view = getattr(lattice, name)
    expected = view.tolist()
    assert np.shares_memory(view, getattr(lattice, name))
    with pytest.raises(ValueError, match="WRITEABLE"):
        view.flags.writeable = True
    del lattice
    gc.collect()
    allocations = [Lattice([(0, 1, 9, 9, 9, [9, 9])] * 3, [1, 2]) for _ in range(50)]
    assert allocations and view.tolist() == expected
    assert len(getattr(Lattice(), name)) == (name == "first_arc")


def test_views_describe_the_arcs():
    lattice = make_lattice()
    assert lattice.arcs[["word", "dest", "acoustic_cost"]].tolist() == [(1, 1, 2), (2, 1, 0.5), (3, 2, 0)]
    assert lattice.first_arc.tolist() == [0, 2, 3, 3]
    assert lattice.finals["graph_cost"].tolist() == [math.inf, math.inf, 0.25]
    assert lattice.list_arcs()[1] == Arc(0, 1, 2, 2, 0.5, (8, 8))
    assert lattice.with_costs(acoustic=[0, 9, 0]).best_path().text == "a c"
    with pytest.raises(ValueError, match="2 costs, expected 3"):
        lattice.with_costs(graph=[1, 2])
    with pytest.raises(kaldilat.LatticeError, match="nan"):
        lattice.with_costs(graph=[1, 2, math.nan])


def test_posteriors_and_costs_match_brute_force():
    for seed in SEEDS:
        lattice, paths = make_lattice_with_paths(seed)
        costs = sorted(2 * path.graph + path.acoustic / 2 + len(path.words) / 4 for path in paths)
        total = sum(math.exp(-cost) for cost in costs)
        actual = lattice.n_best(10**4, acoustic_scale=0.5, lm_scale=2, word_penalty=0.25)
        assert [path.cost for path in actual] == costs
        assert [path.posterior for path in actual] == pytest.approx([math.exp(-x) / total for x in costs])
        assert (
            sorted((tuple(x.words), tuple(x.alignment), x.graph_cost, x.acoustic_cost) for x in actual)
            == paths
        )


def test_arc_posteriors_follow_the_rows_of_the_trimmed_lattice():
    lattice = Lattice([(2, 3, 3), (2, 0, 2, 500), (2, 0, 1), (0, 1, 3)], [1], start=2)
    assert lattice.trim().arcs["word"].tolist() == [2, 1, 3]
    assert lattice.arc_posteriors()[["word", "posterior"]].tolist() == [(2, 0), (1, 1), (3, 1)]


def test_oracle_counts_unknown_words_as_errors():
    assert make_lattice().oracle("a zebra c") == kaldilat.Oracle([1, 3], "a c", 0, 1, 0, 3)
    assert make_lattice().oracle(["a", 2], wildcards="b c").errors == 0
    with pytest.raises(ValueError, match="needs a symbol table"):
        make_lattice().with_symbols(None).oracle("a")


def test_search_warns_of_unknown_words():
    with pytest.warns(kaldilat.KaldilatWarning, match="'zebra' is not in") as caught:
        hits = make_lattice().search(["a c", "a zebra"])
    assert caught[0].filename == __file__
    assert hits == [("a c", 0, 3, pytest.approx(1 / (1 + math.exp(0.5))))]


def test_failures_name_the_utterance():
    pathless = Lattice([(0, 1, 1)], [], key="utt")
    for call in (pathless.best_path, pathless.sentence_margin, lambda: pathless.oracle([1])):
        with pytest.raises(kaldilat.LatticeError, match="utterance utt: the lattice has no complete path"):
            call()
    with pytest.warns(kaldilat.KaldilatWarning, match="utterance utt: the lattice has no complete path"):
        assert pathless.mbr().text == ""
    assert (pathless.n_best(3), pathless.log_likelihood(), pathless.prune(5)) == ([], -math.inf, Lattice())


def test_lost_paths_are_reported(demo):
    model = kaldilat.LanguageModel("G.fst")
    with pytest.warns(kaldilat.KaldilatWarning, match="paths are lost: the language model lacks word id 999"):
        assert Lattice([(0, 1, 36), (0, 1, 999)], [1]).rescore(model).best_path().words == [36]
    with pytest.raises(kaldilat.LatticeError, match="no path is left"):
        Lattice([(0, 1, 999)], [1]).rescore(model)


def test_a_language_model_survives_truncation_of_its_file(demo, tmp_path):
    path = shutil.copyfile("G.carpa", tmp_path / "G.carpa")
    model = kaldilat.LanguageModel(path)
    path.write_bytes(b"")
    lattice = Lattice([(0, 1, 36)], [1])
    assert lattice.rescore(model) == lattice.rescore(kaldilat.LanguageModel("G.carpa", mapped=True))
    assert lattice.rescore(model) == lattice.rescore(kaldilat.LanguageModel("cat G.carpa |")) != lattice
    with pytest.raises(kaldilat.FormatError, match=r"words\.txt.*ARPA"):
        kaldilat.LanguageModel("words.txt")


def test_a_model_without_gaussians_decodes_matrices_only(demo, tmp_path):
    transitions = (demo.directory / "final.mdl").read_bytes().partition(b"<DIMENSION>")[0]
    (tmp_path / "final.mdl").write_bytes(transitions + b"<Nnet3> \n")
    decoder = kaldilat.Decoder("HCLG.fst", kaldilat.Model(tmp_path / "final.mdl"), beam=4, lattice_beam=0)
    assert decoder.decode(np.zeros((60, 119))).num_frames == 60
    with pytest.raises(ValueError, match="needs a GMM model"):
        decoder.decode_features(np.zeros((60, 39)))


def test_a_partial_decoding_requires_allow_partial():
    graph = kaldilat.Fst.from_text("0 1 1 5\n1 2 1 6\n2")
    with pytest.raises(kaldilat.LatticeError, match="utterance utt: no final state"):
        kaldilat.Decoder(graph, None).decode([[0.0]], key="utt")
    with pytest.warns(kaldilat.KaldilatWarning, match="partial"):
        assert kaldilat.Decoder(graph, None, allow_partial=True).decode([[0.0]]).best_path().words == [5]


def test_slf_new_words_extend_a_copy_of_the_symbol_table():
    symbols = kaldilat.SymbolTable({"<eps>": 0, "c": 7})
    parsed = Lattice.from_slf(make_lattice().to_slf(), symbols=symbols, new_words=True)
    assert (parsed.key, parsed.best_path().text, parsed.best_path().words[-1], len(symbols)) == (
        "utt",
        "b c",
        7,
        2,
    )
    assert pickle.loads(pickle.dumps(parsed)).best_path().text == "b c"
    with pytest.raises(kaldilat.FormatError, match="'a' is not in the symbol table"):
        Lattice.from_slf(make_lattice().to_slf(), symbols=symbols)
    with pytest.raises(kaldilat.FormatError, match="2 lattices"):
        Lattice.from_slf(make_lattice().to_slf() * 2, symbols=WORDS)


def test_summary():
    assert make_lattice().summary() == (True, True, True, False, False, 0, 0)
    cyclic = Lattice([(0, 0, 0), (0, 1, 2), (0, 2, 2)], [1]).summary()
    assert cyclic == (True, False, False, True, False, 1, 1)


def test_reprs():
    assert repr(make_lattice()) == "<Lattice 'utt': 3 states, 3 arcs, 4 frames>"
    assert repr(Lattice()) == "<Lattice: empty>"
    assert repr(Lattice([(0, 0, 1)], [0])) == "<Lattice: 1 states, 1 arcs, no times>"
    assert repr(make_lattice().best_path()) == "<Path 'b c': graph cost 2.75, acoustic cost 0.50>"
    assert "'2 3'" in repr(make_lattice().with_symbols({"a": 1}).best_path())


@pytest.mark.skipif(not shutil.which("dot"), reason="needs Graphviz")
def test_repr_svg_renders_the_lattice(tmp_path):
    assert ">b</text>" in make_lattice()._repr_svg_()
    make_lattice().draw().save(tmp_path / "utt.png")
    assert (tmp_path / "utt.png").read_bytes().startswith(b"\x89PNG")


def test_repr_svg_returns_none_if_rendering_is_impossible(monkeypatch):
    assert Lattice([(0, 0, 1)], [0])._repr_svg_() is None
    assert Lattice([(state, state + 1, 1) for state in range(2000)], [2000])._repr_svg_() is None
    monkeypatch.setenv("PATH", "")
    assert make_lattice()._repr_svg_() is None
    with pytest.raises(kaldilat.KaldilatError, match="needs Graphviz"):
        make_lattice().draw().svg()


def test_text_lattices_may_contain_words(tmp_path):
    (tmp_path / "lat").write_text("utt\n0 1 b 1,2,3\n1\n\n")
    symbols = {"a": 1, "b": 2}
    expected = Lattice([(0, 1, 2, 1, 2, [3])], [1])
    assert dict(kaldilat.read_lattices(tmp_path / "lat", symbols=symbols)) == {"utt": expected}
    assert kaldilat.LatticeTable(tmp_path / "lat", symbols=symbols)["utt"] == expected
