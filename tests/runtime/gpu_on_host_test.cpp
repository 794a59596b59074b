// The CUDA backend's own kernels, over their real launch geometry, and its translation of matrix
// products for cuBLASLt. None of it needs CUDA.
#include <gtest/gtest.h>

#include <algorithm>

#include "runtime/cuda/column_major.h"
#include "runtime/cuda/library_types.h"
#include "runtime/cuda/lowering.h"
#include "tests/support/op_cases.h"
#include "tests/support/parity.h"
#include "tests/support/wrapped_backend.h"
#include "train/probes.h"

namespace lockstep::test {
namespace {

struct HostLauncher {
  /// Backwards, since a GPU promises no order.
  template <class Body>
  void operator()(cuda::Grid grid, const Body& body) const {
    ASSERT_GT(grid.blocks(), 0) << "CUDA refuses an empty grid";
    for (Index block = grid.blocks() - 1; block >= 0; --block) {
      for (Index thread = cuda::Grid::threads - 1; thread >= 0; --thread) {
        grid.run_thread(block, thread, body);
      }
    }
  }

  template <class Body>
  void operator()(cuda::Blocks blocks, const Body& body) const {
    ASSERT_GT(blocks.count, 0);
    for (Index block = blocks.count - 1; block >= 0; --block) {
      typename Body::Shared shared;
      static_assert(sizeof shared <= 48 << 10);
      std::memset(&shared, 0xff, sizeof shared);
      for (int thread = 0; thread < cuda::Grid::threads; ++thread)
        body.gather(block, thread, shared);
      for (int thread = 0; thread < cuda::Grid::threads; ++thread)
        body.finish(block, thread, shared);
    }
  }
};

/// cublasLtMatmul as its documentation defines it.
void column_major_product(const MatMul& op, const Addresses& at) {
  const auto [a, b, c] = cuda::column_major(op);
  const auto element = [&](const cuda::ColumnMajor& matrix, Index row, Index column) {
    if (matrix.transposed) std::swap(row, column);
    return at.array(matrix.view)[column * matrix.rows + row];
  };
  ASSERT_TRUE(a.view.type == b.view.type && a.view.type == c.view.type);
  const Index depth = a.transposed ? a.rows : a.columns;
  ASSERT_EQ(c.rows, a.transposed ? a.columns : a.rows);
  ASSERT_EQ(c.columns, b.transposed ? b.rows : b.columns);
  ASSERT_EQ(depth, b.transposed ? b.columns : b.rows);
  for (Index column = 0; column < c.columns; ++column) {
    for (Index row = 0; row < c.rows; ++row) {
      float sum = op.bias ? at.array(op.bias)[row] : 0;
      for (Index i = 0; i < depth; ++i) sum += element(a, row, i) * element(b, i, column);
      at.array(c.view).set(column * c.rows + row, op.relu ? std::max(sum, 0.0F) : sum);
    }
  }
}

class GpuOnHost final : public WrappedBackend {
 public:
  Kernel prepare(const Op& op, Lane lane) override {
    if (std::holds_alternative<ConvBackwardData>(op) ||
        std::holds_alternative<ConvBackwardWeights>(op)) {
      return WrappedBackend::prepare(op, lane);
    }
    const auto as_it_is = [&](const auto& any) { return this->prepare_op(any, lane); };
    Kernel own =
        std::visit([&](const auto& any) { return cuda::with_library_types(any, as_it_is); }, op);
    const auto* conv = std::get_if<ConvForward>(&op);
    if (conv == nullptr) return own;
    const ConvForward bare{conv->conv, false, conv->x, conv->weight, {}, conv->y};
    return in_sequence({WrappedBackend::prepare(bare, lane), own});
  }

 private:
  static Kernel prepare_op(const MatMul& op, Lane /*lane*/) {
    return {0,
            [op](const Addresses& at) -> Launch { return [=] { column_major_product(op, at); }; }};
  }

  /// Only the part that follows cuDNN's. The CPU stands in for that, on the original operands.
  Kernel prepare_op(const ConvForward& op, Lane /*lane*/) { return lower_(op); }

  template <class AnyOp>
  Kernel prepare_op(const AnyOp& op, Lane lane) {
    if constexpr (std::is_invocable_v<decltype(lower_), AnyOp>) {
      return lower_(op);
    } else {
      return WrappedBackend::prepare(op, lane);
    }
  }

  cuda::Lowering<HostLauncher> lower_{{}};
};

TEST(GpuOnHost, OpsMatchTheReference) {
  GpuOnHost backend;
  for (const std::string& family : op_families()) {
    SCOPED_TRACE(family);
    if (!family.starts_with("conv_backward")) expect_family_matches_reference(family, backend);
  }
}

TEST(GpuOnHost, FusedEqualsUnfused) {
  GpuOnHost backend;
  for (const Precision precision : {Precision::fp32, Precision::bf16, Precision::fp16}) {
    EXPECT_TRUE(optimizations_hold(backend, Optimizations::for_gpu(), precision));
  }
}

TEST(GpuOnHost, TheCheckAtStartUpFindsABrokenFusion) {
  struct Maskless final : WrappedBackend {
    Kernel prepare(const Op& op, Lane lane) override {
      Op broken = op;
      if (auto* backward = std::get_if<NormBackward>(&broken)) backward->mask = {};
      return WrappedBackend::prepare(broken, lane);
    }
  } backend;
  EXPECT_FALSE(optimizations_hold(backend, Optimizations::for_gpu(), Precision::bf16));
}

TEST(GpuOnHost, GradientsMatchFiniteDifferences) {
  GpuOnHost backend;
  expect_gradients_match_finite_differences(backend);
}

}  // namespace
}  // namespace lockstep::test
