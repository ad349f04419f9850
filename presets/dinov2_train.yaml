# yaml-language-server: $schema=../schemas/config.v1.json
#
# After DataAugmentationDINO in facebookresearch/dinov2 (dinov2/data/augmentations.py), with the sizes and scales of its
# default config. The original's blur chances read 1.0, 0.1 and 0.5, but its GaussianBlur runs with 1 - p. They act as
# 0, 0.9 and 0.5, and those are the ones here. It differs in that:
# - The colour adjustments run in a fixed order: brightness, contrast, saturation, hue. The original shuffles them.
# - Colours are not rounded to 8 bits after each adjustment, nor is the hue turned in Pillow's 8-bit HSV.
# - A JPEG that every crop shrinks by 2 or more is decoded at a reduced size.
# - The teacher's crops, which are the two global ones, are not returned a second time.
version: 1
description: >-
  Multi-crop for DINOv2, from one decode: two global views of 224x224 and eight local ones of 96x96, each with its own
  mirror, colour jitter, greying and blur, and ImageNet normalisation.
views:
  global_1:
    steps:
      crop: &global {op: random_resized_crop, size: [224, 224], scale: [0.32, 1], interpolation: cubic}
      mirror: &mirror {op: flip, p: 0.5}
      jitter: &jitter
        op: color_jitter
        brightness_factor: {uniform: [0.6, 1.4]}
        contrast_factor: {uniform: [0.6, 1.4]}
        saturation_factor: {uniform: [0.8, 1.2]}
        hue_degrees: {uniform: [-36, 36]}
        p: 0.8
      gray: &gray {op: grayscale, p: 0.2}
      blur: {op: gaussian_blur, window_size: 9, sigma: &sigma {uniform: [0.1, 2]}, p: 0}
      norm: &norm {op: normalize, mean: [0.485, 0.456, 0.406], std: [0.229, 0.224, 0.225]}
  global_2:
    steps:
      crop: *global
      mirror: *mirror
      jitter: *jitter
      gray: *gray
      blur: {op: gaussian_blur, window_size: 9, sigma: *sigma, p: 0.9}
      solarize: {op: solarize, threshold: 0.5, p: 0.2}  # From 128 of 255.
      norm: *norm
  local:
    count: 8
    steps:
      crop: {op: random_resized_crop, size: [96, 96], scale: [0.05, 0.32], interpolation: cubic}
      mirror: *mirror
      jitter: *jitter
      gray: *gray
      blur: {op: gaussian_blur, window_size: 9, sigma: *sigma, p: 0.5}
      norm: *norm
output: {layout: CHW}
