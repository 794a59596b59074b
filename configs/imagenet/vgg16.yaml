# VGG-16 (Simonyan and Zisserman), with the starting weights and the recipe that torchvision gives
# it. resnet50.yaml says how to make the data.
model:
  input: [3, 224, 224]
  defaults:
    conv: {kernel: 3, padding: 1, init: kaiming_normal_fan_out}
    linear: {init: normal}
  blocks:
    unit:
      parameters: {width: null}
      layers:
        - {name: conv, type: conv, channels: $width}
        - {type: relu}
    stage:
      parameters: {width: null, depth: null}
      layers:
        - {name: units, type: unit, width: $width, repeat: $depth}
        - {type: max_pool, kernel: 2}
  layers:
    - {name: stage1, type: stage, width: 64, depth: 2}
    - {name: stage2, type: stage, width: 128, depth: 2}
    - {name: stage3, type: stage, width: 256, depth: 3}
    - {name: stage4, type: stage, width: 512, depth: 3}
    - {name: stage5, type: stage, width: 512, depth: 3}
    - {name: fc6, type: linear, units: 4096}
    - {type: relu}
    - {type: dropout}
    - {name: fc7, type: linear, units: 4096}
    - {type: relu}
    - {type: dropout}
    - {name: fc8, type: linear, units: 1000}
data:
  train: datasets/imagenet/train
  test: datasets/imagenet/val
  resize: 256
  channel_order: rgb
  normalize: {mean: [123.675, 116.28, 103.53], std: [58.395, 57.12, 57.375]}
  augment: {random_resized_crop: true, flip: true}
solver:
  batch_size: 256
  micro_batch_size: 32
  epochs: 90
  lr: 0.01
  momentum: 0.9
  weight_decay: 1e-4
  schedule: {type: step, step_size: 30 epochs}
run:
  eval_every: 1 epoch
