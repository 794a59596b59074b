# The host compiler that ./run gives nvcc, which in CUDA 13.0 cannot read the headers of GCC 16.
channels:
  - conda-forge
  - nodefaults
dependencies:
  - gxx_impl_linux-64=15.3
  - sysroot_linux-64=2.28
