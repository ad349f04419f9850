# yaml-language-server: $schema=../schemas/config.v1.json
#
# After references/classification in pytorch/vision, with the flags of ResNet-50's IMAGENET1K_V2 weights. It differs in
# that:
# - A sample's partner is drawn from the batch, or from `mix`. torchvision takes the sample before it, and so uses each
#   as a partner exactly once.
# - The labels come smoothed, so the loss must not smooth them again. The original leaves that to its loss.
# - TrivialAugment rounds where Pillow truncates. Its warps blend the fill in at the picture's edge, and its sharpness
#   also reaches the outermost pixels.
# - Nothing is rounded to 8 bits between fused steps, and a JPEG's decoder may do part of the crop's shrinking.
# - Repeated augmentation, of four copies, is a sampler's work, and is not included.
version: 1
description: >-
  Classification as torchvision's V2 weights were trained on ImageNet. A random 176x176 crop, TrivialAugment, erasing,
  and mixup or CutMix, chosen once a batch. Gives a normalised CHW tensor, and `label` as 1000 smoothed shares.
targets:
  label: {kind: class, classes: 1000, smoothing: 0.1}
steps:
  crop: {op: random_resized_crop, size: [176, 176]}
  mirror: {op: flip, p: 0.5}
  policy: {op: trivial_augment, interpolation: linear}
  norm: {op: normalize, mean: [0.485, 0.456, 0.406], std: [0.229, 0.224, 0.225]}
  erase: {op: erase, p: 0.1}
  mix:
    op: one_of
    decide_per: batch
    steps:
      mixup: {op: mixup, weight: {beta: [0.2, 0.2], per: batch}}
      cutmix: {op: cutmix, weight: {beta: [1, 1], per: batch}, center: {uniform: [0, 1], per: batch}}
output: {layout: CHW}
