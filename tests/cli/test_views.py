from itertools import chain

import numpy as np

import augcfg
from augcfg._cli.inputs import find_inputs
from augcfg._cli.preview import layout, sheet

CROP = {"op": "random_crop", "size": [8, 12]}
VIEWS = {"near": {"count": 2, "steps": [CROP]}, "far": {"steps": [{"op": "normalize", "mean": 0.5, "std": 0.5}]}}


def test_run_writes_a_folder_for_each_view_and_resumes(cli):
    pixels, config = cli.picture("in/a.png"), cli.config({"op": "flip", "p": 0.5}, views=VIEWS, seed=0)
    cli("run", config, "in", "-o", "out", "--copies", 2)
    files = cli.files()
    assert list(files) == ["far/a_0.npy", "far/a_1.npy", *(f"near/a_{i}_{j}.png" for i in (0, 1) for j in (0, 1))]
    out = augcfg.compile(config)(image=pixels, index=find_inputs([config.parent / "in"], None).inputs[0].index, view=1)
    np.testing.assert_array_equal([cli.pixels(f"out/near/a_1_{j}.png") for j in (0, 1)], out["near"]["image"])
    cli("run", config, "in", "-o", "out", "--copies", 2, "--set", "views.near.steps.0.size=5")
    assert cli.pixels("out/near/a_1_0.png").shape == (5, 5, 3)


def test_preview_has_a_tile_for_each_copy(cli, monkeypatch):
    tiles = []
    monkeypatch.setattr(sheet, "lay_out", lambda rows, *text: tiles.extend(chain(*rows)) or layout.lay_out(rows, *text))
    cli.picture("a.png")
    cli("preview", cli.config(views=VIEWS), "a.png", "--copies", 1)
    assert [tile.caption for tile in tiles] == ["original", "near[0]", "near[1]", "far[0]"]
    assert [tile.detail for tile in tiles[1:]] == ["8 x 12", "8 x 12", "40 x 60"]
    np.testing.assert_allclose(np.asarray(tiles[3].picture), np.asarray(tiles[0].picture).astype(int), atol=1)
