#include "runtime/cpu/group_products.h"

#include "runtime/cpu/onednn.h"
#include "runtime/cpu/threads.h"
#include "runtime/math/scalar.h"

namespace lockstep::cpu {
namespace {

using Matrices = dnnl::memory::desc;
using Tag = dnnl::memory::format_tag;

/// A matrix for each group, with a row for each sample.
Matrices activations(const Convolution& conv, int channels) {
  return {{conv.groups, conv.batch, channels / conv.groups}, type_of(DataType::float32), Tag::bac};
}

Matrices inputs(const Convolution& conv) { return activations(conv, conv.in_channels); }
Matrices outputs(const Convolution& conv) { return activations(conv, conv.out_channels); }

Matrices filters(const Convolution& conv) {
  return {{conv.groups, conv.out_channels / conv.groups, conv.taps()},
          type_of(DataType::float32),
          Tag::abc};
}

Matrices transposed(const Matrices& matrices) { return matrices.permute_axes({0, 2, 1}); }

Kernel multiply(const Operand& a, const Operand& b, const Operand& c) {
  return primitive_kernel(
      dnnl::matmul::primitive_desc(engine(), a.stored, b.stored, c.stored, attributes()),
      {a, b, c});
}

/// Given a bias for each group, oneDNN falls back on its reference code.
void finish(const ConvForward& op, const Addresses& at, Range samples) {
  const Index channels = op.conv.out_channels;
  const float* bias = at.of(op.bias);
  for (Index sample = samples.begin; sample < samples.end; ++sample) {
    float* y = at.of(op.y) + sample * channels;
    for (Index c = 0; c < channels; ++c)
      y[c] = scalar::rectified(op.relu, y[c] + (bias != nullptr ? bias[c] : 0));
  }
}

}  // namespace

bool is_group_products(const Convolution& conv) {
  const Window& window = conv.window;
  return conv.groups > 1 && window.input().area() == 1 && window.kernel().area() == 1 &&
         window.y.padding + window.x.padding == 0;
}

Kernel prepare_group_products(const ConvForward& op) {
  const Convolution& conv = op.conv;
  const Kernel products = multiply({DNNL_ARG_SRC, op.x, inputs(conv)},
                                   {DNNL_ARG_WEIGHTS, op.weight, transposed(filters(conv))},
                                   {DNNL_ARG_DST, op.y, outputs(conv)});
  return in_sequence({products, threaded(op, conv.batch, conv.out_channels, finish)});
}

Kernel prepare_group_products(const ConvBackwardData& op) {
  return multiply({DNNL_ARG_SRC, op.dy, outputs(op.conv)},
                  {DNNL_ARG_WEIGHTS, op.weight, filters(op.conv)},
                  {DNNL_ARG_DST, op.dx, inputs(op.conv)});
}

Kernel prepare_group_products(const ConvBackwardWeights& op) {
  return multiply({DNNL_ARG_SRC, op.dy, transposed(outputs(op.conv))},
                  {DNNL_ARG_WEIGHTS, op.x, inputs(op.conv)},
                  {DNNL_ARG_DST, op.dweight, filters(op.conv)});
}

}  // namespace lockstep::cpu
