#!/usr/bin/env bash
# Fuzzes a copy of the package built with GCC's address and undefined-behaviour sanitizers.
# Arguments go to `python -m tests.fuzz`; try --help. After a failure, build/sanitized/last-case names the case,
# and last-case.stderr holds the report if the target was a command.
set -euo pipefail
root=$(cd "$(dirname "$0")/../.." && pwd)
"$root/egs/install.sh" test
mkdir -p "$root/build/sanitized"
tar -C "$root" -c --exclude='*.so' --exclude=__pycache__ kaldilat tests egs setup.py pyproject.toml README.md |
  tar -C "$root/build/sanitized" -x
cd "$root/build/sanitized"
# The commands that prepare the inputs run in a shell, without the sanitizer, so they are the ordinary ones.
rm -rf bin
ln -s "$root/bin" bin

flags="-fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all -D_GLIBCXX_ASSERTIONS -ffp-contract=off"
CFLAGS=$flags CXXFLAGS=$flags LDFLAGS=$flags "$root/.venv/bin/python" setup.py --quiet build_ext --inplace

# Python's own allocator would hide overruns.
export PYTHONMALLOC=malloc OPENBLAS_NUM_THREADS=1 UBSAN_OPTIONS=print_stacktrace=1
export ASAN_OPTIONS=detect_leaks=0:max_allocation_size_mb=1024:hard_rss_limit_mb=2048
LD_PRELOAD="$(g++ -print-file-name=libasan.so) $(g++ -print-file-name=libstdc++.so)" \
  exec "$root/.venv/bin/python" -m tests.fuzz "$@"
