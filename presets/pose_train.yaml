# yaml-language-server: $schema=../schemas/config.v1.json
version: 1
description: Pose training on person crops with COCO's 17 keypoints. A 256x192 crop, turned, scaled and mirrored.
targets:
  keypoints:
    flip_pairs: [[1, 2], [3, 4], [5, 6], [7, 8], [9, 10], [11, 12], [13, 14], [15, 16]]
    visibility_column: 2
steps:
  fit: {op: resize, longer: 256}
  frame: {op: pad, size: [256, 256]}
  turn:
    op: affine
    angle: {uniform: [-40, 40]}
    scale: {uniform: [0.7, 1.3]}
    translate: {uniform: [-0.08, 0.08]}
  crop: {op: crop, crop: [256, 192]}
  mirror: {op: flip, p: 0.5}
  norm: {op: normalize, mean: [0.485, 0.456, 0.406], std: [0.229, 0.224, 0.225]}
output: {layout: CHW}
