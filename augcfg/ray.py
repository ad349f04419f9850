"""Runs a plan in Ray Data's `map_batches`. This module does not import Ray."""

from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, Literal

import numpy as np

from augcfg._errors import InputError, WarnOnce
from augcfg._ir.numbers import Array
from augcfg._random.keys import name_key
from augcfg._runtime.plan import Plan, engine_of
from augcfg._runtime.pool import is_sequence
from augcfg._runtime.rows import RowReader
from augcfg._runtime.sample_keys import integer
from augcfg._targets.declared import present
from augcfg._targets.items.areas import BEFORE
from augcfg._targets.items.row import Row
from augcfg._targets.kinds import target_of
from augcfg._targets.polygons import Polygons
from augcfg._targets.stale_keys import as_targets, stale_keys

__all__ = ["Augment"]
_Fields = Mapping[str, str | None]


class Augment:
    """The function for `dataset.map_batches`. It augments the columns that are targets, and passes the others through.

    If the config has views, each target's column gives way to one for each view, such as `local_image`, in which a row
    holds all the copies.

    Args:
        plan: What `augcfg.compile` gave.
        index: The column that decides a row's draws, of integers or of text such as paths. They then do not depend on
            blocks, batch sizes, workers or retries. The exception is what the config draws once a batch: that comes
            from the first row of each batch that Ray makes.
        epoch: It is 0 by default, and required if the config depends on it.
        view: Another number gives the same rows other draws.
        mix: A step that mixes samples needs this: a sequence of rows, which is its pool. Or `"batch"` takes partners
            from each batch that Ray makes, so that results do depend on the batching.
        unmixed: The columns that are meant to pass through. Any other that looks like a label, and passes through a
            mixing step, gets a warning.
        fields: Maps columns, or keys inside them, to targets, as in `{"img": "image", "objects.bbox": "boxes"}`. Each
            result goes back where its target came from. A column that is mapped to `None` passes through.
    """

    def __init__(
        self,
        plan: Plan,
        *,
        index: str,
        epoch: int | None = None,
        view: int = 0,
        mix: Sequence[Mapping[str, Any]] | Literal["batch"] | None = None,
        unmixed: Collection[str] = (),
        fields: Mapping[str, str | None] | None = None,
    ) -> None:
        self._rows, self._index = RowReader(plan), index
        if epoch is None and (timeline := self._rows.declared.pipeline.timeline):
            raise timeline.unknown_epoch("Augment was given none; pass epoch=, and map the data set again each epoch")
        self._epoch, self._view = integer("epoch", 0 if epoch is None else epoch), integer("view", view)
        needs = self._rows.needs(self._epoch)
        self._mixing_step, self._warn = needs.mixes_targets, WarnOnce()
        self._unmixed = [unmixed] if isinstance(unmixed, str) else list(unmixed)
        self._fields = _checked_fields(fields, self._unmixed, self._rows.declared.kinds)
        if mix is None and (step := needs.mixes):
            raise InputError(
                f"{step} needs partners, and those from Ray's batches would make results depend on the batching; pass "
                "mix=rows, a pool such as dataset.take(1000), or mix='batch' to accept that"
            )
        from_batch = mix is None or (isinstance(mix, str) and mix == "batch")
        self._pool: Any = None if from_batch else _Pool(mix, self._rows, index, self._fields, not self._mixing_step)

    def __call__(self, batch: Mapping[str, Any]) -> dict[str, Any]:
        if not isinstance(batch, Mapping):
            kind = type(batch).__name__
            raise InputError(f"a batch must be a dict of columns, not a {kind}; use batch_format='numpy'")
        if self._index not in batch:
            found = list(batch)
            raise InputError(f"index is {self._index!r}, but the columns are {found}; name one that tells rows apart")
        reader, indices = self._rows, list(map(_as_index, batch[self._index]))
        named = {name: _nested_lists(values) for name, values in batch.items()}
        rows = [self._row(dict(zip(named, each, strict=True))) for each in zip(*named.values(), strict=True)]
        rows = rows or [self._row({name: [] for name in batch})]
        names = dict.fromkeys(name for row in rows for name in row.targets)
        targets: dict[str, Any] = {name: [row.targets.get(name) for row in rows[: len(indices)]] for name in names}
        plan = reader.plan_for(rows)
        out = plan.batch(
            index=indices,
            epoch=self._epoch,
            view=self._view,
            args=reader.args(named),
            mix=self._pool,
            stack=False,
            threads=1,  # Ray gives a task one core.
            **targets,
        )
        if indices:
            self._warn_of_stale(rows[0])
        declared = engine_of(plan).declared

        def column(name: str, values: Sequence[Any]) -> Array:
            are_polygons = declared.kinds.get(name) is Polygons
            return _column(_rings_as_lists(values) if are_polygons else values, declared.is_stackable(name))

        def column_of_copies(name: str, values: Sequence[Any]) -> Array:
            return _column([column(name, copies) for copies in values], declared.is_stackable(name))

        if reader.views:
            columns = {
                f"{view}_{key}": values
                for view, own in out.items()
                for key, values in _placed(_finished(own, rows, reader.of_copies), rows, column_of_copies).items()
            }
            return reader.with_views(batch, {key for row in rows for key in row.used_keys}, columns)
        return dict(batch) | _placed(_finished(out, rows, Row.finished), rows, column)

    def _row(self, row: Mapping[str, Any]) -> Row:
        return Row(row, self._rows.declared, self._fields)

    def _warn_of_stale(self, row: Row) -> None:
        reader = self._rows
        others = {name: each.item() if isinstance(each, np.generic) else each for name, each in row.others.items()}
        others = {name: each for name, each in others.items() if name not in (self._index, *self._unmixed)}
        unmoved = reader.unmoved(row, others) if self._mixing_step or reader.still_checks(row) else {}
        for name, inner in unmoved.items():
            key = next(iter(inner))
            names, declared = as_targets({key: inner[key]})
            how = f"with {declared} in the config" if declared else "or declare it under targets"
            self._warn(
                name,
                f"the steps move the picture, but the column {name!r} passes through and would no longer fit it; "
                f"map it to a target, as in fields={{{key!r}: {names[key]!r}}}, {how}; to keep it "
                f"as it is, pass unmixed=[{name!r}]",
            )
        taken = {*reader.args(row.given), *unmoved}
        for what, remedy in stale_keys(others, taken, row.count) if self._mixing_step else ():
            said = f"{self._mixing_step} mixes in other rows, but {what} passes through and tells of its own row only"
            self._warn(what, f"{said}; {remedy}")


class _Pool:
    """Rows as the items of a plan's `mix`, read as they are drawn."""

    def __init__(self, given: Any, rows: RowReader, index: str, fields: _Fields, are_references: bool) -> None:
        """References only lend their look, so they need neither an index nor every column."""
        if not is_sequence(given):
            raise InputError(
                f"mix must be 'batch' or a sequence of rows, such as dataset.take(1000), not {given!r:.80}"
            )
        if not len(given):
            raise InputError("mix is empty, so there is no partner; give it at least one row")
        self._given: Any = given
        self._rows, self._index, self._fields, self._are_references = rows, index, fields, are_references

    def __len__(self) -> int:
        return len(self._given)

    def __getitem__(self, position: int) -> dict[str, Any]:
        row = self._given[position]
        if not isinstance(row, Mapping) or not (self._index in row or self._are_references):
            raise InputError(f"it must be a row like the data set's, a dict with the column {self._index!r}")
        row = {name: _nested_lists(value) for name, value in row.items()}
        keys, fields = {"index": _as_index(row.get(self._index)), "args": self._rows.args(row)}, self._fields
        if self._are_references:
            fields = {key: name for key, name in fields.items() if key in row or key.partition(".")[0] in row}
        return Row(row, self._rows.declared, fields).targets | keys


def _checked_fields(given: Any, unmixed: Collection[str], targets: Collection[str]) -> _Fields:
    """A column that is `unmixed` passes through, unless it is a target."""
    if not isinstance(given, Mapping | None):
        raise InputError(f"fields must map columns to targets, as in {{'img': 'image'}}, not {given!r:.80}")
    fields: dict[str, str | None] = {key: None for key in unmixed if key not in targets}
    fields |= {str(key): name for key, name in (given or {}).items()}
    for name in fields.values():
        if name is not None and not (isinstance(name, str) and name in targets):
            raise InputError(f"fields has {name!r}, which is not a target; write None for a column to pass through")
    return fields


def _as_index(value: Any) -> Any:
    return name_key(str(value)) >> 1 if isinstance(value, str) else value


def _finished(
    out: Mapping[str, Any], rows: Sequence[Row], finish: Callable[[Row, Mapping[str, Any]], Mapping[str, Any]]
) -> Mapping[str, Any]:
    if not any(row.needs_finishing for row in rows):
        return out
    by_row = zip(rows, zip(*out.values(), strict=True), strict=False)
    each = [finish(row, present(dict(zip(out, values, strict=True)))) for row, values in by_row]
    kept = {name for own in each for name in own}  # A list of objects has taken back its columns.
    names = [name for name in out if name != BEFORE and (name in kept or all(value is None for value in out[name]))]
    return {name: [own.get(name) for own in each] for name in names}


def _placed(
    results: Mapping[str, Any], rows: Sequence[Row], column: Callable[[str, Sequence[Any]], Array]
) -> dict[str, Array]:
    """The results as columns under the rows' own keys. A column of dicts gets copies of them with the results in."""
    columns = {name: column(name, values) for name, values in results.items()}
    own_names = [[name for name in columns if target_of(name) in row.targets] for row in rows]
    places: dict[str, Any] = {}
    for row, names in zip(rows, own_names, strict=True):
        places |= row.placed({name: name for name in names})
    placed = {key: columns[name] for key, name in places.items() if isinstance(name, str)}
    if nested := places.keys() - placed:
        count = len(next(iter(columns.values())))
        each = [
            {**row.given, **row.placed({name: columns[name][i] for name in own_names[i]})}
            for i, row in enumerate(rows[:count])
        ]
        placed |= {key: _column([own[key] for own in each], False) for key in sorted(nested)}
    return placed


def _nested_lists(value: Any) -> Any:
    """Turns object arrays back into lists, as Arrow's nested lists arrive as arrays of arrays."""
    if type(value) is dict:
        return {key: _nested_lists(part) for key, part in value.items()}
    return list(map(_nested_lists, value)) if isinstance(value, np.ndarray) and value.dtype == object else value


def _rings_as_lists(value: Any) -> Any:
    """Ray would pickle lists of arrays, which no Parquet reader could then use."""
    if isinstance(value, np.ndarray):
        return value.tolist()
    return list(map(_rings_as_lists, value)) if isinstance(value, list | tuple) else value


def _column(values: Sequence[Any], may_stack: bool) -> Array:
    """A stacked array, or else an object array. Instances never stack, so the form does not depend on their counts."""
    values = [value.get() if hasattr(value, "__cuda_array_interface__") else value for value in values]
    if may_stack and all(value is not None for value in values) and len({(v.shape, v.dtype) for v in values}) == 1:
        return np.stack(values)
    return np.fromiter(values, object, len(values))
