#!/usr/bin/env bash
# Runs the main job, and then some tests, on another interpreter. Usage: run.sh PYTHON PYTEST-ARGUMENTS
set -euo pipefail
cd "$(dirname "$0")/../.."
python=$1 job=$(mktemp -d)
shift
trap 'rm -rf "$job"' EXIT
(
  cd "$job"
  mkdir photos
  "$python" -m augcfg doctor
  "$python" -m augcfg preview imagenet_train -o photos/sheet.jpg
  "$python" -m augcfg run imagenet_train photos -o out
  test -s out/sheet.npy
)
"$python" -m pytest --quiet -p no:cacheprovider -m "not gpu" -k "not cupy" "$@"
