# Caffe's "CIFAR-10 quick" and its recipe, with a mean per channel in place of its mean picture.
# Get the data with: lockstep data get cifar10
model:
  input: [3, 32, 32]
  layers:
    - {name: conv1, type: conv, channels: 32, kernel: 5, padding: 2, init: normal, init_std: 1e-4}
    - {type: max_pool, kernel: 3, stride: 2, ceil_mode: true}
    - {type: relu}
    - {name: conv2, type: conv, channels: 32, kernel: 5, padding: 2, init: normal, init_std: 0.01}
    - {type: relu}
    - {type: avg_pool, kernel: 3, stride: 2, ceil_mode: true}
    - {name: conv3, type: conv, channels: 64, kernel: 5, padding: 2, init: normal, init_std: 0.01}
    - {type: relu}
    - {type: avg_pool, kernel: 3, stride: 2, ceil_mode: true}
    - {name: ip1, type: linear, units: 64, init: normal, init_std: 0.1}
    - {name: ip2, type: linear, units: 10, init: normal, init_std: 0.1}
data:
  train: datasets/cifar10/train
  test: datasets/cifar10/test
  channel_order: rgb
  normalize: {mean: [125.3, 123.0, 113.9], std: [1]}
solver:
  batch_size: 100
  steps: 5000
  lr: 0.001
  momentum: 0.9
  weight_decay: 0.004
  parameters:
    - {match: "*.bias", lr_mult: 2}
  schedule: {type: multistep, milestones: [4000]}
run:
  dir: runs/cifar10-quick
  eval_every: 500
