"""A plan in words."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from augcfg._backends.base import Backend, Job
from augcfg._core.canvas import in_words
from augcfg._core.draws import Node
from augcfg._core.geometry import Border, Box, Resize
from augcfg._core.primitives import Convolve, Median, Unsharp
from augcfg._core.stages import HostStage, Stage, Warps
from augcfg._plan.nodes import walk
from augcfg._sources import Read


def explain(
    jobs: Mapping[str, Job], followed: Mapping[str, Any], nodes: Sequence[Node], backend: Backend, planning: str
) -> str:
    lines = [f"backend: {backend.name}"]
    for name, job in jobs.items():
        source = job.source
        lines.append(f"{name}: {in_words(source.size, source.frames)}, {source.channels} channels, {source.dtype}")
        lines += [
            f"  {line}"
            for line in (_read(job, backend), *(_stages(job, backend) if backend.fuses else _primitives(job)))
        ]
        lines.append(f"  output: {job.shape} {job.result.dtype}")
    for name, value in followed.items():
        if name not in jobs and not name.endswith("_visible"):
            lines += [f"{name}: on the host, through the same geometry", f"  output: {_shape(value)}"]
    ran = {item.step for job in jobs.values() for item in job.primitives}
    idle = [
        node.label for node in walk(nodes) if hasattr(node.model, "p") and not any(n.label in ran for n in walk([node]))
    ]
    if idle:
        lines.append(f"not run in this draw: {', '.join(idle)}")
    if planning:
        lines.append(f"planning: {planning}")
    return "\n".join(lines)


def _shape(value: Any) -> str:
    return f"a list of {len(value)}" if isinstance(value, list) else f"{tuple(value.shape)} {value.dtype}"


def _read(job: Job, backend: Backend) -> str:
    source = job.source
    read = job.input if isinstance(job.input, Read) else Read(Box((0,) * len(source.size), source.size))
    parts = [backend.describe_read(job, read)]
    if job.input is not None and job.input is not read:
        parts.append("in place")
    else:
        axes = zip(("slices", "rows", "columns")[-len(source.size) :], read.box.low, read.box.high, strict=True)
        parts.append(
            "region " + ", ".join(f"{axis} {low}:{high}" for axis, low, high in axes) + f" ({in_words(read.box.size)})"
        )
    if read.reduction > 1:
        parts.append(f"decoded at 1/{read.reduction} size")
    if job.frames is not None:
        parts.append(f"{len(job.frames)} of {source.frames} frames")
    if job.upright is not None:
        parts.append(f"turned upright from EXIF orientation {source.orientation}")
    return "read: " + "; ".join(parts)


def _primitives(job: Job) -> Iterator[str]:
    for number, item in enumerate(job.primitives, 1):
        yield f"stage {number}: {type(item.primitive).__name__.lower()} for {item.step}"


def _stages(job: Job, backend: Backend) -> Iterator[str]:
    for number, stage in enumerate(job.stages, 1):
        if isinstance(stage, HostStage):
            yield f"stage {number}: Python function on the host{backend.host_steps}"
        else:
            program = [type(instruction).__name__ for instruction, _ in stage.program]
            work = [_core(stage), *["pad"] * (stage.valid is not None), *program]
            yield f"stage {number}: {', '.join(work)} → " + (
                "measure" if stage.measures else f"{in_words(stage.place.size)} {stage.dtype}"
            )
        if stage.steps:
            yield f"  {'fused' if len(stage.steps) > 1 else 'for'}: {', '.join(stage.steps)}"


def _core(stage: Stage) -> str:
    match stage.core:
        case Border(policy):
            return f"copy with a {policy} border"
        case Resize(interpolation=interpolation, antialias=antialias):
            return f"{'antialiased ' * antialias}{interpolation} resize of {in_words(stage.view.size)}"
        case Warps(links, interpolation):
            bends = [f" with a {type(link.bend).__name__.lower()} bend" for link in links if link.bend is not None]
            return f"{interpolation} warp{''.join(bends)}"
        case Median():
            return "median filter"
        case Unsharp():
            return "unsharp mask with a threshold"
        case Convolve(radius=radius):
            return f"{in_words(tuple([2 * r + 1 for r in radius]))} filter"
    return "copy"
