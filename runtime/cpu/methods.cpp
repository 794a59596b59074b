#include "runtime/cpu/methods.h"

#include <omp.h>

#include "runtime/cpu/group_products.h"
#include "runtime/cpu/onednn.h"
#include "runtime/cpu/thin_convolution.h"
#include "runtime/cpu/winograd.h"

namespace lockstep::cpu {
namespace {

/// Whether skipping zeros beats the library, which is twice as fast in 16 bits. Each nonzero must
/// meet a long row, and each packed value of the other factor many nonzeros.
bool skipping_pays(DataType type, double density, Index rows, Index columns) {
  return density <= (type == DataType::float32 ? 0.6 : 0.3) && rows >= 16 &&
         columns >= (has_avx512() ? 96 : 48);
}

template <class AnyOp>
bool runs_winograd(const AnyOp& op) {
  return op.type() == DataType::float32 && winograd_pays(op.conv);
}

/// Winograd's method gains about as much as a density of a third, less where channels are few.
template <class AnyOp>
bool runs_winograd_backward(const AnyOp& op) {
  return runs_winograd(op) && op.conv.dy_density > (op.conv.in_channels < 32 ? 0.3 : 0.15);
}

Index pixels_of(const Convolution& conv) { return conv.batch * conv.window.output().area(); }

}  // namespace

Method method_for(const ConvForward& op) {
  const Convolution& conv = op.conv;
  if (is_group_products(conv) && !op.residual) return Method::group_products;
  if (runs_winograd(op)) return Method::winograd;
  if (is_thin(conv) && !op.residual) return Method::thin;
  const bool skips = skipping_pays(op.type(), conv.x_density, pixels_of(conv), conv.out_channels);
  return conv.groups == 1 && skips ? Method::sparse : Method::library;
}

Method method_for(const ConvBackwardData& op) {
  const Convolution& conv = op.conv;
  if (is_group_products(conv)) return Method::group_products;
  // Threads share whole samples.
  const bool skips = conv.groups == 1 && conv.batch >= omp_get_max_threads() &&
                     skipping_pays(op.type(), conv.dy_density, pixels_of(conv), conv.taps());
  if (skips ? runs_winograd_backward(op) : runs_winograd(op)) return Method::winograd;
  return skips ? Method::sparse : Method::library;
}

Method method_for(const ConvBackwardWeights& op) {
  const Convolution& conv = op.conv;
  if (is_group_products(conv)) return Method::group_products;
  const bool skips =
      conv.groups == 1 &&
      (conv.x_density < conv.dy_density
           ? skipping_pays(op.type(), conv.x_density, conv.taps(), conv.out_channels)
           : skipping_pays(op.type(), conv.dy_density, conv.out_channels, conv.taps()));
  if (skips ? runs_winograd_backward(op) : runs_winograd(op)) return Method::winograd;
  // Short filters give too little work to each nonzero that has to be found.
  if (is_thin(conv) && (!skips || conv.taps() < 128)) return Method::thin;
  // Below AVX-512, oneDNN reaches little more than half of its usual rate at this pass.
  const bool library_is_slow =
      !has_avx512() && conv.groups == 1 && std::min(conv.in_channels, conv.out_channels) >= 16;
  return skips || library_is_slow ? Method::sparse : Method::library;
}

Method method_for(const MatMul& op) {
  if (getenv("NOSP")) return Method::library;
  // Whether a has zeros depends on the data, and without any this is as fast as the library.
  return op.type() == DataType::float32 && op.m >= 8 && op.n >= 8 ? Method::sparse
                                                                  : Method::library;
}

}  // namespace lockstep::cpu
