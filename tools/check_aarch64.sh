#!/usr/bin/env bash
# Runs the main job and the kernels' tests on an emulated 64-bit Arm. It shows nothing of speed.
# Needs Debian 12, its qemu-user-static, and uv. Usage: check_aarch64.sh FOLDER [PYTEST ARGUMENTS]
set -euo pipefail
work=$(realpath -m "$1") root=$(realpath -m "$1/root")
shift
cd "$(dirname "$0")/.."

if [ ! -d "$root" ]; then # Debian's Python is only unpacked, with package lists of its own, so the system is untouched.
  mkdir -p "$work"/apt/{lists,archives}/partial
  touch "$work/apt/status"
  apt=(apt-get -qq -o APT::Architecture=arm64 -o APT::Architectures=arm64 -o "Dir::State=$work/apt")
  apt+=(-o "Dir::State::Status=$work/apt/status" -o "Dir::Cache=$work/apt")
  "${apt[@]}" update
  "${apt[@]}" install --download-only --no-install-recommends python3.11 libstdc++6
  for package in "$work"/apt/archives/*.deb; do dpkg-deb --extract "$package" "$root"; done
fi
uv pip install --quiet --target "$work/site" --python-version 3.11 --python-platform aarch64-manylinux_2_36 \
  --only-binary :all: -r pyproject.toml --extra video -r tools/quick/requirements.txt

# With -0, this script becomes sys.executable, so child processes are emulated too.
cat >"$work/python" <<END
#!/bin/sh
export PYTHONHOME="$root/usr" PYTHONPATH="$PWD:$work/site"
exec qemu-aarch64-static -cpu neoverse-n1 -L "$root" -0 "\$0" "$root/usr/bin/python3.11" "\$@"
END
chmod +x "$work/python"
NUMBA_CACHE_DIR=$work/kernels tools/quick/run.sh "$work/python" @tools/quick/kernels.txt "$@"
