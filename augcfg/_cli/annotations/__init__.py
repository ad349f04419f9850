"""Annotation files that `run` carries along and `preview` draws."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import wraps
from pathlib import Path
from typing import Any

import click

from augcfg._cli.annotations.base import Carrier
from augcfg._cli.inputs import Input
from augcfg._cli.options import EXISTING_PATH
from augcfg._cli.paths import absolute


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
        """An image in the masks' folder could be taken for its own mask."""
        for path in inputs:
            if self.masks and absolute(path).is_relative_to(absolute(self.masks)):
                raise click.UsageError(f"the input '{path}' is among the masks; give the masks a folder of their own")

    def carriers(self, inputs: Sequence[Input]) -> list[Carrier]:
        from augcfg._cli.annotations.coco import CocoDataset
        from augcfg._cli.annotations.masks import MaskFolder
        from augcfg._cli.annotations.yolo import YoloFolder

        carriers: list[Carrier] = [MaskFolder(self.masks, inputs)] if self.masks else []
        if self.yolo:
            carriers.append(YoloFolder(self.yolo, inputs, self.pose))
        if self.coco:
            carriers.append(CocoDataset(self.coco, inputs))
        return carriers


def annotation_options(command: Callable[..., None]) -> Callable[..., None]:
    """Adds the options to a command, which takes them as one `annotations` argument."""

    @click.option(
        "--masks", type=EXISTING_PATH, metavar="DIR", help="A folder of masks, laid out and named as the images."
    )
    @click.option("--yolo", type=EXISTING_PATH, metavar="DIR", help="A folder of YOLO text files, laid out likewise.")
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
