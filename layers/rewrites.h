#pragma once

#include "runtime/backend.h"

// Changes to a program that span the ops of several layers.
namespace lockstep {

/// Joins each convolution to the sums that the batch norm after it takes, where a backend could
/// get those from the convolution itself.
void join_moments(Program& program);

/// Does a ReLU's backward, and a bias's, on the gradient of the max pooling after them, which is
/// the smaller. Neither then needs the pooling's input.
void work_on_pooled_gradients(Program& program);

/// Joins the backward of max pooling to a convolution's, where the weights' gradient is all that
/// needs it.
void join_pooled_weights(Program& program);

/// For inference: moves each batch norm into the weights and the bias of the convolution before it.
void fold_norms(Program& program);

/// For inference: puts each convolution's weights in the backend's own form once, and not for
/// every batch.
void pack_weights(Program& program, Backend& backend);

}  // namespace lockstep
