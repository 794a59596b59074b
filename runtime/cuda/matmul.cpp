#include "runtime/cuda/matmul.h"

#include <array>
#include <cstdint>

#include "core/error.h"
#include "runtime/cuda/column_major.h"

namespace lockstep::cuda {
namespace {

constexpr std::uint64_t most_workspace_bytes = 32 << 20;

void check(cublasStatus_t status, std::source_location caller = std::source_location::current()) {
  if (status != CUBLAS_STATUS_SUCCESS) fail("cuBLASLt", cublasLtGetStatusString(status), caller);
}

using Layout = Owned<cublasLtMatrixLayout_t, cublasLtMatrixLayoutDestroy>;

cudaDataType_t type_of(DataType type) {
  if (type == DataType::bfloat16) return CUDA_R_16BF;
  return type == DataType::float16 ? CUDA_R_16F : CUDA_R_32F;
}

Layout layout_of(const ColumnMajor& matrix) {
  Layout layout;
  check(cublasLtMatrixLayoutCreate(std::out_ptr(layout), type_of(matrix.view.type), matrix.rows,
                                   matrix.columns, matrix.rows));
  return layout;
}

struct Descriptors {
  Descriptors(const ColumnMajorProduct& product, const MatMul& op, const void* bias)
      : a(layout_of(product.a)), b(layout_of(product.b)), c(layout_of(product.c)) {
    check(cublasLtMatmulDescCreate(std::out_ptr(operation),
                                   op.tf32 ? CUBLAS_COMPUTE_32F_FAST_TF32 : CUBLAS_COMPUTE_32F,
                                   CUDA_R_32F));
    set(CUBLASLT_MATMUL_DESC_TRANSA, product.a.transposed ? CUBLAS_OP_T : CUBLAS_OP_N);
    set(CUBLASLT_MATMUL_DESC_TRANSB, product.b.transposed ? CUBLAS_OP_T : CUBLAS_OP_N);
    if (bias != nullptr) {
      set(CUBLASLT_MATMUL_DESC_EPILOGUE,
          op.relu ? CUBLASLT_EPILOGUE_RELU_BIAS : CUBLASLT_EPILOGUE_BIAS);
      set(CUBLASLT_MATMUL_DESC_BIAS_POINTER, bias);
    } else if (op.relu) {
      set(CUBLASLT_MATMUL_DESC_EPILOGUE, CUBLASLT_EPILOGUE_RELU);
    }
  }

  template <class T>
  void set(cublasLtMatmulDescAttributes_t attribute, T value) const {
    check(cublasLtMatmulDescSetAttribute(operation.get(), attribute,
                                         static_cast<const void*>(&value), sizeof(T)));
  }

  Layout a, b, c;
  Owned<cublasLtMatmulDesc_t, cublasLtMatmulDescDestroy> operation;
};

cublasLtMatmulHeuristicResult_t choose(cublasLtHandle_t handle, const Descriptors& d, int place) {
  Owned<cublasLtMatmulPreference_t, cublasLtMatmulPreferenceDestroy> preference;
  check(cublasLtMatmulPreferenceCreate(std::out_ptr(preference)));
  check(cublasLtMatmulPreferenceSetAttribute(preference.get(),
                                             CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES,
                                             &most_workspace_bytes, sizeof most_workspace_bytes));
  // Partial products must be added up in fp32, whatever the result's type.
  const std::uint32_t reductions = CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE;
  check(cublasLtMatmulPreferenceSetAttribute(preference.get(),
                                             CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK,
                                             &reductions, sizeof reductions));
  // The weights' 16-bit copy has only half of the alignment that is otherwise assumed.
  const std::uint32_t aligned = alignment / 2;
  check(cublasLtMatmulPreferenceSetAttribute(
      preference.get(), CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, &aligned, sizeof aligned));
  // Always as many, since a place in a list of another length need not hold the same algorithm.
  std::array<cublasLtMatmulHeuristicResult_t, 8> choices{};
  int found = 0;
  check(cublasLtMatmulAlgoGetHeuristic(handle, d.operation.get(), d.a.get(), d.b.get(), d.c.get(),
                                       d.c.get(), preference.get(), choices.size(), choices.data(),
                                       &found));
  if (found <= place || choices.at(place).state != CUBLAS_STATUS_SUCCESS) {
    throw Failure("cuBLASLt has no algorithm for this product");
  }
  return choices.at(place);
}

}  // namespace

CublasLt::CublasLt() { check(cublasLtCreate(std::out_ptr(handle_))); }

Kernel CublasLt::prepare(const MatMul& op, cudaStream_t stream, int choice) const {
  cublasLtHandle_t handle = handle_.get();
  const ColumnMajorProduct product = column_major(op);
  // The heuristic reads only the alignment of the bias pointer, and there is no memory yet.
  alignas(alignment) static constexpr float stand_in = 0;
  const auto chosen =
      choose(handle, Descriptors(product, op, op.bias ? &stand_in : nullptr), choice);

  const auto bind = [=](const Addresses& at) -> Launch {
    const auto d = std::make_shared<const Descriptors>(product, op, at.of(op.bias));
    return [=] {
      const float one = 1;
      const float zero = 0;
      float* c = at.of(product.c.view);
      check(cublasLtMatmul(handle, d->operation.get(), &one, at.of(product.a.view), d->a.get(),
                           at.of(product.b.view), d->b.get(), &zero, c, d->c.get(), c, d->c.get(),
                           &chosen.algo, at.workspace, chosen.workspaceSize, stream));
    };
  };
  return {chosen.workspaceSize, bind};
}

}  // namespace lockstep::cuda
