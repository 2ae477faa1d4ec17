"""Recipe directories in which Kaldi's unmodified scripts run, with our commands or with Kaldi's alone."""

import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

from egs.benchmark.workspace import OUR_BIN

# Stock scripts use a flag that OpenFst 1.8 renamed.
_FSTPROJECT = """#!/usr/bin/env bash
arguments=("${@/--project_output=true/--project_type=output}")
exec %s/fstproject "${arguments[@]/--project_output/--project_type=output}"
"""


def copy_recipe(
    source: Path, directory: Path, kaldi_root: Path, kaldi_bin: Path, *, use_kaldilat: bool
) -> None:
    """Copies `data` and `exp`, and adds a recipe's scripts and path.sh."""
    shutil.copytree(source, directory)
    subprocess.run(["chmod", "-R", "u+w", directory], check=True)
    for name in ("steps", "utils"):
        (directory / name).symlink_to(kaldi_root.resolve() / "egs/wsj/s5" / name)
    for name in ("local", "compat"):
        (directory / name).mkdir(exist_ok=True)
    (directory / "local/score.sh").symlink_to("../steps/scoring/score_kaldi_wer.sh")
    (directory / "compat/fstproject").write_text(_FSTPROJECT % shlex.quote(str(kaldi_bin)))
    (directory / "compat/fstproject").chmod(0o755)
    with open(directory / "path.sh", "w") as path:
        path.write(f"export LC_ALL=C PATH=$PWD/compat:$PWD/utils:{shlex.quote(str(kaldi_bin))}:$PATH\n")
        path.flush()
        if use_kaldilat:
            environment = {**os.environ, "KALDILAT_PYTHON": sys.executable}
            subprocess.run([OUR_BIN / "kaldilat", "env"], stdout=path, env=environment, check=True)
