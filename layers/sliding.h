#pragma once

#include "core/fields.h"
#include "runtime/math/window.h"

namespace lockstep {

/// The settings that convolution and pooling share.
struct Sliding {
  static constexpr int largest = 65535;

  Extent kernel{0, 0};
  Extent stride{1, 1};
  Extent padding{0, 0};
  Extent dilation{1, 1};
  bool ceil_mode = false;
  Extent padding_end{-1, -1};  ///< If it is not `padding`.

  /// The keys that conv and local share.
  Fields filter_fields();

  /// Sizes the output as PyTorch does, or throws if the kernel does not fit.
  Window over(const Shape& input) const;
};

}  // namespace lockstep
