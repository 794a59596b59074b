# A 784-512-256-10 perceptron. Get the data with: lockstep data get mnist
model:
  input: [1, 28, 28]
  layers:
    - {name: fc1, type: linear, units: 512}
    - {type: relu}
    - {name: fc2, type: linear, units: 256}
    - {type: relu}
    - {name: fc3, type: linear, units: 10}
  loss: softmax_cross_entropy
data:
  train: datasets/mnist/train
  test: datasets/mnist/test
  normalize: {mean: [0], std: [255]}
solver:
  type: sgd
  batch_size: 128
  epochs: 10
  lr: 0.1
  momentum: 0.9
  weight_decay: 1e-4
  schedule: {type: cosine}
run:
  dir: runs/mlp
  seed: 1
