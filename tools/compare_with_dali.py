"""Compares augcfg with DALI's CPU operators on fresh random cases.

    pip install nvidia-dali-cuda120==2.4.0
    python tools/compare_with_dali.py --cases 4000

It needs no GPU. The exit status is 1 if any case differs by more than docs/coming-from-dali.md allows.
"""

import argparse
import faulthandler
import json
import secrets
import sys
from collections import Counter
from dataclasses import replace

import numpy as np
from dali_cases import GENERATORS
from nvidia.dali import Pipeline, fn, types

import augcfg

_DTYPES = {
    "uint8": types.UINT8,
    "int16": types.INT16,
    "uint16": types.UINT16,
    "int32": types.INT32,
    "float32": types.FLOAT,
}
_FILTERS = {"nearest": types.INTERP_NN, "linear": types.INTERP_LINEAR}


def constant(array, layout=None):
    return fn.external_source(lambda: [np.ascontiguousarray(array)], layout=layout)


def dali_arguments(step):
    """A step's arguments as DALI takes them."""
    arguments = {}
    for name, value in step.items():
        if isinstance(value, dict):
            values = np.array(value["frames"], np.int32 if name.endswith("_size") else np.float32)
            as_rows = step["op"] == "shear" and values.shape[-1] == 6
            arguments[name] = fn.per_frame(constant(values.reshape(-1, 3, 2) if as_rows else values))
        elif name in ("matrix", "M", "MT") and np.ndim(value) == 2:
            arguments[name] = constant(np.float32(value))
        elif name == "transforms":
            arguments["MT" if step["op"] == "coord_transform" else "matrix"] = dali_matrix(value)
        elif name == "dtype":
            arguments[name] = _DTYPES[value]
        elif name == "interpolation":
            arguments["interp_type"] = _FILTERS[value]
        elif name != "op":
            arguments[name] = value
    if step["op"] in ("warp_affine", "rotate"):
        fill = arguments.pop("fill_values", 0)
        if arguments.pop("out_of_bounds_policy", "pad") in ("pad", "constant"):
            arguments["fill_value"] = fill
    return arguments


def dali_matrix(transforms):
    total = None
    for entry in transforms:
        earlier = () if total is None else (total,)
        if entry["op"] == "combine":
            inner = entry["transforms"]
            if entry["reverse_order"]:
                own = fn.transforms.combine(*(dali_matrix([part]) for part in inner), reverse_order=True)
            else:
                own = dali_matrix(inner)
            total = fn.transforms.combine(total, own) if earlier else own
        elif entry["op"] == "matrix":
            own = dali_arguments(entry)["matrix"]
            total = fn.transforms.combine(total, own, reverse_order=entry["reverse_order"]) if earlier else own
        else:
            total = getattr(fn.transforms, entry["op"])(*earlier, **dali_arguments(entry))
    return total


def run_dali(case):
    """DALI's result, or the exception with which it refuses the case."""
    op, pipeline = case.step["op"], Pipeline(batch_size=1, num_threads=1, device_id=None, prefetch_queue_depth=1)
    with pipeline:
        if op == "matrix":
            pipeline.set_outputs(dali_matrix(case.step["transforms"]))
        else:
            operator = fn.noise.salt_and_pepper if op == "salt_and_pepper" else getattr(fn, op)
            pipeline.set_outputs(operator(constant(case.data, case.layout), **dali_arguments(case.step)))
    try:
        return np.array(pipeline.run()[0][0])
    except (RuntimeError, ValueError, IndexError) as error:
        return error


def run_augcfg(case, backend):
    layout = {"layout": "CHW" if "C" in case.layout[:-1] else "HWC"}
    try:
        if case.step["op"] == "matrix":
            return augcfg.matrix(case.step["transforms"]).astype(np.float32)
        plan = augcfg.compile({"steps": [case.step], "input": layout, "output": layout}, backend=backend)
        return plan(**{case.target: case.data})[case.target]
    except augcfg.Error as error:
        return error


def on_boundaries(case):
    """Where a warp reads within 0.0001 of the line between two pixels, so that either is the nearest."""
    indices = np.indices(case.data.shape[:-1])[case.layout.startswith("F") :]
    stripes = np.moveaxis(indices % 2, 0, -1).astype(np.float64)
    step = case.step | {"interpolation": "linear", "out_of_bounds_policy": "reflect_101"}
    return (np.abs(run_augcfg(replace(case, step=step, data=stripes), "reference") - 0.5) < 1e-4).any(-1)


def difference(case, ours, theirs):
    """How the two results disagree, or `None`."""
    refusals = [result for result in (ours, theirs) if isinstance(result, Exception)]
    if refusals:
        reason = str(refusals[0]).rpartition("encountered:")[2].strip().splitlines()[0]
        who = "augcfg" if refusals[0] is ours else "DALI"
        return None if len(refusals) == 2 else f"only {who} refuses it: {reason}"
    if case.target == "points" and not ours.size and not theirs.size:
        return None if ours.shape[:-1] == theirs.shape[:-1] else f"{ours.shape}, not {theirs.shape}"
    if (ours.shape, ours.dtype) != (theirs.shape, theirs.dtype):
        return f"{ours.dtype} {ours.shape}, not {theirs.dtype} {theirs.shape}"
    gaps = np.abs(case.summary(ours) - case.summary(theirs))
    if case.step.get("interpolation") == "nearest":
        gaps[on_boundaries(case)] = 0
    # An unscaled Laplacian reaches 10^5, where one step of a `float32` is over the tolerance.
    rounding = 1e-6 * np.abs(theirs).max(initial=0) if case.step["op"] == "laplacian" else 0
    if apart := np.count_nonzero(~(gaps <= max(case.tolerance, rounding))):
        return f"{apart} of {gaps.size} values differ, by up to {gaps.max():g}"
    return None


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--cases", type=int, default=4000)
    parser.add_argument("--seed", type=int, default=secrets.randbits(32))
    parser.add_argument("--ops", nargs="+", choices=GENERATORS, default=list(GENERATORS))
    parser.add_argument("--backends", nargs="+", default=["reference", "numpy"])
    options = parser.parse_args()
    faulthandler.enable()  # Shows whose code it was, should either side crash.
    print(f"seed {options.seed}", flush=True)
    counts = {op: Counter() for op in options.ops}
    for number in range(options.cases):
        op = options.ops[number % len(options.ops)]
        case = GENERATORS[op](np.random.default_rng([options.seed, number]))
        theirs = run_dali(case)
        found = {backend: difference(case, run_augcfg(case, backend), theirs) for backend in options.backends}
        counts[op].update(cases=1, refused=int(isinstance(theirs, Exception)), differ=int(any(found.values())))
        for backend in filter(found.get, found):
            print(f"case {number}, {backend}: {found[backend]}\n  {case.describe()}\n  {json.dumps(case.step)}")
    print(f"{'operator':18}{'cases':>8}{'refused':>9}{'differ':>8}")
    for op, count in counts.items():
        print(f"{op:18}{count['cases']:8}{count['refused']:9}{count['differ']:8}")
    return any(count["differ"] for count in counts.values())


if __name__ == "__main__":
    sys.exit(main())
