#pragma once

#include "runtime/backend.h"

/// The CPU's kernel for each op. They plan for, and run on, OpenMP's current thread count.
namespace lockstep::cpu {

// convolution.cpp and matmul.cpp, on oneDNN
Kernel prepare(const ConvForward& op);
std::size_t packed_bytes(const ConvForward& op);
Kernel prepare(const PackWeights& op);
Kernel prepare(const ConvMoments& op);
Kernel prepare(const ConvBackwardData& op);
Kernel prepare(const ConvBackwardWeights& op);
Kernel prepare(const MatMul& op);

// pooled_convolution.cpp
Kernel prepare(const PooledConvWeights& op);

// map_loops.cpp
Kernel prepare(const Normalize& op);
Kernel prepare(const CutPictures& op);
Kernel prepare(const Cast& op);
Kernel prepare(const Pad& op);
Kernel prepare(const Activate& op);
Kernel prepare(const ActivateBackward& op);
Kernel prepare(const Dropout& op);
Kernel prepare(const Add& op);
Kernel prepare(const Concat& op);

// channel_loops.cpp
Kernel prepare(const ColumnSum& op);
Kernel prepare(const ChannelSums& op);
Kernel prepare(const NormFactors& op);
Kernel prepare(const ChannelAffine& op);
Kernel prepare(const NormBackward& op);
Kernel prepare(const FoldNorm& op);

// response_loops.cpp
Kernel prepare(const ResponseNorm& op);

// row_loops.cpp
Kernel prepare(const SoftmaxCrossEntropy& op);
Kernel prepare(const OutputLoss& op);
Kernel prepare(const ChannelSoftmax& op);
Kernel prepare(const JoinViews& op);

// window_loops.cpp
Kernel prepare(const PoolForward& op);
Kernel prepare(const PoolBackward& op);
Kernel prepare(const Unfold& op);

// solver_loops.cpp
Kernel prepare(const Accumulate& op);
Kernel prepare(const TensorNorms& op);
Kernel prepare(const BeginUpdate& op);
Kernel prepare(const Update& op);

}  // namespace lockstep::cpu
