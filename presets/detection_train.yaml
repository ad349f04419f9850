# yaml-language-server: $schema=../schemas/config.v1.json
version: 1
description: Detection training. Scale jitter, a 640x640 crop, a mirror and colour; boxes cut to slivers are dropped.
targets:
  boxes: {format: xyxy, min_area: 4, min_visibility: 0.1}
steps:
  fit: {op: resize, longer: {uniform: [320, 960]}}
  crop: {op: random_crop, size: [640, 640], out_of_bounds_policy: pad, fill_values: 114}
  mirror: {op: flip, p: 0.5}
  color:
    op: color_jitter
    brightness_factor: {uniform: [0.6, 1.4]}
    saturation_factor: {uniform: [0.3, 1.7]}
    hue_degrees: {uniform: [-6, 6]}
  norm: {op: normalize, mean: [0.485, 0.456, 0.406], std: [0.229, 0.224, 0.225]}
output: {layout: CHW}
