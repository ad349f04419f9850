description: One sixteenth of a 4096×4096 JPEG 2000 file, at a quarter of its resolution.
seed: 0
steps:
  - {op: random_crop, size: [1024, 1024]}
  - {op: resize, size: [256, 256]}
