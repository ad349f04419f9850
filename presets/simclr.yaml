# yaml-language-server: $schema=../schemas/config.v1.json
version: 1
description: >-
  One view for SimCLR, after tf2/data_util.py in google-research/simclr at strength 1; call it with view=0 and view=1
  for a pair. The colour adjustments run in a fixed order, where the original shuffles them. Values run from 0 to 1.
steps:
  crop: {op: random_resized_crop, size: [224, 224], interpolation: cubic}
  mirror: {op: flip, p: 0.5}
  jitter:
    op: color_jitter
    brightness_factor: {uniform: [0.2, 1.8]}
    contrast_factor: {uniform: [0.2, 1.8]}
    saturation_factor: {uniform: [0.2, 1.8]}
    hue_degrees: {uniform: [-72, 72]}
    p: 0.8
  gray: {op: grayscale, p: 0.2}
  blur: {op: gaussian_blur, sigma: {uniform: [0.1, 2.0]}, p: 0.5}
  scale: {op: to_float}
output: {layout: CHW}
