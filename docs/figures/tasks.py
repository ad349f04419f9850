"""Makes the manual's sheets of photos, in `tasks/` beside this file: `python docs/figures/tasks.py`.

Each is a sheet from `augcfg preview`. The inputs come with scikit-image, Cartopy and nilearn, so install those and
`augcfg[nifti,video]` first. docs/credits.md has their licences. The annotations below are model-labelled.
"""

import contextlib
import json
import re
import subprocess
import sys
import tempfile
from importlib.util import find_spec
from pathlib import Path

import av
import nibabel
import numpy as np
from PIL import Image, ImageDraw
from skimage import data

import augcfg

HERE = Path(__file__).resolve().parent
BOXES = {  # A class, and left, top, right and bottom in pixels.
    "astronaut": [(5, 20, 15, 365, 512), (4, 277, 343, 512, 512), (2, 354, 0, 462, 280)],
    "chelsea": [(3, 0, 0, 400, 300)],
    "coffee": [(0, 172, 17, 409, 308), (1, 325, 66, 425, 327)],
    "rocket": [(2, 307, 126, 337, 408)],
}
CUP = (
    "173,105 179,77 197,51 227,29 262,18 296,18 335,28 372,49 397,77 408,110 407,140 397,178 380,213 355,243 324,272 "
    "296,284 262,282 240,300 220,308 201,299 196,281 202,260 217,238 194,213 179,180 173,140"
)
SPOON = (
    "398,71 412,66 424,74 417,101 409,128 400,170 388,205 383,237 399,259 406,280 400,303 384,320 360,326 339,318 "
    "327,298 327,274 338,254 368,237 380,213 397,178 407,140 408,110"
)
# COCO's order, from the nose to the elbows. The rest of the body is out of view.
POSE = (225, 126), (248, 103), (203, 100), (277, 124), (174, 118), (318, 268), (92, 258), (0, 0), (58, 468)
EFFECTS = "fog rain snow shadow sun_flare spatter zoom_blur"
MRI = """\
extends: nnunet_train
steps:
  scores: {op: z_score, before: patch}
  patch: {turn_prob: 1}
"""


def package_file(package, path):
    return Path(find_spec(package).origin).parent / path


def write_photos():
    for folder in "photos", "boxes", "poses", "masks":
        Path(folder).mkdir()
    for name, boxes in BOXES.items():
        photo = Image.fromarray(getattr(data, name)())
        photo.save(f"photos/{name}.png")
        Path(f"boxes/{name}.txt").write_text("\n".join(yolo_row(box, photo.size) for box in boxes))
    Path("boxes/classes.txt").write_text("cup\nspoon\nrocket\ncat\nhelmet\nperson\n")

    Path("poses/classes.txt").write_text(Path("boxes/classes.txt").read_text())
    points = [f"{x / 512} {y / 512} {2 * bool(x)}" for x, y in [*POSE, *[(0, 0)] * (17 - len(POSE))]]
    Path("poses/astronaut.txt").write_text(" ".join([yolo_row(BOXES["astronaut"][0], (512, 512)), *points]))

    mask = Image.new("L", (600, 400))
    for label, outline in enumerate([SPOON, CUP], 1):
        ImageDraw.Draw(mask).polygon([int(number) for number in re.findall(r"\d+", outline)], label)
    mask.save("masks/coffee.png")


def yolo_row(box, size):
    label, *corners = box
    low, high = np.reshape(corners, (2, 2)) / size
    return " ".join(map(str, [label, *(low + high) / 2, *high - low]))


def write_video():
    """A slow tilt up the photo of the rocket."""
    tilt = {"op": "crop", "crop": [240, 320], "crop_pos_y": {"ramp": [1, 0.3]}}
    frames = augcfg.compile({"steps": [tilt]})(video=[data.rocket()] * 80)["video"]
    with av.open("rocket.mp4", "w") as file:
        stream = file.add_stream("libx264", 30, width=320, height=240)
        for frame in frames:
            file.mux(stream.encode(av.VideoFrame.from_ndarray(frame)))
        file.mux(stream.encode())


def write_scan():
    """The MNI template, with its white matter as the label."""
    name = "datasets/data/mni_icbm152_{}_tal_nlin_sym_09a_converted.nii.gz"
    scan, white = (nibabel.load(package_file("nilearn", name.format(kind))) for kind in ("t1", "wm"))
    chances = white.get_fdata()
    nibabel.save(scan, "brain.nii")
    nibabel.save(nibabel.Nifti1Image(np.uint8(chances > chances.max() / 2), scan.affine), "masks/brain.nii")


def write_readme_config():
    text = re.search(r"```yaml\n(.*?)```", (HERE.parent.parent / "README.md").read_text("utf-8"), re.S)[1]
    Path("train.yaml").write_text(text, "utf-8")


def preview(name, arguments, copies=3):
    command = sys.executable, "-m", "augcfg", "preview", *arguments.split(), "--copies", str(copies)
    subprocess.run(command, check=True)
    Image.open("sheet.png").save(HERE / "tasks" / f"{name}.webp", quality=72, method=6)


def main():
    write_photos()
    write_video()
    write_scan()
    write_readme_config()
    Image.open(package_file("cartopy", "data/raster/sample/Miriam.A2012270.2050.2km.jpg")).save("miriam.tif")
    Path("mri.yaml").write_text(MRI)
    Path("effects.json").write_text(json.dumps({"views": {op: {"steps": [{"op": op}]} for op in EFFECTS.split()}}))

    preview("readme", "train.yaml photos/coffee.png --masks masks --yolo boxes")
    preview("classification", "deit_train photos/chelsea.png photos --seed 1")
    preview("detection", "yolo_train photos/astronaut.png photos --yolo boxes --seed 1")
    preview("segmentation", "ade20k_train photos/coffee.png --masks masks --seed 1")
    preview("pose", "topdown_pose_train photos/astronaut.png --yolo poses --pose 17 --seed 0")
    preview("self-supervised", "dinov2_train photos/chelsea.png --seed 1 --set views.local.count=5", copies=1)
    preview("video", "videomae_train rocket.mp4 --seed 2 --set steps.mix=null", copies=2)
    preview("medical", "mri.yaml brain.nii --masks masks --seed 1", copies=1)
    preview("effects", "effects.json photos/astronaut.png --seed 1", copies=1)
    preview("overhead", "satellite_tiles miriam.tif --seed 1")


if __name__ == "__main__":
    (HERE / "tasks").mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        main()
