# torchvision's ResNet-50, with the recipe of Goyal and others (arXiv 1706.02677). For another batch
# size, set solver.lr to 0.1 x batch / 256. On a GPU, add run.precision=bf16. Make the data with:
#   lockstep data create datasets/imagenet/train --folder ILSVRC2012/train
#   lockstep data create datasets/imagenet/val --folder ILSVRC2012/val
model:
  input: [3, 224, 224]
  defaults:
    conv: {bias: false, init: kaiming_normal_fan_out}
  blocks:
    projection:
      parameters: {channels: null, stride: null}
      layers:
        - {name: "0", type: conv, channels: $channels, kernel: 1, stride: $stride}
        - {name: "1", type: batch_norm}
    bottleneck:
      parameters: {width: null, stride: 1, project: false}
      layers:
        - {name: conv1, type: conv, channels: $width, kernel: 1}
        - {name: bn1, type: batch_norm}
        - {type: relu}
        - {name: conv2, type: conv, channels: $width, kernel: 3, stride: $stride, padding: 1}
        - {name: bn2, type: batch_norm}
        - {type: relu}
        - {name: conv3, type: conv, channels: $width * 4, kernel: 1}
        - {name: bn3, type: batch_norm, weight_init: 0}
        - {name: downsample, type: projection, from: input, if: $project,
           channels: $width * 4, stride: $stride}
        - {type: add, from: [bn3, downsample]}
        - {type: relu}
  layers:
    - {name: conv1, type: conv, channels: 64, kernel: 7, stride: 2, padding: 3}
    - {name: bn1, type: batch_norm}
    - {type: relu}
    - {type: max_pool, kernel: 3, stride: 2, padding: 1}
    - {name: layer1, type: bottleneck, width: 64, repeat: 3, first: {project: true}}
    - {name: layer2, type: bottleneck, width: 128, repeat: 4, first: {project: true, stride: 2}}
    - {name: layer3, type: bottleneck, width: 256, repeat: 6, first: {project: true, stride: 2}}
    - {name: layer4, type: bottleneck, width: 512, repeat: 3, first: {project: true, stride: 2}}
    - {type: global_avg_pool}
    - {name: fc, type: linear, units: 1000, init: normal}
data:
  train: datasets/imagenet/train
  test: datasets/imagenet/val
  resize: 256
  channel_order: rgb
  normalize: {mean: [123.675, 116.28, 103.53], std: [58.395, 57.12, 57.375]}
  augment: {random_resized_crop: true, flip: true}
solver:
  batch_size: 256
  micro_batch_size: 32  # The recipe's batch norm sees 32 samples, on any number of ranks.
  epochs: 90
  lr: 0.1
  momentum: 0.9
  nesterov: true
  weight_decay: 1e-4
  parameters:
    - {type: batch_norm, decay_mult: 0}
  schedule: {type: multistep, warmup: 5 epochs, milestones: [30 epochs, 60 epochs, 80 epochs]}
run:
  eval_every: 1 epoch
