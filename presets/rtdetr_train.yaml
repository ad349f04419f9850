# yaml-language-server: $schema=../schemas/config.v1.json
#
# After rtdetrv2_pytorch/configs/rtdetrv2/include/dataloader.yml in lyuwenyu/RT-DETR. It differs in that:
# - The batch's size is drawn first, and each image is resized once, with a linear filter. The original resizes to
#   640x640, and then takes the nearest pixels for the batch's size.
# - Boxes under one pixel are dropped once, at the output's size. The original drops them after the crop and at 640x640.
# - Colours are not rounded to integers after each adjustment, nor to Pillow's 8-bit HSV, nor after the resize.
# - The crop gives up after drawing 50 thresholds.
version: 1
description: >-
  Detection as RT-DETRv2 trains on COCO. Photometric distortion, zoom-out, an IoU crop and one size a batch until epoch
  71, and then only a mirror and 640x640. Values run from 0 to 1, and boxes come back as cxcywh in fractions.
targets:
  boxes: {format: xyxy, output_format: yolo, min_size: 1}
steps:
  distort:
    op: sequence
    epochs: [0, 71]
    steps:
      brightness: {op: color_jitter, brightness_factor: {uniform: [0.875, 1.125]}, p: 0.5}
      color:
        op: one_of
        steps:
          contrast_first:
            op: sequence
            steps:
              contrast: &contrast {op: color_jitter, contrast_factor: {uniform: [0.5, 1.5]}, p: 0.5}
              saturation: &saturation {op: color_jitter, saturation_factor: {uniform: [0.5, 1.5]}, p: 0.5}
              hue: &hue {op: color_jitter, hue_degrees: {uniform: [-18, 18]}, p: 0.5}
          contrast_last:
            op: sequence
            steps: {saturation: *saturation, hue: *hue, contrast: *contrast}
      shuffle: {op: channel_shuffle, p: 0.5}
  zoom: {op: zoom_out, p: 0.5, epochs: [0, 71]}
  crop: {op: iou_crop, p: 0.8, epochs: [0, 71]}
  mirror: {op: flip, p: 0.5}
  fit:
    op: resize
    size:
      schedule:
        - choice: [[480, 480], [512, 512], [544, 544], [576, 576], [608, 608], [640, 640],
                   [672, 672], [704, 704], [736, 736], [768, 768], [800, 800]]
          weights: [1, 1, 1, 1, 1, 3, 1, 1, 1, 1, 1]
          per: batch
        - [640, 640]
      at: [0, 71]
  scale: {op: to_float}
output: {layout: CHW}
