description: Images of 32×32, where overhead costs more than pixels do.
seed: 0
steps:
  - {op: random_crop, size: [28, 28]}
  - {op: flip, p: 0.5}
  - {op: normalize, mean: [0.485, 0.456, 0.406], std: [0.229, 0.224, 0.225]}
output: {layout: CHW}
