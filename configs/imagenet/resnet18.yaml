# torchvision's ResNet-18, with ResNet-50's data and recipe.
extends: resnet50.yaml
model:
  blocks:
    basic:
      parameters: {width: null, stride: 1, project: false}
      layers:
        - {name: conv1, type: conv, channels: $width, kernel: 3, stride: $stride, padding: 1}
        - {name: bn1, type: batch_norm}
        - {type: relu}
        - {name: conv2, type: conv, channels: $width, kernel: 3, padding: 1}
        - {name: bn2, type: batch_norm, weight_init: 0}
        - {name: downsample, type: projection, from: input, if: $project,
           channels: $width, stride: $stride}
        - {type: add, from: [bn2, downsample]}
        - {type: relu}
  layers:
    - {name: conv1, type: conv, channels: 64, kernel: 7, stride: 2, padding: 3}
    - {name: bn1, type: batch_norm}
    - {type: relu}
    - {type: max_pool, kernel: 3, stride: 2, padding: 1}
    - {name: layer1, type: basic, width: 64, repeat: 2}
    - {name: layer2, type: basic, width: 128, repeat: 2, first: {project: true, stride: 2}}
    - {name: layer3, type: basic, width: 256, repeat: 2, first: {project: true, stride: 2}}
    - {name: layer4, type: basic, width: 512, repeat: 2, first: {project: true, stride: 2}}
    - {type: global_avg_pool}
    - {name: fc, type: linear, units: 1000, init: normal}
