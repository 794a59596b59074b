# David Page's nine-layer residual network and 24-epoch recipe, which aim at 94%.
# Get the data with: lockstep data get cifar10
model:
  input: [3, 32, 32]
  blocks:
    unit:
      parameters: {width: null}
      layers:
        - {name: conv, type: conv, channels: $width, kernel: 3, padding: 1, bias: false}
        - {name: bn, type: batch_norm}
        - {type: relu}
    stage:
      parameters: {width: null, residual: true}
      layers:
        - {name: widen, type: unit, width: $width}
        - {name: pool, type: max_pool, kernel: 2}
        - {name: branch, type: unit, width: $width, repeat: 2, if: $residual}
        - {type: add, from: [pool, branch], if: $residual}
  layers:
    - {name: stem, type: unit, width: 64}
    - {name: layer1, type: stage, width: 128}
    - {name: layer2, type: stage, width: 256, residual: false}
    - {name: layer3, type: stage, width: 512}
    - {type: global_max_pool}
    - {name: temperature, type: scale, weight_init: 0.125, bias: false}
    - {name: fc, type: linear, units: 10, bias: false}
  freeze: [temperature]
data:
  train: datasets/cifar10/train
  test: datasets/cifar10/test
  drop_last: true
  channel_order: rgb
  normalize: {mean: [125.3, 123.0, 113.9], std: [63.0, 62.1, 66.7]}
  augment:
    random_crop: {padding: 4, padding_mode: reflect}
    flip: true
    random_erasing: {p: 1, scale: [0.0625, 0.0625], ratio: [1, 1]}  # An 8x8 cutout.
solver:
  batch_size: 512
  epochs: 24
  lr: 0.4
  momentum: 0.9
  nesterov: true
  weight_decay: 5e-4
  schedule: {type: poly, warmup: 5 epochs}
run:
  dir: runs/cifar10-resnet9
  log_every: 20
  eval_every: 1 epoch
