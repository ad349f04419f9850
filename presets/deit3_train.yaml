# yaml-language-server: $schema=../schemas/config.v1.json
#
# After augment.py and README_revenge.md in facebookresearch/deit, for ViT-B on ImageNet-1k. ViT-S and the fine-tuning
# take 224x224. It differs in that:
# - A sample's partner is drawn from the batch, or from `mix`. timm pairs sample i with B - 1 - i, so it needs an even
#   batch and uses each sample as a partner exactly once.
# - CutMix's box has even sides before it is clipped. Recent releases of timm keep an odd side's last pixel.
# - The blur mirrors the image at its border, where Pillow repeats the edge.
# - Colours are rounded where Pillow truncates, and not at all between fused steps. A JPEG's decoder may do part of the
#   crop's shrinking.
# - Repeated augmentation is a sampler's work, and is not included. Nor is the binary loss's own change to the labels,
#   which makes every share over 0 a 1.
version: 1
description: >-
  Classification as DeiT III trains on ImageNet. A random 192x192 crop, one of grey, solarize and blur, colour jitter,
  and mixup or CutMix, chosen once a batch. Gives a normalised CHW tensor, and `label` as 1000 shares.
targets:
  label: {kind: class, classes: 1000}
steps:
  crop: {op: random_resized_crop, size: [192, 192], interpolation: cubic}
  mirror: {op: flip, p: 0.5}
  policy: {op: timm_auto_augment, policy: 3a}
  jitter:
    op: some_of
    n: 3
    shuffle: true
    steps:
      brightness: {op: color_jitter, brightness_factor: {uniform: [0.7, 1.3]}}
      contrast: {op: color_jitter, contrast_factor: {uniform: [0.7, 1.3]}}
      saturation: {op: color_jitter, saturation_factor: {uniform: [0.7, 1.3]}}
  norm: {op: normalize, mean: [0.485, 0.456, 0.406], std: [0.229, 0.224, 0.225]}
  mix:
    op: one_of
    decide_per: batch
    steps:
      mixup: {op: mixup, weight: {beta: [0.8, 0.8], per: batch}}
      cutmix: {op: cutmix, weight: {beta: [1, 1], per: batch}, center: {uniform: [0, 1], per: batch}}
output: {layout: CHW}
