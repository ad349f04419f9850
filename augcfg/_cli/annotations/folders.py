"""The folders that the inputs lie in, which often name their classes, and each one's share of a mixed output."""

import csv
import io
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Any

import numpy as np

from augcfg._cli.annotations.base import Annotation, Dataset
from augcfg._cli.inputs import Input
from augcfg._cli.messages import note
from augcfg._cli.results import Result
from augcfg._config import Config
from augcfg._targets.class_label import ClassOptions

SHARES_FILE = "shares.csv"
_TARGET = "input_folder"


@dataclass
class Folder(Annotation):
    is_geometry = False
    path = None
    number: int

    def targets(self, size: tuple[int, int]) -> dict[str, Any]:
        return {_TARGET: self.number}

    def entry(self, result: Result, image_name: str) -> Any:
        shares = result.targets[_TARGET]
        return [[image_name, int(number), float(shares[number])] for number in np.flatnonzero(shares)]

    def identity(self) -> object:
        return "folder", self.number


class FolderShares(Dataset):
    def __init__(self, inputs: Sequence[Input]) -> None:
        self.files_read = []
        self.folders = sorted(set(map(_folder_of, inputs)))
        self._numbers = {folder: number for number, folder in enumerate(self.folders)}

    def annotation_of(self, item: Input) -> Folder:
        return Folder(self._numbers[_folder_of(item)])

    def adapt(self, config: Config) -> Config:
        return config.model_copy(
            update={"targets": config.targets | {_TARGET: ClassOptions(classes=len(self.folders))}}
        )

    def prepare_to_mix(self) -> None:
        note(
            f"Warning: inputs from {len(self.folders)} folders are mixed, so an output's folder is not its class. "
            f"{SHARES_FILE} has each folder's share of each output."
        )

    def shared_files(self, entries: Sequence[Any]) -> dict[str, bytes]:
        rows = ((name, self.folders[number], f"{share:.6g}") for entry in entries for name, number, share in entry)
        csv.writer(text := io.StringIO()).writerows([("file", "folder", "share"), *rows])
        return {SHARES_FILE: text.getvalue().encode(errors="surrogateescape")}


def class_folders(inputs: Sequence[Input], config: Config) -> list[Dataset]:
    """For a run that mixes inputs with no annotation files."""
    if len((shares := FolderShares(inputs)).folders) > 1:
        return [shares]
    if any(isinstance(options, ClassOptions) for options in config.targets.values()):
        note(f"Warning: the mixed outputs get no classes. With a folder for each class, {SHARES_FILE} would have them.")
    return []


def _folder_of(item: Input) -> str:
    return str(PurePosixPath(item.name).parent)
