#include "runtime/cpu/methods.h"

#include <omp.h>

#include <algorithm>
#include <cmath>
#include <type_traits>

#include "runtime/cpu/group_products.h"
#include "runtime/cpu/narrow_convolution.h"
#include "runtime/cpu/onednn.h"
#include "runtime/cpu/thin_convolution.h"
#include "runtime/cpu/winograd.h"

namespace lockstep::cpu {
namespace {

// Costs are shares of the time of a dense product by oneDNN in fp32.

/// Each nonzero must meet a long row, and each packed value of the other factor many nonzeros.
double sparse_cost(const Convolution& conv, double density, Index rows, Index columns) {
  if (conv.groups > 1 || rows < 16 || columns < (has_avx512() ? 96 : 48)) return HUGE_VAL;
  return 0.15 + 1.2 * density;
}

template <class AnyOp>
Method cheapest(const AnyOp& op, double sparse) {
  const double winograd = winograd_cost(op.conv, std::is_same_v<AnyOp, ConvBackwardData>);
  if (std::min(sparse, winograd) >= 1 / library_speedup(op.type())) return Method::library;
  return sparse < winograd ? Method::sparse : Method::winograd;
}

}  // namespace

Method method_for(const ConvForward& op) {
  const Convolution& conv = op.conv;
  if (is_group_products(conv) && !op.residual) return Method::group_products;
  if (is_narrow(conv)) return Method::narrow;
  if (is_thin(conv) && !op.residual) return Method::thin;
  return cheapest(op, sparse_cost(conv, conv.x_density, conv.pixels(), conv.out_channels));
}

Method method_for(const ConvBackwardData& op) {
  const Convolution& conv = op.conv;
  if (is_group_products(conv)) return Method::group_products;
  if (is_narrow(conv)) return Method::narrow;
  // Threads share whole samples.
  if (conv.batch < omp_get_max_threads()) return cheapest(op, HUGE_VAL);
  return cheapest(op, sparse_cost(conv, conv.dy_density, conv.pixels(), conv.taps()));
}

Method method_for(const ConvBackwardWeights& op) {
  const Convolution& conv = op.conv;
  if (is_group_products(conv)) return Method::group_products;
  if (is_narrow(conv)) return Method::narrow;
  const Method method =
      cheapest(op, conv.x_density < conv.dy_density
                       ? sparse_cost(conv, conv.x_density, conv.taps(), conv.out_channels)
                       : sparse_cost(conv, conv.dy_density, conv.out_channels, conv.taps()));
  // Short filters give too little work to each nonzero that has to be found.
  if (is_thin(conv) && (method != Method::sparse || conv.taps() < 128)) return Method::thin;
  // Below AVX-512, oneDNN reaches little more than half of its usual rate at this pass.
  const bool library_is_slow =
      !has_avx512() && conv.groups == 1 && std::min(conv.in_channels, conv.out_channels) >= 16;
  return method == Method::library && library_is_slow ? Method::sparse : method;
}

Method method_for(const MatMul& op) {
  // Whether a has zeros depends on the data, and without any this is as fast as the library.
  return op.type() == DataType::float32 && op.m >= 8 && op.n >= 8 && op.k >= 8 ? Method::sparse
                                                                               : Method::library;
}

}  // namespace lockstep::cpu
