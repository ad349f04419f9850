# yaml-language-server: $schema=../schemas/config.v1.json
version: 1
description: Detection evaluation. A 640x640 letterbox, which plan.invert undoes for the predicted boxes.
targets:
  boxes: {format: xyxy}
steps:
  fit: {op: resize, longer: 640}
  letterbox: {op: pad, size: [640, 640], fill_values: 114}
  norm: {op: normalize, mean: [0.485, 0.456, 0.406], std: [0.229, 0.224, 0.225]}
output: {layout: CHW}
