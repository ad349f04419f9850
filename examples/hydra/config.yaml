defaults:
  - augcfg: imagenet_train
  - _self_

seed: 0
samples: 4

augcfg:
  seed: ${seed}
