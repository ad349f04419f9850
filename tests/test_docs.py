"""Runs the manual.

A page's blocks run in order in one temporary folder, which starts with the sample files of `furnish`. Its Python blocks
share a namespace. A block's first line can say more:

    # Needs a GPU.    It runs only where there is one. The comment may go on.
    # Fragment.       It is not run. The comment may go on.
    # train.yaml      It is also saved under this name (or `.py`, or `.json`).
"""

import json
import os
import re
import subprocess
import sys
import tomllib
from functools import cache
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote, urlsplit

import numpy as np
import pytest
import tifffile
import yaml
from markdown_it import MarkdownIt
from PIL import Image

import augcfg
from tests.support import noise

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
OPTIONAL = "albumentations", "av", "hydra", "ray", "torch", "torchvision"
LANGUAGES = {"py": "python", "yml": "yaml", "bash": "sh", "shell": "sh"}
# Left to start by itself, Ray would listen on the network and probe outside addresses.
RUNNER = """
import contextlib, json, sys
from augcfg._cli.run.ray_cluster import ray_cluster
with ray_cluster(2) if sys.argv.pop() == "ray" else contextlib.nullcontext():
    namespace = {"__name__": "__main__"}
    for page, line, code in json.load(sys.stdin):
        exec(compile("\\n" * line + code, page, "exec"), namespace)
"""


class Block(NamedTuple):
    language: str
    line: int
    text: str

    @property
    def runs(self):
        return not self.text.startswith("# Fragment") and (not self.text.startswith("# Needs a GPU") or has_gpu())

    @property
    def file(self):
        found = re.match(r"# ([\w./-]+\.(?:yaml|json|py))\n", self.text)
        return found and found[1]


@cache
def has_gpu():
    try:
        augcfg.compile({"steps": []}, backend="cupy")(image=noise(2, 2, 3))
    except augcfg.BackendError:
        return False
    return True


@cache
def tokens(page):
    return MarkdownIt("commonmark").enable("table").parse(page.read_text("utf-8"))


def blocks(page, *languages):
    fences = [(token.info.partition(" ")[0], token) for token in tokens(page) if token.type == "fence"]
    found = [Block(LANGUAGES.get(name, name), token.map[0] + 1, token.content) for name, token in fences]
    return [block for block in found if block.language in languages]


def commands(page):
    """The lines that start with `augcfg`, but for those with placeholders such as CONFIG."""
    lines = [line for block in blocks(page, "sh") if block.runs for line in block.text.replace("\\\n", "").splitlines()]
    own = [line for line in lines if re.match(r"(python -m )?augcfg ", line)]
    return [line for line in own if not re.search(r" \[?[A-Z]{3,}\b", line.partition(" #")[0])]


def configs(page):
    return [each for each in blocks(page, "yaml") if each.runs and re.search(r"^(steps|extends):", each.text, re.M)]


def pages(having):
    return pytest.mark.parametrize(
        "page", list(filter(having, PAGES)), ids=lambda page: page.relative_to(ROOT).as_posix()
    )


def furnish(folder, page):
    photos = "photo", "street", "photos/a", "photos/b", "data/images/17", "pets/cats/a", "pets/dogs/b"
    pictures = {f"{name}.jpg": noise(240, 320, 3, seed=number) for number, name in enumerate(photos)}
    pictures |= {f"masks/{name}.png": np.tri(240, 320, dtype=np.uint8) for name in "ab"}
    for name, pixels in pictures.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels).save(folder / name)
    for name, make in ("scans/a.nii", furnish_scans), ("walk.mp4", furnish_videos), ("scene.tif", furnish_scene):
        if name in page.read_text("utf-8"):
            make(folder)
    texts = {"data/labels/17.txt": "0 0.5 0.5 0.4 0.4\n", "conf/augcfg/train.yaml": "extends: imagenet_train\n"}
    box = {"image_id": 1, "category_id": 18, "bbox": [90, 70, 99, 80]}
    for name, category, shape in (
        ("instances", "dog", {"segmentation": [[90, 70, 189, 70, 90, 150]]}),
        ("people", "person", {"keypoints": [each for i in range(17) for each in (100 + i % 2 * 70, 75 + 4 * i, 2)]}),
    ):
        coco = {"images": [{"id": 1, "file_name": "17.jpg"}], "categories": [{"id": 18, "name": category}]}
        texts[f"data/{name}.json"] = json.dumps(coco | {"annotations": [box | shape]})
    texts |= {block.file: block.text for block in blocks(page, "python", "yaml", "json") if block.file}
    for name, text in texts.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text, "utf-8")


def furnish_scene(folder):
    bands = np.full((1024, 1024, 6), 900, np.uint16)
    tifffile.imwrite(folder / "scene.tif", bands, tile=(256, 256), photometric="minisblack", planarconfig="contig")
    tifffile.imwrite(folder / "land_cover.tif", np.tri(1024, dtype=np.uint8), tile=(256, 256))


def furnish_videos(folder):
    av = pytest.importorskip("av")
    for name in "walk", "run":
        with av.open(folder / f"{name}.mp4", "w") as file:
            stream = file.add_stream("libx264", 30, width=160, height=120)
            for level in range(70):
                file.mux(stream.encode(av.VideoFrame.from_ndarray(np.full((120, 160, 3), level, np.uint8))))
            file.mux(stream.encode())


def furnish_scans(folder):
    nibabel, labels = (
        pytest.importorskip("nibabel"),
        np.pad(np.ones((40, 40, 10), np.uint8), [(40, 40)] * 2 + [(10, 10)]),
    )
    for kind, voxels in ("scans", labels * np.int16(200) - 100), ("labels", labels):
        (folder / kind).mkdir()
        for name in "ab":
            nibabel.save(nibabel.Nifti1Image(voxels, np.diag([-1, 1, 3, 1])), folder / kind / f"{name}.nii")


def run(command, folder, given=""):
    environment = {name: value for name, value in os.environ.items() if name != "RAY_ADDRESS"}
    environment |= {"PYTHONPATH": str(ROOT), "PYTHON": sys.executable, "NO_ALBUMENTATIONS_UPDATE": "1"}
    done = subprocess.run(command, cwd=folder, env=environment, input=given, capture_output=True, text=True)
    assert done.returncode == 0, f"{command[-1]}\n{done.stdout[-2000:]}\n{done.stderr[-4000:]}"


def optional_imports(code):
    needed = [name for name in OPTIONAL if re.search(rf"^\s*(import|from) (augcfg\.)?{name}\b", code, re.M)]
    for name in needed:
        pytest.importorskip(name)
    return needed


@pages(lambda page: any(block.runs for block in blocks(page, "python")))
def test_python_blocks_run(page, tmp_path):
    parts = [(str(page), block.line, block.text) for block in blocks(page, "python") if block.runs]
    needed = optional_imports("".join(code for *_, code in parts))
    furnish(tmp_path, page)
    run([sys.executable, "-c", RUNNER, "ray" if "ray" in needed else ""], tmp_path, json.dumps(parts))


@pages(lambda page: blocks(page, "python", "yaml"))
def test_even_blocks_that_do_not_run_parse(page):
    for block in blocks(page, "python"):
        compile("\n" * block.line + block.text, str(page), "exec")
    for block in blocks(page, "yaml"):
        assert yaml.compose(block.text) is not None


@pages(configs)
def test_configs_load(page, tmp_path):
    furnish(tmp_path, page)
    modules = [Path(block.file).stem for block in blocks(page, "python") if block.file]
    paths = [tmp_path / (block.file or f"line-{block.line}.yaml") for block in configs(page)]
    for path, block in zip(paths, configs(page), strict=True):
        path.write_text(block.text, "utf-8")
    run([sys.executable, "-m", "augcfg", *(f"--import={name}" for name in modules), "validate", *paths], tmp_path)


@pages(commands)
def test_commands_succeed(page, tmp_path):
    furnish(tmp_path, page)
    for line in commands(page):
        if "--engine ray" in line:
            pytest.importorskip("ray")
        run(["sh", "-c", '"$PYTHON" -m ' + line.removeprefix("python -m ")], tmp_path)


@pages(lambda page: page.parent.name == "tasks")
def test_what_a_task_says_to_change_makes_another_valid_config(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for block in configs(page):
        Path(block.file).write_text(block.text, "utf-8")
    text = page.read_text("utf-8")
    name = re.search(r'augcfg\.compile\("(.+?)"', text)[1]
    rows = list(filter(None, [re.findall(r"`(\w+\.[\w.]+=.+?)`", row) for row in re.findall(r"(?m)^\|.*", text)]))
    assert rows
    for overrides in rows:
        assert augcfg.load(name, overrides=overrides) != augcfg.load(name), overrides


def anchors(page):
    parsed = tokens(page)
    titles = [parsed[i + 1].content for i, token in enumerate(parsed) if token.type == "heading_open"]
    return {re.sub(r"[^\w\- ]", "", title.lower()).replace(" ", "-") for title in titles}


def links(page):
    for token in tokens(page):
        for part in [token, *(token.children or ())]:
            yield from filter(None, [part.attrs.get("href"), part.attrs.get("src")])
            if part.type.startswith("html"):
                yield from re.findall(r'(?:href|src)="([^"]+)"', part.content)


@pages(lambda page: True)
def test_relative_links_and_pictures_resolve(page):
    broken = []
    for link in map(urlsplit, links(page)):
        if link.scheme:
            continue
        target = (page.parent / unquote(link.path)).resolve() if link.path else page
        if not target.exists() or (link.fragment and target.suffix == ".md" and link.fragment not in anchors(target)):
            broken.append(link.geturl())
    assert not broken


def test_the_readme_and_the_site_list_every_page():
    names = {page.relative_to(ROOT / "docs").as_posix() for page in PAGES[1:]}
    navigation = json.dumps(tomllib.loads((ROOT / "docs/zensical.toml").read_text("utf-8"))["project"]["nav"])
    assert names <= set(re.findall(r'"(\S+\.md)"', navigation))
    assert names <= {link.removeprefix("docs/") for link in links(PAGES[0])}


def test_every_preset_is_listed():
    listed = {Path(link).name for link in links(ROOT / "docs/recipes.md")}
    assert {path.name for path in ROOT.glob("presets/*.yaml")} <= listed
