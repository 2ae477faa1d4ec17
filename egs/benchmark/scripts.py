"""Times Kaldi's unmodified scripts in a recipe directory, with and without kaldilat on PATH."""

import re
import tempfile
from pathlib import Path
from typing import NamedTuple

import click

from egs.benchmark.recipe import copy_recipe
from egs.benchmark.results import Cells, ResultTable, format_cells, get_data_name, save_option
from egs.benchmark.rows.nnet3 import SCRIPT as GMMS_AS_NETWORK
from egs.benchmark.workspace import Usage, Workspace

DIRECTORY = click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path)
DECODE = "data/test exp/tri/graph exp/tri/decode"
RESCORE = "--skip-scoring true data/lang data/lang_big data/test exp/tri/decode exp/tri/{}"
NEW_DECODE = "--nj 2 --skip-scoring true exp/tri/graph data/test exp/tri/{}"
ALIGN = "--nj 2 data/test data/lang exp/tri"
NUM_JOBS = 8
HEADER = "| Script | CPU s, Kaldi | ours | Speed-up | Lines that agree |\n|---|--:|--:|--:|--:|"


class Script(NamedTuple):
    """`result` prints what both sides must agree on. Neither it nor `preparation` is timed.

    A script `needs_recipe` if it reads what only a complete recipe directory has, such as L.fst.
    """

    name: str
    arguments: str
    result: str
    needs_recipe: bool = False
    preparation: str = "true"


def _format_best_path_command(directory: str) -> str:
    return f"lattice-best-path --acoustic-scale=0.08 'ark:gunzip -c exp/tri/{directory}/lat.*.gz|' ark,t:-"


def _make_alignment_script(name: str, arguments: str, directory: str) -> Script:
    """The recipe's test set stands in for a training set."""
    result = f"copy-int-vector 'ark:gunzip -c exp/{directory}/ali.*.gz|' ark,t:-"
    return Script(f"steps/{name}", f"{arguments} exp/{directory}", result, needs_recipe=True)


# A network that computes the GMMs' scores, and features that have their deltas already.
_MAKE_NETWORK = f"""mkdir exp/nnet && cp exp/tri/{{tree,phones.txt}} exp/nnet &&
"$KALDILAT_PYTHON" -P {GMMS_AS_NETWORK} exp/tri/final.mdl exp/nnet/final.mdl &&
echo --norm-means=false >exp/nnet/cmvn_opts && mkdir data/deltas &&
cp data/test/{{text,utt2spk,spk2utt,cmvn.scp}} data/deltas &&
apply-cmvn --utt2spk=ark:data/test/utt2spk scp:data/test/{{cmvn,feats}}.scp ark:- |
add-deltas ark:- ark,scp:deltas.ark,data/deltas/feats.scp"""

SCRIPTS = [
    Script(
        "steps/decode.sh", NEW_DECODE.format("again"), _format_best_path_command("again"), needs_recipe=True
    ),
    Script(
        "steps/decode_fmllr.sh",
        NEW_DECODE.format("fmllr"),
        _format_best_path_command("fmllr"),
        needs_recipe=True,
    ),
    Script("steps/scoring/score_kaldi_wer.sh", DECODE, "grep -h %WER exp/tri/decode/wer_*"),
    Script("steps/lmrescore_const_arpa.sh", RESCORE.format("carpa"), _format_best_path_command("carpa")),
    Script("steps/lmrescore.sh", RESCORE.format("fst"), _format_best_path_command("fst"), needs_recipe=True),
    Script("steps/get_ctm.sh", DECODE, "cat exp/tri/decode/score_*/test.ctm"),
    Script(
        "steps/conf/get_ctm_conf.sh",
        f"--min-lmwt 12 --max-lmwt 15 {DECODE}",
        "cut -d' ' -f1,5 exp/tri/decode/score_1[2-5]/test.ctm",
    ),
    Script(
        "steps/oracle_wer.sh", "data/test data/lang exp/tri/decode", "cut -d' ' -f1 exp/tri/decode/oracle_wer"
    ),
    _make_alignment_script("align_si.sh", ALIGN, "ali"),
    _make_alignment_script("align_fmllr.sh", ALIGN, "ali_fmllr"),
    _make_alignment_script("align_fmllr_lats.sh", f"--generate-ali-from-lats true {ALIGN}", "lats"),
    _make_alignment_script(
        "nnet3/align.sh", "--use-gpu false --nj 2 data/deltas data/lang exp/nnet", "ali_nnet"
    )._replace(preparation=_MAKE_NETWORK),
    # Two runs drift apart once the beam prunes a best path differently, so only the phones are compared.
    _make_alignment_script("train_mono.sh", "--nj 2 data/test data/lang", "mono")._replace(
        result="ali-to-phones exp/mono/final.mdl 'ark:gunzip -c exp/mono/ali.*.gz|' ark,t:-"
    ),
    _make_alignment_script("train_deltas.sh", "200 2000 data/test data/lang exp/ali", "deltas")._replace(
        preparation=f"steps/align_si.sh {ALIGN} exp/ali"
    ),
]

# Converts a directory like egs/demo/data to a recipe.
_CONVERT_TO_RECIPE = f"""
mkdir -p recipe/data/{{test,lang/phones}} recipe/exp/tri/decode && cp text recipe/data/test &&
awk '{{ print $1, $1 }}' text | tee recipe/data/test/utt2spk >recipe/data/test/spk2utt &&
awk '{{ print $1, "none" }}' text >recipe/data/test/feats.scp &&
cp words.txt phones.txt G.fst recipe/data/lang && cp word_boundary.int recipe/data/lang/phones &&
awk 'tolower($1) == "<unk>" {{ print $2 }}' words.txt >recipe/data/lang/oov.int &&
cp -R recipe/data/lang recipe/data/lang_big && cp -R recipe/data/lang recipe/exp/tri/graph &&
cp G_big.fst recipe/data/lang_big/G.fst && cp G_big.carpa recipe/data/lang_big/G.carpa &&
cp final.mdl recipe/exp/tri && echo {NUM_JOBS} >recipe/exp/tri/decode/num_jobs &&
for job in $(seq {NUM_JOBS}); do
  lattice-copy --include="split -n l/$job/{NUM_JOBS} utterances|" ark:lat.ark \\
    "ark:|gzip -c >recipe/exp/tri/decode/lat.$job.gz" || exit
done
"""


@click.command()
@click.option("--kaldi-bin", envvar="KALDI_BIN", type=DIRECTORY, required=True, help="Default: $KALDI_BIN.")
@click.option("--kaldi-root", envvar="KALDI_ROOT", type=DIRECTORY, required=True, help="Holds egs/wsj/s5.")
@click.option("--only", default="", help="Run the scripts whose names match this regular expression.")
@click.option("--repeats", default=1, show_default=True, help="Runs per side; the fastest counts.")
@save_option
@click.argument("data", type=DIRECTORY)
def main(kaldi_bin: Path, kaldi_root: Path, only: str, repeats: int, save: bool, data: Path) -> None:
    """Print a Markdown table for DATA: a recipe directory with `exp/tri`, or one like egs/demo/data.

    The time is that of every process that a script starts, Perl's and the shell's included.
    """
    is_recipe = (data / "exp").is_dir()
    scripts = [
        script
        for script in SCRIPTS
        if re.search(only, script.name) and (is_recipe or not script.needs_recipe)
    ]
    if not scripts:
        raise click.UsageError(f"--only={only} matches no script that can run on {data}")
    with tempfile.TemporaryDirectory() as scratch:
        source = data if is_recipe else _convert_to_recipe(Workspace(data, Path(scratch, "flat"), kaldi_bin))
        sides = []
        for use_kaldilat in (False, True):
            directory = Path(scratch, "ours" if use_kaldilat else "kaldi")
            copy_recipe(source, directory, kaldi_root, kaldi_bin, use_kaldilat=use_kaldilat)
            sides.append(Workspace(directory, directory, kaldi_bin))
        table = ResultTable(f"scripts {get_data_name(data)}", HEADER, _compute_total)
        rows = []
        for script in scripts:
            usages, outputs = zip(*(_measure_script(script, side, repeats) for side in sides), strict=True)
            expected, actual = map(set, outputs)
            seconds = [usage.cpu_seconds for usage in usages]
            rows.append(_format_row(f"`{script.name}`", seconds, f"{len(actual & expected)}/{len(expected)}"))
            table.add_row(rows[-1])
        print(format_cells(_compute_total(rows)))
        if save:
            table.save(is_partial=bool(only))


def _convert_to_recipe(workspace: Workspace) -> Path:
    workspace.prepare_inputs(_CONVERT_TO_RECIPE)
    workspace.run(f"cut -d' ' -f1 text >utterances && {_CONVERT_TO_RECIPE}", "recipe", use_kaldilat=False)
    return workspace.directory / "recipe"


def _measure_script(script: Script, side: Workspace, repeats: int) -> tuple[Usage, list[bytes]]:
    """Only the recipe's path.sh decides whose commands run. The result is always read with Kaldi's."""
    command = f". ./path.sh && {script.name} {script.arguments}"
    side.run(f". ./path.sh && {script.preparation}", "preparation", use_kaldilat=False)
    usage = min(side.run(command, "script", use_kaldilat=False) for _ in range(repeats))
    side.run(f"{script.result} >{{out}}", "result", use_kaldilat=False)
    return usage, (side.directory / "result").read_bytes().splitlines()


def _format_row(name: str, seconds: list[float], agreement: str) -> Cells:
    kaldi, kaldilat = seconds
    return [name, f"{kaldi:.2f}", f"{kaldilat:.2f}", f"{kaldi / kaldilat:.2f}x", agreement]


def _compute_total(rows: list[Cells]) -> Cells:
    return _format_row("All", [sum(float(cells[column]) for cells in rows) for column in (1, 2)], "")


if __name__ == "__main__":
    main()
