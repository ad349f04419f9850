# yaml-language-server: $schema=../schemas/config.v1.json
version: 1
description: CIFAR-10 training. A random 32x32 crop after padding by 4, mirrored half the time, as a normalised CHW tensor.
steps:
  pad: {op: pad, padding: 4}
  crop: {op: random_crop, size: [32, 32]}
  mirror: {op: flip, p: 0.5}
  norm: {op: normalize, mean: [0.4914, 0.4822, 0.4465], std: [0.247, 0.2435, 0.2616]}
output: {layout: CHW}
