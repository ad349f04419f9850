"""Another library's private names may vanish. `import augcfg` still works, and what needs them says what to do."""

import platform
import subprocess
import sys
import tomllib
from importlib.util import find_spec
from pathlib import Path
from statistics import NormalDist

import numpy as np
import pytest
from omegaconf import ListConfig, OmegaConf

import augcfg
from augcfg._cli.run import ray_cluster
from augcfg._config import omegaconf_nodes
from augcfg._ir.quantile import standard_quantile
from augcfg._sources.jpeg2000 import bindings

HIDDEN = """
import io, statistics, sys
import numpy as np
from PIL import Image

del statistics._normal_dist_inv_cdf
sys.modules.update(dict.fromkeys(["_statistics", "ray", "omegaconf", "cv2"]))
sys.path.insert(0, sys.argv[1])
import augcfg

plan = augcfg.compile({"seed": 0, "steps": [{"op": "flip"}, {"op": "median_blur", "radius": 0}]}, backend="reference")
Image.fromarray(np.array([[1, 2]], np.uint8)).save(file := io.BytesIO(), "JPEG2000")
assert plan(image=file.getvalue())["image"][0, :, 0].tolist() == [2, 1]
print(plan.explain(image=file.getvalue()))
"""


@pytest.mark.parametrize("change", ["del read_header", "from ..moved import names", None])
def test_augcfg_works_without_them(tmp_path, pytestconfig, change):
    (tmp_path / "glymur/lib").mkdir(parents=True)
    (tmp_path / "glymur/__init__.py").touch()
    if change:
        text = Path(find_spec("glymur").origin).with_name("lib").joinpath("openjp2.py").read_text("utf-8")
        (tmp_path / "glymur/lib/openjp2.py").write_text(f"{text}\n{change}\n", "utf-8")
    printed = subprocess.check_output([sys.executable, "-c", HIDDEN, tmp_path], cwd=pytestconfig.rootpath, text=True)
    assert "JPEG 2000 by imagecodecs, a fallback" in printed
    assert f"augcfg needs {bindings.SUPPORTED}" in printed


@pytest.mark.parametrize("name", ["_value", "_get_parent"])
def test_a_changed_omegaconf_is_refused_with_a_way_round(monkeypatch, name):
    config = {"steps": OmegaConf.create(["${oc.create:{op: flip}}"])}
    assert len(augcfg.load(config).steps) == 1
    with monkeypatch.context() as patch:
        patch.setattr(ListConfig, name, None)
        with pytest.raises(augcfg.ConfigError, match=r"OmegaConf 2\.\d.*to_container.*pip install"):
            augcfg.load(config)


@pytest.mark.parametrize("name", ["ray_constants.ENABLE_RAY_CLUSTER", "node.Node.start_api_server", None])
def test_a_changed_ray_is_not_started(monkeypatch, name):
    def init(*_, **__):
        assert name is None, "Ray was started with its probes on"
        raise RuntimeError("Unknown keyword argument(s): _node_ip_address")

    ray = pytest.importorskip("ray")
    monkeypatch.setattr(ray, "init", init)
    monkeypatch.delenv("RAY_ADDRESS", raising=False)
    if name:
        monkeypatch.delattr(f"ray._private.{name}")
    with pytest.raises(augcfg.Error, match=r"set RAY_ADDRESS, or run: pip install"), ray_cluster.ray_cluster(1):
        pass


def test_the_ceilings_are_the_declared_ones(pytestconfig):
    project = tomllib.loads((pytestconfig.rootpath / "pyproject.toml").read_text("utf-8"))["project"]
    declared = *project["dependencies"], *project["optional-dependencies"]["ray"]
    assert all(module.SUPPORTED in declared for module in (bindings, omegaconf_nodes, ray_cluster))


def test_the_normal_quantile_is_the_standard_librarys():
    units = np.random.default_rng(0).random(20_000)
    tails = 2.0 ** (-53 * units)
    points = [p for p in np.concatenate([units, tails, 1 - tails, [0.5, 0.075, 0.925, 2.0**-53]]).tolist() if 0 < p < 1]
    # Elsewhere, the C compiler may fuse the standard library's multiplications and additions.
    tolerance = 0 if platform.machine() in ("x86_64", "AMD64") else 4e-15
    expected = list(map(NormalDist().inv_cdf, points))
    np.testing.assert_allclose(list(map(standard_quantile, points)), expected, rtol=tolerance, atol=0)
