# cuda-convnet's CIFAR-10 network with response normalisation, for which it published 18% test
# error without augmentation.
extends: convnet-26.yaml
model:
  defaults:
    lrn: {within_channel: true, size: 3, alpha: 5e-5, beta: 0.75}
  layers:
    - {name: conv1, type: conv, channels: 32, init_std: 1e-4}
    - {type: max_pool}
    - {type: relu}
    - {type: lrn}
    - {name: conv2, type: conv, channels: 32}
    - {type: relu}
    - {type: avg_pool}
    - {type: lrn}
    - {name: conv3, type: conv, channels: 64}
    - {type: relu}
    - {type: avg_pool}
    - {name: fc, type: linear, units: 10, init_std: 0.01}
solver:
  epochs: 140
  parameters:
    - {type: linear, decay_mult: 250}
    - {match: "*.bias", lr_mult: 2, decay_mult: 0}
  schedule: {type: multistep, milestones: [120 epochs, 130 epochs]}
run:
  dir: runs/cifar10-convnet-18
  eval_every: 10 epochs
