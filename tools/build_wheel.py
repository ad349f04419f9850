"""Builds a wheel that holds the compiled CPU kernels: `python tools/build_wheel.py [FOLDER]`.

Run it where augcfg's dependencies are installed. The kernels serve this system and processor level, and elsewhere the
wheel compiles its own, as one built from source does.
"""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).parent.parent
FILES = "augcfg", "hydra_plugins", "presets", "pyproject.toml", "README.md"


def build(folder: Path) -> None:
    """Works on a copy, as kernels left in the checkout would get into every later wheel."""
    with tempfile.TemporaryDirectory() as temporary:
        tree, cache = Path(temporary, "tree"), Path(temporary, "cache")
        tree.mkdir()
        for path in (*map(ROOT.joinpath, FILES), *ROOT.glob("LICENSE*")):
            if path.is_dir():
                shutil.copytree(path, tree / path.name, ignore=shutil.ignore_patterns("__pycache__"))
            else:
                shutil.copy(path, tree)
        environment = os.environ | {"NUMBA_CACHE_DIR": str(cache), "PYTHONPATH": str(tree)}
        subprocess.run([sys.executable, "-B", "-m", "augcfg", "warm"], cwd=tree, env=environment, check=True)
        shutil.copytree(cache / "augcfg", tree / "augcfg" / "_kernels", ignore=shutil.ignore_patterns("*.lock"))
        subprocess.run([sys.executable, "-m", "pip", "wheel", "--no-deps", "--wheel-dir", folder, tree], check=True)


if __name__ == "__main__":
    build(Path(sys.argv[1] if len(sys.argv) > 1 else "dist"))
