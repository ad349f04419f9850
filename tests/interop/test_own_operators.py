import json
import multiprocessing
from concurrent.futures import ProcessPoolExecutor
from typing import Literal

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import ndimage

import augcfg
from augcfg.lowering import Border, Clamp, Convolve, Host, Linear, Mix, Move, Operator, Pointwise, Warp
from tests.interop import mylab
from tests.support import assert_agree, noise, plan

AMOUNTS = np.linspace(0, 1, 32)
IMAGES = noise(32, 6, 8, 3) // 4 * 2
EXPECTED = np.where((AMOUNTS > 0.5)[:, None, None, None], IMAGES // 2, IMAGES * 2)
IMAGE = noise(6, 8, 3)
IDENTITY = [[1, 0, 0], [0, 1, 0]]
EDGE = Border("edge")


def yielding(*items, backend="numpy"):
    class Yields(Operator):
        op: Literal["mylab.yields"] = "mylab.yields"

        def lower(self, draw, canvas):
            yield from items

    augcfg.register(Yields)
    return plan({"op": "mylab.yields"}, backend=backend)


@pytest.mark.parametrize("op", ["mylab.branching", "mylab.boastful", "mylab.vectorised"])
def test_a_batch_is_right_with_or_without_a_plain_if(op):
    out = plan({"op": op, "amount": {"arg": "a"}}).batch(image=IMAGES, args={"a": AMOUNTS})
    assert_array_equal(out["image"], EXPECTED)


def test_only_an_operator_that_says_so_is_given_a_batch_at_once(monkeypatch):
    seen, scaled = [], mylab.scaled
    monkeypatch.setattr(mylab, "scaled", lambda gain, canvas: seen.append(np.size(gain)) or scaled(gain, canvas))
    for op in ("mylab.branching", "mylab.vectorised"):
        plan({"op": op, "amount": {"uniform": [0, 1]}}).batch(image=IMAGES, threads=1)
    assert seen == [1] * 32 + [32]


def test_a_plain_if_is_right_on_a_clip_with_one_value_and_where_is_with_many():
    assert_array_equal(plan({"op": "mylab.branching", "amount": 1})(video=IMAGES)["video"], IMAGES // 2)
    assert_array_equal(plan({"op": "mylab.vectorised", "amount": {"ramp": [0, 1]}})(video=IMAGES)["video"], EXPECTED)


def test_a_plain_if_on_many_values_is_explained():
    with pytest.raises(augcfg.InputError, match=r"mylab.branching.*mylab.py:\d+ .*frame to frame.*per_frame=False"):
        plan({"op": "mylab.branching", "amount": {"ramp": [0, 1]}})(video=IMAGES)


def test_it_fuses_with_its_neighbours():
    text = plan({"op": "flip"}, {"op": "mylab.branching"}, {"op": "to_float"}).explain(image=IMAGE)
    assert "fused: step 1 (flip), step 2 (mylab.branching), step 3 (to_float)" in text
    assert "stage 2" not in text


def invert_in_place(frame):
    frame ^= 255
    return frame


@pytest.mark.parametrize("backend", ["numpy", "reference"])
@pytest.mark.parametrize(
    ("item", "expected"),
    [
        (Pointwise([Mix(np.eye(3, 4)[::-1].tolist()), Clamp(10, 200)]), IMAGE[..., ::-1].clip(10, 200)),
        (Pointwise([Linear([np.float32(2)] * 3, (1, 1, 1))], "float32"), IMAGE * np.float32(2) + 1),
        (
            Convolve([[[1], [-1, 0, 1]]], np.float32),
            ndimage.correlate1d(np.float32(IMAGE), [-1, 0, 1], 1, mode="mirror"),
        ),
        (Move.window([1, 2.0], [3, 4]), IMAGE[1:4, 2:6]),
        (Move.window((-40, 0), (46, 8), Border("wrap")), np.pad(IMAGE, [(40, 0), (0, 0), (0, 0)], "wrap")),
        (Move([8, 6], [7, 0], [-1, 1], [1, 0]), np.rot90(IMAGE)),
        (
            Warp([6, 8], [[1, 0, 2], [0, 1, 0]], "linear", Border("pad", [7, 7, 7])),
            np.pad(IMAGE[:, 2:], [(0, 0), (0, 2), (0, 0)], constant_values=7),
        ),
        (Host(invert_in_place), 255 - IMAGE),
        (Host(lambda frame, amount: frame + amount, [300.0]), np.full_like(IMAGE, 255)),
    ],
)
def test_each_public_primitive(item, expected, backend):
    image = IMAGE.copy()
    assert_agree(yielding(item, backend=backend)(image=image)["image"], expected, 0)
    assert_array_equal(image, IMAGE)


def test_boxes_and_masks_follow_its_geometry():
    out = yielding(Move.window((1, 2), (3, 4)))(image=IMAGE, mask=IMAGE[..., 0], boxes=[[3, 2, 8, 3]])
    assert out["boxes"].tolist() == [[1, 1, 4, 2]]
    assert_array_equal(out["mask"], IMAGE[1:4, 2:6, 0])


@pytest.mark.parametrize(
    ("item", "said"),
    [
        (IMAGE, "not a primitive"),
        (Clamp(0, 1), "put it in Pointwise"),
        (Pointwise(Clamp(0, 1)), "must be a list"),
        (Pointwise([abs]), "takes instructions"),
        (Pointwise([Linear([1], [0])]), "must have 3 entries, not 1"),
        (Pointwise([Linear(np.ones(3), [0] * 3)]), "tolist"),
        (Pointwise([Mix([[1, 0, 0]])]), "must have 4 entries"),
        (Pointwise([Mix([[1, 0, 0, 0]]), Linear([1] * 3, [0] * 3)]), "must have 1 entries"),
        (Pointwise([Clamp(0, np.nan)]), "finite"),
        (Pointwise([], "int64"), "dtype must be one of"),
        (Convolve([[[1], [1, 1]]]), "odd length"),
        (Convolve([]), "some entries"),
        (Move.window((4, 0), (4, 4)), "needs a Border"),
        (Move.window((0.5, 0), (4, 4)), "whole pixels"),
        (Move((4, 4), (0, 0), (2, 1), (0, 1)), "1 or -1"),
        (Move((4, 4), (0, 0), (1, 1), (0, 0)), "in some order"),
        (Warp((-1, 4), IDENTITY, "linear", EDGE), "negative"),
        (Warp((4, 4), IDENTITY[:1], "linear", EDGE), "must have 2 entries"),
        (Warp((4, 4), IDENTITY, "lanczos", EDGE), "nearest, linear, cubic"),
        (Warp((4, 4), IDENTITY, "linear", Border("pad")), "fill"),
        (Warp((4, 4), IDENTITY, "linear", None), "must be a Border"),
        (Host(np.take, [np.arange(256)]), "functools.partial"),
    ],
)
def test_a_faulty_primitive_never_reaches_a_kernel(item, said):
    with pytest.raises(augcfg.InputError, match=rf"step 1 \(mylab.yields\).*{said}"):
        yielding(item)(image=IMAGE)


def test_a_plan_with_it_runs_and_replays_in_a_spawned_process():
    compiled = plan({"op": "sequence", "steps": [{"op": "mylab.branching", "amount": {"uniform": [0, 1]}}]})
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        there = pool.submit(compiled, image=IMAGE, index=3, record=True).result()
    assert_array_equal(there["image"], compiled(image=IMAGE, index=3)["image"])
    assert_array_equal(there["image"], compiled.replay(there["record"], image=IMAGE)["image"])


def test_a_misspelt_name_is_suggested():
    with pytest.raises(augcfg.ConfigError, match=r"did you mean 'mylab.branching'"):
        plan({"op": "mylab.brancing"})


def test_the_command_line_sees_it_through_import_or_an_entry_point(python, tmp_path):
    (tmp_path / "lab.py").write_text("import augcfg\nfrom tests.interop import mylab\naugcfg.register(mylab.Branching)")
    (tmp_path / "own.json").write_text(json.dumps({"steps": [{"op": "mylab.branching"}]}))
    assert "--import" in python("-m", "augcfg", "validate", "own.json", status=1).stdout
    python("-m", "augcfg", "--import", "lab", "validate", "own.json")
    assert "without .py" in python("-m", "augcfg", "--import", "lab.py", "ops", status=2).stderr

    installed = tmp_path / "lab-1.0.dist-info"
    installed.mkdir()
    (installed / "METADATA").write_text("Name: lab\nVersion: 1.0\n")
    (installed / "entry_points.txt").write_text("[augcfg.operators]\nbroken = lab_absent\nlab = lab\n")
    done = python("-m", "augcfg", "schema", path=[tmp_path])
    assert "amount" in json.loads(done.stdout)["$defs"]["Branching"]["properties"]
    assert "cannot import lab_absent" in done.stderr


def test_nothing_else_imports_torch_or_ray(python):
    code = "import sys, augcfg._cli, augcfg.lowering, augcfg.ray; print({'torch', 'ray', 'numba'} & set(sys.modules))"
    assert python("-c", code).stdout == "set()\n"
