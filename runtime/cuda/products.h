#pragma once

#include "runtime/cuda/convolution.h"
#include "runtime/cuda/matmul.h"

namespace lockstep::cuda {

/// The ops that NVIDIA's libraries do, with the casts and epilogues around them.
class Products {
 public:
  /// The plain way, for any op but an allreduce.
  Kernel prepare(const Op& op, cudaStream_t stream) const;
  /// The libraries' other algorithms, and their fusions.
  Alternatives alternatives(const Op& op, cudaStream_t stream) const;

 private:
  /// An op whose operands have one type. `choice` is a place in a library's list.
  template <class AnyOp>
  Kernel prepare_choice(const AnyOp& op, cudaStream_t stream, int choice) const;
  template <class AnyOp>
  Alternatives alternatives_of(const AnyOp& op, cudaStream_t stream) const;
  Kernel fuse_moments(const ConvMoments& op, cudaStream_t stream, int engine) const;

  Cudnn cudnn_;
  CublasLt cublas_;
};

}  // namespace lockstep::cuda
