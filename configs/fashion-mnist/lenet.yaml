# What ./run demo trains. Get the data with: lockstep data get fashion-mnist
model:
  input: [1, 28, 28]
  layers:
    - {name: conv1, type: conv, channels: 20, kernel: 5}
    - {type: max_pool, kernel: 2, stride: 2}
    - {name: conv2, type: conv, channels: 50, kernel: 5}
    - {type: max_pool, kernel: 2, stride: 2}
    - {name: fc1, type: linear, units: 500}
    - {type: relu}
    - {name: fc2, type: linear, units: 10}
  loss: softmax_cross_entropy
data:
  train: datasets/fashion-mnist/train
  test: datasets/fashion-mnist/test
  normalize: {mean: [73], std: [90]}
solver:
  type: sgd
  batch_size: 64
  epochs: 6
  lr: 0.02
  momentum: 0.9
  nesterov: true
  weight_decay: 5e-4
  schedule: {type: cosine, warmup: 200 steps}
run:
  dir: runs/fashion-lenet
  seed: 1
  log_every: 500
  eval_every: 1 epoch
