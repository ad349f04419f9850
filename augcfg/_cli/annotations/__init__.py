"""Mask, YOLO and COCO files, which `run` transforms with their images and `preview` draws."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial, wraps
from pathlib import Path
from typing import Any

import click

from augcfg._cli.annotations.base import Dataset
from augcfg._cli.files import absolute
from augcfg._cli.inputs import Input
from augcfg._cli.options import EXISTING_PATH


@dataclass(frozen=True, slots=True)
class AnnotationOptions:
    masks: Path | None = None
    yolo: Path | None = None
    pose: int | None = None
    coco: Path | None = None

    @property
    def paths(self) -> list[Path]:
        return [path for path in (self.masks, self.yolo, self.coco) if path]

    def check_apart_from(self, inputs: Sequence[Path]) -> None:
        """Refuses an input inside the masks' folder, since it could be taken for its own mask."""
        for path in inputs:
            if self.masks and absolute(path).is_relative_to(absolute(self.masks)):
                raise click.UsageError(f"the input '{path}' is among the masks; give the masks a folder of their own")

    def datasets(self, inputs: Sequence[Input]) -> list[Dataset]:
        from augcfg._cli.annotations.coco import CocoDataset
        from augcfg._cli.annotations.masks import MaskFolder
        from augcfg._cli.annotations.yolo import YoloFolder

        datasets: list[Dataset] = [MaskFolder(self.masks, inputs)] if self.masks else []
        if self.yolo:
            datasets.append(YoloFolder(self.yolo, inputs, self.pose))
        if self.coco:
            datasets.append(CocoDataset(self.coco, inputs))
        return datasets


def annotation_options(command: Callable[..., None]) -> Callable[..., None]:
    """Adds the options to a command, which takes them as one `annotations` argument."""
    folder_option = partial(click.option, type=EXISTING_PATH, metavar="DIR")

    @folder_option("--masks", help="A folder of masks, laid out and named as the images.")
    @folder_option("--yolo", help="A folder of YOLO text files, laid out likewise.")
    @click.option("--pose", type=click.IntRange(1, 10**4), metavar="K", help="The number of keypoints in a YOLO row.")
    @click.option("--coco", type=EXISTING_PATH, metavar="FILE", help="A COCO JSON file of boxes and keypoints.")
    @wraps(command)
    def gathered(masks: Path | None, yolo: Path | None, pose: int | None, coco: Path | None, **others: Any) -> None:
        if yolo and coco:
            raise click.UsageError("give the boxes with --yolo or with --coco, not both")
        if pose and not yolo:
            raise click.UsageError("--pose describes YOLO files, so it needs --yolo")
        command(annotations=AnnotationOptions(masks, yolo, pose, coco), **others)

    return gathered
