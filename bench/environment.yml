# The peer that bench/run installs into .env/. torch.compile needs the compiler.
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.11
  - pytorch-cpu=2.13
  - torchvision=*=cpu*
  - gxx
  - huggingface_hub
  - pyyaml
  - safetensors
  - onnx
  - onnxruntime=*=*cpu*
  - time
