# cuda-convnet's CIFAR-10 network with locally connected layers, for which it published 13% test
# error with crops and flips. Its files give no schedule, so this is the 18% network's.
# Get the data with: lockstep data get cifar10
model:
  input: [3, 24, 24]
  defaults:
    conv: {channels: 64, kernel: 5, padding: 2, init: normal, init_std: 0.01}
    max_pool: {kernel: 3, stride: 2, ceil_mode: true}
    local: {channels: 32, kernel: 3, padding: 1, init: normal, init_std: 0.04}
  layers:
    - {name: conv1, type: conv, init_std: 1e-4}
    - {type: relu}
    - {type: max_pool}
    - {name: conv2, type: conv}
    - {type: relu}
    - {type: max_pool}
    - {name: local3, type: local}
    - {type: relu}
    - {name: local4, type: local}
    - {type: relu}
    - {name: fc, type: linear, units: 10, init: normal, init_std: 0.01}
data:
  train: datasets/cifar10/train
  test: datasets/cifar10/test
  channel_order: rgb
  keep_size: true
  normalize: {mean_of_train: true}
  augment: {random_crop: true, flip: true}
solver:
  batch_size: 128
  epochs: 140
  lr: 0.001
  momentum: 0.9
  rate_in_momentum: true
  weight_decay: 0.004
  parameters:
    - {type: conv, decay_mult: 0}
    - {match: "*.bias", lr_mult: 2, decay_mult: 0}
  schedule: {type: multistep, milestones: [120 epochs, 130 epochs]}
run:
  dir: runs/cifar10-convnet-13
  eval_every: 10 epochs
