# yaml-language-server: $schema=../schemas/config.v1.json
version: 1
description: ImageNet evaluation. The shorter side to 256, then the central 224x224, as a normalised CHW tensor.
steps:
  resize: {op: resize, shorter: 256}
  crop: {op: crop, crop: [224, 224]}
  norm: {op: normalize, mean: [0.485, 0.456, 0.406], std: [0.229, 0.224, 0.225]}
output: {layout: CHW}
