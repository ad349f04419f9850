#!/usr/bin/env bash
# Runs the main job and the quick tests on Windows' Python and wheels, under Wine. It shows nothing of speed.
# Needs Debian's wine, wine64 and binutils, micromamba and uv. Usage: check_wine.sh FOLDER [PYTEST ARGUMENTS]
set -euo pipefail
work=$(realpath -m "$1")
shift
cd "$(dirname "$0")/.."

if [ ! -d "$work/windows" ]; then # From 3.12, Python itself calls a function that Wine 8 lacks.
  micromamba create --quiet --yes --prefix "$work/windows" --platform win-64 --override-channels -c conda-forge python=3.11
fi
uv pip install --quiet --target "$work/windows/Lib/site-packages" --python-version 3.11 --python-platform windows \
  --only-binary :all: -r pyproject.toml --extra video -r tools/quick/requirements.txt

# Pydantic's core needs one function from a DLL that Wine 8 lacks. This one forwards it to its older equivalent.
printf 'LIBRARY bcryptprimitives.dll\nEXPORTS\nProcessPrng = advapi32.SystemFunction036\n' >"$work/forward.def"
ld -m i386pep --dll --entry 0 -o "$work/windows/bcryptprimitives.dll" "$work/forward.def"

# Microsoft's own C runtime comes with that Python, and has functions that NumPy needs and Wine's lacks.
cat >"$work/python" <<END
#!/bin/sh
export WINEPREFIX="$work/prefix" WINEDEBUG=-all WINEDLLOVERRIDES="ucrtbase=n,b;mscoree,mshtml=" PYTHONPATH="Z:$PWD"
exec wine "$work/windows/python.exe" "\$@"
END
chmod +x "$work/python"
export NUMBA_CACHE_DIR=Z:$work/kernels
need_openjpeg=(regions_and_reductions reduced_samples subsampled_components a_window_of_a_large_file)
left_out=("${need_openjpeg[@]/#/--deselect=tests/sources/test_jpeg2000.py::test_}")
# Under Wine, Python cannot start unless its standard streams are pipes or a terminal.
: | tools/quick/run.sh "$work/python" @tools/quick/{kernels,libraries}.txt "${left_out[@]}" "$@" 2>&1 | cat
