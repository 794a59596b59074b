# A first model for your own pictures, small enough for a CPU. Make the datasets with:
#   lockstep data create datasets/pictures/train --folder photos/train --resize 80
#   lockstep data create datasets/pictures/test --folder photos/test --resize 80
# and give the number of classes as model.layers.fc.units=N.
model:
  input: [3, 64, 64]
  blocks:
    stage:
      parameters: {width: null}
      layers:
        - {name: conv, type: conv, channels: $width, kernel: 3, padding: 1, bias: false}
        - {name: bn, type: batch_norm, sync: true}
        - {type: relu}
        - {type: max_pool, kernel: 2}
  layers:
    - {name: stage1, type: stage, width: 16}
    - {name: stage2, type: stage, width: 32}
    - {name: stage3, type: stage, width: 64}
    - {name: stage4, type: stage, width: 128}
    - {type: global_avg_pool}
    - {name: fc, type: linear, units: 10}
data:
  train: datasets/pictures/train
  test: datasets/pictures/test
  normalize: {mean: 128, std: 64}
  augment: {random_resized_crop: {scale: [0.5, 1]}, flip: true}
solver:
  type: adamw
  batch_size: 32
  epochs: 30
  lr: 3e-3
  schedule: {type: cosine, warmup: 1 epoch}
run:
  dir: runs/pictures
  log_every: 10
  eval_every: 1 epoch
