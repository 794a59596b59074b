#pragma once

#include "runtime/backend.h"

// A matrix product in fp32 that skips the zeros of its first factor. A ReLU leaves half of its
// output and of its input's gradient zero, and max pooling three quarters of the latter. Which
// values are zero affects only the time: the sums are taken in one order.
namespace lockstep::cpu {

/// A factor or a result. As stored, it has a row for each place of a window on NHWC pictures, which
/// holds the values under it. A plain matrix is the case of one-pixel pictures.
struct Matrix {
  View view;
  Index channels = 1;
  Window window{};
  bool transposed = false;

  /// Whether its rows lie one after another in memory.
  bool plain() const { return window.changes_nothing(); }
  Matrix turned() const { return {view, channels, window, !transposed}; }
};

/// c[m, n] = a[m, k] b[k, n] + bias[n] + residual[m, n]. Where the windows of c overlap, they add
/// up. Only a plain c that is not transposed may have a bias, a residual or a ReLU.
struct SparseProduct {
  Index m, n, k;
  Matrix a, b, c;
  View bias{}, residual{};
  bool relu = false;
  View packed{};  ///< What `prepare_packing` makes of b, which then stands in for it.

  bool finishes() const { return bias || residual || relu; }
};

Kernel prepare_sparse(const SparseProduct& product);
std::size_t packed_bytes(const SparseProduct& product);
Kernel prepare_packing(const SparseProduct& product);

}  // namespace lockstep::cpu
