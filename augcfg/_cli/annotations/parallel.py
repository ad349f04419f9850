"""Annotation files in a folder that is laid out as the images' is."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path

from augcfg._cli.annotations.matching import match_names
from augcfg._cli.inputs import Input
from augcfg._cli.paths import stem_of, walk
from augcfg._errors import InputError


def files_by_input(
    given: Path, inputs: Sequence[Input], wanted: Callable[[Path], bool], noun: str
) -> dict[str, list[Path]]:
    """For each input's name, the wanted files with its stem. A single input may be given its file directly."""
    if not given.is_dir():
        if len(inputs) > 1:
            raise InputError(f"'{given}' is one file, but there are {len(inputs)} inputs; name the folder of {noun}s")
        return {inputs[0].name: [given]}
    by_stem: dict[str, list[Path]] = defaultdict(list)
    failures: list[str] = []
    for path in walk(given, failures):
        if wanted(path):
            by_stem[stem_of(path.relative_to(given).as_posix())].append(path)
    if failures:
        raise InputError(f"cannot list the {noun}s: {failures[0]}")
    matches = match_names(inputs, by_stem, stem_of)
    # One image may have no labels, but a folder that fits none of several is the wrong folder.
    if not matches and len(inputs) > 1:
        raise InputError(
            f"no {noun} in '{given}' has the name of an input; "
            f"that of '{inputs[0].path}' would be '{given / stem_of(inputs[0].name)}' with a suffix"
        )
    return {name: by_stem[stem] for name, stem in matches.items()}
