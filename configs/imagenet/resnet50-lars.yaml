# ResNet-50 at a batch of 8,192, with LARS (You, Gitman and Ginsburg, arXiv 1708.03888).
extends: resnet50.yaml
model:
  label_smoothing: 0.1
data:
  drop_last: true
solver:
  type: lars
  batch_size: 8192
  lr: 10
  nesterov: false
  trust_coefficient: 0.001
  parameters:
    - {type: batch_norm, decay_mult: 0}
    - {match: "*.bias", decay_mult: 0}
  schedule: {type: poly, power: 2, warmup: 5 epochs}
run:
  log_every: 10
