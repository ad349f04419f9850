import json
import subprocess
import sys

import pytest
from omegaconf import OmegaConf

import augcfg
from augcfg._config import preset_names, problems

CLEAN = {"description": "café 🙂", "steps": [{"op": "flip", "p": 0.001}]}
YAML = "description: café 🙂\nsteps:\n  - op: flip\n    p: 1e-3\n"


@pytest.mark.parametrize(
    ("name", "data"),
    [
        ("a.yml", YAML.encode("utf-8-sig")),
        ("é b [1].YAML", YAML.replace("\n", "\r\n").encode()),
        ("no extension", f"%YAML 1.2\n---\n{YAML}...\n".encode()),
        ("powershell.yaml", YAML.encode("utf-16")),
        ("json.txt", json.dumps(CLEAN, indent="\t", ensure_ascii=False).encode()),
        ("powershell.json", json.dumps(CLEAN, ensure_ascii=False).encode("utf-16")),
        ("a.JSON", json.dumps(CLEAN, indent="\t").replace("\n", "\r\n").encode("utf-8-sig")),
    ],
)
def test_a_file_as_people_save_it(name, data, write):
    assert augcfg.load(write(data, name)) == augcfg.load(CLEAN)


def test_scalars_are_yaml_1_2(write):
    config = augcfg.load(write("seed: 010\ndescription: 3:4\nsteps: {off: {op: rotate90, k: 0x10}, 1: {op: flip}}"))
    assert (config.seed, config.description, config.steps[0].k) == (10, "3:4", 16)
    assert [step.name for step in config.steps] == ["off", "1"]


def test_anchors_and_merge_keys(write):
    path = write("""
        steps:
          - &soft {op: affine, angle: &turn 5, p: 0.5}
          - {p: 0.25, <<: [*soft, {angle: 9, shear: *turn}]}
        """)
    assert augcfg.load(path).steps[1] == augcfg.ops.Affine(angle=5, p=0.25, shear=5)


@pytest.mark.parametrize(
    ("name", "data", "line", "said"),
    [
        ("a.yaml", "seed: 1\nfuse: off", 2, "true or false, not 'off'"),
        ("a.yaml", "seed: 1\nseed: 1", 2, "duplicate key 'seed', first given on line 1"),
        ("a.json", '{\n"seed": 1,\n"seed": 2}', 3, "duplicate key 'seed'"),
        ("a.json", '{"steps": [\n{"op": "flip", "p": NaN}]}', 2, "finite"),
        ("a.json", '{"description": "\\ud83d"}', 1, "half of a surrogate pair"),
        ("a.json", '{\n"seed": 1,}', 2, "trailing commas"),
        ("a.json", "{\n\n“seed”: 1}", 3, "straight double quote"),
        ("a.json", '{"seed":\xa01}', 1, "no-break space"),
        ("a.yaml", "seed: 1\ndescription: “a: b”", 2, "curly quotes"),
        ("a.yaml", b"steps:\n\t- op: flip", 2, "not tabs"),
        ("a.yaml", b"seed: 1\ndescription: caf\xe9\n", 2, "save the file as UTF-8"),
        ("a.yaml", "seed: !!python/object/apply:print [1]", 1, "is not allowed"),
        ("a.yaml", "seed: 1\n---\nseed: 2", 3, "second YAML document"),
        ("a.yaml", "steps: &a [*a]", 1, "alias *a"),
        ("a.json", "\r\n", 1, "is empty"),
        ("a.yaml", "# nothing", 1, "is empty"),
        ("a.yaml", "seed: 1\nfuse:\xa0true\nsteps: []", 3, "no-break space"),
        ("a.yaml", "- op: flip", 1, "is a list"),
        ("a.yaml", "seed: 1\ndescription: ${oc.env:HOME}", 2, "resolver oc.env"),
        ("a.yaml", "seed: 1\ndescription: ${sede}", 2, "did you mean 'seed'"),
        ("a.yaml", "description: ${description}", 1, "circle"),
        ("a.yaml", "input: {max_value: ${seed}}", 1, "in quotes"),
        ("a.yaml", "seed: ???", 1, "must still be given"),
        ("a.yaml", "seed: 1\nextends: imagenet_trian", 2, "did you mean 'imagenet_train'"),
        ("a.yaml", "extends: a.yaml", 1, "cycle: a.yaml -> a.yaml"),
    ],
)
def test_a_bad_file_has_its_cause_and_line(name, data, line, said, write):
    path = write(data, name)
    (problem,) = problems(path)
    assert (problem.file, problem.line) == (str(path), line)
    assert said in problem.message


def test_all_problems_come_at_once_from_the_right_files(write):
    base = write("steps:\n  size:\n    op: resize\n    size: 8\n    antialis: true\n", "bases/base.yaml")
    top = write("extends: bases/base.yaml\nsede: 1\nsede: 2\nsteps:\n  size:\n    size: 0\n", "top.yaml")
    found = problems(top, overrides=["fuse=maybe"])
    places = [(None, None), (str(base), 5), (str(top), 3), (str(top), 3), (str(top), 6)]
    assert [(problem.file, problem.line) for problem in found] == places
    assert "'fuse=maybe'" in found[0].message


@pytest.mark.parametrize("config", ["imagenet_trian", "", "a\0b", 3, None, [{"op": "flip"}]])
def test_what_is_no_config(config, refusal):
    assert any(words in refusal(config) for words in ("preset", "cannot read"))


def test_interpolation_follows_overrides(write):
    path = write(r"""
        description: size ${steps.a.size[0]}, not \${this}
        steps:
          - {name: a, op: resize, size: [8, "${.0}"]}
          - {op: crop, crop: "${steps.0.size}", crop_pos_x: 0.25, crop_pos_y: "${.crop_pos_x}"}
        """)
    config = augcfg.load(path, overrides=["steps.a.size.0=6"])
    assert config.description == "size 6, not ${this}"
    assert (config.steps[1].crop, config.steps[1].crop_pos_y) == ((6, 6), 0.25)
    assert augcfg.load(config.model_dump(mode="json")) == config == augcfg.load(config, overrides=["fuse=true"])


def test_only_a_dictconfig_runs_resolvers(monkeypatch, refusal):
    monkeypatch.setenv("AUGCFG_NOTE", "${seed}")
    written = {"description": "${oc.env:AUGCFG_NOTE}", "seed": 1, "input": {"max_value": "${seed}"}}
    config = augcfg.load(OmegaConf.create(written), overrides=["seed=7"])
    assert (config.description, config.input.max_value) == ("${seed}", 7)
    assert "resolver" in refusal(written)
    assert "resolver" in refusal(OmegaConf.create({}), "description=${oc.env:AUGCFG_NOTE}")


def test_a_dictconfig_may_refer_outside_itself(refusal):
    outer = OmegaConf.create({"seed": 4, "good": {"seed": "${seed}"}, "bad": {"seed": "???"}})
    assert augcfg.load(outer.good).seed == 4
    assert "bad.seed" in refusal(outer.bad)


def test_a_fragment_may_lack_what_hydra_will_add(write):
    path = write("""
        defaults: [base]
        _target_: augcfg.compile
        seed: ${oc.env:SEED}
        steps:
          mirror: {p: 0.2, after: elsewhere}
          size: {op: resize}
          cut: {op: crop, crop: ["${model.size}", "???"]}
          noise: {op: gaussian_noise}
          bad: {op: flip, axsi: "${axis}"}
          worse: {p: 2}
          worst: {anlge: 2}
        """)
    assert [problem.line for problem in problems(path, partial=True)] == [9, 10, 11]
    assert len(problems(path)) > 10


@pytest.mark.parametrize("name", preset_names())
def test_presets_are_described_and_named(name):
    config = augcfg.load(name)
    assert config.description
    assert all(step.name for step in config.steps)


def test_loading_imports_nothing_heavy(pytestconfig):
    code = "import sys, augcfg; augcfg.load('cifar_train'); print(*sys.modules)"
    output = subprocess.check_output([sys.executable, "-c", code], text=True, cwd=pytestconfig.rootpath)
    assert not {"numba", "cv2", "cupy", "torch", "omegaconf", "hydra"} & set(output.split())
