# yaml-language-server: $schema=../schemas/config.v1.json
version: 1
description: Semantic segmentation training. Scale jitter, a 512x512 crop, a mirror and colour; padding is label 255.
targets:
  mask: {fill: 255}
steps:
  fit: {op: resize, shorter: {uniform: [256, 1024]}}
  crop: {op: random_crop, size: [512, 512], out_of_bounds_policy: pad}
  mirror: {op: flip, p: 0.5}
  color:
    op: color_jitter
    brightness_factor: {uniform: [0.75, 1.25]}
    contrast_factor: {uniform: [0.75, 1.25]}
    saturation_factor: {uniform: [0.75, 1.25]}
    hue_degrees: {uniform: [-18, 18]}
    p: 0.5
  norm: {op: normalize, mean: [0.485, 0.456, 0.406], std: [0.229, 0.224, 0.225]}
output: {layout: CHW}
