import json
import subprocess
import sys
from pathlib import Path

import pytest
from jsonschema import Draft202012Validator

import augcfg
from augcfg._config import Config
from augcfg._model.registry import operators

ROOT = Path(__file__).parents[2]
SCHEMA = ROOT / "schemas/config.v1.json"


@pytest.fixture(scope="module")
def validator():
    return Draft202012Validator(Config.model_json_schema())


def check(*files):
    command = [sys.executable, "-m", "check_jsonschema", "--schemafile", SCHEMA, "-o", "json", *files]
    report = json.loads(subprocess.run(command, capture_output=True).stdout)
    assert not report.get("parse_errors")
    return {Path(error["filename"]).name for error in report["errors"]}


def test_the_file_has_not_drifted():
    stored = json.loads(SCHEMA.read_text(encoding="utf-8"))
    assert stored == Config.model_json_schema(), "run: python -m augcfg schema > schemas/config.v1.json"


def test_it_is_valid_and_describes_every_argument(validator):
    Draft202012Validator.check_schema(validator.schema)
    for model in (augcfg.Config, *operators().values()):
        properties = validator.schema["$defs"].get(model.__name__, validator.schema)["properties"]
        for name, field in model.model_fields.items():
            assert properties[name]["description"], (model, name)
            assert field.is_required() or "default" in properties[name], (model, name)


def test_check_jsonschema_refuses_only_the_misspelt(write):
    operator = write("steps: [{op: rezise, size: 8}]", "operator.yaml")
    argument = write("steps: {a: {op: resize, size: 8, antialis: true}}", "argument.yaml")
    assert check(*ROOT.glob("presets/*.yaml"), operator, argument) == {"operator.yaml", "argument.yaml"}


@pytest.mark.parametrize("op", operators())
def test_examples_and_their_dumps_fit(op, validator):
    for example in operators()[op].examples:
        written = json.loads(json.dumps({"steps": [{"op": op, **example}]}))
        validator.validate(written)
        validator.validate(augcfg.load(written).model_dump(mode="json"))


@pytest.mark.parametrize(
    ("config", "valid"),
    [
        ({"extends": "imagenet_train", "steps": {"mirror": {"p": 0.1}, "norm": None}}, True),
        ({"extends": "imagenet_train", "steps": {"crop": {"op": "random_resized_crop", "p": 0.5}}}, True),
        ({"seed": 8, "fuse": None, "steps": [{"op": "resize", "size": ["${seed}", {"choice": [1, 2]}]}]}, True),
        ({"targets": {"mask": {"fill": 255}, "depth": {"kind": "heatmap", "fill": 0.5}}}, True),
        ({"extends": "imagenet_train", "steps": {"mirror": {"axsi": "vertical"}}}, False),
        ({"steps": {"mirror": {"p": 0.1}}}, False),
        ({"steps": [{"op": "sequence", "steps": [{"op": "crop"}]}]}, False),
        ({"steps": [{"op": "flip", "p": {"uniform": [0, 2]}}]}, False),
        ({"steps": [{"op": "affine", "angle": [-1, 1]}]}, False),
        ({"steps": [{"op": "affine", "angle": {"per": "frame"}}]}, False),
        ({"steps": [{"op": "affine", "angle": {"uniform": [0, 1], "normal": [0, 1]}}]}, False),
        ({"steps": [{"op": "crop", "crop": {"ramp": [1, 2]}}]}, False),
        ({"targets": {"mask": {"fil": 255}}}, False),
        ({"targets": {"depth": {"fill": 1}}}, False),
        ({"targets": {"index": {"kind": "mask"}}}, False),
        ({"version": 2}, False),
        ({"stpes": []}, False),
    ],
)
def test_the_schema_agrees_with_load(config, valid, validator):
    assert validator.is_valid(config) == valid == (not augcfg._config.problems(config))
