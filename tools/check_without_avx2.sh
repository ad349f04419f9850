#!/usr/bin/env bash
# Runs the kernels' tests as they are compiled for an x86-64 processor without AVX2.
set -euo pipefail
cd "$(dirname "$0")/.."
[ "$(uname -m)" = x86_64 ] || { echo "Skipping the kernels without AVX2: this is not x86-64." >&2 && exit 0; }
NUMBA_CPU_NAME=x86-64-v2 python -m pytest --quiet -m "not gpu" -k "not cupy" @tools/quick/kernels.txt "$@"
