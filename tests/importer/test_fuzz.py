"""Damaged pipeline files give a config that loads, or an augcfg error. AUGCFG_FUZZ_CASES raises the count."""

import json
import os
import random
from functools import cache
from pathlib import Path

import augcfg
from augcfg._config.tree import Node, Place
from augcfg._importer import import_file
from augcfg._importer.groups import _GROUPS, CONVERTERS
from augcfg._importer.saved import Pipeline, Saved

CASES = int(os.environ.get("AUGCFG_FUZZ_CASES", "1000"))
SEEDS = [
    json.dumps(json.loads(line)["file"])
    for path in sorted(Path(__file__).with_name("saved").glob("*.jsonl"))
    for line in path.read_text().splitlines()
]
SOURCE = "".join(path.read_text() for path in sorted(Path(augcfg.__file__).with_name("_importer").glob("*.py")))
WORDS = sorted({word for text in SOURCE.split('"') if text.islower() for word in text.split() if word.isidentifier()})
TITLES = [*CONVERTERS, *_GROUPS, "ToTensorV2", "ToTensor3D"]
NUMBERS = [0, 1, 2, 3, 7, -1, 0.5, -0.3, 0.0, 255, 1e-320, 1e12, -1e12, 1e308, 10**30, float("nan"), float("inf")]
TEXTS = ["", "a\nsteps: []", "${x}", "???", "\ud800", "\u2028#", "é" * 200, "1.3.1", "1.4.21", "2.0.8", "image", "coco"]


def anything(rng, depth=0):
    kind = rng.randrange(9 if depth < 2 else 5)
    if kind < 5:
        return rng.choice([NUMBERS, NUMBERS, TEXTS, WORDS, [None, True, False]][kind])
    if kind == 5:
        return [rng.choice(NUMBERS), rng.choice(NUMBERS)]
    if kind == 6:
        return [anything(rng, depth + 1) for _ in range(rng.randrange(4))]
    if kind == 7:
        return {rng.choice(rng.choice([TEXTS, WORDS, "xy"])): anything(rng, depth + 1) for _ in range(rng.randrange(3))}
    return {"__class_fullname__": rng.choice(TITLES)}


def holders(value):
    if isinstance(value, dict | list):
        yield value
        for part in value.values() if isinstance(value, dict) else value:
            yield from holders(part)


def damaged(rng):
    file = json.loads(rng.choice(SEEDS))
    if rng.random() < 0.5:
        fresh = {"__class_fullname__": rng.choice(TITLES)}
        names = arguments_of(fresh["__class_fullname__"])
        file["transform"]["transforms"] = [fresh | {rng.choice(names): anything(rng) for _ in range(rng.randrange(3))}]
        if rng.random() < 0.2:  # A pipeline for volumes rewrites its 2-D steps.
            file["transform"]["transforms"].append({"__class_fullname__": "CubicSymmetry"})
    for _ in range(rng.randrange(3)):
        holder = rng.choice(list(holders(file)))
        if isinstance(holder, list):
            holder[rng.randrange(len(holder) + 1) :] = [anything(rng)]
        else:
            holder[rng.choice([*holder, rng.choice(WORDS)])] = anything(rng)
    data = bytearray(json.dumps(file).encode())
    if rng.random() < 0.1:
        at = rng.randrange(len(data))
        data[at : at + rng.randrange(9)] = rng.randbytes(rng.randrange(3))
    return data


@cache
def arguments_of(title):
    """The names that the converter asks for."""
    saved = Saved(title, Node({}, Place()), Pipeline())
    CONVERTERS.get(title, lambda saved: saved.skip("transforms n replace"))(saved)
    return [*saved._read, "p"]


def test_only_augcfg_errors_come_out(tmp_path):
    accepted = 0
    for case in range(CASES):
        rng = random.Random(case)
        path = tmp_path / rng.choice(["pipeline.json", "pipeline.yaml"])
        path.write_bytes(damaged(rng))
        try:
            text = import_file(path)
        except augcfg.Error as error:
            str(error).encode()
            continue
        except Exception as error:
            error.add_note(f"case {case}: {path.read_bytes()!r}")
            raise
        (tmp_path / "config.yaml").write_text(text, encoding="utf-8")
        augcfg.load(tmp_path / "config.yaml")
        accepted += 1
    assert CASES / 10 < accepted < CASES * 9 / 10
