description: Semantic segmentation at 512×512, from a decoded photo and its mask.
seed: 0
steps:
  - {op: random_resized_crop, size: [512, 512], scale: [0.3, 1.0]}
  - {op: affine, angle: {uniform: [-15, 15]}, scale: {uniform: [0.8, 1.2]}}
  - {op: flip, p: 0.5}
  - op: color_jitter
    brightness_factor: {uniform: [0.6, 1.4]}
    contrast_factor: {uniform: [0.6, 1.4]}
    saturation_factor: {uniform: [0.6, 1.4]}
    hue_degrees: {uniform: [-36, 36]}
  - {op: salt_and_pepper, prob: 0.02}
  - {op: normalize, mean: [0.485, 0.456, 0.406], std: [0.229, 0.224, 0.225]}
output: {layout: CHW}
