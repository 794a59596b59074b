# A residual network with batch norm and the layers that config.yaml lacks.
model:
  input: [3, 13, 11]
  defaults:
    conv: {bias: false}
    batch_norm: {sync: true}
  blocks:
    residual:
      parameters: {width: null, stride: 1, project: false}
      layers:
        - {name: conv1, type: conv, channels: $width, kernel: [3, 1], stride: $stride, padding: [1, 0]}
        - {name: bn1, type: batch_norm}
        - {type: silu}
        - {name: conv2, type: conv, channels: $width, kernel: 3, padding: 1, groups: $width}
        - {name: bn2, type: batch_norm, momentum: 0.3, eps: 1e-3}
        - {name: skip, type: conv, channels: $width, kernel: 1, stride: $stride, from: input, if: $project}
        - {type: add, from: [bn2, skip]}
        - {type: relu}
  layers:
    - {name: stem, type: conv, channels: 6, kernel: 3}
    - {name: norm, type: batch_norm}
    - {type: lrn, size: 4, alpha: 0.5, k: 2}
    - {name: body, type: residual, width: 8, repeat: 2, first: {stride: 2, project: true}}
    - {name: mean, type: global_avg_pool}
    - {name: peak, type: global_max_pool, from: body}
    - {type: concat, from: [mean, peak]}
    - {name: gain, type: scale}
    - {name: fc, type: linear, units: 7}
  label_smoothing: 0.1
data:
  train: train
  test: train
  shuffle: false
  normalize: {mean: [120, 128, 110], std: [60, 50, 70]}
solver:
  batch_size: 8
  steps: 6
  lr: 0.01
  weight_decay: 0.01
run:
  dir: out
  device: cpu
  log_every: 1
