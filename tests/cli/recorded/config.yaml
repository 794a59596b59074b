# Every layer that has no randomness. record.py trains it in PyTorch, once for each of its solvers.
model:
  input: [3, 13, 11]
  layers:
    - {name: conv1, type: conv, channels: 18, kernel: [3, 2], padding: 1}
    - {type: relu}
    - {name: fork, type: max_pool, kernel: 3, stride: 2, ceil_mode: true}
    - {name: conv2, type: conv, channels: 18, kernel: 3, padding: 2, dilation: 2, groups: 6}
    - {name: branch, type: gelu}
    - {type: add, from: [fork, branch]}
    - {name: conv3, type: conv, channels: 4, kernel: 2, bias: false}
    - {type: leaky_relu, negative_slope: 0.1}
    - {type: avg_pool, kernel: 3, stride: 2, padding: 1, ceil_mode: true}
    - {type: silu}
    - {name: fc1, type: linear, units: 12}
    - {type: tanh}
    - {name: fc2, type: linear, units: 9}
    - {type: sigmoid}
    - {name: fc3, type: linear, units: 7}
data:
  train: train
  test: train
  shuffle: false
  normalize: {mean: [120, 128, 110], std: [60, 50, 70]}
solver:
  batch_size: 8
  steps: 8
  lr: 0.3
run:
  dir: out
  device: cpu
  log_every: 1
