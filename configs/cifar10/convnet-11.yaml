# cuda-convnet's best CIFAR-10 network, for which it published 11% test error over ten views.
# It held out a fifth of the pictures for 350 epochs, and lowered only the weights' rates; this
# trains on all throughout, and lowers the biases' too.
extends: convnet-13.yaml
model:
  defaults:
    lrn: {size: 9, alpha: 0.001, beta: 0.75}
  layers:
    - {name: conv1, type: conv, init_std: 1e-4}
    - {type: relu}
    - {type: max_pool}
    - {type: lrn}
    - {name: conv2, type: conv}
    - {type: relu}
    - {type: lrn}
    - {type: max_pool}
    - {name: local3, type: local, channels: 64}
    - {type: relu}
    - {name: local4, type: local}
    - {type: relu}
    - {name: fc, type: linear, units: 10, init: normal, init_std: 0.01}
data:
  test_views: 10
solver:
  epochs: 520
  parameters:
    - {type: conv, decay_mult: 0}
    - {type: linear, decay_mult: 2.5}
    - {match: "*.bias", lr_mult: 2, decay_mult: 0}
  schedule: {type: multistep, milestones: [500 epochs, 510 epochs]}
run:
  dir: runs/cifar10-convnet-11
