description: Image classification, from JPEG bytes to a 224×224 tensor.
seed: 0
steps:
  - {op: random_resized_crop, size: [224, 224]}
  - {op: flip, p: 0.5}
  - {op: normalize, mean: [0.485, 0.456, 0.406], std: [0.229, 0.224, 0.225]}
output: {layout: CHW}
