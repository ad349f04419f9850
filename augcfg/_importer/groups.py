"""Walks the saved pipeline, and converts the containers: `Compose`, `OneOf`, `SomeOf` and the like."""

import re
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from pydantic import ValidationError

from augcfg._config.tree import Node
from augcfg._importer import colors, crops, filters, geometry, noise, optics, partners, sensor, volumes, warps, weather
from augcfg._importer.saved import LATEST, Pipeline, Saved, is_number
from augcfg._importer.slices import on_slices, uses_depth
from augcfg._importer.steps import Step, sequence_of, step_of, tidy
from augcfg._importer.targets import declare_volume, read_targets
from augcfg._importer.values import Converter
from augcfg._model.faults import MOST_FAULTS, faults_of
from augcfg._model.hints import short_repr
from augcfg._model.registry import operators

CONVERTERS: dict[str, Converter] = {"NoOp": lambda saved: []}
for _family in geometry, crops, volumes, warps, colors, weather, filters, optics, noise, sensor, partners:
    CONVERTERS |= _family.CONVERTERS

_P_IS_1 = re.compile(
    "Compose|SomeOf|Order|Crop|Size|^Pad|Rotate90|D4|Symmetry|^Resize|Normalize|Float|^To(RGB|Tensor)|GridElastic"
)
"""The transforms whose `p` is 1 unless it is given."""
_OWN_CODE = "Python code is not converted, so take it out, and write it as an operator for `augcfg.register`"
_INSTEAD = {
    "Lambda": _OWN_CODE,
    "OverlayElements": "draw the elements before the call, or paste other samples' instances with a `copy_paste` step",
    "SelectiveChannelTransform": "pass those channels as a further image, and aim the steps at it with `only`",
    "Superpixels": "run it before the call; a `median_blur` or `posterize` step also flattens texture",
    "TextImage": "draw the text before the call",
}
_TO_TENSOR = "ToTensorV2", "ToTensor3D"
_MOST_REPEATED = 1000
_WORD_START = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])")


class Context(NamedTuple):
    """What a transform's position in its container means for it."""

    forced: bool = False
    """Whether its container runs it whatever its `p` is, as `OneOf` does."""
    last: bool = False
    """Whether it is always the pipeline's last transform."""


def root_steps(root: Node, pipeline: Pipeline) -> tuple[Step, ...]:
    """Converts the whole file, and gives the config's top-level steps."""
    if root.get("transform") is None:
        own = root.get("steps") is not None
        advice = "it looks like an augcfg config already" if own else "`A.save` and `A.to_dict` make one"
        raise root.place.stop(f"this is not a saved Albumentations pipeline, as it has no `transform`; {advice}")
    file = Saved("the file", root, pipeline)
    version = re.match(r"(\d{1,4})\.(\d{1,4})(?:\.(\d{1,4}))?", str(file.raw("__version__", "")))
    if version is None and file.has("__version__"):
        file.refuse("__version__", "must be the release that saved the file, such as '2.0.8'")
    pipeline.version = tuple(map(int, version.groups("0"))) if version else LATEST
    file.skip("transform")
    file.finish()
    if _has_volume(file.entries["transform"]):
        declare_volume(file)
    step = _convert(file.entries["transform"], pipeline, Context(last=True))
    return () if step is None or (step.steps == () and not step.notes) else sequence_of("", [step]).steps or ()


def _has_volume(node: Node) -> bool:
    """Whether the transform, or one in it, is for volumes."""
    children, others = node.get("transforms"), node.get("additional_targets")
    if isinstance(others, dict) and any(kind.value in ("volume", "mask3d") for kind in others.values()):
        return True
    title = str(node.get("__class_fullname__")).rpartition(".")[2]
    is_3d = title in volumes.CONVERTERS or title == "ToTensor3D"
    return is_3d or (isinstance(children, list) and any(map(_has_volume, children)))


def _convert(node: Node, pipeline: Pipeline, context: Context) -> Step | None:
    """Converts one transform or container. `None` if it makes no step, or cannot be converted."""
    full_name = node.get("__class_fullname__")
    if not isinstance(full_name, str):
        pipeline.problems.append(node.place.problem("a transform must be a mapping with a `__class_fullname__`"))
        return None
    title = full_name.rpartition(".")[2] if full_name.startswith("albumentations.") else full_name
    if title not in CONVERTERS and title not in _GROUPS and title not in _TO_TENSOR:
        advice = _OWN_CODE if "." in title else _INSTEAD.get(title, "take it out of the pipeline, or run it separately")
        message = f"{short_repr(title)} has no counterpart in augcfg; {advice}"
        pipeline.problems.append(node.place.problem(message))
        _children(Saved(short_repr(title), node, pipeline))  # Only to report their problems too.
        return None
    saved = Saved(title, node, pipeline)
    saved.skip("__class_fullname__")
    p = saved.checked("p", 1.0 if _P_IS_1.search(title) else 0.5, _is_chance, "a number from 0 to 1")
    always = saved.flag("always_apply", False)
    step = None
    if title in _GROUPS:
        step = _GROUPS[title](saved, p, context)
    elif title in _TO_TENSOR:
        _to_tensor(saved, context.last and (always or p == 1))
    else:
        step = replace(_transform(saved), p=1.0 if always or context.forced else p, always=always)
    saved.finish()
    pipeline.step_notes += (f"{title}: {note}" for note in saved.notes)
    return step and replace(step, notes=tuple(dict.fromkeys(saved.notes)))


def _is_chance(value: float) -> bool:
    return is_number(value) and 0 <= value <= 1


def _name(saved: Saved) -> str:
    return _WORD_START.sub("_", saved.title.replace("BBox", "Bbox").replace("3D", "_3d")).lower()


def _transform(saved: Saved) -> Step:
    known = len(saved.pipeline.problems)
    given = CONVERTERS[saved.title](saved)
    parts = given if isinstance(given, list) else [given]
    if saved.pipeline.has_volume and saved.title not in volumes.CONVERTERS:
        parts = [on_slices(saved, part) for part in parts]
    step = step_of(parts[0] if len(parts) == 1 else {"op": "sequence", "steps": parts}, _name(saved))
    if len(saved.pipeline.problems) == known < MOST_FAULTS:
        for part in step.walk():
            _validate(saved, part)
    if not (saved.pipeline.problems or saved.pipeline.has_volume):
        saved.pipeline.uses_depth |= any(uses_depth(saved, part) for part in parts)
    return step


def _validate(saved: Saved, step: Step) -> None:
    try:
        if step.steps is None:
            operators()[step.op].model_validate(step.arguments)
    except ValidationError as error:
        for fault in faults_of(error):
            argument = "".join(f", {key}" for key in fault.location[:1])
            saved.refuse("", f"as augcfg's {step.op}{argument}: {fault.message}")


def _to_tensor(saved: Saved, at_the_end: bool) -> None:
    if not at_the_end:
        saved.refuse("", "becomes `output.layout`, so it must be the last transform, and always run")
    notes = [f"{saved.title}: arrays give arrays, which `torch.from_numpy` wraps without a copy; tensors give tensors"]
    if saved.title == "ToTensor3D":
        notes.append("ToTensor3D: a mask3d with no channel axis gets none, so add it with `[None]`")
    elif saved.pipeline.has_volume:
        notes.append("ToTensorV2: a volume gets its channels first too")
    if not saved.flag("transpose_mask", False) and saved.title == "ToTensorV2":
        notes.append("ToTensorV2: a mask with channels gets them first, as with transpose_mask=True")
    saved.pipeline.keys["output"], saved.pipeline.notes["output"] = {"layout": "CHW"}, notes


def _nodes(saved: Saved) -> list[Node]:
    nodes = saved.entries["transforms"].value if saved.has("transforms") else []
    if isinstance(nodes, list):
        return nodes
    saved.refuse("transforms", "must be a list")
    return []


def _children(saved: Saved, context: Callable[[int], Context] = lambda position: Context()) -> list[Step]:
    if saved.title in _GROUPS and not saved.has("transforms"):
        saved.refuse("transforms", "is required")
    steps = (_convert(node, saved.pipeline, context(position)) for position, node in enumerate(_nodes(saved)))
    return [step for step in steps if step is not None]


def _sequence(saved: Saved, p: float, context: Context, forces_first: bool = False) -> Step:
    last = len(_nodes(saved)) - 1
    steps = _children(saved, lambda i: Context(forces_first and i == 0, context.last and i == last))
    return sequence_of(_name(saved), steps, 1.0 if context.forced else p)


def _sequential(saved: Saved, p: float, context: Context) -> Step:
    if not saved.before(1, 4, 4):
        return _sequence(saved, p, context)
    if p != 1 and not context.forced:
        saved.note("this release ran a Sequential whatever its p was")
    return _sequence(saved, 1.0, context, forces_first=context.forced)


def _compose(saved: Saved, p: float, context: Context) -> Step:
    saved.skip("is_check_shapes strict save_applied_params save_key")
    saved.only("mask_interpolation", 0)
    if saved.has("seed"):
        saved.pipeline.keys.setdefault("seed", saved.checked("seed", 0, lambda seed: type(seed) is int, "an integer"))
    read_targets(saved)
    step = _sequence(saved, p, context)
    anyway = [each for each in step.walk() if each.always]
    if step.p == 1 or not anyway or not saved.before(1, 4, 9) or _too_many(saved, 2, [step]):
        return step
    # Before 1.4.9, a Compose that was skipped still ran its transforms with `always_apply`.
    branches = replace(step, p=1.0), sequence_of("always_apply", anyway)
    return Step(step.name, "one_of", {"weights": tidy([step.p, 1 - step.p])}, branches)


def _weights(saved: Saved) -> list[float]:
    """Each transform's `p`, as a share of their sum."""
    given = [0.5 if node.get("p") is None else node.get("p") for node in _nodes(saved)]
    chances = [p if _is_chance(p) else 1 for p in given]
    if chances and not any(chances):
        saved.refuse("", "every transform in it has p 0, so none can be chosen")
    total = sum(chances) or 1
    return [float(f"{p / total:.6g}") for p in chances]


def _choice_of(name: str, steps: list[Step], weights: list[float], p: float = 1.0) -> Step:
    return Step(name, "one_of", {"weights": tidy(weights)} if len(set(weights)) > 1 else {}, tuple(steps), p)


def _one_of(saved: Saved, p: float, context: Context) -> Step:
    steps = _children(saved, lambda position: Context(forced=True))
    return _choice_of(_name(saved), steps, _weights(saved), 1.0 if context.forced else p)


def _one_or_other(saved: Saved, p: float, context: Context) -> Step:
    steps = _children(saved, lambda position: Context(forced=True))
    if len(_nodes(saved)) != 2:
        saved.refuse("", "needs two transforms")
    return _choice_of(_name(saved), steps, [p, 1 - p])


def _some_of(saved: Saved, p: float, context: Context) -> Step:
    """Until 2.0.6 each transform's `p` was its weight, as in `OneOf`. Since then it is the chance that it runs."""
    weighted = saved.before(2, 0, 6)
    steps = _children(saved, lambda position: Context(forced=weighted))
    weights, p = _weights(saved) if weighted else [], 1.0 if weighted and context.forced else p
    count = saved.checked("n", 1, lambda n: type(n) is int and 0 <= n <= _MOST_REPEATED, "a count up to 1000")
    shuffle = saved.title == "RandomOrder" or saved.before(1, 4, 17)
    repeats = saved.flag("replace", saved.before(1, 4, 17))
    if count == 1:
        return _choice_of(_name(saved), steps, weights, p)
    if repeats and not _too_many(saved, count, steps):
        if not shuffle:
            saved.note("replace: the chosen steps run in the order drawn, not the order listed")
        return sequence_of(_name(saved), [_choice_of("pick", steps, weights)] * count, p)
    if len(set(weights)) > 1 and count < len(steps):
        saved.note(f"each step is equally likely, where this release weighted them by p: {short_repr(weights)}")
    arguments = {"n": min(count, len(steps))} | ({"shuffle": True} if shuffle else {})
    return Step(_name(saved), "some_of", arguments, tuple(steps), p)


def _too_many(saved: Saved, copies: int, steps: list[Step]) -> bool:
    """Counts steps that must be written out repeatedly, and refuses over the limit, as nested copies multiply."""
    saved.pipeline.repeated += copies * (1 + sum(1 for step in steps for _ in step.walk()))
    if saved.pipeline.repeated > _MOST_REPEATED:
        saved.refuse("", f"needs its steps written out {copies} times, and the limit is {_MOST_REPEATED} such steps")
    return saved.pipeline.repeated > _MOST_REPEATED


_GROUPS: dict[str, Callable[[Saved, float, Context], Step]] = {
    "Compose": _compose,
    "OneOf": _one_of,
    "OneOrOther": _one_or_other,
    "RandomOrder": _some_of,
    "ReplayCompose": _compose,
    "Sequential": _sequential,
    "SomeOf": _some_of,
}
