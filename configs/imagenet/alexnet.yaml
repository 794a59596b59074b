# AlexNet (Krizhevsky, Sutskever and Hinton) with the recipe of Caffe's bvlc_alexnet, and a mean per
# channel in place of its mean picture. resnet50.yaml says how to make the data.
model:
  input: [3, 227, 227]
  defaults:
    conv: {init: normal, init_std: 0.01}
  layers:
    - {name: conv1, type: conv, channels: 96, kernel: 11, stride: 4}
    - {type: relu}
    - {type: lrn}
    - {type: max_pool, kernel: 3, stride: 2}
    - {name: conv2, type: conv, channels: 256, kernel: 5, padding: 2, groups: 2, bias_init: 0.1}
    - {type: relu}
    - {type: lrn}
    - {type: max_pool, kernel: 3, stride: 2}
    - {name: conv3, type: conv, channels: 384, kernel: 3, padding: 1}
    - {type: relu}
    - {name: conv4, type: conv, channels: 384, kernel: 3, padding: 1, groups: 2, bias_init: 0.1}
    - {type: relu}
    - {name: conv5, type: conv, channels: 256, kernel: 3, padding: 1, groups: 2, bias_init: 0.1}
    - {type: relu}
    - {type: max_pool, kernel: 3, stride: 2}
    - {name: fc6, type: linear, units: 4096, init: normal, init_std: 0.005, bias_init: 0.1}
    - {type: relu}
    - {type: dropout}
    - {name: fc7, type: linear, units: 4096, init: normal, init_std: 0.005, bias_init: 0.1}
    - {type: relu}
    - {type: dropout}
    - {name: fc8, type: linear, units: 1000, init: normal, init_std: 0.01}
data:
  train: datasets/imagenet/train
  test: datasets/imagenet/val
  resize: 256
  channel_order: rgb
  normalize: {mean: [123.675, 116.28, 103.53], std: [1]}
  augment: {random_crop: true, flip: true}
solver:
  batch_size: 256
  epochs: 90
  lr: 0.01
  momentum: 0.9
  weight_decay: 5e-4
  parameters:
    - {match: "*.bias", lr_mult: 2, decay_mult: 0}
  schedule: {type: step, step_size: 20 epochs}
run:
  eval_every: 1 epoch
