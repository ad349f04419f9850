"""glymur's low-level bindings, on an OpenJPEG library that `pip install` provides.

They are not its public API, so this module checks that they still fit. If not, the next decoder takes over.
"""

import ctypes
import sys
from collections.abc import Iterator
from ctypes.util import find_library
from importlib.util import find_spec, module_from_spec, spec_from_file_location
from operator import attrgetter
from pathlib import Path
from types import ModuleType
from typing import Any

SUPPORTED = "glymur>=0.14,<0.16"
"""As in `pyproject.toml`."""
_PRIVATE_COPY = f"{__package__}._glymur"
_NAMES = (
    "CODEC_J2K OPENJP2 OpenJPEGLibraryError create_decompress decode destroy_codec image_destroy read_header "
    "set_decode_area set_default_decoder_parameters set_error_handler setup_decoder stream_destroy"
)
"""All that `openjpeg.py` uses."""


def load_bindings() -> Any:
    """A private copy of `glymur.lib.openjp2`.

    That module lays out its structs for the library that it finds on import, and looks only for a system one. A copy
    can be given the library from a wheel, and does not disturb a glymur that the program itself imports.
    """
    package = find_spec("glymur")
    path = Path(package.origin).parent / "lib" / "openjp2.py" if package and package.origin else None
    spec = spec_from_file_location(f"{_PRIVATE_COPY}.lib.openjp2", path) if path else None
    if spec is None or spec.loader is None:
        raise ImportError("No module named 'glymur'")
    library = _load_library()
    config = sys.modules[f"{_PRIVATE_COPY}.config"] = ModuleType("config")
    vars(config)["glymur_config"] = lambda name: library
    bindings = module_from_spec(spec)
    try:
        spec.loader.exec_module(bindings)
        attrgetter(*_NAMES.split())(bindings)
    except Exception as error:  # Another version's module can fail in any way.
        raise ImportError(f"this glymur's bindings have changed ({error}), and augcfg needs {SUPPORTED}") from error
    return bindings


def _load_library() -> ctypes.CDLL:
    for path in _library_paths():
        try:
            library = ctypes.CDLL(path)
        except OSError:
            continue
        if hasattr(library, "opj_decoder_set_strict_mode"):
            return library
    where = "as openjp2.dll on PATH" if sys.platform == "win32" else "in a wheel or on the system"
    raise ImportError(f"without OpenJPEG 2.5 or later {where}, regions are decoded as whole tiles at full size")


def _library_paths() -> Iterator[str]:
    for module, wheel in ("PIL", "pillow"), ("imagecodecs", "imagecodecs"):
        spec = find_spec(module)
        if spec and spec.origin:
            folder = Path(spec.origin).parent
            for libraries in folder.with_name(f"{wheel}.libs"), folder / ".dylibs":
                yield from map(str, sorted(libraries.glob("*openjp2*")))
    if system := find_library("openjp2"):
        yield system
