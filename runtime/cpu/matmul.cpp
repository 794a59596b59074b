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

}  // namespace

Kernel prepare(const MatMul& op) {
  if (!multiplies(op.type())) return through_fp32(op);
  if (method_for(op) == Method::sparse) {
    const Matrix a{op.a, op.transpose_a ? op.m : op.k, {}, op.transpose_a};
    const Matrix b{op.b, op.transpose_b ? op.k : op.n, {}, op.transpose_b};
    return prepare_sparse({op.m, op.n, op.k, a, b, {op.c, op.n}, op.bias, {}, op.relu});
  }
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
