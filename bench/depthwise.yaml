# A small network of depthwise and pointwise convolutions, as in MobileNet.
model:
  input: [3, 128, 128]
  defaults:
    conv: {bias: false}
  blocks:
    separable:
      parameters: {width: null, out: null, stride: 1}
      layers:
        - {type: conv, channels: $width, groups: $width, kernel: 3, stride: $stride, padding: 1}
        - {type: batch_norm}
        - {type: relu}
        - {type: conv, channels: $out, kernel: 1}
        - {type: batch_norm}
        - {type: relu}
  layers:
    - {type: conv, channels: 32, kernel: 3, stride: 2, padding: 1}
    - {type: batch_norm}
    - {type: relu}
    - {type: separable, width: 32, out: 64}
    - {type: separable, width: 64, out: 128, stride: 2}
    - {type: separable, width: 128, out: 128}
    - {type: separable, width: 128, out: 256, stride: 2}
    - {type: separable, width: 256, out: 512, stride: 2}
    - {type: separable, width: 512, out: 512, repeat: 2}
    - {type: global_avg_pool}
    - {type: linear, units: 100}
solver: {batch_size: 32, steps: 100, lr: 0.01, momentum: 0.9}
