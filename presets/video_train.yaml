# yaml-language-server: $schema=../schemas/config.v1.json
version: 1
description: Video classification. One crop, mirror and colour draw for the whole clip, a slight wobble each frame, and 224x224 normalised FCHW out.
steps:
  crop: {op: random_resized_crop, size: [224, 224], scale: [0.3, 1.0]}
  wobble:
    op: affine
    angle: {normal: [0, 1], per: frame}
    translate: {normal: [0, 0.005], per: frame}
    out_of_bounds_policy: reflect_101
    p: 0.5
  mirror: {op: flip, p: 0.5}
  color:
    op: color_jitter
    brightness_factor: {uniform: [0.7, 1.3]}
    contrast_factor: {uniform: [0.7, 1.3]}
    saturation_factor: {uniform: [0.7, 1.3]}
    p: 0.8
  norm: {op: normalize, mean: [0.45, 0.45, 0.45], std: [0.225, 0.225, 0.225]}
output: {layout: CHW}
