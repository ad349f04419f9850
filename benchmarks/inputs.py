"""The inputs of every case, made from a folder of JPEG photographs."""

import io
import pickle
from functools import cache
from itertools import pairwise

import cv2
import numpy as np
from PIL import Image


class Inputs:
    """Each method gives a list of samples."""

    def __init__(self, photos, folder):
        self.paths, self.folder = sorted(photos.glob("*.jpg")), folder
        if len(self.paths) < 16:
            raise SystemExit(f"{photos} must hold at least sixteen .jpg photographs")

    def publish(self, case, inputs, round, *expected):
        """Tells the workers of a case: its inputs, its samples a round, and the shape and type of each output."""
        path = self.folder / f"{inputs}.inputs"
        if not path.exists():
            path.write_bytes(pickle.dumps(getattr(self, inputs)()))
        (self.folder / f"{case}.case").write_bytes(
            pickle.dumps({"inputs": inputs, "round": round, "expected": expected})
        )

    def encoded(self):
        return [path.read_bytes() for path in self.paths]

    def photos(self):
        return list(map(_decoded, self.paths))

    def some_photos(self):
        """Eight, the smallest first, as that one also goes through the slow reference backend."""
        return sorted(self.photos()[:: len(self.paths) // 8][:8], key=np.size)

    def with_masks(self):
        """The labels are bands of blurred brightness."""
        return [(photo, cv2.blur(photo[..., 1], (31, 31)) // 32) for photo in self.photos()]

    def sized(self, width, height, count=16):
        return [cv2.resize(photo, (width, height), interpolation=cv2.INTER_AREA) for photo in self.photos()[:count]]

    def _recoded(self, longer, quality):
        """The photos as JPEG files with this longer side: the bytes, the width and the height."""
        for photo in map(Image.fromarray, self.photos()):
            size = [round(extent * longer / max(photo.size)) for extent in photo.size]
            photo.resize(size, Image.Resampling.LANCZOS).save(file := io.BytesIO(), "JPEG", quality=quality)
            yield file.getvalue(), *size

    def like_imagenet(self):
        return [(data, label) for label, (data, _, _) in enumerate(self._recoded(500, 90))]

    def like_coco(self, count=7):
        """Each with `xyxy` boxes and their classes."""
        rng, samples = np.random.default_rng(0), []
        for data, *size in self._recoded(640, 95):
            extents = rng.uniform(0.05, 0.5, (count, 2))
            corners = rng.random((count, 2)) * (1 - extents)
            samples.append(
                (data, np.float32(np.hstack([corners, corners + extents]) * (size * 2)), rng.integers(80, size=count))
            )
        return samples

    def with_polygons(self, count=7):
        """`like_coco`, with a ring of 30 points in each box, as COCO's lists."""
        rng, samples, angles = np.random.default_rng(1), [], np.linspace(0, 2 * np.pi, 30, endpoint=False)
        for data, boxes, labels in self.like_coco(count):
            offsets = np.stack([np.cos(angles), np.sin(angles)], 1) * rng.uniform(0.7, 1, (count, 30, 1))
            rings = boxes[:, None, :2] + (offsets + 1) / 2 * (boxes[:, None, 2:] - boxes[:, None, :2])
            samples.append((data, boxes, labels, rings.reshape(count, 1, -1).tolist()))
        return samples

    def with_10_polygons(self):
        return self.with_polygons(10)

    def with_100_polygons(self):
        return self.with_polygons(100)

    def as_uint8(self):
        return self.sized(640, 480, 8)

    def as_uint16(self):
        return [photo * np.uint16(257) for photo in self.as_uint8()]

    def as_int16(self):
        return [photo * np.int16(16) - 1024 for photo in self.as_uint8()]

    def as_float32(self):
        return [photo / np.float32(255) for photo in self.as_uint8()]

    def small_photos(self):
        return [{"image": photo} for photo in self.as_uint8()]

    def small_float_photos(self):
        return [{"image": photo} for photo in self.as_float32()]

    def small_photos_with_masks(self):
        return [{"image": photo, "mask": cv2.blur(photo[..., 1], (31, 31)) // 32} for photo in self.as_uint8()]

    def small_photos_with_boxes(self):
        """Seven boxes of three classes, and in `args` the box that `RandomCropNearBBox` takes."""
        rng, samples = np.random.default_rng(0), self.small_photos()
        for sample in samples:
            extents = rng.uniform(0.05, 0.5, (7, 2))
            corners = rng.random((7, 2)) * (1 - extents)
            sample["boxes"] = np.float32(np.hstack([corners, corners + extents]) * (640, 480, 640, 480))
            sample |= {"labels": np.arange(7) % 3, "args": {"cropping_bbox": [120, 90, 520, 390]}}
        return samples

    def small_photos_with_partners(self):
        photos = self.small_photos()
        return [photo | {"mix": (photos * 2)[i + 1 : i + 4]} for i, photo in enumerate(photos)]

    def volumes_with_masks(self):
        return [{"volume": each[..., 0].copy(), "mask3d": np.uint8(each[..., 0]) // 32} for each in self.volumes()]

    def nv12(self):
        """One clip: its luma, its interleaved chroma, and the same frames as RGB for libraries that cannot convert."""
        frames = np.stack(self.sized(1280, 720))
        planar = np.stack([cv2.cvtColor(frame, cv2.COLOR_RGB2YUV_I420) for frame in frames])
        chroma = np.moveaxis(planar[:, 720:].reshape(16, 2, 360, 640), 1, -1)
        return [(planar[:, :720].copy(), chroma.copy(), frames)]

    def like_kinetics(self):
        """H.264 MP4 files, with classes: ten seconds at 30 frames a second and 568×320, as VideoMAE prepares them.

        The camera pans, turns and zooms over one photo, while a piece of the next crosses it. x264 has its defaults.
        They are bytes, so that nothing is kept of a file between samples, as in a data set of any real size.
        """
        import av

        photos, samples = self.sized(852, 480, 9), []
        for label, (scene, other) in enumerate(pairwise(photos)):
            with av.open(data := io.BytesIO(), "w", "mp4") as file:
                stream = file.add_stream("libx264", 30, width=568, height=320)
                for share in np.linspace(0, 1, 300):
                    swing = np.sin(7 * share + label)
                    camera = cv2.getRotationMatrix2D((426, 240), 4 * swing, 0.9 + 0.3 * share)
                    camera[:, 2] -= 142 + 60 * swing, 80
                    frame = cv2.warpAffine(scene, camera, (568, 320), borderMode=cv2.BORDER_REFLECT)
                    frame[100:220, int(440 * share) :][:, :120] = other[180:300, 360:480]
                    file.mux(stream.encode(av.VideoFrame.from_ndarray(frame)))
                file.mux(stream.encode())
            samples.append((data.getvalue(), label))
        return samples

    def mosaic(self):
        """The path of sixteen photographs as one 4096² JPEG 2000 file, in 512² tiles at 10:1."""
        rows = np.stack(self.sized(1024, 1024)).reshape(4, 4, 1024, 1024, 3).swapaxes(1, 2).reshape(4096, 4096, 3)
        buffer, path = io.BytesIO(), self.folder / "mosaic.jp2"
        Image.fromarray(rows).save(buffer, "JPEG2000", tile_size=(512, 512), quality_layers=[10], irreversible=True)
        path.write_bytes(buffer.getvalue())
        return [str(path)]

    def thumbnails(self):
        small = self.sized(128, 128)
        return [
            photo[y : y + 32, x : x + 32].copy()
            for photo in small
            for y in range(0, 128, 32)
            for x in range(0, 128, 32)
        ]

    def clips(self):
        return list(np.stack(self.sized(320, 240)).reshape(2, 8, 240, 320, 3))

    def volumes(self):
        return [np.stack(self.sized(128, 128) * 4)[..., c : c + 1].astype(np.float32) for c in range(2)]

    def scan(self):
        """A 220×300×300 volume of z-scores that fades from photo to photo, and a few organs of it as labels."""
        planes = np.float32(self.sized(300, 300, 12))[..., 1].reshape(12, -1)
        volume = cv2.resize(planes, (planes.shape[1], 220)).reshape(220, 300, 300)
        z, y, x = np.indices(volume.shape, sparse=True)
        mask, rng = np.zeros(volume.shape, np.uint8), np.random.default_rng(0)
        for label, radius in enumerate((70, 45, 30, 20, 8), 1):
            middle = rng.uniform(0.3, 0.7, 3) * volume.shape
            mask[(z - middle[0]) ** 2 + (y - middle[1]) ** 2 + (x - middle[2]) ** 2 < radius**2] = label
        return [((volume - volume.mean()) / volume.std(), mask)]

    def points(self):
        return list(np.random.default_rng(0).random((8, 100_000, 2), np.float32))


@cache
def _decoded(path):
    return np.array(Image.open(path).convert("RGB"))
