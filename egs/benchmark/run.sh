#!/usr/bin/env bash
# Times kaldilat beside Kaldi, whose programs must be in $KALDI_BIN. Run with --help for the options.
set -euo pipefail
root=$(cd "$(dirname "$0")/../.." && pwd)
"$root/egs/install.sh"
PYTHONPATH=$root exec "$root/.venv/bin/python" -P -m egs.benchmark "$@"
