"""Only a pipeline that has a family's instructions compiles them."""

import pytest

from augcfg._backends import cpu
from tests.backends.cuda.host_gpu import Unwrapped, install
from tests.support import noise, plan

CASES = [
    ({"op": "invert"}, set()),
    ({"op": "gamma", "gamma": 2}, {"rare_instructions"}),
    ({"op": "fog"}, {"effects"}),
    ({"op": "iso_noise"}, {"rare_instructions", "effects"}),
]


@pytest.mark.parametrize(("step", "expected"), CASES)
def test_on_the_cpu(step, expected, monkeypatch):
    linked, link = set(), cpu.link_family
    monkeypatch.setattr(cpu, "link_family", lambda family, wide: linked.add(family) or link(family, wide))
    plan(step)(image=noise(9, 9, 3))
    assert linked == expected


@pytest.mark.parametrize(("step", "expected"), CASES)
def test_on_the_gpu(step, expected, monkeypatch):
    install(monkeypatch, gpu := Unwrapped())
    plan(step, backend="cupy")(image=noise(9, 9, 3))
    assert [entry[1].effects for entry in gpu.log if entry[0] == "launch"] == ["effects" in expected]
