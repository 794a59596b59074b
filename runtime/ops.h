#pragma once

#include <variant>

#include "runtime/ops/channel.h"
#include "runtime/ops/layer.h"
#include "runtime/ops/loss.h"
#include "runtime/ops/products.h"
#include "runtime/ops/solver.h"

// The coarse operations that a backend carries out. They are plain data. Activations are NHWC, and
// dx is the gradient of x. All of an op's activations have one type, of 16 or 32 bits; weights and
// their gradients are fp32, but a product may be given them in that type. An op fills its outputs
// whole.
namespace lockstep {

using Op = std::variant<CutPictures, Normalize, Cast, Pad, FoldNorm, PackWeights, ConvForward,
                        ConvMoments, ConvBackwardData, ConvBackwardWeights, PooledConvWeights,
                        MatMul, ColumnSum, PoolForward, PoolBackward, Activate, ActivateBackward,
                        Dropout, Add, Concat, ResponseNorm, ChannelSums, NormFactors, ChannelAffine,
                        NormBackward, Unfold, ChannelSoftmax, JoinViews, SoftmaxCrossEntropy,
                        OutputLoss, Allreduce, Accumulate, TensorNorms, BeginUpdate, Update>;

}  // namespace lockstep
