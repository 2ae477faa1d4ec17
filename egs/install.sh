#!/usr/bin/env bash
# Makes .venv in the checkout and compiles what has changed, after which bin/ works.
# Usage: egs/install.sh [EXTRA]     EXTRA is "test" for the linters and pytest, or "neural".
set -euo pipefail
cd "$(dirname "$0")/.."
extra=${1:-}
mkdir -p build

# Shows a step's output only if it fails. A performance hint means that a kernel retakes the GIL.
run_step() {
  if ! "$@" >build/install.log 2>&1 || grep -q 'performance hint' build/install.log; then
    cat build/install.log >&2
    exit 1
  fi
}

[ -x .venv/bin/python ] || run_step "${PYTHON:-python3}" -m venv .venv
.venv/bin/python - "$extra" >build/requirements.txt <<'PYTHON'
import os, pathlib, sys, sysconfig, tomllib

pathlib.Path(sysconfig.get_path("purelib"), "kaldilat.pth").write_text(os.getcwd() + "\n")
settings = tomllib.loads(pathlib.Path("pyproject.toml").read_text("utf-8"))
extra = settings["project"]["optional-dependencies"].get(sys.argv[1], [])
print(*settings["build-system"]["requires"], *settings["project"]["dependencies"], *extra, sep="\n")
PYTHON
if ! cmp -s build/requirements.txt ".venv/installed-$extra"; then
  echo "Setting up $PWD/.venv and compiling; this takes two or three minutes." >&2
  run_step .venv/bin/python -m pip install --no-compile --requirement build/requirements.txt
  cp build/requirements.txt ".venv/installed-$extra"
fi
run_step .venv/bin/python setup.py --quiet build_ext --inplace
.venv/bin/python -m compileall -q kaldilat
