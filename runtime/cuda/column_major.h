#pragma once

#include "runtime/ops.h"

namespace lockstep::cuda {

/// A packed column-major matrix, with the size that it is stored in.
struct ColumnMajor {
  View view;
  Index rows;
  Index columns;
  bool transposed;  ///< The product uses its transpose.
};

struct ColumnMajorProduct {
  ColumnMajor a, b, c;
};

/// cuBLASLt sees a row-major matrix as its transpose, so it computes c' = b' a'. The bias then has
/// an entry per row of the result, as its epilogue expects.
inline ColumnMajorProduct column_major(const MatMul& op) {
  const auto stored = [](View view, Index rows, Index columns, bool transposed) {
    return transposed ? ColumnMajor{view, rows, columns, true}
                      : ColumnMajor{view, columns, rows, false};
  };
  return {stored(op.b, op.k, op.n, op.transpose_b), stored(op.a, op.m, op.k, op.transpose_a),
          stored(op.c, op.m, op.n, false)};
}

}  // namespace lockstep::cuda
