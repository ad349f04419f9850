# yaml-language-server: $schema=../schemas/config.v1.json
#
# After configs/yolox/yolox_s_8xb8-300e_coco.py in open-mmlab/mmdetection. It differs in that:
# - Shrinking to 640 is antialiased, and comes first in the last epochs too. The shorter side is always rounded.
# - HSV shifts are not whole levels, HSV is not rounded to 8 bits and 180 hues, and greys gain no saturation.
# - Mixup's average is rounded, not truncated.
# - Partners come from the batch, or from `mix`, and a sample is never its own partner. Mixup's need not have boxes.
# - A turned box at the edge becomes the bounds of the part that shows. The original takes its bounds, and clips those.
# - Files decode to RGB. The original trains on BGR, which is `input.color: bgr`.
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
  origin:  # The original warps about the top left corner. This makes that the centre, and `offset` puts it back.
    op: pad
    size: [2560, 2560]
    position: bottom_right
    fill_values: 114
    epochs: [0, 285]
  warp:
    op: affine
    size: [640, 640]
    scale: {uniform: [0.1, 2]}
    angle: {uniform: [-10, 10]}
    shear: {uniform: [-2, 2]}
    shear_last: true
    translate: {uniform: [-0.1, 0.1]}
    offset: [-320, -320]
    fill_values: 114
    epochs: [0, 285]
  mixup:
    op: mixup
    epochs: [0, 285]
    partner_steps:
      fit: {op: resize, longer: 640}
      square: {op: pad, size: [640, 640], position: top_left, fill_values: 114}
      jitter: {op: resize, longer: 640, jitter: {uniform: [0.8, 1.6]}, antialias: false}
      mirror: {op: flip, p: 0.5}
      frame: {op: pad, size: [640, 640], position: top_left, fill_values: 114}
      crop: {op: random_crop, size: [640, 640]}
  hue: {op: hsv_shift, hue_degrees: {uniform: [-10, 10]}, p: 0.5}
  saturation: {op: hsv_shift, saturation_shift: {uniform: [-0.118, 0.118]}, p: 0.5}
  value: {op: hsv_shift, value_shift: {uniform: [-0.118, 0.118]}, p: 0.5}
  mirror: {op: flip, p: 0.5}
  frame: {op: pad, size: [640, 640], position: top_left, fill_values: 114}
output: {layout: CHW}
