import numpy as np
import pytest

from egs.benchmark.compare import compare_lattices, compare_paths
from kaldilat.formats.matrix import MATRIX
from tests.support.lattices import format_archive, read_archive

DEMO_MODEL = "$DEMO/final.mdl $DEMO/HCLG.fst"
SUBSET_FEATURES = "subset-feats --n=3 ark:$DEMO/feats.ark ark:feats.ark"
DECODE_RAW = (
    f"{SUBSET_FEATURES} && "
    f"gmm-latgen-faster --lattice-beam=4 --determinize-lattice=0 {DEMO_MODEL} ark:feats.ark"
)
DECODE = f"gmm-latgen-faster --beam=10 --lattice-beam=4 %s {DEMO_MODEL} ark:$DEMO/feats.ark"


@pytest.mark.parametrize(
    ("program", "options"),
    [
        ("gmm-latgen-simple", ""),
        ("gmm-latgen-faster", ""),
        ("gmm-latgen-faster", "--determinize-lattice=false"),
        ("gmm-latgen-faster", "--phone-determinize=false"),
        ("gmm-latgen-faster", "--word-determinize=false"),
        ("gmm-latgen-faster", "--minimize"),
    ],
)
def test_with_a_wide_beam_the_lattices_match_kaldi(program, options, sh, kaldi, tmp_path):
    kaldi(SUBSET_FEATURES)
    command = f"{program} --beam=60 --lattice-beam=3 {options} {DEMO_MODEL} ark:feats.ark"
    assert (
        sh(f"{command} ark:actual ark,t:- ark,t:-").out
        == kaldi(f"{command} ark:expected ark,t:- ark,t:-").out
    )
    agreement = compare_lattices(tmp_path / "actual", tmp_path / "expected")
    assert agreement.same == agreement.total == 3


@pytest.mark.parametrize("options", ["--write-compact=false", "--minimize", "--max-mem=-1 --delta=0.01"])
@pytest.mark.parametrize("program", ["lattice-determinize-pruned", "lattice-determinize-phone-pruned"])
def test_determinizer_options_match_kaldi(program, options, sh, kaldi, tmp_path):
    kaldi(f"{DECODE_RAW} ark:raw")
    model = "$DEMO/final.mdl" if "phone" in program else ""
    command = f"{program} --acoustic-scale=0.1 --beam=3 {options} {model} ark:raw"
    sh(f"{command} ark:actual")
    kaldi(f"{command} ark:expected")
    assert compare_paths(tmp_path / "actual", tmp_path / "expected").same == 3


def test_a_table_of_graphs_pairs_with_the_features(sh, kaldi):
    kaldi(f"{DECODE_RAW} ark,t:raw")
    kaldi(r"sed -E 's/,[^\t]*$//' raw >graphs.txt")
    command = (
        "gmm-latgen-faster $DEMO/final.mdl ark:graphs.txt ark:$DEMO/feats.ark ark:/dev/null ark,t:- ark,t:-"
    )
    assert sh(command).out == kaldi(command).out != ""


def test_threads_change_nothing(sh):
    assert sh(DECODE % "" + " ark:-").stdout == sh(DECODE % "--num-threads=3" + " ark:-").stdout


def test_a_memory_limit_narrows_the_beam_warns_and_keeps_the_best_path(sh):
    result = sh(DECODE % "--max-mem=1 --allow-partial" + " ark:l ark,t:-")
    assert any("--max-mem" in warning for warning in result.get_messages("WARNING"))
    assert sh("lattice-best-path --acoustic-scale=0.1 ark:l ark,t:-").out == result.out


def test_partial_results_need_the_option(sh):
    sh.write("graphs.txt", format_archive(utt="0 1 1 5; 1 2 1 0; 2"))
    sh.write("scores.txt", "utt [ -1 ]\n")
    command = "latgen-ctc %s ark:graphs.txt ark:scores.txt ark:-"
    assert "--allow-partial" in sh(command % "", status=1).get_messages("WARNING")[0]
    assert read_archive(sh(command % "--allow-partial").stdout)["utt"].num_arcs == 1


@pytest.mark.parametrize(
    ("program", "matrix", "cause"),
    [
        ("gmm-latgen-faster", np.zeros((5, 13)), "13 dimensions, but the model has 39"),
        ("gmm-latgen-simple", np.full((5, 39), np.nan), "frame 0, column 0 is nan"),
        ("latgen-faster-mapped", np.zeros((5, 39)), "39 columns, but the model has"),
        ("latgen-simple", np.zeros((5, 9999)), "9999 columns, but the model has"),
    ],
)
def test_invalid_matrices(program, matrix, cause, sh):
    message = sh.get_error(f"{program} {DEMO_MODEL} ark:- ark:-", b"utt " + MATRIX.encode(matrix, True))
    assert "utterance utt" in message
    assert cause in message


def test_rescoring_ignores_columns_past_the_pdfs_and_needs_all_of_those(sh):
    model = DEMO_MODEL.split()[0]
    sh.write("lattice.txt", format_archive(utt="0 1 5 0,0,1; 1"))
    command = f"lattice-rescore-mapped {model} ark:lattice.txt ark:- ark,t:-"
    assert "0,2,1" in sh(command, b"utt " + MATRIX.encode(np.full((1, 9999), -2), True)).out
    assert "3 columns, but the model has" in sh.get_error(command, "utt [ 1 2 3 ]\n")


def test_an_empty_utterance_is_skipped(sh):
    assert (
        "no frames"
        in sh(f"gmm-latgen-faster {DEMO_MODEL} ark:- ark:-", "utt [ ]\n", status=1).get_messages("WARNING")[0]
    )


def test_a_graph_from_another_model(sh):
    sh.write("graphs.txt", format_archive(utt="0 0 999999 0; 0"))
    assert "another model" in sh.get_error(
        "gmm-latgen-faster $DEMO/final.mdl ark:graphs.txt ark:- ark:-", "utt [" + " 0" * 39 + " ]"
    )


def test_rescoring_skips_a_lattice_of_another_length(sh):
    sh.write("short.txt", "utt [" + " 0" * 39 + " ]")
    result = sh(
        "gmm-rescore-lattice $DEMO/final.mdl ark:- ark:short.txt ark:-",
        format_archive(utt="0 1 1 0,0,1_2; 1"),
        status=1,
    )
    assert "2 frames, but its scores have 1" in result.get_messages("WARNING")[0]


def test_aligning_a_state_level_lattice_stops_before_memory_runs_out(sh):
    sh(DECODE % "--determinize-lattice=false --beam=16 --lattice-beam=12" + " ark:raw")
    align = "lattice-align-words $DEMO/word_boundary.int $DEMO/final.mdl ark:raw ark:/dev/null"
    assert "lattice-determinize-pruned first" in sh.get_error(f"ulimit -v 4000000; {align}")


@pytest.mark.parametrize("binary", [True, False])
def test_decoding_precomputed_scores_does_not_load_numpy(binary, sh):
    sh.write("scores.ark", b"utt " + MATRIX.encode(np.zeros((9, 119)), binary))
    command = f"latgen-faster-mapped --allow-partial --beam=2 {DEMO_MODEL} ark:scores.ark ark:1.lats"
    imports = sh(f"$KALDILAT_PYTHON -X importtime -m kaldilat {command}").err
    assert "kaldilat.decoder" in imports
    assert "numpy" not in imports
