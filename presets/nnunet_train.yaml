# yaml-language-server: $schema=../schemas/config.v1.json
#
# After nnUNetTrainer.get_training_transforms in MIC-DKFZ/nnUNet (version 2), for patches of about even spacing. As there, the
# volume should be z-scores already; docs/tasks/medical.md begins from a CT file. It differs in that:
# - The patch is sampled from the whole scan, not from an oversized cut of it, so a turned or zoomed patch has no fill in its
#   corners unless they lie outside the scan.
# - A patch that is not turned or zoomed lies inside the scan, if it fits. nnU-Net's may overhang, and is padded.
# - Each patch is on foreground with a chance of 0.33, where nnU-Net forces the last third of each batch. Any voxel of the
#   class may be its centre, where nnU-Net keeps a sample of them.
# - Outside the scan the label is 0. There is no mask of what was normalised, and no cascade or region labels.
# - The label -1 stays in the result. nnU-Net makes it 0, as targets.mask.relabel={-1: 0} does.
# - There are no label pyramids. For each level, declare a further mask with a `stride`.
# - Thick slices need overrides for nnU-Net's turn within the plane: steps.patch.tilt=null, and an angle of up to 180.
#   The zoom and the low resolution still act across slices, where nnU-Net then leaves that axis alone.
# - The blur's radius is ceil(3 sigma), 2 or 3 here. Theirs is 1, 2 or 3, so it cuts off up to 0.4% more of the weight.
# - Where a low-resolution voxel's centre falls exactly between two voxels, this takes the later one. PyTorch takes either.
# - Gamma divides by the true range and deviation, where they raise either to at least 1e-7.
# - NaN and infinities are left out of the least, greatest, mean and deviation, where theirs spread over the patch.
version: 1
description: >-
  3-D segmentation as nnU-Net trains it. A 128x128x128 patch, by chance on a labelled voxel, turned and zoomed, with noise, blur,
  intensity changes and mirrors, as unclamped float32. Set the size with steps.patch.size.
input: {clamp: false}
targets:
  mask: {interpolation: linear}
steps:
  patch:
    op: patch
    size: [128, 128, 128]
    foreground_prob: 0.33
    ignore_values: [-1]  # nnU-Net's preprocessing gives this label to what lies around the body.
    angle: {uniform: [-30, 30]}
    tilt: {uniform: [-30, 30]}
    turn_prob: 0.2
    extent: {uniform: [0.7, 1.4]}
    zoom_prob: 0.2
  floats: {op: to_float, max_value: 1}  # Integers keep their values, and the next steps do not round them.
  noise: {op: gaussian_noise, std: {uniform: [0, 0.1]}, units: value, p: 0.1}
  blur:
    op: gaussian_blur
    sigma: [&sigma {uniform: [0.5, 1], per: channel}, *sigma, *sigma]
    channel_prob: 0.5
    p: 0.2
  brightness: {op: intensity_scale, factor: {piecewise: [0.75, 1, 1.25], per: channel}, p: 0.15}
  contrast: {op: intensity_contrast, factor: {piecewise: [0.75, 1, 1.25], per: channel}, p: 0.15}
  low_resolution: {op: downscale, scale: {uniform: [0.5, 1], per: channel}, up: linear, channel_prob: 0.5, p: 0.25}
  inverted_gamma: {op: intensity_gamma, gamma: {piecewise: [0.7, 1, 1.5], per: channel}, invert: true, keep_stats: true, p: 0.1}
  gamma: {op: intensity_gamma, gamma: {piecewise: [0.7, 1, 1.5], per: channel}, keep_stats: true, p: 0.3}
  mirror_x: {op: flip, axis: horizontal, p: 0.5}
  mirror_y: {op: flip, axis: vertical, p: 0.5}
  mirror_z: {op: flip, axis: depth, p: 0.5}
output: {layout: CHW, dtype: float32}
