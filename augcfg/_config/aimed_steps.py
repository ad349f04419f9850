"""Checks the step key `only`: it must name images, on a step that leaves them in line with the other targets."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any

from augcfg import ops
from augcfg._model.base import Operator, only_of
from augcfg._model.faults import Fault
from augcfg._model.hints import hint, short_repr
from augcfg._model.step_lists import entries_of, in_run_order
from augcfg._targets.image import MainTarget
from augcfg.ops._control.groups import Group
from augcfg.ops._control.learned_policies import operations_in
from augcfg.ops._control.operations import GEOMETRIC
from augcfg.ops._geometry.borders import ReadsOutside
from augcfg.ops._mixing.base import MixingStep

_CROPS = ops.BoxSafeCrop, ops.IouCrop, ops.NearBoxCrop, ops.RandomResizedCrop
_OF_SCANS = ops.Orient, ops.Resample
_TURNS = ops.Flip, ops.Rotate90, ops.Symmetry, ops.Transpose
_MOVING = ReadsOutside, *_CROPS, *_OF_SCANS, *_TURNS, ops.GridShuffle, ops.Resize, ops.ReverseFrames


def images_aimed_at(config: Any) -> list[str]:
    """One name for each way through the steps that an image can take. It is empty if no step has `only`."""
    steps = _all_steps([step for part in (config, *config.views.values()) for step in part.steps])
    named = dict.fromkeys(name for step in steps for name in only_of(step) or ())
    main = () if any(name in named for name in MainTarget.built_in_names) else MainTarget.built_in_names[:1]
    return [*main, *named, *[name for name in _extra_images(config) if name not in named][:1]] if named else []


def only_faults(config: Any, given: Any) -> Iterator[Fault]:
    """`given` is the data that the config was validated from, whose keys locate the faults."""
    images = dict.fromkeys([*MainTarget.built_in_names, *_extra_images(config)])
    yield from _faults(config, given, "steps", images, images)
    for name, view in config.views.items():
        written = given["views"] if isinstance(given, Mapping) else given.views
        yield from (fault.under("views", name) for fault in _faults(view, written[name], "steps", images, images))


def _extra_images(config: Any) -> list[str]:
    return [name for name, options in config.targets.items() if options.kind == "image"]


def _faults(parent: Any, given: Any, field: str, images: Collection[str], left: Collection[str]) -> Iterator[Fault]:
    """`left` are the images that the groups around these steps change."""
    written = given.get(field) if isinstance(given, Mapping) else getattr(given, field)
    entries, _ = in_run_order(entries_of(() if written is None else written))
    for entry, step in zip(entries, getattr(parent, field) or (), strict=True):
        place, only = (field, entry.key, step.op), only_of(step)
        if only and (reason := next(filter(None, map(_why_not, _all_steps([step]))), None)):
            yield Fault((*place, "only"), f"is for colour, noise, filter and dropout steps, but {reason}")
        for name in only or ():
            if name not in images:
                advice = f"{hint(name, images, 'images')} (a further one is declared with kind: image)"
                yield Fault((*place, "only"), f"{short_repr(name)} is not an image target; {advice}", "absent")
            elif name not in left:
                yield Fault((*place, "only"), f"{name} is left out by the `only` of a group around this step")
        if inner := _field_of_steps(step):
            yield from (fault.under(*place) for fault in _faults(step, entry.step, inner, images, only or left))


def _field_of_steps(step: Operator) -> str | None:
    return "steps" if isinstance(step, Group) else "partner_steps" if isinstance(step, MixingStep) else None


def _all_steps(steps: Sequence[Operator]) -> Iterator[Operator]:
    for step in steps:
        yield step
        if field := _field_of_steps(step):
            yield from _all_steps(getattr(step, field) or ())


def _why_not(step: Operator) -> str | None:
    if step.op == "mask_dropout":
        return f"{step.op} drops objects, which all the targets must follow"
    if step.op == "constrained_dropout":
        return f"{step.op} looks at the objects, which all the images share; use erase"
    if step.mixes and not step.only_adapts:
        return f"{step.op} mixes images, which all the targets must follow"
    if isinstance(step, ops.RandAugment | ops.TrivialAugment | ops.TimmRandAugment):
        operations = step.setting("operations") if isinstance(step, ops.TimmRandAugment) else step.operations
        remedy = "give `operations` without the shears, translations and rotation"
        return None if set(GEOMETRIC).isdisjoint(operations) else f"{step.op} also moves pixels; {remedy}"
    if isinstance(step, ops.TimmAutoAugment) and operations_in(step.policy.partition("-")[0]).isdisjoint(GEOMETRIC):
        return None
    return f"{step.op} moves pixels or frames, which all the targets must follow" if isinstance(step, _MOVING) else None
