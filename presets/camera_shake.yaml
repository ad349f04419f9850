# yaml-language-server: $schema=../schemas/config.v1.json
version: 1
description: A hand-held camera. Each frame gets its own jolt, focus, exposure and sensor noise under a slow zoom. The size and type are kept.
steps:
  shake:
    op: affine
    angle: {normal: [0, 1.5], per: frame}
    translate: {normal: [0, 0.012], per: frame}
    scale: {ramp: [{uniform: [1.05, 1.15]}, {uniform: [1.05, 1.15]}]}
    out_of_bounds_policy: reflect_101
  focus: {op: gaussian_blur, sigma: {uniform: [0.1, 1.3], per: frame}}
  exposure: {op: color_jitter, brightness_factor: {uniform: [0.93, 1.07], per: frame}}
  noise: {op: gaussian_noise, std: {uniform: [0.003, 0.015]}}
