# yaml-language-server: $schema=../schemas/config.v1.json
#
# After main.py and datasets.py in facebookresearch/deit, which run timm's create_transform and Mixup. It differs in that:
# - A sample's partner is drawn from the batch, or from `mix`. timm pairs sample i with B - 1 - i, so it needs an even
#   batch and uses each sample as a partner exactly once.
# - CutMix's box has even sides before it is clipped. Recent releases of timm keep an odd side's last pixel.
# - RandAugment rounds where Pillow truncates. Its warps blend the fill in at the picture's edge and have a slightly
#   softer cubic filter, and its sharpness also reaches the outermost pixels.
# - Nothing is rounded to 8 bits between fused steps, and a JPEG's decoder may do part of the crop's shrinking.
# - Repeated augmentation is a sampler's work, and is not included.
version: 1
description: >-
  Classification as DeiT trains on ImageNet. A random 224x224 crop, timm's RandAugment, erasing, and mixup or CutMix,
  chosen once a batch. Gives a normalised CHW tensor, and `label` as 1000 smoothed shares.
targets:
  label: {kind: class, classes: 1000, smoothing: 0.1}
steps:
  crop: {op: random_resized_crop, size: [224, 224], interpolation: cubic}
  mirror: {op: flip, p: 0.5}
  policy: {op: timm_rand_augment, policy: rand-m9-mstd0.5-inc1, interpolation: cubic, fill_values: [124, 116, 104]}
  norm: {op: normalize, mean: [0.485, 0.456, 0.406], std: [0.229, 0.224, 0.225]}
  erase: {op: erase, p: 0.25, fill: normal, scale: [0.02, 0.333333], ratio: [0.3, 3.333333]}
  mix:
    op: one_of
    decide_per: batch
    steps:
      mixup: {op: mixup, weight: {beta: [0.8, 0.8], per: batch}}
      cutmix: {op: cutmix, weight: {beta: [1, 1], per: batch}, center: {uniform: [0, 1], per: batch}}
output: {layout: CHW}
