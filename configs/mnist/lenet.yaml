# LeNet and its recipe, as in Caffe's MNIST example, whose "xavier" filler is lecun_uniform.
# Get the data with: lockstep data get mnist
model:
  input: [1, 28, 28]
  layers:
    - {name: conv1, type: conv, channels: 20, kernel: 5, init: lecun_uniform}
    - {type: max_pool, kernel: 2, stride: 2}
    - {name: conv2, type: conv, channels: 50, kernel: 5, init: lecun_uniform}
    - {type: max_pool, kernel: 2, stride: 2}
    - {name: fc1, type: linear, units: 500, init: lecun_uniform}
    - {type: relu}
    - {name: fc2, type: linear, units: 10, init: lecun_uniform}
  loss: softmax_cross_entropy
data:
  train: datasets/mnist/train
  test: datasets/mnist/test
  normalize: {mean: [0], std: [255]}
solver:
  type: sgd
  batch_size: 64
  steps: 10000
  lr: 0.01
  momentum: 0.9
  weight_decay: 5e-4
  schedule: {type: inv, gamma: 1e-4, power: 0.75}
run:
  dir: runs/lenet
  seed: 1
  log_every: 100
  checkpoint_every: 1000
