#!/usr/bin/env bash
# Runs the main job and the quick tests on the lowest versions that pyproject.toml allows, under Python 3.11, or on the
# newest, under conda-forge's newest Python. Needs uv, and micromamba for the newest. Usage: check_versions.sh lowest|newest
set -euo pipefail
cd "$(dirname "$0")/.."
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
export NUMBA_CACHE_DIR=$work/kernels UV_PYTHON_DOWNLOADS=never

skip() {
  echo "Skipping the $which versions: $1." >&2
  exit 0
}

which=${1:?say lowest or newest}
shift
case $which in
  lowest)
    python=$(uv python find --system 3.11) || skip "there is no Python 3.11"
    options=(--resolution lowest-direct --extra heic --extra hydra)
    ;;
  newest)
    micromamba create --quiet --yes --prefix "$work/conda" --override-channels -c conda-forge python ||
      skip "micromamba could not provide another Python"
    python=$work/conda/bin/python options=(--resolution highest)
    ;;
  *) echo "say lowest or newest, not $which" >&2 && exit 2 ;;
esac

uv venv --quiet --python "$python" "$work/venv"
export VIRTUAL_ENV=$work/venv
uv pip install --quiet "${options[@]}" -r pyproject.toml --extra video
uv pip freeze --quiet >"$work/versions.txt"
paste -s -d ' ' "$work/versions.txt"
uv pip install --quiet --constraints "$work/versions.txt" -r tools/quick/requirements.txt
export PYTHONPATH=$PWD AUGCFG_REQUIRE_PEERS=
# The kernels for float64 are the same text again, and would double the compiling.
tools/quick/run.sh "$work/venv/bin/python" @tools/quick/{kernels,libraries}.txt -k "not cupy and not float64" "$@"
