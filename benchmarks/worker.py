"""Runs one library's contenders on request, and checks every output. It imports nothing else of the project."""

import importlib
import json
import os
import pickle
import sys
import time
from pathlib import Path

import numpy as np


def check(sample, expected):
    """Each array has the shape and type that the case gives, where it gives them, and holds a picture."""
    arrays = sample if isinstance(sample, tuple) else (sample,)
    for array, (shape, dtype) in zip(map(np.asarray, arrays), expected, strict=True):
        assert shape is None or np.squeeze(array).shape == shape, f"shape {array.shape}, not {shape}"
        assert dtype is None or array.dtype == dtype, f"type {array.dtype}, not {dtype}"
        assert np.isfinite(array).all()
    assert np.ptp(np.asarray(arrays[0])) > 0, "the result is flat"


def run_round(work, case):
    """Seconds a sample."""
    seconds, done = 0.0, 0
    while done < case["round"]:
        start = time.perf_counter()
        samples = next(work)
        seconds += time.perf_counter() - start
        for sample in samples:
            if sample is not None:  # A floor makes no picture.
                check(sample, case["expected"])
            done += 1
        del samples, sample
    return seconds / done


def main(module, folder):
    answers, sys.stdout = os.fdopen(os.dup(1), "w"), sys.stderr
    library = importlib.import_module(f"benchmarks.contenders.{module}")
    for command, *arguments in map(json.loads, sys.stdin):
        if command == "start":
            case = pickle.loads(Path(folder, f"{arguments[0]}.case").read_bytes())
            inputs = pickle.loads(Path(folder, f"{case['inputs']}.inputs").read_bytes())
            running = {name: variant(inputs) for name, variant in library.CASES.get(arguments[0], {}).items()}
            answer = list(running)
        else:
            answer = library.VERSION if command == "version" else run_round(running[arguments[0]], case)
        print(json.dumps(answer), file=answers, flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
