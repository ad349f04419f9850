"""torchvision's v2 transforms, on `uint8` tensors with channels last in memory, which is their quickest form."""

from functools import partial
from itertools import cycle

import numpy as np
import torch
import torchvision
from torchvision import tv_tensors
from torchvision.transforms import v2

from benchmarks.contenders import MEAN, STD, by_filter

VERSION = torchvision.__version__
torch.set_num_threads(1)
TURN = v2.RandomAffine(15, scale=(0.8, 1.2), interpolation=v2.InterpolationMode.BILINEAR)
NORMALIZE = v2.Normalize([255 * value for value in MEAN], [255 * value for value in STD], inplace=True)


def normalized(image):
    return NORMALIZE(image.as_subclass(torch.Tensor).contiguous().float())


def speckled(image):
    """torchvision has no salt-and-pepper noise."""
    lots = torch.rand(image.shape[1:])
    return image.as_subclass(torch.Tensor).masked_fill(lots < 0.02, 0).masked_fill_(lots < 0.01, 255)


def tensor(image):
    return torch.from_numpy(image).permute(2, 0, 1)


def classify(files, antialias):
    steps = v2.Compose([v2.RandomResizedCrop(224, antialias=antialias), v2.RandomHorizontalFlip()])
    for data in cycle([torch.from_numpy(np.frombuffer(data, np.uint8).copy()) for data in files]):
        yield [normalized(steps(torchvision.io.decode_jpeg(data)))]


def segment(pairs, antialias):
    crop = v2.RandomResizedCrop(512, scale=(0.3, 1.0), antialias=antialias)
    steps = v2.Compose([crop, TURN, v2.RandomHorizontalFlip(), v2.ColorJitter(0.4, 0.4, 0.4, 0.1)])
    for image, mask in cycle(pairs):
        image, mask = steps(tv_tensors.Image(tensor(image)), tv_tensors.Mask(mask))
        yield [(normalized(speckled(image)), mask)]


def clip(clips, part):
    ((_, _, frames),) = clips
    steps = v2.Compose([v2.CenterCrop(part), TURN, v2.CenterCrop(224)])
    for frame in cycle(frames):
        yield [normalized(speckled(steps(tensor(frame))))]


def tiny(images):
    steps = v2.Compose([v2.RandomCrop(28), v2.RandomHorizontalFlip()])
    for image in cycle(images):
        yield [normalized(steps(tensor(image)))]


CASES = {
    "classify": by_filter(classify),
    "segment": by_filter(segment),
    "clip": {
        "given RGB": partial(clip, part=(720, 1280)),
        "given RGB, cropped first by hand": partial(clip, part=(348, 348)),
    },
    "tiny": {"": tiny},
}
