"""Mutated configs either load, and then survive a dump, or raise `ConfigError`. AUGCFG_FUZZ_CASES sets how many."""

import copy
import json
import os
import random

import numpy as np
import pytest
import yaml

import augcfg
from augcfg._config import problems
from augcfg._model.registry import operators

CASES = int(os.environ.get("AUGCFG_FUZZ_CASES", "900"))
STEPS = [json.loads(json.dumps({"op": op, **case})) for op, model in operators().items() for case in model.examples]
KEYS = [
    *("op", "p", "name", "before", "after", "steps", "extends", "targets", "kind", "mask", "uniform", "normal"),
    *("choice", "weights", "frames", "ramp", "arg", "per", "seed", "input", "size", "a", "b", "0", "-1", "<<"),
    *("version", "_target_", "config", "beta", "schedule", "at", "linear", "epochs", "decide_per"),
]
WRITABLE = [
    *(None, True, 0, 1, -1, 2, 0.5, 1e30, 1e308, 2**70, float("nan"), float("inf"), "", "a", "b", "flip", "frame"),
    *("???", "${seed}", "${steps.a}", "${steps}", "${.p}", "${....}", "${a:b}", "${", "\\${a}", "x${seed}", "é\0"),
    *("cifar_train", "fuzzed.yaml", [], {}, [1, 2], [[1, 2], [3]], [None], {"uniform": [0, 1]}, {"arg": "a"}),
    *({"ramp": [0, 1]}, {"choice": [[1, 2]]}, {"frames": [1]}, {"op": []}, {"name": {}}, {"kind": "mask"}),
    *("batch", [0, None], {"beta": [1, 2]}, {"choice": ["linear"]}, {"schedule": [1, [1, 2]], "at": [0, 2]}),
]
PYTHON_ONLY = [
    *(b"a", {1}, 1j, object, len, "\ud800", {1: 2}, {None: 1}, {(1,): 1}, {"\ud800": 1}, 10**5000, range(3)),
    *(np.float16(1), np.bool_(True), np.zeros((2, 0)), np.eye(2), np.array("a"), np.array([{}]), np.ndarray),
    *(augcfg.ops.Flip(name="a"), augcfg.Config(), augcfg.ops.Sequence(steps=[]), augcfg.ops.Flip),
]
SCRAPS = [
    *(bytes([byte]) for byte in b"\t\r\n \"'[]{}:,-#&*!|>%?\\$.0e\0\xff"),
    *(
        b"&a ",
        b"*a",
        b"<<: ",
        b"!!int ",
        b"!!set ",
        b"---\n",
        b"\xef\xbb\xbf",
        b"\\ud800",
        b"9" * 5000,
        b"? ",
        b"\xc2\x85",
    ),
]


def mutated_tree(rng, values):
    steps = dict(zip("abc", copy.deepcopy(rng.sample(STEPS, rng.randint(1, 3))), strict=False))
    config = {"seed": 1, "steps": steps if rng.random() < 0.5 else [{"name": k} | v for k, v in steps.items()]}
    config |= rng.choice([{}, {}, {"targets": {"mask": {"fill": 1}}, "input": {}}, {"extends": "cifar_train"}])
    for _ in range(rng.randint(0, 3)):
        holder = rng.choice(list(containers(config)))
        keys = list(holder) if isinstance(holder, dict) else range(len(holder))
        if isinstance(holder, dict) and (not keys or rng.random() < 0.4):
            keys = KEYS
        if keys:
            holder[rng.choice(keys)] = copy.deepcopy(rng.choice(values if rng.random() < 0.9 else STEPS))
    return config


def containers(value):
    if isinstance(value, dict | list):
        yield value
        for part in value.values() if isinstance(value, dict) else value:
            yield from containers(part)


def mutated_bytes(rng, text):
    data = bytearray(text.encode())
    for _ in range(rng.randint(0, 3)):
        at = rng.randrange(len(data) + 1)
        data[at : at + rng.choice([0, 0, 1, 5])] = rng.choice([*SCRAPS, b"", data[at // 2 : at]])
    return bytes(data)


def from_tree(rng, folder):
    return mutated_tree(rng, WRITABLE + PYTHON_ONLY), []


def from_text(rng, folder):
    tree, path = mutated_tree(rng, WRITABLE), folder / rng.choice(["fuzzed.yaml", "fuzzed.json"])
    as_yaml = path.suffix == ".yaml"
    text = yaml.safe_dump(tree, default_flow_style=rng.choice([None, False])) if as_yaml else json.dumps(tree, indent=1)
    path.write_bytes(mutated_bytes(rng, text))
    return path, []


def from_overrides(rng, folder):
    def override():
        path = rng.choice([[], ["steps"], ["steps", "a"], ["steps", "0"]]) + rng.sample(KEYS, rng.randint(0, 2))
        text = f"{'.'.join(path)}={json.dumps(rng.choice(WRITABLE))}"
        if rng.random() < 0.4:
            text = f"steps.{rng.choice('abz0')}={json.dumps(rng.choice([*STEPS, None]))}"
        return text if rng.random() < 0.8 else mutated_bytes(rng, text).decode(errors="surrogateescape")

    return mutated_tree(rng, WRITABLE + PYTHON_ONLY), [override() for _ in range(rng.randint(1, 2))]


@pytest.mark.parametrize("make", [from_tree, from_text, from_overrides])
def test_only_config_errors_come_out(make, tmp_path):
    loaded = 0
    for case in range(-(-CASES // 3)):
        config, overrides = make(random.Random(case), tmp_path)
        try:
            result = augcfg.load(config, overrides=overrides)
        except augcfg.ConfigError:
            assert all(str(found).encode() for found in problems(config, overrides=overrides, partial=True)), case
        except Exception as error:
            raise AssertionError(f"case {case}") from error
        else:
            loaded += 1
            assert augcfg.load(json.loads(result.model_dump_json())) == result, case
    assert loaded > CASES / 300
