# cuda-convnet's quickest CIFAR-10 network, for which it published 26% test error.
# Get the data with: lockstep data get cifar10
model:
  input: [3, 32, 32]
  defaults:
    conv: {kernel: 5, padding: 2, init: normal, init_std: 0.01}
    max_pool: {kernel: 3, stride: 2, ceil_mode: true}
    avg_pool: {kernel: 3, stride: 2, ceil_mode: true}
    linear: {init: normal, init_std: 0.1}
  layers:
    - {name: conv1, type: conv, channels: 32, init_std: 1e-4}
    - {type: max_pool}
    - {type: relu}
    - {name: conv2, type: conv, channels: 32}
    - {type: relu}
    - {type: avg_pool}
    - {name: conv3, type: conv, channels: 64}
    - {type: relu}
    - {type: avg_pool}
    - {name: fc1, type: linear, units: 64}
    - {type: relu}
    - {name: fc2, type: linear, units: 10}
data:
  train: datasets/cifar10/train
  test: datasets/cifar10/test
  channel_order: rgb
  normalize: {mean_of_train: true}
solver:
  batch_size: 128
  epochs: 10
  lr: 0.001
  momentum: 0.9
  rate_in_momentum: true
  weight_decay: 0.004
  parameters:
    - {type: linear, decay_mult: 7.5}
    - {match: "*.bias", lr_mult: 2, decay_mult: 0}
  schedule: {type: multistep, milestones: [8 epochs]}
run:
  dir: runs/cifar10-convnet-26
  eval_every: 1 epochs
