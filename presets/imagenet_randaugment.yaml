# yaml-language-server: $schema=../schemas/config.v1.json
version: 1
description: >-
  ImageNet training with RandAugment, after torchvision's references/classification/presets.py
  with the "ra" policy, magnitude 9 and an erasing chance of 0.1.
steps:
  crop: {op: random_resized_crop, size: [224, 224]}
  mirror: {op: flip, p: 0.5}
  policy: {op: rand_augment, n: 2, magnitude: 9, interpolation: linear}
  norm: {op: normalize, mean: [0.485, 0.456, 0.406], std: [0.229, 0.224, 0.225]}
  erase: {op: erase, p: 0.1}
output: {layout: CHW}
