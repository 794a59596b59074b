# A small network with EfficientNet's 5x5 depthwise blocks and ResNeXt's groups of 4 channels.
model:
  input: [3, 128, 128]
  defaults:
    conv: {bias: false}
  blocks:
    bottleneck:
      parameters: {width: null, out: null, groups: null, kernel: 3, padding: 1, stride: 1}
      layers:
        - {type: conv, channels: $width, kernel: 1}
        - {type: batch_norm}
        - {type: silu}
        - {type: conv, channels: $width, groups: $groups, kernel: $kernel, stride: $stride, padding: $padding}
        - {type: batch_norm}
        - {type: silu}
        - {type: conv, channels: $out, kernel: 1}
        - {type: batch_norm}
  layers:
    - {type: conv, channels: 24, kernel: 4, stride: 4}
    - {type: batch_norm}
    - {type: bottleneck, width: 144, out: 40, groups: 144, kernel: 5, padding: 2, stride: 2}
    - {type: bottleneck, width: 240, out: 40, groups: 240, kernel: 5, padding: 2, repeat: 2}
    - {type: bottleneck, width: 128, out: 256, groups: 32, repeat: 2}
    - {type: global_avg_pool}
    - {type: linear, units: 100}
solver: {batch_size: 32, steps: 100, lr: 0.01, momentum: 0.9}
