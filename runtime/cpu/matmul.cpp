#include "core/random.h"
#include "runtime/cpu/kernels.h"
#include "runtime/cpu/methods.h"
#include "runtime/cpu/onednn.h"
#include "runtime/cpu/sparse_product.h"

namespace lockstep::cpu {
namespace {

dnnl::memory::desc matrix(DataType type, Index rows, Index columns, bool transposed = false) {
  using Tag = dnnl::memory::format_tag;
  return {{rows, columns}, type_of(type), transposed ? Tag::ba : Tag::ab};
}

/// The share of values that are not zero, judged by the same few each time.
double sampled_density(const float* values, Index count) {
  constexpr int samples = 128;
  int nonzeros = 0;
  for (int i = 0; i < samples; ++i) nonzeros += values[Random(1).bits(i) % count] != 0 ? 1 : 0;
  return static_cast<double>(nonzeros) / samples;
}

/// A network's input can be far sparser than any gradient, which only the data shows. The product
/// is then taken as c' = b' a'.
Kernel skipping_zeros(const MatMul& op) {
  const Matrix a{op.a, op.transpose_a ? op.m : op.k, {}, op.transpose_a};
  const Matrix b{op.b, op.transpose_b ? op.k : op.n, {}, op.transpose_b};
  const Matrix c{op.c, op.n};
  Kernel of_a = prepare_sparse({op.m, op.n, op.k, a, b, c, op.bias, {}, op.relu});
  if (op.bias || op.relu || op.m < 64 || op.m * op.n * op.k < 1 << 22) return of_a;
  const Kernel of_b = prepare_sparse({op.n, op.m, op.k, b.turned(), a.turned(), c.turned()});
  return {std::max(of_a.workspace_bytes, of_b.workspace_bytes),
          [=](const Addresses& at) -> Launch {
            return [=, skip_a = of_a.bind(at), skip_b = of_b.bind(at)] {
              const auto density = [&](const View& view) {
                return sampled_density(at.of(view), view.count());
              };
              constexpr double turning = 0.15;  // What it costs to transpose c.
              density(op.b) + turning < density(op.a) ? skip_b() : skip_a();
            };
          },
          std::max(of_a.scratch_bytes, of_b.scratch_bytes)};
}

}  // namespace

Kernel prepare(const MatMul& op) {
  if (!multiplies(op.type())) return through_fp32(op);
  if (method_for(op) == Method::sparse) return skipping_zeros(op);
  const auto a = matrix(op.a.type, op.m, op.k, op.transpose_a);
  const auto stored_b = matrix(op.b.type, op.k, op.n, op.transpose_b);
  const auto b = matrix(op.type(), op.k, op.n, op.transpose_b);
  const auto bias = op.bias ? matrix(op.bias.type, 1, op.n) : dnnl::memory::desc();
  const auto c = matrix(op.c.type, op.m, op.n);
  return primitive_kernel(
      dnnl::matmul::primitive_desc(engine(), a, b, bias, c, attributes(op.relu)),
      {{DNNL_ARG_SRC, op.a, a},
       {DNNL_ARG_WEIGHTS, op.b, stored_b, b},
       {DNNL_ARG_BIAS, op.bias, bias},
       {DNNL_ARG_DST, op.c, c}});
}

}  // namespace lockstep::cpu
