import json
import os
import signal
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from numpy.testing import assert_array_equal
from PIL import Image

import augcfg
from augcfg._cli import commands
from augcfg._cli.run.journal import Journal
from augcfg._cli.run.ray_cluster import ray_cluster
from augcfg._cli.run.ray_engine import on_ray
from augcfg.ray import Augment
from tests.painted import coco_file
from tests.support import noise, plan

ray = pytest.importorskip("ray")

STEPS = {"op": "random_crop", "size": [8, 12]}, {"op": "salt_and_pepper", "prob": 0.2}
COUNT, FATAL = 24, 13
IMAGES = noise(COUNT, 16, 16, 3) // 2
IMAGES[FATAL, 0, 0, 0] = 255


@pytest.fixture(scope="module")
def cluster():
    plan(*STEPS)(image=IMAGES[0])  # Workers then find the kernels compiled.
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("RAY_ADDRESS", raising=False)
        patch.setenv("PYTHONPATH", str(Path(augcfg.__file__).parent.parent))
        with ray_cluster(2):
            yield
    assert not ray.is_initialized()


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Runs `config.json` on a folder of pictures and labels, and gives the files written and what was printed."""
    monkeypatch.chdir(tmp_path)
    for i, image in enumerate(IMAGES):
        for folder in ("in", "labels"):
            Path(folder, str(i % 2)).mkdir(parents=True, exist_ok=True)
        Image.fromarray(image).save(f"in/{i % 2}/{i}.{'png' if i % 3 else 'jpg'}")
        Path(f"labels/{i % 2}/{i}.txt").write_text("0 0.5 0.5 0.5 0.5\n")

    def run(output, *options, steps=STEPS, status=0):
        Path("config.json").write_text(json.dumps({"seed": 1, "steps": steps}))
        arguments = ["run", "config.json", "in", "--yolo", "labels", "--copies", "2", "-o", output, *options]
        result = CliRunner().invoke(commands, arguments, catch_exceptions=False)
        assert result.exit_code == status, result.output
        return files(output), result.output

    return run


def files(folder):
    return {path.relative_to(folder): path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def rows(order=range(COUNT), blocks=4):
    return ray.data.from_items(
        [{"id": i, "image": IMAGES[i], "note": f"n{i}"} for i in order], override_num_blocks=blocks
    )


def assert_each_row_once(dataset, compiled, **call):
    found = dataset.take_all()
    assert sorted((row["id"], row["note"]) for row in found) == [(i, f"n{i}") for i in range(COUNT)]
    for row in found:
        assert_array_equal(row["image"], compiled(image=IMAGES[row["id"]], index=row["id"], **call)["image"])


def test_the_command_starts_and_stops_its_own_ray(run, python):
    local, _ = run("local")
    options = "--yolo", "labels", "--copies", 2, "--engine", "ray", "--workers", 1
    python("-m", "augcfg", "run", "config.json", "in", "-o", "ray", *options)
    assert len(local) == 4 * COUNT + 1
    assert files("ray") == local


def test_segmentations_are_pasted_as_they_are_locally(cluster, tmp_path):
    (config := tmp_path / "config.json").write_text(
        json.dumps({"seed": 1, "steps": [{"op": "copy_paste", "share": 1}]})
    )
    arguments = ["run", config, tmp_path / "images", "--coco", coco_file(tmp_path)]
    for engine in "local", "ray":
        result = CliRunner().invoke(commands, list(map(str, [*arguments, "--engine", engine, "-o", tmp_path / engine])))
        assert result.exit_code == 0, result.output
    assert files(tmp_path / "ray") == files(tmp_path / "local")
    assert b"counts" in files(tmp_path / "ray")[Path("instances.json")]


def test_the_cluster_keeps_to_this_machine(cluster):
    assert [node["NodeManagerAddress"] for node in ray.nodes()] == ["127.0.0.1"]
    assert "dashboard" not in ray._private.worker._global_node.all_processes
    assert ray.get(ray.remote(lambda: os.environ["RAY_USAGE_STATS_ENABLED"]).remote()) == "0"


def test_draws_do_not_depend_on_blocks_or_batches(cluster):
    compiled = plan(*STEPS)
    stage = Augment(compiled, index="id", epoch=2, view=1)
    assert_each_row_once(rows().map_batches(stage, batch_size=5), compiled, epoch=2, view=1)
    assert_each_row_once(rows(range(COUNT)[::-1], 1).map_batches(stage, batch_size=24), compiled, epoch=2, view=1)


def test_clips_with_channels_before_frames(cluster):
    clips = np.stack([IMAGES[:5], IMAGES[5:10]])
    stage = Augment(plan(output={"layout": "CFHW"}), index="id")
    items = ray.data.from_items([{"id": i, "video": clip} for i, clip in enumerate(clips)], override_num_blocks=1)
    found = {row["id"]: row["video"] for row in items.map_batches(stage, batch_size=2).take_all()}
    assert_array_equal([found[0], found[1]], clips.transpose(0, 4, 1, 2, 3))


def test_files_boxes_and_unequal_sizes(cluster, tmp_path):
    items = []
    for i in range(6):
        Image.fromarray(IMAGES[i, : 10 + i // 3 * i]).save(path := tmp_path / f"{i}.png")
        boxes = {"boxes": [[1.0, 2.0, 3.0, 4.0]] * (i % 3), "labels": ["cat"] * (i % 3)}
        items.append({"id": i, "image": path.read_bytes(), "turns": 2, **boxes})
    stage = Augment(plan({"op": "rotate90", "k": {"arg": "turns"}}), index="id")
    found = ray.data.from_items(items, override_num_blocks=2).map_batches(stage, batch_size=3).take_all()
    assert len(found) == 6
    for row in found:
        i, height = row["id"], len(row["image"])
        assert_array_equal(row["image"], np.rot90(IMAGES[i, : 10 + i // 3 * i], 2))
        assert np.asarray(row["boxes"]).tolist() == [[13, height - 4, 15, height - 2]] * (i % 3)
        assert list(row["labels"]) == ["cat"] * (i % 3)


def test_a_killed_worker_loses_and_repeats_no_row(cluster, tmp_path):
    compiled = plan({"op": "mylab.fatal", "unless": str(tmp_path / "killed")}, *STEPS)
    dataset = rows().map_batches(Augment(compiled, index="id"), batch_size=2).materialize()
    assert int((tmp_path / "killed").read_text()) != os.getpid()
    assert_each_row_once(dataset, compiled)


def test_a_killed_worker_loses_and_repeats_no_file(cluster, run, tmp_path):
    steps = {"op": "mylab.fatal", "unless": str(tmp_path / "killed")}, *STEPS
    written, printed = run("ray", "--engine", "ray", steps=steps)
    assert int((tmp_path / "killed").read_text()) != os.getpid()
    assert f"Wrote {4 * COUNT} files" in printed
    assert written == run("local", steps=steps)[0]
    assert f"Kept {2 * COUNT} outputs" in run("local", "--engine", "ray", steps=steps)[1]


def test_a_file_that_always_kills_its_worker_ends_the_run_with_a_message(cluster, run, tmp_path, monkeypatch):
    monkeypatch.setitem(on_ray.__globals__, "_RETRIES", 0)
    steps = [{"op": "mylab.fatal", "unless": str(tmp_path / "killed"), "always": True}]
    written, printed = run("ray", "--engine", "ray", steps=steps, status=1)
    assert "run again to resume" in printed
    assert not any("partial" in name.name for name in written)


def test_a_bad_file_fails_alone(cluster, run):
    Path("in/0/2.png").write_bytes(Path("in/0/2.png").read_bytes()[:200])
    assert run("ray", "--engine", "ray", status=1)[0] == run("local", status=1)[0]


def test_a_run_that_mixes_writes_the_files_of_a_local_one(cluster, run):
    steps = [*STEPS, {"op": "mosaic", "size": 20}]
    written = run("ray", "--engine", "ray", steps=steps)[0]
    assert written == run("local", steps=steps)[0]
    assert written[Path("labels/0/0_0.txt")].count(b"\n") > 1
    assert f"Kept {2 * COUNT} outputs" in run("local", "--engine", "ray", steps=steps)[1]


def test_partners_from_a_pool_do_not_depend_on_blocks_or_batches(cluster):
    compiled, pool = plan(*STEPS, {"op": "mixup"}), rows(range(3, 9)).take(6)
    stage, items = (
        Augment(compiled, index="id", mix=pool),
        [{"image": row["image"], "index": row["id"]} for row in pool],
    )
    assert_each_row_once(rows().map_batches(stage, batch_size=5), compiled, mix=items)


def test_partners_from_the_batch_must_be_asked_for():
    compiled = plan({"op": "mixup", "weight": 0, "epochs": [0, 5]})
    batch = {"path": np.array(["a", "b"], object), "image": IMAGES[:2]}
    with pytest.raises(augcfg.InputError, match=r"step 1 \(mixup\) needs partners.*mix='batch'"):
        Augment(compiled, index="path", epoch=0)
    assert_array_equal(Augment(compiled, index="path", epoch=5)(batch)["image"], IMAGES[:2])
    assert_array_equal(Augment(compiled, index="path", epoch=0, mix="batch")(batch)["image"], IMAGES[1::-1])
    pool = [{"path": "a", "image": IMAGES[0]}, {"path": "b", "image": IMAGES[1]}]  # No row is its own partner.
    assert_array_equal(Augment(compiled, index="path", epoch=0, mix=pool)(batch)["image"], IMAGES[1::-1])


@pytest.mark.filterwarnings("error")
def test_a_label_that_would_not_be_mixed_is_warned_of():
    batch = {"id": np.arange(2), "image": IMAGES[:2], "label": np.array([0, 1]), "note": np.array(["a", "b"])}
    mixup, options = {"op": "mixup", "weight": 0.75}, {"index": "id", "mix": "batch"}
    with pytest.warns(augcfg.InputWarning, match="'label' passes through"):
        Augment(plan(mixup), **options)(batch)
    assert Augment(plan(mixup), **options, unmixed=["label"])(batch)["label"].tolist() == [0, 1]
    declared = plan(mixup, targets={"label": {"kind": "class", "classes": 2}})
    assert Augment(declared, **options)(batch)["label"].tolist() == [[0.75, 0.25], [0.25, 0.75]]


@pytest.mark.parametrize(
    ("mix", "message"),
    [
        ("rows", "'batch' or a sequence"),
        (True, "'batch' or a sequence"),
        ([], "empty"),
        ([{"image": 0}], "column 'id'"),
    ],
)
def test_a_bad_pool_is_named(mix, message):
    with pytest.raises(augcfg.InputError, match=message):
        Augment(plan({"op": "mixup"}), index="id", mix=mix)({"id": [0], "image": IMAGES[:1]})


def test_text_is_an_index_and_a_missing_column_is_named():
    stage = Augment(plan(*STEPS), index="path")
    out = stage({"path": np.array(["a", "b", "a"], object), "image": IMAGES[[0, 0, 0]]})["image"]
    assert_array_equal(out[0], out[2])
    assert (out[0] != out[1]).any()
    assert_array_equal(stage({"path": np.array(["b"]), "image": IMAGES[:1]})["image"][0], out[1])
    with pytest.raises(augcfg.InputError, match=r"'path', but the columns are \['image'\]"):
        stage({"image": IMAGES})


def test_an_interrupted_run_lets_its_calls_end_and_cancels_none(cluster, run, monkeypatch):
    cancelled = []
    with monkeypatch.context() as patch:
        patch.setattr(ray, "cancel", lambda call, **_: cancelled.append(call))
        patch.setitem(on_ray.__globals__, "_SECONDS_TO_FINISH", 300)
        patch.setattr(Journal, "add", lambda *_: signal.raise_signal(signal.SIGTERM))
        written, _ = run("ray", "--engine", "ray", status=130)
    assert not cancelled
    assert [path.name for path in written if path.name.startswith(".")] == [".augcfg-journal"]


def test_each_view_and_target_gets_a_column():
    views = plan(views={"near": {"count": 2, "steps": STEPS}, "far": {}})
    boxes = np.fromiter([np.float32([[0, 0, 16, 16]] * n).reshape(-1, 4) for n in (1, 2, 1)], object, 3)
    out = Augment(views, index="id")({"id": np.arange(3), "image": IMAGES[:3], "boxes": boxes})
    assert list(out) == ["id", "near_image", "near_boxes", "far_image", "far_boxes"]
    assert_array_equal(out["near_image"], views.batch(image=IMAGES[:3], index=range(3))["near"]["image"])
    from ray.data.block import BlockAccessor

    stored = BlockAccessor.for_block(BlockAccessor.batch_to_block(out)).to_numpy()
    assert [each.tolist() for each in stored["near_boxes"][1]] == [[[0, 0, 12, 8]] * 2] * 2


FLIP, BOXES = {"op": "flip"}, [[1.0, 2, 5, 6], [9, 2, 15, 6]]
LEFT = {"op": "crop", "crop": [16, 8], "crop_pos_x": 0}


@pytest.mark.filterwarnings("error::augcfg.InputWarning")
def test_fields_map_columns_and_results_go_back_to_them():
    batch = {"id": np.arange(2), "img": IMAGES[:2], "kps": np.float32([[[1, 2]]] * 2), "mask": np.array(["a", "b"])}
    augment = Augment(plan(FLIP), index="id", fields={"img": "image", "kps": "keypoints", "mask": None})
    out = augment(batch)
    assert out.keys() == {*batch, "kps_visible"}
    assert_array_equal(out["img"], IMAGES[:2, :, ::-1], strict=True)
    assert (out["kps"][1].tolist(), out["mask"].tolist()) == ([[15, 2]], ["a", "b"])
    assert len(augment({name: values[:0] for name, values in batch.items()})["img"]) == 0
    views = Augment(plan(views={"big": {"steps": [FLIP], "count": 2}}), index="id", fields={"img": "image"})
    out = views({"id": batch["id"], "img": batch["img"]})
    assert out.keys() == {"id", "big_img"}
    assert_array_equal(out["big_img"][:, 1], IMAGES[:2, :, ::-1])


@pytest.mark.parametrize("is_list", [False, True], ids=["columns", "objects"])
def test_fields_reach_into_nested_columns(cluster, is_list):
    objects = {"bbox": BOXES, "category": [3, 4], "id": [7, 8]}
    given = [dict(zip(objects, each, strict=True)) for each in zip(*objects.values(), strict=True)]
    items = [{"id": i, "img": IMAGES[i], "objects": given if is_list else objects} for i in range(3)]
    fields = {"img": "image", "objects.bbox": "boxes", "objects.category": "labels"}
    found = ray.data.from_items(items).map_batches(Augment(plan(LEFT, FLIP), index="id", fields=fields)).take_all()
    assert len(found) == 3
    for row in found:
        left = {key: [each[key] for each in row["objects"]] for key in objects} if is_list else row["objects"]
        left = {key: np.array(list(values)).tolist() for key, values in left.items()}
        assert left == {"bbox": [[3, 2, 7, 6]], "category": [3], "id": [7]}
        assert_array_equal(row["img"], IMAGES[row["id"], :, 7::-1])


@pytest.mark.filterwarnings("error::augcfg.InputWarning")
def test_a_pools_rows_are_mapped_too_and_references_need_only_their_picture():
    batch, fields = {"id": np.arange(2), "img": IMAGES[:2], "seg": IMAGES[:2, ..., 0]}, {"img": "image", "seg": "mask"}
    pool = [{"id": 9, "img": IMAGES[9], "seg": IMAGES[9, ..., 0]}]
    out = Augment(plan({"op": "mixup", "weight": 0}), index="id", fields=fields, mix=pool)(batch)
    assert_array_equal(out["seg"][0], pool[0]["seg"])
    matching, batch["label"] = plan({"op": "match_histogram"}), np.arange(2)
    out = Augment(matching, index="id", fields=fields, mix=[{"img": IMAGES[9]}])(batch)
    assert_array_equal(out["img"][1], matching(image=IMAGES[1], mix=[{"image": IMAGES[9]}])["image"])
    assert_array_equal(out["seg"], batch["seg"])


@pytest.mark.parametrize(
    ("fields", "message"),
    [(["image"], "must map columns"), ({"img": "picture"}, "not a target"), ({"imag": "image"}, "did you mean 'img'")],
)
def test_bad_fields_are_named(fields, message):
    with pytest.raises(augcfg.InputError, match=message):
        Augment(plan(FLIP), index="id", fields=fields)({"id": np.arange(2), "img": IMAGES[:2]})
