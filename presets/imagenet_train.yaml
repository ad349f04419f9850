# yaml-language-server: $schema=../schemas/config.v1.json
version: 1
description: ImageNet training. A random 224x224 crop, mirrored half the time, as a normalised CHW tensor.
steps:
  crop: {op: random_resized_crop, size: [224, 224]}
  mirror: {op: flip, p: 0.5}
  norm: {op: normalize, mean: [0.485, 0.456, 0.406], std: [0.229, 0.224, 0.225]}
output: {layout: CHW}
