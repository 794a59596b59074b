# The files beside this one were written in format 1, and every later Lockstep must open them.
# Never write them again: a new format gets a folder of its own.
model:
  input: [3, 6, 6]
  layers:
    - {name: conv, type: conv, channels: 2, kernel: 3, bias: false}
    - {name: bn, type: batch_norm}
    - {type: tanh}
    - {name: fc, type: linear, units: 2}
data: {train: pictures, test: pictures, resize: 7, augment: {random_crop: true, flip: true}}
solver: {type: adamw, batch_size: 3, steps: 3, lr: 0.02, ema: 0.5}
run: {dir: out, device: cpu, log_every: 1}
