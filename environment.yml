# What ./run installs into .env/. CUDA, cuBLAS, cuDNN and NCCL come from the machine.
channels:
  - conda-forge
  - nodefaults
dependencies:
  # Toolchain. The old sysroot lets the bundle run on any glibc from 2.28 up.
  - gxx_linux-64=16.2
  - sysroot_linux-64=2.28
  - cmake=4.4
  - ninja=1.13
  - ccache=4.14
  - patchelf=0.19
  - xz=5.8
  - curl=8.23
  # Libraries. Later Open MPI 5.0 builds add 0.4 s to every start; this one needs hwloc 2.12, and
  # curl and Python need OpenSSL 3.
  - openmpi=5.0.8
  - onednn=3.13.*=omp*
  - libhwy=1.4
  - libjpeg-turbo=3.2
  - libpng=1.6
  - libhwloc=2.12
  - lmdb=0.9.35
  - libprotobuf=7.35
  - yaml-cpp=0.8
  - nlohmann_json=3.12
  - cli11=2.7
  - fmt=12.2
  - xxhash=0.8
  - zlib=1.3
  - openssl=3.6
  # Tests
  - gtest=1.18
  - python=3.14
  - pytest=9.1
  - numpy=2.5
  - pillow=12
  - pip=26.2
  - pip:
      - nvidia-cudnn-frontend==1.35.1
      - lmdb==3.1.0
      - safetensors==0.8.0
      - pyyaml==6.0.5
      - pytest-xdist==3.9.0
      - jsonschema==4.26.0
      - onnx==1.24.0
      - onnxruntime==1.32.0
      - tensorboard==2.22.0
