import json
import re
import runpy
import sys
from pathlib import Path

import pytest
import yaml
from click.testing import CliRunner

import augcfg
from augcfg._cli import commands
from augcfg._config import Config, preset_names
from augcfg._model.registry import operators

ROOT = Path(__file__).parents[2]
TWO_MISTAKES = "steps:\n  - op: flip\n    p: 2\n  - op: resize\n    size: [8, 8]\n    antialis: true\n"


def test_python_dash_m_gives_the_version(monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["augcfg", "--version"])
    with pytest.raises(SystemExit, match="0"):
        runpy.run_module("augcfg", run_name="__main__")
    assert capsys.readouterr().out == f"augcfg {augcfg.__version__}\n"


def test_validate_lists_every_problem_of_every_file(cli):
    lines = cli(
        "validate", cli.write("a.yaml", TWO_MISTAKES), "imagenet_train", "gone.yaml", status=1
    ).stdout.splitlines()
    assert [line.split(": ")[0] for line in lines] == ["a.yaml:3", "a.yaml:6", "gone.yaml"]
    assert "antialias" in lines[1]


def test_validate_as_json(cli):
    found = json.loads(cli("validate", "--format", "json", cli.write("a.yaml", TWO_MISTAKES), status=1).stdout)
    assert [(each["file"], each["line"]) for each in found] == [("a.yaml", 3), ("a.yaml", 6)]
    assert json.loads(cli("validate", "--format", "json", "imagenet_train").stdout) == []


def test_github_annotations_keep_a_users_text_as_text(cli):
    path = cli.write("a,b:100%.yaml", 'steps:\n  "x\\n::warning::50%": {op: flip, p: 2}\n')
    (line,) = cli("validate", "--format", "github", path, status=1).stdout.splitlines()
    properties, message = re.fullmatch(r"::error ([^:]*)::(.*)", line).groups()
    assert properties == "file=a%2Cb%3A100%25.yaml,line=2,title=augcfg"
    assert "50%25" in message


def test_a_problem_of_an_extended_file_is_listed_once_under_its_own_path(cli):
    cli.write("base.yaml", "steps: [{op: flip, p: 2}]")
    child = cli.write("sub/a.yaml", "extends: ../base.yaml")
    (line,) = cli("validate", "--format", "github", child, "./base.yaml", status=1).stdout.splitlines()
    assert line.startswith("::error file=base.yaml,line=1,")


def test_annotations_are_utf8_on_any_terminal(cli):
    arguments = ["validate", "--format", "github", str(cli.write("é.yaml", TWO_MISTAKES))]
    assert "file=é.yaml".encode() in CliRunner("cp1252").invoke(commands, arguments).stdout_bytes


@pytest.mark.parametrize("form", ["text", "github"])
def test_validate_spells_out_control_characters(cli, form):
    path = cli.write("a\x1b]0;\x07\u2028.yaml", "steps: [{op: flip, p: 2}]")
    assert r"a\x1b]0;\x07\u2028.yaml" in cli("validate", "--format", form, path, status=1).stdout


def test_partial_allows_what_another_fragment_could_give(cli):
    fragment = cli.write("a.yaml", "steps:\n  crop: {size: [8, 8]}\n")
    cli("validate", fragment, status=1)
    cli("validate", "--partial", fragment)
    lacking = "steps: [{op: gaussian_blur}, {op: slice, axes: 0}, {op: warp_affine, transforms: []}]"
    cli("validate", "--partial", cli.write("c.yaml", lacking))
    cli("validate", "--partial", cli.write("b.yaml", TWO_MISTAKES), status=1)


def test_validate_imports_no_jit_or_codec(cli):
    heavy = {"numba", "PIL", "simplejpeg", "imagecodecs", "av", "cv2", "tqdm"}
    prelude = f"import atexit, sys; atexit.register(lambda: print(sorted({heavy} & set(sys.modules))))"
    assert cli.start("validate", "imagenet_train", prelude=prelude).communicate()[0].splitlines()[-1] == "[]"


def test_a_terminal_that_is_not_utf8(cli):
    process = cli.start("explain", "cifar_train", "--backend", "reference", env={"PYTHONIOENCODING": "cp437"})
    assert "720" in process.communicate()[0]
    assert process.returncode == 0


def test_schema(cli):
    assert cli("schema").stdout == json.dumps(Config.model_json_schema(), indent=2, ensure_ascii=False) + "\n"


def test_presets(cli):
    assert re.findall(r"(?m)^\w+", cli("presets").stdout) == preset_names()


def test_ops_lists_them_all(cli):
    assert re.findall(r"(?m)^[\w.]+", cli("ops").stdout) == list(operators())


@pytest.mark.parametrize("op", operators())
def test_an_operators_page_has_each_argument_and_examples_that_load(cli, op):
    text = cli("ops", op).stdout
    assert all(re.search(rf"\b{name}\b", text) for name in operators()[op].model_fields if name != "op")
    examples = cli.write("examples.yaml", "steps:" + text.split("Examples:")[1])
    for step, example in zip(yaml.safe_load(examples.read_text())["steps"], operators()[op].examples, strict=True):
        assert augcfg.load({"steps": [step]}) == augcfg.load({"steps": [{"op": op} | example]})


def test_ops_suggests_a_name(cli):
    assert "did you mean 'flip'" in cli("ops", "HorizontalFlip", status=2).stderr


def test_explain_takes_the_epoch(cli):
    config = cli.config({"op": "resize", "size": {"schedule": [8, 16], "at": [0, 3]}})
    assert "output: (8, 8, 3)" in cli("explain", config).stdout
    assert "output: (16, 16, 3)" in cli("explain", config, "--epoch", 3).stdout


def test_explain_a_file_with_an_override(cli):
    cli.picture("a.jpg")
    config = cli.config({"op": "resize", "name": "fit", "size": [8, 8]})
    text = cli("explain", config, "a.jpg", "--set", "steps.fit.size=[12,14]").stdout
    assert "JPEG" in text
    assert "(12, 14, 3)" in text


@pytest.mark.parametrize(
    ("step", "shown"), [({"op": "sample_frames", "count": 4}, "video: "), ({"op": "flip", "axis": "depth"}, "volume: ")]
)
def test_explain_needs_no_input_for_a_config_of_clips_or_volumes(cli, step, shown):
    text = cli("explain", cli.config(step)).stdout
    assert "test chart" in text
    assert shown in text


def test_doctor_says_how_to_get_what_is_missing(cli):
    text, _ = cli.start("doctor", prelude="import sys; sys.modules['av'] = sys.modules['cupy'] = None").communicate()
    assert re.search(r"numpy +works", text)
    assert re.search(r"cupy +not available: \w", text)
    assert re.search(r"PyAV +not available.*pip install av", text)


@pytest.mark.parametrize(
    ("arguments", "status", "named"),
    [
        ("frobnicate", 2, "frobnicate"),
        ("run imagenet_train", 2, "INPUT"),
        ("run imagenet_train a.png -o out --copies 0", 2, "--copies"),
        ("run imagenet_train a.png -o a.png", 2, "must be a folder"),
        ("run imagenet_train a.png -o a.png/out", 1, "a.png"),
        ("run imagenet_trian a.png -o out", 1, "imagenet_train"),
        ("run imagenet_train a.png -o out --set nonsense", 1, "nonsense"),
        ("run imagenet_train gone -o out", 1, "does not exist"),
        ("run imagenet_train a.png -o out --pose 3", 2, "--yolo"),
        ("run imagenet_train a.png --output=", 2, "the path is empty"),
        ("run imagenet_train a.png -o out --yolo=", 2, "the path is empty"),
        ("explain imagenet_train gone.jpg", 1, "gone.jpg"),
        ("preview imagenet_train -o sheet.doc", 2, ".png"),
        ("preview imagenet_train a.png -o a.png", 2, "would replace"),
        ("preview imagenet_train --masks .", 2, "INPUT"),
        ("run imagenet_train a.png -o out --masks .", 2, "among the masks"),
    ],
)
def test_a_mistake_gets_a_message_and_its_status(cli, arguments, status, named):
    cli.picture("a.png")
    assert named in cli(*arguments.split(), status=status).stderr


def test_the_pre_commit_hook(cli):
    (hook,) = yaml.safe_load((ROOT / ".pre-commit-hooks.yaml").read_text())
    names = ["conf/augcfg/train.yaml", "train.augcfg.YML", "augcfg.json", ".github/ci.yaml", "package.json"]
    assert [name for name in names if re.search(hook["files"], name)] == names[:3]
    cli(*hook["entry"].split()[1:], cli.write(names[0], TWO_MISTAKES), status=1)
