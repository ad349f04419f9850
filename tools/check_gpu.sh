#!/bin/sh
# Everything that needs a real GPU: the tests, compute-sanitizer and the benchmarks.
#
#     pip install -e '.[cuda13,test]' torch torchvision 'nvidia-nvimgcodec-cu13[nvjpeg,nvjpeg2k]'
#     tools/check_gpu.sh [PHOTOS]
set -eu
photos=${1:+$(realpath "$1")}
cd "$(dirname "$0")/.."
export AUGCFG_REQUIRE_GPU=1

failed=
python -m pytest -q -m gpu || failed="$failed tests"

# Without pools each array is an allocation of its own, so a read past its end is seen.
for tool in memcheck racecheck synccheck; do
    AUGCFG_NO_POOL=1 compute-sanitizer --tool "$tool" --error-exitcode 1 --kernel-name kns=augcfg_ \
        python -m pytest -q -m gpu tests/backends/cuda/test_kernels.py || failed="$failed $tool"
done

python -m benchmarks.gpu host || failed="$failed host-benchmark"
python -m benchmarks.gpu device ${photos:+"$photos"} || failed="$failed device-benchmark"

if [ -n "$failed" ]; then
    echo "failed:$failed" >&2
    exit 1
fi
