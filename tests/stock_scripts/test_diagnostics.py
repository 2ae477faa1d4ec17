import pytest

DECODE = "exp/tri/decode"


@pytest.mark.parametrize("options", ["", "--beam 2 --wildcard-symbols 13:62"])
def test_oracle_wer(recipe, options):
    command = f"steps/oracle_wer.sh {options} data/test data/lang {DECODE}"
    our_shell = recipe.assert_same_files(
        f"{command} && cat $(find {DECODE} -name depth -o -name oracle_wer | sort) >out", "out"
    )
    assert "substitutions ]" in our_shell.read("out")
    assert "kaldilat" in our_shell(f"cat $(find {DECODE} -name lattice_oracle.1.log)").out


def test_analyze_lats(recipe):
    logs = f"{DECODE}/log/analyze_{{alignments,lattice_depth_stats}}.log"
    command = f"steps/diagnostic/analyze_lats.sh data/lang {DECODE} && grep -hv '^#' {logs} >out"
    our_shell = recipe.assert_same_files(command, "out")
    assert "Overall, lattice depth (10,50,90-percentile)" in our_shell.read("out")
    assert "lattice-depth-per-frame[kaldilat" in our_shell.read(f"{DECODE}/log/lattice_best_path.1.log")
