#!/usr/bin/env bash
# Builds the sdist and the wheel from the last commit, installs them and the git URL outside the checkout,
# and runs the demo from each install. Usage: tests/packages.sh [PYTHON]
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
python=${1:-python3}
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
git clone -q "$root" source

# Runs the demo as a cluster job would: no activated environment and no home.
try() {
  "$1" --version
  rm -rf demo
  env -i PATH=/usr/bin:/bin HOME=/nonexistent bash -c \
    'eval "$("$0" env)" && source/egs/demo/run.sh demo' "$1" >demo.out
  grep -m 1 '^%WER' demo.out
  grep '^after: .*%WER' demo.out
}

"$python" -m venv tools
tools/bin/pip -q install build pipx uv
tools/bin/python -m build --outdir dist source >build.log 2>&1 || { cat build.log; exit 1; }
ls dist

for package in dist/*.whl dist/*.tar.gz "git+file://$work/source"; do
  echo "== $package"
  "$python" -m venv --clear install
  # The wheel must not need a compiler.
  if [[ $package == *.whl ]]; then no_compiler=(CC=false CXX=false); else no_compiler=(); fi
  env "${no_compiler[@]}" install/bin/pip -q install --no-cache-dir "$package"
  try "$work/install/bin/kaldilat"
done

echo "== pipx"
PIPX_HOME=$work/pipx PIPX_BIN_DIR=$work/pipx-bin PIPX_MAN_DIR=$work/man tools/bin/pipx install -q dist/*.whl
try "$work/pipx-bin/kaldilat"
echo "== uv tool"
UV_TOOL_DIR=$work/uv UV_TOOL_BIN_DIR=$work/uv-bin \
  tools/bin/uv -q tool install --compile-bytecode --python "$work/tools/bin/python" dist/*.whl
try "$work/uv-bin/kaldilat"
