"""Writes files so that each is either whole or absent."""

import secrets
from collections.abc import Mapping
from contextlib import suppress
from itertools import chain, takewhile
from pathlib import Path

_PARTIAL = ".augcfg-partial-"


def write_files(folder: Path, files: Mapping[str, bytes]) -> None:
    """Writes all the files or none, so that a full disk cannot part an image from its labels."""
    partials = {folder / name: folder / f"{_PARTIAL}{secrets.token_hex(8)}" for name in files}
    path, renamed = folder, []
    try:
        for (path, partial), data in zip(partials.items(), files.values(), strict=True):
            _make_folder(path.parent)
            partial.write_bytes(data)
        for path, partial in partials.items():
            renamed.append(partial.replace(path))
    except BaseException as error:
        for written in *partials.values(), *renamed:
            with suppress(OSError):
                written.unlink()
        if isinstance(error, OSError):
            raise OSError(error.errno, error.strerror, str(path)) from None
        raise


def _make_folder(folder: Path) -> None:
    """`mkdir(parents=True)` recurses, and so fails in a deep tree."""
    for each in reversed(list(takewhile(lambda path: not path.is_dir(), chain([folder], folder.parents)))):
        each.mkdir(exist_ok=True)


def remove_partials(folder: Path) -> None:
    """Clears up after a process that was killed."""
    for partial in folder.glob(f"{_PARTIAL}*"):
        partial.unlink()
