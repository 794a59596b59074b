#pragma once

#include <dnnl.hpp>
#include <vector>

#include "runtime/conversions.h"
#include "runtime/cpu/kernels.h"

namespace lockstep::cpu {

const dnnl::engine& engine();

dnnl::memory::data_type type_of(DataType type);

/// Whether this processor has instructions that multiply the type.
bool multiplies(DataType type);

bool has_avx512();

/// About how many times faster than in fp32 the library multiplies the type.
double library_speedup(DataType type);

/// Runs an op on 16-bit activations with one of the fp32 kernels.
template <class AnyOp>
Kernel through_fp32(const AnyOp& op) {
  return in_one_type(op, DataType::float32, [](const auto& any) { return prepare(any); });
}

/// Exact fp32, repeatable, and with its scratch memory taken from the op's workspace.
dnnl::primitive_attr attributes(bool relu = false, const dnnl::memory::desc& residual = {});
inline constexpr int residual_role = DNNL_ARG_ATTR_MULTIPLE_POST_OP(0) | DNNL_ARG_SRC_1;

/// One of a primitive's tensors: how the program stores it, and how the primitive wants it.
struct Operand {
  int role;  ///< DNNL_ARG_*
  View view;
  dnnl::memory::desc stored;
  dnnl::memory::desc wanted = stored;
  bool output = false;
};

/// Runs a primitive. An operand that it wants in another layout passes through the workspace.
Kernel primitive_kernel(const dnnl::primitive_desc_base& primitive, std::vector<Operand> operands);

}  // namespace lockstep::cpu
