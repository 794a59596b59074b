# An MLP with the layer that main.cpp adds.
model:
  input: [1, 28, 28]
  layers:
    - {name: fc1, type: linear, units: 128}
    - {name: bend, type: boost, boost: 3}
    - {name: fc2, type: linear, units: 10}
data:
  train: datasets/mnist/train
  test: datasets/mnist/test
solver:
  batch_size: 64
  epochs: 2
  lr: 0.005
  momentum: 0.9
run:
  dir: runs/boost
