"""One row of a data set as a plan takes it."""

from collections.abc import Collection, Iterator, Mapping
from typing import Any

from augcfg._errors import InputError
from augcfg._model.hints import hint
from augcfg._targets import tv
from augcfg._targets.arrays import has_rows
from augcfg._targets.declared import DeclaredTargets
from augcfg._targets.items import areas
from augcfg._targets.items.objects import INSTANCES, ObjectList, is_object_list
from augcfg._targets.items.ragged import COCO_COLUMNS, is_never_stacked
from augcfg._targets.kinds import MAIN_TARGETS, is_whole_label, target_of
from augcfg._targets.stale_keys import AS_COLUMN, is_column
from augcfg._targets.tv.forms import size_of_main
from augcfg._targets.tv.names import Names

_Path = tuple[Any, ...]
_DEEPEST = 4
_COLUMN = {"kind": "labels"}


class Row:
    """Nested values are known by dotted keys, such as `objects.bbox`."""

    __slots__ = ("_declared", "_lists", "_paths", "carried", "changes", "given", "others", "targets")

    def __init__(
        self,
        given: Mapping[str, Any],
        declared: DeclaredTargets,
        fields: Mapping[str, str | None],
        coco: Any = None,
        are_results: bool = False,
    ) -> None:
        """`fields` has a key's target, or `None` to leave it. `coco` has an example for each key of COCO's objects."""
        self.given, self._declared = given, declared
        self.targets: dict[str, Any] = {}
        self.others: dict[str, Any] = {}
        """What passes through, though `fields` does not say so."""
        self.carried: set[str] = set()
        """Those of `others` whose rows are dropped and joined with the instances, though their values do not move."""
        self.changes: dict[str, dict[str, Any]] = {}
        """For `Engine.variant`: what the config need not declare."""
        self._paths: dict[str, _Path] = {}
        """Of each target that is not simply under its name."""
        self._lists: list[ObjectList] = []
        if fields or coco or not COCO_COLUMNS.isdisjoint(given) or _holds_tv(given):
            self._read(fields, coco or {})
        else:
            for key, value in given.items():
                (self.targets if key in declared.kinds and not is_whole_label(key, given) else self.others)[key] = value
        if self.targets.keys().isdisjoint(MAIN_TARGETS):
            raise InputError(
                f"one key must be {' or '.join(MAIN_TARGETS)}, but the keys are {list(given)}; rename one, or map it "
                "with fields, as in fields={'img': 'image'}"
            )
        if "area" in self.changes and not are_results:
            self._measure_boxes()

    @property
    def count(self) -> int | None:
        """How many instances a still has, if it has any target that tells."""
        return _count(self.targets)

    @property
    def used_keys(self) -> set[str]:
        """Those of the row's own that are targets, or that hold any."""
        return {self._paths.get(name, (name,))[0] for name in self.targets} | {each.path[0] for each in self._lists}

    def size_of_main(self) -> tuple[int, ...]:
        return size_of_main(self.targets, self._declared)

    def is_ragged_under_any_key(self, result: str) -> bool:
        """Whether it has a row for each instance, and its key in the item might not show that."""
        name, declared = target_of(result), self._declared
        if kind := self.changes.get(name, {}).get("kind"):
            return kind not in ("image", "mask")
        if name not in declared.kinds or name in declared.pixel_targets or name in declared.per_sample:
            return False
        return name in self._paths or is_never_stacked(name, declared)

    def finished(self, out: Mapping[str, Any]) -> Mapping[str, Any]:
        """One sample's results with `area` rescaled, and a list of objects in place of its columns."""
        if self.others:
            self._warn_of_loose_columns(out)
        if areas.BEFORE in out:
            out = areas.rescaled(out, self._declared, self.changes)
        return self.with_lists(out)

    def with_lists(self, out: Mapping[str, Any]) -> Mapping[str, Any]:
        """Values for all or some of the targets, with each list of objects in place of its columns."""
        for objects in self._lists:
            out = objects.rebuilt(out)
        return out

    @property
    def needs_finishing(self) -> bool:
        return bool(self._lists) or areas.BEFORE in self.targets or bool(self._loose_columns())

    def placed(self, out: Mapping[str, Any]) -> Mapping[str, Any]:
        """The results by the row's own keys. A dict that holds any is copied."""
        if not self._paths:
            return out
        placed: dict[str, Any] = {}
        for name, value in out.items():
            *parents, key = self._paths.get(target := target_of(name), (target,))
            new, old = placed, self.given
            for parent in parents:
                old = old[parent]
                new = new.setdefault(parent, dict(old)) if new.get(parent) is not old else _copied(new, parent)
            new[key if name == target else f"{key}{name.removeprefix(target)}"] = value
        return placed

    def _loose_columns(self) -> list[str]:
        """The keys that pass through with a value for each instance. A plan that mixes has its own warning of them."""
        if self._declared.joins_instances or not (count := self.count):
            return []
        return [
            key for key, each in self.others.items() if key not in self.carried and is_column(str(key), each, count)
        ]

    def _warn_of_loose_columns(self, out: Mapping[str, Any]) -> None:
        if (left := _count(out)) is not None and left != self.count:
            for key in self._loose_columns():
                self._declared.pipeline.reading.warn(
                    f"loose {key}",
                    f"the steps left {left} of {self.count} instances, but the key {key!r} passes through with a value "
                    f"for each; {AS_COLUMN.format(key)}; to keep it as it is, pass unmixed=[{key!r}]",
                )

    def _read(self, fields: Mapping[str, str | None], coco: Mapping[str, Any]) -> None:
        parents = {key[:i] for key in fields for i, letter in enumerate(key) if letter == "."}
        leaves = {".".join(map(str, path)): (path, value) for path, value in _leaves(self.given, (), parents, fields)}
        unmet = {key for key, name in fields.items() if name}
        for key, (path, value) in list(leaves.items()):
            inner = {each.removeprefix(key + "."): fields[each] for each in fields if each.startswith(key + ".")}
            if key in fields:
                unmet.discard(key)
                if name := fields[key]:
                    self._take(name, path, value)
            elif key in coco or (any(inner.values()) and is_object_list(value)):
                unmet -= {f"{key}.{each}" for each in inner}
                area_is_free = "area" not in self.given and "area" not in self.targets
                self._take_list(ObjectList(key, path, value, inner, self._declared, coco.get(key), area_is_free))
            elif inner and value is None:
                unmet -= {f"{key}.{each}" for each in inner}
            else:
                continue
            del leaves[key]
        if unmet:
            raise InputError(
                f"fields has {min(unmet)!r}, which is no key of this item; {hint(min(unmet), leaves, 'keys')}"
            )
        self._take_by_name(leaves)
        self._take_columns(leaves, fields)
        self._refuse_flat_keypoints()
        self.others |= {key: value for key, (_, value) in leaves.items()}

    def _take(self, name: str, path: _Path, value: Any) -> None:
        if name in self.targets:
            first, second = (".".join(map(str, each)) for each in (self._paths.get(name, (name,)), path))
            raise InputError(f"{first} and {second} would both be the target {name}; map one of them to another")
        self.targets[name] = value
        if path != (name,):
            self._paths[name] = path

    def _take_list(self, objects: ObjectList) -> None:
        self._lists.append(objects)
        for name, column in objects.columns.items():
            self._take(name, objects.path, column)
        self._paths[objects.name] = objects.path
        self.changes |= objects.changes
        self.others |= objects.others
        self.carried.update(objects.others)

    def _take_by_name(self, leaves: dict[str, tuple[_Path, Any]]) -> None:
        """Keys that are a target's name, and `tv_tensors` under any."""
        found: dict[str, str] = {}
        for key, (path, value) in sorted(leaves.items(), key=lambda leaf: len(leaf[1][0])):
            if path[-1] in self._declared.kinds and path[-1] not in self.targets and path[-1] not in found:
                found[path[-1]] = key
            elif tv.any_in([value]):
                found[key if key not in self.targets else key + " (unmapped)"] = key
        values = self.targets | {name: leaves[key][1] for name, key in found.items()}
        renamed = {name: name for name in values}
        if tv.any_in(values.values()):
            names = Names(self._declared, {name: [value] for name, value in values.items()}, None)
            renamed, self.changes = names.targets, self.changes | names.to_declare
        paths = {name: self._paths.get(name, (name,)) for name in self.targets}
        self.targets, self._paths = {}, {}
        for name, value in values.items():
            if name in paths:
                self._take(renamed[name], paths[name], value)
            elif not is_whole_label(name, set(renamed.values())):
                self._take(renamed[name], *leaves.pop(found[name]))

    def _take_columns(self, leaves: dict[str, tuple[_Path, Any]], fields: Collection[str]) -> None:
        """`area` and `iscrowd`, and the other columns of a nested table of instances, go with those instances."""
        if (decider := next((name for name in INSTANCES if self.targets.get(name) is not None), None)) is None:
            return
        parent, count = self._paths.get(decider, (decider,))[:-1], self.count
        beside = {
            key: value
            for key, (path, value) in leaves.items()
            if path[:-1] == parent and has_rows(value) and not _is_of_the_image(path[-1])
        }
        is_mapped = parent and any(key.startswith(".".join(map(str, parent)) + ".") for key in fields)
        is_table = is_mapped and all(len(value) == count for value in beside.values())
        for key, (path, value) in list(leaves.items()):
            is_coco = path[-1] in COCO_COLUMNS and path[:-1] in (parent, ()) and has_rows(value)
            if is_coco or (is_table and key in beside):
                name = path[-1] if is_coco and path[-1] not in self.targets else key
                self._take(name, *leaves.pop(key))
                self.changes[name] = _COLUMN
                if not is_coco:
                    self.others[key] = value
                    self.carried.add(key)

    def _refuse_flat_keypoints(self) -> None:
        """A column of COCO's flat triples would be read as one point an object, whose further columns do not move."""
        path, rows = self._paths.get("keypoints", ()), self.targets.get("keypoints", ())
        if len(path) < 2 or not (has_rows(rows) and len(rows) and has_rows(rows[0]) and len(rows) == self.count):
            return
        if (width := len(rows[0])) > 3 and not width % 3 and not has_rows(rows[0][0]):
            key = ".".join(map(str, path))
            raise InputError(f"{key} has {width} numbers in a row for each object; reshape it to (N, K, 3)")

    def _measure_boxes(self) -> None:
        if (before := areas.before(self.targets, self._declared, self.changes)) is not None:
            self.targets[areas.BEFORE], self.changes[areas.BEFORE] = before, _COLUMN
            self._paths[areas.BEFORE] = self._paths.get("area", ("area",))


def _count(targets: Mapping[str, Any]) -> int | None:
    found = (targets[name] for name in INSTANCES if has_rows(targets.get(name)))
    return next(map(len, found), None) if "image" in targets else None


def _leaves(
    given: Mapping[Any, Any], start: _Path, parents: Collection[str], fields: Collection[str]
) -> Iterator[tuple[_Path, Any]]:
    """A dict is opened only if `fields` names something in it, or it holds a `tv_tensor`."""
    for key, value in given.items():
        path = (*start, key)
        dotted = ".".join(map(str, path))
        if isinstance(value, Mapping) and dotted not in fields and (dotted in parents or _holds_tv(value)):
            yield from _leaves(value, path, parents, fields)
        else:
            yield path, value


def _holds_tv(given: Mapping[Any, Any], depth: int = _DEEPEST) -> bool:
    if not tv.is_loaded():
        return False
    if tv.any_in(values := given.values()):
        return True
    is_nested = depth > 0 and dict in map(type, values)
    return is_nested and any(_holds_tv(value, depth - 1) for value in values if type(value) is dict)


def _copied(holder: dict[str, Any], key: Any) -> dict[str, Any]:
    holder[key] = copy = dict(holder[key])
    return copy


def _is_of_the_image(key: Any) -> bool:
    """A size has two entries, and would pass for a column wherever there are two instances."""
    return str(key).endswith(("size", "shape")) or str(key).startswith(("image", "img"))
