"""Finds the files to augment, and gives each a name of its own."""

import os
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import Any
from unicodedata import normalize

import numpy as np

from augcfg._cli.options import counted, describe_failure
from augcfg._core.errors import InputError
from augcfg._core.keys import name_key
from augcfg._sources import Kind, sniff_kind

Identity = tuple[int, int]

MEDIA_SUFFIXES = (
    *(".avif", ".bmp", ".gif", ".heic", ".j2c", ".j2k", ".jp2", ".jpeg", ".jpg", ".npy", ".pbm", ".pgm", ".png"),
    *(".pnm", ".ppm", ".tif", ".tiff", ".webp", ".avi", ".m4v", ".mkv", ".mov", ".mp4", ".webm"),
)


@dataclass(frozen=True, slots=True)
class Input:
    path: Path
    name: str
    """Its path from the folder that holds all the inputs, with forward slashes."""
    kind: Kind

    @property
    def index(self) -> int:
        """The sample's `index`, so that its draws do not depend on the other files."""
        return name_key(self.name) >> 1

    @property
    def targets(self) -> dict[str, Any]:
        return {self.kind: self.path}


@dataclass(slots=True)
class Found:
    inputs: list[Input] = field(default_factory=list)
    others: list[Path] = field(default_factory=list)
    """The files in the folders that are neither pictures nor videos."""
    failures: list[str] = field(default_factory=list)


def find_inputs(given: Sequence[Path], npy: Kind | None = None, excluded: Collection[Path] = ()) -> Found:
    """The files given, and the pictures and videos in the folders given, but not those under the `excluded` folders."""
    found = Found(failures=[f"'{path}' does not exist" for path in given if not path.exists()])
    present = list(filter(Path.exists, given))
    if not present:
        raise InputError("\n".join(found.failures))
    root = os.path.commonpath([absolute(path if path.is_dir() else path.parent) for path in present])
    seen, barred = set(), frozenset(filter(None, map(identity, excluded)))
    for top in sorted(present, key=Path.is_dir):
        in_folder = top.is_dir()
        for path in walk(top, found.failures, barred) if in_folder else [top]:
            name = absolute(path).relative_to(root).as_posix()
            if name in seen:
                continue
            seen.add(name)
            kind = _kind_of(path, npy)
            # What should have been a picture is tried, so that it is listed as a failure and not passed over.
            if kind or not in_folder or (path.suffix.lower() in MEDIA_SUFFIXES and not path.name.startswith(".")):
                found.inputs.append(Input(path, name, kind or "image"))
            else:
                found.others.append(path)
    if not found.inputs:
        where = ", ".join(f"'{path}'" for path in given)
        other = f", only {counted(len(found.others), 'other file')}" * bool(found.others)
        raise InputError("\n".join([f"there are no images or videos in {where}{other}", *found.failures]))
    found.inputs.sort(key=lambda item: item.name)
    return found


def walk(folder: Path, failures: list[str], barred: frozenset[Identity | None] = frozenset()) -> Iterator[Path]:
    """The files under a folder. Links are followed, but not in circles, and hidden folders are not entered."""
    try:
        with os.scandir(folder) as entries:
            listed = sorted((entry.name, entry.is_dir()) for entry in entries)
    except OSError as error:
        failures.append(describe_failure(error))
        return
    barred |= {identity(folder)}
    for name, is_folder in listed:
        if not is_folder:
            yield folder / name
        elif not name.startswith(".") and identity(folder / name) not in barred:
            yield from walk(folder / name, failures, barred)


def output_stems(inputs: Sequence[Input]) -> list[str]:
    """Each input's name without its suffix, made unique even on a file system that ignores case."""
    plain = [stem_of(item.name) for item in inputs]
    uses = Counter(map(folded, plain))
    taken, stems = {key for key, count in uses.items() if count == 1}, []
    for item, stem in zip(inputs, plain, strict=True):
        if uses[folded(stem)] > 1:
            stem = base = stem + PurePosixPath(item.name).suffix.replace(".", "_")
            number = 1
            while folded(stem) in taken:
                number += 1
                stem = f"{base}_{number}"
            taken.add(folded(stem))
        stems.append(stem)
    return stems


def stem_of(name: str) -> str:
    """A relative path without its suffix."""
    return name.removesuffix(PurePosixPath(name).suffix)


def absolute(path: Path) -> Path:
    """Without `..`, and with links left as they are, so that names stay those that the user sees."""
    return Path(os.path.abspath(path))  # noqa: PTH100


def identity(path: Path) -> Identity | None:
    """What all the paths of one file or folder share, through any links. `None` if there is nothing there."""
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_dev, status.st_ino


def _kind_of(path: Path, npy: Kind | None) -> Kind | None:
    kind = sniff_kind(path)
    if kind and path.suffix.lower() == ".npy":
        with suppress(Exception):  # Whatever is wrong with the file, the plan will name it.
            return npy or ("volume" if np.load(path, mmap_mode="r").ndim > 3 else "image")
    return kind


def folded(name: str) -> str:
    """What names share that Windows or macOS would take for one."""
    return normalize("NFC", name).casefold()
