# yaml-language-server: $schema=../schemas/config.v1.json
version: 1
description: Overhead imagery of any depth and band count. A random 512x512 window, shrunk to 256x256, in any of eight orientations, as a CHW tensor from 0 to 1.
input: {color: unchanged}
targets:
  mask: {fill: 255}
steps:
  window: {op: random_crop, size: [512, 512], out_of_bounds_policy: pad}
  shrink: {op: resize, size: [256, 256]}
  turn: {op: rotate90, k: {uniform: [0, 3]}}
  mirror: {op: flip, p: 0.5}
  norm: {op: normalize, mean: 0, std: 1}
output: {layout: CHW}
