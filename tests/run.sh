#!/usr/bin/env bash
# Sets up, lints, type-checks and tests. Arguments go to pytest. See docs/testing.md for the live comparisons.
set -euo pipefail
cd "$(dirname "$0")/.."
egs/install.sh test
.venv/bin/ruff check --quiet
.venv/bin/ruff format --check --quiet
.venv/bin/python tests/stubs/derive.py
.venv/bin/mypy
.venv/bin/python -m pytest -q "$@"
