"""Picture `n` is of level `10n + 10`, with one object of level `10n + 110`, so the pixels say whose each place is."""

import csv
import json
import pickle
from pathlib import Path

import numpy as np
import pytest

import augcfg
from augcfg._annotation_files.packed import Packed
from augcfg._cli import pool
from augcfg._cli.annotations.folders import SHARES_FILE
from augcfg._cli.inputs import Input
from augcfg._cli.preview import layout, overlays, sheet
from augcfg._cli.preview.chart_targets import VARIATIONS, chart_targets
from augcfg._cli.run import engines, tasks

COUNT, SIDE = 8, 80
MOSAIC, MIXUP = {"op": "mosaic", "size": SIDE, "center": [0.5, 0.5]}, {"op": "mixup", "weight": 0.75}
RUN = "run", "config.json", "in", "--seed", 1, "--workers", 2
YOLO = *RUN, "--yolo", "labels", "-o"


def corners(n):
    return 2 + n, 4, 14 + n, 12 + n


def pixels_of(n):
    (left, top, right, bottom), pixels = corners(n), np.full((30, 40, 3), 10 * n + 10, np.uint8)
    pixels[top:bottom, left:right] += 100
    return pixels


def row(n, tail=""):
    left, top, right, bottom = corners(n)
    return f"{n} {(left + right) / 80} {(top + bottom) / 60} {(right - left) / 40} {(bottom - top) / 30}{tail}\n"


@pytest.fixture(autouse=True)
def _pictures(cli):
    for n in range(COUNT):
        cli.picture(f"in/{n}.png", pixels_of(n))
        cli.write(f"labels/{n}.txt", row(n))
    cli.config(MOSAIC)


def shown(cli, path):
    """The pictures in a mosaic's quarters."""
    return [level // 10 - 1 for level in cli.pixels(path)[[39, 39, 40, 40], [39, 40, 39, 40], 0].tolist()]


def having(cli, n, view=""):
    return {path.stem for path in Path("out/images", view).iterdir() if n in shown(cli, path)}


def assert_frames_its_object(image, n, left, top, width, height):
    assert (width, height) == (12, 8 + n)
    around = image[top - 1 : top + height + 1, left - 1 : left + width + 1, 0]
    np.testing.assert_array_equal(around, np.pad(np.full((height, width), 100), 1) + 10 * n + 10)


@pytest.fixture
def made(monkeypatch):
    stems, make = set(), tasks._make_files
    monkeypatch.setattr(tasks, "_make_files", lambda *given: stems.add(given[1].stem) or make(*given))
    return stems


def test_an_output_is_the_call_whose_pool_is_the_inputs(cli):
    steps = {"op": "flip", "p": 0.5}, MOSAIC, MIXUP
    cli.config(*steps)
    cli(*RUN, "-o", "out", "--copies", 2, "--epoch", 3)
    items = [{"image": pixels_of(n), "index": Input(Path(), f"{n}.png", "image").index} for n in range(COUNT)]
    plan = augcfg.compile({"steps": steps}, seed=1)
    for n, item in enumerate(items):
        np.testing.assert_array_equal(cli.pixels(f"out/{n}_1.png"), plan(**item, view=1, epoch=3, mix=items)["image"])


def test_partners_yolo_rows_keypoints_and_masks_lie_on_their_objects(cli):
    for n in range(COUNT):
        cli.picture(f"masks/{n}.png", ((pixels_of(n)[..., 0] > 100) * (n + 1)).astype(np.uint8))
        cli.write(f"labels/{n}.txt", row(n, f" {(n + 5) / 40} 0.2" + " 1" * (n % 2)))
    Path("labels/0.txt").unlink()
    cli(*YOLO, "out", "--pose", 1, "--masks", "masks")
    for own in range(COUNT):
        image, lines = cli.pixels(f"out/images/{own}.png"), Path(f"out/labels/{own}.txt").read_text().splitlines()
        rows = np.array([line.split() for line in lines], float)
        assert rows[:, 0].tolist() == [n for n in shown(cli, f"out/images/{own}.png") if n]
        for n, x, y, width, height, across, down, *flag in np.rint(rows * [1, *[SIDE * 2] * 6, 1][: rows.shape[1]]):
            left, top = int(x - width / 2) // 2, int(y - height / 2) // 2
            assert_frames_its_object(image, int(n), left, top, int(width) // 2, int(height) // 2)
            assert (across / 2 - left, down / 2 - top) == (3, 2)
            assert flag == ([2 - n % 2] if (rows[:, 0] % 2).any() else [])
        expected = np.where(image[..., 0] > 100, image[..., 0] // 10 - 10, 0)
        covered = image[..., 0] > 0
        np.testing.assert_array_equal(cli.pixels(f"out/masks/{own}.png")[covered], expected[covered])


def write_coco(cli, **changes):
    images = [{"id": n, "file_name": f"{n}.png", "camera": n} for n in range(COUNT)]
    annotations = [
        {"id": 7, "image_id": n, "category_id": n, "bbox": [2 + n, 4, 12, 8 + n], "iscrowd": n % 2, "note": f"of {n}"}
        | ({"keypoints": [n + 5, 6, 2] * (n % 3)} if n % 3 else {})
        for n in range(COUNT)
    ]
    annotations[3] |= changes
    cli.write(
        "coco.json", json.dumps({"images": images, "annotations": [*annotations, {"image_id": 0, "caption": "a"}]})
    )


def test_partners_coco_annotations_keep_their_fields_and_get_ids_of_their_own(cli):
    write_coco(cli)
    assert "1 annotation with no box" in cli(*RUN, "--coco", "coco.json", "-o", "out").stderr
    written = json.loads(Path("out/coco.json").read_text())
    assert [each["id"] for each in written["annotations"]] == list(range(1, 4 * COUNT + 2))
    for own, entry in enumerate(written["images"]):
        assert (entry["camera"], entry["width"]) == (own, SIDE)
        objects = [each for each in written["annotations"] if each["image_id"] == entry["id"] and "bbox" in each]
        path = f"out/images/{entry['file_name']}"
        assert [each["category_id"] for each in objects] == shown(cli, path)
        for each in objects:
            n, (left, top, *_) = each["category_id"], each["bbox"]
            assert_frames_its_object(cli.pixels(path), n, *map(int, each["bbox"]))
            assert (each["note"], each["iscrowd"], each["area"]) == (f"of {n}", n % 2, 12 * (8 + n))
            assert each.get("keypoints", []) == [left + 3, top + 2, 2] * (n % 3)


def test_workers_and_processes_change_nothing(cli, monkeypatch):
    cli(*YOLO, "one", "--workers", 1, "--backend", "reference")
    monkeypatch.setattr(engines, "TASKS_WORTH_PROCESSES", 1)
    cli(*YOLO, "out", "--backend", "reference")
    assert cli.files() == cli.files("one")
    assert Path("out/.augcfg-journal").read_bytes() == Path("one/.augcfg-journal").read_bytes()


def test_only_the_partners_drawn_are_read(cli, monkeypatch):
    cli.config(MIXUP)
    read, targets = [], pool.Member.targets
    monkeypatch.setattr(pool.Member, "targets", lambda self, how: read.append(self) or targets(self, how))
    cli(*YOLO, "out")
    assert 2 * COUNT <= len(read) <= 3 * COUNT  # A sample that draws itself takes the next too.


def test_a_packed_pool_travels_as_buffers_that_workers_can_share():
    members = [pool.Member(Input(Path(f"{n}.png"), f"{n}.png", "image")) for n in range(500)]
    data = pickle.dumps(Packed(members), 5, buffer_callback=(buffers := []).append)
    assert len(data) < 1000
    assert list(pickle.loads(data, buffers=buffers)) == members


@pytest.mark.parametrize("changed", ["image", "labels", "no labels", "coco"])
def test_resuming_makes_again_just_the_outputs_that_hold_a_changed_input(cli, made, changed):
    write_coco(cli)
    command = (*RUN, "--coco", "coco.json", "-o") if changed == "coco" else YOLO
    cli(*command, "out")
    assert f"Kept {COUNT} outputs" in cli(*command, "out").stdout
    holding, before = having(cli, 3), cli.files()
    made.clear()
    if changed == "image":
        cli.picture("in/3.png", pixels_of(3)[::-1])
    elif changed == "labels":
        cli.write("labels/3.txt", row(4))
    elif changed == "coco":
        write_coco(cli, note="other")
    else:
        Path("labels/3.txt").unlink()
    cli(*command, "out")
    assert made == holding
    assert 1 < len(made) < COUNT
    cli(*command, "fresh")
    assert before != cli.files() == cli.files("fresh")


@pytest.mark.parametrize(("old", "new"), [(None, "8.png"), ("7.png", None), ("7.png", "77.png"), ("0.png", "8.png")])
def test_resuming_with_other_inputs_equals_a_fresh_run(cli, old, new):
    cli.config({"op": "flip", "p": 0.5}, MOSAIC)
    cli(*RUN, "-o", "out")
    if new:
        cli.picture(f"in/{new}", pixels_of(int((old or new)[0])))
    if old:
        Path("in", old).unlink()
    said = cli(*RUN, "-o", "out").stderr
    cli(*RUN, "-o", "fresh")
    assert {name: data for name, data in cli.files().items() if name != old} == cli.files("fresh")
    assert (f"1 file that an earlier run made and this one did not, such as '{old}'" in said) == bool(old)


def test_an_output_that_drew_no_partner_is_kept_when_inputs_are_added(cli, made):
    cli.config(MOSAIC | {"p": 0.5})
    cli(*RUN, "-o", "out")
    mixed = {path.stem for path in Path("out").glob("*.png") if len(cli.pixels(path)) == SIDE}
    made.clear()
    cli.picture("in/8.png", pixels_of(8))
    cli(*RUN, "-o", "out")
    assert made == mixed | {"8"}
    assert 0 < len(mixed) < COUNT


@pytest.mark.parametrize("fault", ["header", "pixels", "labels", "no mask"])
def test_a_bad_partner_fails_by_name_and_changes_no_other_output(cli, fault):
    for n in range(COUNT):
        cli.picture(f"masks/{n}.png", pixels_of(n)[..., 0])
    command = *RUN, "--masks", "masks", "--yolo", "labels", "-o", "out"
    cli(*command)
    whole, holding = cli.files(), having(cli, 3)
    path = Path({"labels": "labels/3.txt", "no mask": "masks/3.png"}.get(fault, "in/3.png"))
    good = path.read_bytes()
    path.unlink() if fault == "no mask" else path.write_bytes(good[:60] if fault == "pixels" else b"bad")
    said = cli(*command, status=1).stderr
    assert cli.files() == {name: data for name, data in whole.items() if Path(name).stem not in holding}
    for stem in holding - {"3"}:
        (line,) = [line for line in said.splitlines() if line.startswith(f"  in/{stem}.png: ")]
        assert "partner" in line
        assert "'in/3.png'" in line
    assert f"{len(holding) - 1} outputs failed over a partner" in said
    path.write_bytes(good)
    assert f"Kept {COUNT - len(holding)} outputs" in cli(*command).stdout
    assert cli.files() == whole


@pytest.mark.parametrize("suffix", [".mp4", ".npy"])
def test_a_damaged_video_or_volume_keeps_its_place_in_the_pool(cli, suffix):
    cli.config(MIXUP)
    for n in range(5):
        frames = np.full((2, 16, 16, 3), 50 * n, np.uint8)
        cli.video(f"set/{n}.mp4", frames, 25) if suffix == ".mp4" else np.save(cli.write(f"set/{n}.npy", b""), frames)
    command = "run", "config.json", "set", "--seed", 1, "--backend", "reference", "--copies", 2, "-o"
    cli(*command, "whole")
    cli.write(path := f"set/0{suffix}", Path(path).read_bytes()[:7])
    assert "failed over a partner" in cli(*command, "out", status=1).stderr
    assert cli.files()
    assert cli.files().items() < cli.files("whole").items()


def test_a_missing_input_is_said_to_be_out_of_the_pool(cli):
    assert "is not in the pool" in cli(*RUN, "lost.png", "-o", "out", status=1).stderr


def test_a_partner_of_another_size_is_named(cli):
    cli.config(MIXUP)
    cli.picture("in/1.png")
    said = cli("run", "config.json", "in/0.png", "in/1.png", "-o", "out", status=1).stderr
    assert "in/0.png: step 1 (mixup): partner 'in/1.png' is 40×60" in said


def test_class_folders_get_a_warning_and_their_true_shares(cli):
    for n in range(COUNT):
        cli.picture(f"pets/{'cat' if n < 3 else 'dog'}/{n}.png", np.full((8, 8, 3), 200 * (n < 3), np.uint8))
    cli.config({"op": "one_of", "steps": [MIXUP, {"op": "cutmix"}]}, targets={"label": {"kind": "class", "classes": 9}})
    command = "run", "config.json", "pets", "-o", "out", "--copies", 3, "--seed", 1
    assert "folder is not its class" in cli(*command).stderr
    first = cli.files()
    shares = {name: {} for name in first if name != "shares.csv"}
    for each in csv.DictReader(first["shares.csv"].decode().splitlines()):
        shares[each["file"]][each["folder"]] = float(each["share"])
    for name, own in shares.items():
        assert sum(own.values()) == pytest.approx(1, abs=1e-5)
        assert own.get("cat", 0) == pytest.approx(cli.pixels(f"out/{name}").mean() / 200, abs=1e-5)
    assert any(len(own) == 2 for own in shares.values())
    assert "Kept 24" in cli(*command).stdout
    assert cli.files() == first
    assert "such as 'shares.csv'" in cli(*command, "--set", "steps=[]").stderr
    assert "get no classes" in cli("run", "config.json", "pets/dog", "-o", "dogs").stderr


def test_videos_mix_with_videos_and_keep_their_pixel_aspect(cli):
    av = pytest.importorskip("av")
    cli.config(MIXUP)
    cli.video("in/a.mp4", np.full((3, 16, 32, 3), 40, np.uint8), 25, aspect=2)
    cli.video("in/b.mp4", np.full((3, 16, 32, 3), 200, np.uint8), 25)
    cli(*RUN, "-o", "out")
    for name, level, aspect in ("a", 80, 2), ("b", 160, 1):
        with av.open(f"out/{name}.mp4") as file:
            assert (file.streams.video[0].sample_aspect_ratio or 1) == aspect
            assert next(file.decode(video=0)).to_ndarray(format="rgb24").mean() == pytest.approx(level, abs=4)


@pytest.mark.parametrize("off", [MIXUP | {"p": 0}, {"op": "sequence", "steps": [MIXUP], "epochs": [3, 4]}])
def test_a_mixing_step_that_cannot_run_needs_no_pool(cli, off):
    cli.config(off)
    assert "Warning" not in cli("run", "config.json", "in/2.png", "-o", "out").stderr
    np.testing.assert_array_equal(cli.pixels("out/2.png"), pixels_of(2))


def test_a_lone_input_is_said_to_mix_with_itself(cli):
    assert "'in/2.png' is mixed with itself" in cli("run", "config.json", "in/2.png", "-o", "out").stderr
    assert shown(cli, "out/2.png") == [2] * 4


@pytest.mark.parametrize("view", ["", "tiled"])
def test_a_task_is_charged_for_the_partners_that_it_draws(cli, monkeypatch, view):
    if view:
        cli.config(views={view: {"count": 2, "steps": [MOSAIC]}})
    cli.picture("in/3.png", np.full((300, 400, 3), 40, np.uint8))
    charged, estimate = {}, engines.MemoryEstimates.of
    monkeypatch.setattr(engines, "MEMORY_BUDGET", 10**6)
    monkeypatch.setattr(
        engines.MemoryEstimates, "of", lambda self, task: charged.setdefault(task.stem, estimate(self, task))
    )
    cli(*YOLO, "out")
    heavy = {Path(stem).name for stem, size in charged.items() if size > 4 * 300 * 400 * 3}
    assert heavy == having(cli, 3, view)
    assert not all(stem.startswith("3") for stem in heavy)


def test_the_epoch_is_said_and_journalled(cli, made):
    cli.config(MOSAIC | {"epochs": [0, 5]})
    said = cli(*RUN, "-o", "out").stdout
    assert "for epoch 0." in said
    assert "--epoch chooses another" in said
    made.clear()
    assert "for epoch 5." in cli(*RUN, "-o", "out", "--epoch", 5).stdout
    assert len(made) == COUNT
    np.testing.assert_array_equal(cli.pixels("out/2.png"), pixels_of(2))
    assert f"Kept {COUNT}" in cli(*RUN, "-o", "out", "--epoch", 5).stdout


def test_explain_names_the_partners_that_run_draws(cli):
    cli(*RUN, "-o", "out")
    names = ", ".join(f"{n}.png" for n in dict.fromkeys(shown(cli, "out/5.png")[1:]))
    assert f"5.png draws the partners {names}\n" in cli("explain", "config.json", "in/5.png", "in", "--seed", 1).stdout
    assert "copies of the sample stand in" in cli("explain", "config.json", "in/5.png").stdout
    assert "'lost.png' does not exist" in cli("explain", "config.json", "lost.png", "in", status=1).stderr


@pytest.fixture
def preview(cli, monkeypatch):
    """Runs the command, and returns the sheet's tiles and its subtitle."""

    def preview(*arguments):
        given = []
        monkeypatch.setattr(sheet, "lay_out", lambda *parts: given.extend(parts) or layout.lay_out(*parts))
        cli("preview", "config.json", *arguments, "--seed", 1, "--copies", 2)
        return given[0][0], given[2]

    return preview


def test_preview_shows_what_run_writes_with_the_partners_class_names(cli, preview, monkeypatch):
    cli.config(MOSAIC | {"size": layout.CELL, "epochs": [2, 5]})
    cli(*RUN, "-o", "out", "--copies", 2, "--epoch", 2)
    tiles, subtitle = preview("in/5.png", "in", "--epoch", 2)
    assert subtitle == f"5.png  |  seed 1  |  epoch 2  |  partners from {COUNT} files"
    np.testing.assert_array_equal(tiles[2].picture, written := cli.pixels("out/5_1.png"))
    assert preview("in")[1] == "0.png  |  seed 1  |  epoch 0"
    assert "mixed with itself" in preview("in/5.png", "--epoch", 2)[1]
    captions = []
    monkeypatch.setattr(overlays, "draw_boxes", lambda picture, boxes, names: captions.append(names))
    cli.write("labels/classes.txt", "\n".join("abcdefgh"))
    preview("in/5.png", "in", "--epoch", 2, "--yolo", "labels")
    assert captions[2] == ["abcdefgh"[level // 10 - 1] for level in written[127:129, 127:129, 0].ravel()]


@pytest.mark.parametrize("own_steps", [False, True])
def test_preview_undoes_a_normalisation_before_mixing_and_states_the_class_share(cli, preview, own_steps):
    normalize = {"op": "normalize", "mean": [0.2, 0.4, 0.6], "std": 0.25}
    mixup = MIXUP | ({"partner_steps": [normalize]} if own_steps else {})
    cli.config(normalize, mixup, targets={"label": {"kind": "class", "classes": 1000, "smoothing": 0.1}})
    tile = preview("in/0.png", "in/4.png")[0][1]
    assert tile.caption == "copy 0, 75% own"
    assert tile.picture.getpixel((250, 180)) == (20, 20, 20)


@pytest.mark.parametrize("variation", range(1, VARIATIONS))
def test_the_charts_variations_have_their_annotations_on_their_objects(variation):
    config = augcfg.load({"steps": [], "targets": {"mask": {}, "boxes": {}, "keypoints": {}}})
    plain, varied = chart_targets(config), chart_targets(config, variation)
    assert (plain["boxes"] != varied["boxes"]).any()
    for label, box in enumerate(varied["boxes"], 1):
        rows, columns = np.nonzero(varied["mask"] == label)
        np.testing.assert_allclose(box, [columns.min(), rows.min(), columns.max() + 1, rows.max() + 1], atol=1.5)
    columns, rows, _ = varied["keypoints"].astype(int).T
    assert (varied["mask"][rows, columns] == varied["labels"].index("person") + 1).all()


def test_a_run_that_only_adapts_takes_partners_but_mixes_no_classes(cli):
    for n in range(2):
        cli.picture(f"classes/{n}/{n}.png", pixels_of(n))
    cli.config({"op": "match_statistics", "method": "min_max"})
    said = cli("run", "config.json", "classes", "--seed", 1, "-o", "out")
    assert "Warning" not in said.output
    assert not Path("out", SHARES_FILE).exists()
    np.testing.assert_array_equal(cli.pixels("out/0/0.png"), pixels_of(0) + 10)
