# The peer that bench/run installs into .env/. torch.compile needs the compiler.
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.14
  - gxx=16.2
  - pip=26.2
  - time
  - pip:
      # PyTorch's own build, which serves CPUs and GPUs.
      - torch==2.16.0
      - torchvision
      - huggingface_hub
      - pyyaml
      - safetensors
      - onnx
      - onnxruntime
