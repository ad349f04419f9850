#!/bin/sh
# Runs the CUDA kernels' text on the host under the address and undefined-behaviour sanitizers. It needs no GPU.
set -eu
cd "$(dirname "$0")/.."
# Python allocates too often for a stack trace of each allocation to be worth keeping.
export AUGCFG_CUDA_ON_HOST=1 AUGCFG_SANITIZE=1 ASAN_OPTIONS=detect_leaks=0:malloc_context_size=0:quarantine_size_mb=32

python -m tests.backends.cuda.host_gpu

# The sanitizer's runtime has to be loaded before Python allocates, and to find C++'s when it is.
LD_PRELOAD="$(g++ -print-file-name=libasan.so) $(g++ -print-file-name=libstdc++.so)" \
    python -m pytest -q --capture=sys -m "not nvrtc and not gpu" -k "cupy or not test_contract" \
    tests/backends/cuda tests/ops/test_contract.py "$@"
