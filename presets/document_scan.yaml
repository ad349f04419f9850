# yaml-language-server: $schema=../schemas/config.v1.json
# Follows Nougat (Blecher et al.): train_transform in nougat/transforms.py of github.com/facebookresearch/nougat.
# Each chance is ten times Nougat's, which leaves most pages untouched. Its bitmap, erosion, dilation and normalisation
# are left out, and the page's edge is repeated where it fills with white, so that any paper and bit depth work.
version: 1
description: Pages as a scanner gives them, after Nougat. Slight skew and waviness, exposure, JPEG, noise and blur; never mirrored.
steps:
  skew:
    op: affine
    shear: [{uniform: [0, 3]}, {uniform: [-3, 0]}]
    out_of_bounds_policy: edge
    p: 0.3
  place:
    op: affine
    angle: {uniform: [-2, 2]}
    scale: {uniform: [0.85, 1.03]}
    translate: [{uniform: [0, 0.04]}, {uniform: [0, 0.03]}]
    out_of_bounds_policy: edge
    p: 0.3
  feed: {op: grid_distortion, distortion: {uniform: [-0.05, 0.05]}, out_of_bounds_policy: edge, p: 0.4}
  wave: {op: elastic, alpha: 50, sigma: 12, noise: uniform, out_of_bounds_policy: edge, p: 0.4}
  exposure:
    op: brightness_contrast
    brightness_shift: {uniform: [-0.1, 0.1]}
    contrast_factor: {uniform: [0.9, 1.1]}
    p: 0.3
  jpeg: {op: jpeg_artifacts, quality: {uniform: [95, 100]}, p: 0.7}
  noise: {op: gaussian_noise, std: {uniform: [0, 0.0175]}, p: 0.8}
  blur: {op: gaussian_blur, window_size: 3, p: 0.3}
