# yaml-language-server: $schema=../schemas/config.v1.json
#
# After the top-down HRNet recipe for COCO in open-mmlab/mmpose (mmpose/datasets/transforms). It differs in that:
# - Coordinates are continuous, so a mirror takes x to width - x, and not to width - 1 - x. The window is half a pixel
#   of the input, less half a pixel of the output, from the original's.
# - The box is first clipped to the image, and a keypoint outside the image does not count as visible.
# - A keypoint that leaves the view gets the flag 0. The original keeps it, and zeroes its heatmap's weight if far out.
# - A half of the body whose points all coincide is passed over.
# - It gives keypoints, and not their heatmaps.
version: 1
description: >-
  Top-down pose as mmpose trains HRNet, from a whole image, one person's box and COCO's 17 keypoints. A mirror,
  half-body and box jitter, in one warp to 256x192.
targets:
  keypoints:
    flip_pairs: [[1, 2], [3, 4], [5, 6], [7, 8], [9, 10], [11, 12], [13, 14], [15, 16]]
    visibility_column: 2
steps:
  mirror: {op: flip, p: 0.5}
  crop:
    op: box_crop
    size: [256, 192]
    instance: 0
    half_body_prob: 0.3
    scale: [0.5, 1.5]
    max_shift: 0.16
    shift_prob: 0.3
    max_angle: 80
    angle_prob: 0.6
  norm: {op: normalize, mean: [0.485, 0.456, 0.406], std: [0.229, 0.224, 0.225]}
output: {layout: CHW}
