"""A lattice's own acoustic scale and frame shift."""

import pickle

import pytest

import kaldilat

# Word 1 wins at a scale of 1, and word 2 at 0.1.
LATTICE = kaldilat.Lattice([(0, 1, 1, 3, 0, [4]), (0, 1, 2, 0, 10, [6])], [1], symbols={"a": 1, "b": 2})
WITH_DEFAULTS = LATTICE.with_defaults(acoustic_scale=0.1, frame_shift=0.03)


def test_the_default_applies_only_where_no_scale_is_given():
    assert (LATTICE.acoustic_scale, LATTICE.frame_shift, LATTICE.best_path().text) == (1, None, "a")
    assert (
        WITH_DEFAULTS.best_path().text == WITH_DEFAULTS.mbr().text == WITH_DEFAULTS.n_best(1)[0].text == "b"
    )
    assert WITH_DEFAULTS.best_path(acoustic_scale=1).text == "a"
    ((_, ranked),) = kaldilat.rescore_nbest([("utt", WITH_DEFAULTS)], lambda texts: [0] * len(texts))
    assert [path.text for path in ranked] == ["b", "a"]


@pytest.mark.parametrize(
    "derived",
    [
        WITH_DEFAULTS.prune(9),
        WITH_DEFAULTS.with_symbols(None),
        WITH_DEFAULTS.scale(lm_scale=2),
        pickle.loads(pickle.dumps(WITH_DEFAULTS)),
    ],
)
def test_results_inherit_the_defaults(derived):
    assert (derived.acoustic_scale, derived.frame_shift) == (pytest.approx(0.1), 0.03)


@pytest.mark.parametrize(
    "scaled", [WITH_DEFAULTS.scale(acoustic_scale=0.1), WITH_DEFAULTS.combine(WITH_DEFAULTS)]
)
def test_an_applied_acoustic_scale_is_not_applied_again(scaled):
    assert scaled.mbr().confidences == pytest.approx(WITH_DEFAULTS.mbr().confidences)


def test_each_system_is_combined_at_its_own_scale():
    combined = LATTICE.combine(WITH_DEFAULTS, weights=[1, 3]).mbr(words="b")
    confidences = [lattice.mbr(words="b").confidences[0] for lattice in (LATTICE, WITH_DEFAULTS)]
    assert combined.confidences == [pytest.approx(confidences[0] / 4 + confidences[1] * 3 / 4, abs=1e-5)]


def test_exports_use_the_frame_shift():
    assert WITH_DEFAULTS.to_slf() == LATTICE.to_slf(frame_shift=0.03) != LATTICE.to_slf()


def test_conflicting_symbol_tables_are_rejected():
    with pytest.raises(ValueError, match="1 is 'a' in one and 'b' in another"):
        LATTICE.combine(LATTICE.with_symbols({"b": 1, "a": 2}))
    assert LATTICE.is_equivalent(LATTICE.with_symbols({"a": 1, "b": 2, "c": 3}))
    assert not LATTICE.is_equivalent(LATTICE.add_word_penalty(1))
