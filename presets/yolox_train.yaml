# yaml-language-server: $schema=../schemas/config.v1.json
#
# After configs/yolox/yolox_s_8xb8-300e_coco.py in open-mmlab/mmdetection. It differs in that:
# - The warp scales, shears and turns about the mosaic's centre, not about its top left corner.
# - Shrinking is antialiased. HSV is not rounded to 8 bits and 180 hues, and greys gain no saturation.
# - Partners come from the batch, or from `mix`, and a sample is never its own partner. Mixup's need not have boxes.
# - Mixup's partner is resized once, not fitted and then jittered. It is padded only up to 640x640, so where it is
#   larger, its crop holds less padding.
# - The size is always 640x640. The original's model resizes its input, to a size from 480 to 800 every ten batches.
version: 1
description: >-
  Detection as YOLOX-s trains. A mosaic, a strong warp and mixup until epoch 285 of 300, then HSV shifts and a mirror,
  at 640x640. The image stays uint8.
targets:
  boxes: {format: xyxy, min_size: 1}
steps:
  fit: {op: resize, longer: 640}
  mosaic: {op: mosaic, size: [1280, 1280], fill_values: 114, epochs: [0, 285]}
  warp:
    op: affine
    size: [640, 640]
    scale: {uniform: [0.1, 2]}
    angle: {uniform: [-10, 10]}
    shear: {uniform: [-2, 2]}
    translate: {uniform: [-0.1, 0.1]}
    fill_values: 114
    epochs: [0, 285]
  mixup:
    op: mixup
    epochs: [0, 285]
    partner_steps:
      fit: {op: resize, longer: 640, jitter: {uniform: [0.8, 1.6]}}
      frame: {op: pad, size: [640, 640], position: top_left, fill_values: 114}
      mirror: {op: flip, p: 0.5}
      crop: {op: random_crop, size: [640, 640]}
  hue: {op: hsv_shift, hue_degrees: {uniform: [-10, 10]}, p: 0.5}
  saturation: {op: hsv_shift, saturation_shift: {uniform: [-0.118, 0.118]}, p: 0.5}
  value: {op: hsv_shift, value_shift: {uniform: [-0.118, 0.118]}, p: 0.5}
  mirror: {op: flip, p: 0.5}
  frame: {op: pad, size: [640, 640], position: top_left, fill_values: 114}
output: {layout: CHW}
