import json
import os
import subprocess
import sys
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image

import augcfg
from augcfg._cli import commands


class Workspace:
    """A scratch folder that is also the working directory."""

    def __init__(self):
        self._pictures = 0

    def __call__(self, *arguments, status=0):
        result = CliRunner().invoke(commands, list(map(str, arguments)), catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result

    def start(self, *arguments, prelude="", **options):
        """The real program, in a process of its own."""
        code = f"{prelude}\nfrom augcfg._cli import main\nmain()"
        environment = os.environ | {"PYTHONPATH": str(Path(augcfg.__file__).parent.parent)} | options.pop("env", {})
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        return subprocess.Popen([sys.executable, "-c", code, *map(str, arguments)], env=environment, **pipes, **options)

    def config(self, *steps, **keys):
        return self.write("config.json", json.dumps({"steps": steps, **keys}))

    def write(self, name, contents):
        path = Path(name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(contents.encode() if isinstance(contents, str) else contents)
        return path

    def picture(self, name, pixels=None, **options):
        if pixels is None:
            self._pictures += 1
            pixels = np.random.default_rng(self._pictures).integers(0, 256, (40, 60, 3), np.uint8)
        Image.fromarray(pixels).save(self.write(name, b""), **options)
        return pixels

    def video(self, name, frames, rate, pixel_format="yuv420p", aspect=1, degrees=0):
        av = pytest.importorskip("av")
        with av.open(str(self.write(name, b"")), "w") as container:
            stream = container.add_stream("libx264", rate, {"crf": "1"})
            codec = stream.codec_context
            codec.height, codec.width, codec.pix_fmt = *frames.shape[1:3], pixel_format
            codec.sample_aspect_ratio = Fraction(aspect)
            if degrees:
                stream.set_display_rotation(degrees)
            for frame in frames:
                container.mux(stream.encode(av.VideoFrame.from_ndarray(frame, "rgb24")))
            container.mux(stream.encode())

    def pixels(self, name):
        with Image.open(name) as image:
            return np.asarray(image)

    def files(self, folder="out"):
        """The contents of each file but the journal, by its relative path."""
        paths = [path for path in sorted(Path(folder).rglob("*")) if path.is_file() and path.name != ".augcfg-journal"]
        return {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}


@pytest.fixture
def cli(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Workspace()
