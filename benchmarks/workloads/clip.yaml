description: A clip of sixteen 720p NV12 frames, warped anew in each frame and cropped to 224×224.
seed: 0
steps:
  - {op: affine, angle: {uniform: [-15, 15], per: frame}, scale: {uniform: [0.8, 1.2], per: frame}}
  - {op: crop, crop: [224, 224]}
  - {op: salt_and_pepper, prob: 0.02}
  - {op: normalize, mean: [0.485, 0.456, 0.406], std: [0.229, 0.224, 0.225]}
output: {layout: CHW}
