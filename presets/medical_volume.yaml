# yaml-language-server: $schema=../schemas/config.v1.json
# Follows nnU-Net v2 (Isensee et al.): nnUNetTrainer.get_training_transforms in github.com/MIC-DKFZ/nnUNet.
# It differs in three ways. Rotation is about the depth axis only. Channels share their draws. And intensities are
# fractions of full scale, not z-scores: scale floats to 0..1, or set input.min_value and input.max_value to the
# scanner's range, such as -1024 and 3071 for CT, over which gamma then runs. For z-scores, set input.clamp to false.
version: 1
description: CT and MRI segmentation, after nnU-Net. Rotation, zoom, noise, blur, low resolution, intensity and mirrors.
steps:
  turn: {op: affine, angle: {uniform: [-30, 30]}, out_of_bounds_policy: edge, p: 0.2}
  zoom: {op: affine, scale: {uniform: [0.7, 1.4]}, out_of_bounds_policy: edge, p: 0.2}
  noise: {op: gaussian_noise, std: {uniform: [0, 0.02]}, p: 0.1}
  blur: {op: gaussian_blur, sigma: {uniform: [0.5, 1]}, p: 0.2}
  brightness: {op: brightness_contrast, contrast_factor: {uniform: [0.75, 1.25]}, p: 0.15}
  contrast: {op: color_jitter, contrast_factor: {uniform: [0.75, 1.25]}, p: 0.15}
  low_resolution: {op: downscale, scale: {uniform: [0.5, 1]}, up: linear, p: 0.25}
  gamma: {op: gamma, gamma: {uniform: [0.7, 1.5]}, p: 0.3}
  mirror_x: {op: flip, axis: horizontal, p: 0.5}
  mirror_y: {op: flip, axis: vertical, p: 0.5}
  # Off, so that single slices run too. For volumes, override with steps.mirror_z.enabled=true.
  mirror_z: {op: flip, axis: depth, p: 0.5, enabled: false}
