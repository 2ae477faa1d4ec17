"""Times nnet3 decoding with a published model, and networks of every family by themselves, beside Kaldi."""

import itertools
import re
import shlex
import tempfile
from pathlib import Path

import click

import kaldilat
from egs.benchmark.compare import compare_matrices, make_lattice_comparison
from egs.benchmark.measure import HEADER, format_result, measure_row
from egs.benchmark.results import ResultTable, get_data_name, save_option
from egs.benchmark.row import Row
from egs.benchmark.rows.decoding import compute_best_path, make_best_cost_comparison
from egs.benchmark.training import TRAIN_NETWORK, write_training_files
from egs.benchmark.workspace import Workspace

DIRECTORY = click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path)
BENCHMARK_DIR = Path(__file__).parent
NUM_PDFS = 6000
NUM_TRAINING_UTTERANCES = 2

FEATURES, IVECTORS = "scp:data/test/feats.scp", "exp/ivectors/ivectors.ark"
CHAIN = f"--frame-subsampling-factor=3 --online-ivectors=ark:{IVECTORS} --online-ivector-period=10"
WIDE = "--beam=15 --max-active=7000 --lattice-beam=8"
NARROW = "--beam=10 --max-active=3000 --lattice-beam=2"
LOOPED = "nnet3-latgen-faster-looped"
LOOPED_FAMILIES = ("gru", "lstm", "tdnnf")
LOOP_GRAPH = "0 0 1 1\n0 0 3 2\n0 0 5 3\n0 0 7 4\n0\n"
# Recipes decode recurrent networks in long chunks with extra context.
RECURRENT = "--frames-per-chunk=140 --extra-left-context=50 --extra-left-context-initial=0"
CHUNKING = {
    "lstm": RECURRENT,
    "gru": RECURRENT,
    "blstm": f"{RECURRENT} --extra-right-context=50 --extra-right-context-final=0",
}


def format_decode_command(beams: str, program: str = "nnet3-latgen-faster") -> str:
    files = f"vosk/final.mdl HCLG.fst {FEATURES} ark:{{out}}"
    return f"{program} {CHAIN} {beams} --acoustic-scale=1 --allow-partial=true {files}"


def make_online_row() -> Row:
    """Has the options of steps/online/nnet3/decode.sh. The dither differs, and so do some words."""
    extractor_config = (
        "--ivector-extractor=final.ie --diag-ubm=final.dubm --lda-matrix=final.mat "
        "--splice-config=splice.conf --global-cmvn-stats=global_cmvn.stats --cmvn-config=online_cmvn.conf"
    ).replace("=", "=vosk/ivector/")
    return Row(
        f"printf '%s\\n' {extractor_config} --max-count=100 >ivector.conf && online2-wav-nnet3-latgen-faster "
        "--mfcc-config=vosk/mfcc.conf --ivector-extraction-config=ivector.conf --frames-per-chunk=20 "
        "--frame-subsampling-factor=3 --acoustic-scale=1 --beam=15 --max-active=7000 --lattice-beam=6 "
        "vosk/final.mdl HCLG.fst ark:data/test/spk2utt scp:data/test/wav.scp ark:{out}",
        make_lattice_comparison(
            lambda actual, expected: compute_best_path(actual, 1)[1] == compute_best_path(expected, 1)[1]
        ),
        target=6,
        variant="beams 15, 7000, 6",
        min_agreement=0.7,
        label="online2-wav-nnet3-latgen-faster",
    )


def make_network_row(family: str) -> Row:
    """Both sides compute every utterance and write only the first, to exclude disk time."""
    options = f"{CHAIN} {CHUNKING.get(family, '')} {family}.mdl {FEATURES}"
    first = "key=$(head -n 1 data/test/feats.scp | cut -d' ' -f1); echo $key {out}.mat >first.scp"
    return Row(
        f'"$KALDILAT_PYTHON" -P {shlex.quote(str(BENCHMARK_DIR / "log_likelihoods.py"))} {options} {{out}}',
        compare_matrices,
        target=1.5 if family == "tdnnf" else 1,
        variant=family,
        kaldi_command=f"{first}; nnet3-compute --use-gpu=no --use-priors=true {options} scp,p:first.scp && "
        "copy-matrix scp:first.scp ark:{out}",
        label="Model.log_likelihoods",
    )


def make_looped_row(family: str) -> Row:
    """The graph has one state with four arcs, so nearly all the time is the network's."""
    files = f"{family}.mdl loop.fst {FEATURES} ark:{{out}}"
    return Row(
        f"{LOOPED} {CHAIN} --acoustic-scale=1 --lattice-beam=0.1 {files}",
        make_best_cost_comparison(1),
        variant=family,
    )


def train_network(family: str, workspace: Workspace, kaldi_root: Path) -> None:
    directory = workspace.directory
    if (directory / f"{family}.mdl").exists():
        return
    features = itertools.islice(
        kaldilat.read_matrices(f"scp:{directory}/data/test/feats.scp"), NUM_TRAINING_UTTERANCES
    )
    write_training_files(directory, dict(features), NUM_PDFS)
    arguments = shlex.join(
        map(str, [TRAIN_NETWORK, kaldi_root, BENCHMARK_DIR / "networks" / f"{family}.xconfig"])
    )
    workspace.run(
        f"ln -sf {IVECTORS} ivectors.ark && {arguments} {{out}}", f"{family}.mdl", use_kaldilat=False
    )


def describe_threads(workspace: Workspace) -> str:
    serial, parallel = (
        workspace.run(
            format_decode_command(f"{WIDE} --num-threads={count}", "nnet3-latgen-faster-parallel"),
            "ours.out",
            True,
        )
        for count in (1, 2)
    )
    return (
        f"Two threads take {parallel.wall_seconds:.2f} s against {serial.wall_seconds:.2f} s, a speed-up of "
        f"{serial.wall_seconds / parallel.wall_seconds:.2f}, "
        f"in {parallel.peak_megabytes:.0f} MB against {serial.peak_megabytes:.0f}."
    )


@click.command()
@click.option("--kaldi-bin", envvar="KALDI_BIN", type=DIRECTORY, required=True, help="Default: $KALDI_BIN.")
@click.option("--kaldi-root", envvar="KALDI_ROOT", type=DIRECTORY, required=True, help="Holds egs/wsj/s5.")
@click.option("--only", default="", help="Run the rows whose names match this regular expression.")
@click.option("--keep", type=click.Path(path_type=Path), help="Keep the trained networks in this directory.")
@save_option
@click.argument("data", type=DIRECTORY)
def main(kaldi_bin: Path, kaldi_root: Path, only: str, keep: Path | None, save: bool, data: Path) -> None:
    """Print a Markdown table for DATA, the breton set. The exit status is 1 if any outputs disagree."""
    rows = [
        Row(
            format_decode_command(WIDE),
            make_best_cost_comparison(1),
            target=8,
            variant="beams 15, 7000, 8",
            min_agreement=0.9,
        ),
        Row(
            format_decode_command(NARROW),
            make_best_cost_comparison(1),
            target=1.7,
            variant="beams 10, 3000, 2",
            min_agreement=0.9,
        ),
        Row(
            format_decode_command(f"{WIDE} --frames-per-chunk=50", LOOPED),
            make_best_cost_comparison(1),
            variant="beams 15, 7000, 8",
            min_agreement=0.9,
        ),
        make_online_row(),
        *(make_looped_row(family) for family in LOOPED_FAMILIES),
        *(make_network_row(path.stem) for path in sorted((BENCHMARK_DIR / "networks").glob("*.xconfig"))),
    ]
    all_agree = True
    with tempfile.TemporaryDirectory() as scratch:
        workspace = Workspace(data, keep or Path(scratch), kaldi_bin)
        if not (graph := workspace.directory / "HCLG.fst").exists():
            graph.symlink_to(data / "vosk/HCLG.fst")
        kaldilat.Fst.from_text(LOOP_GRAPH).save(workspace.directory / "loop.fst")
        table = ResultTable(f"nnet3 {get_data_name(data)}", HEADER)
        for row in filter(lambda row: re.search(only, row.name), rows):
            is_trained = (BENCHMARK_DIR / "networks" / f"{row.variant}.xconfig").exists()
            if is_trained:
                train_network(row.variant, workspace, kaldi_root)
            result = measure_row(row, workspace)
            all_agree &= result.agrees
            table.add_row(
                format_result(result), "looped" if row.program == LOOPED else "networks" if is_trained else ""
            )
        if save:
            table.save(is_partial=bool(only))
        if re.search(only, "two threads"):
            print(f"\n{describe_threads(workspace)}")
    raise SystemExit(not all_agree)


if __name__ == "__main__":
    main()
