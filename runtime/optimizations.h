#pragma once

namespace lockstep {

/// What may be done for speed or memory. A backend has its own defaults, and `run.optimize`, which
/// documents them, overrides those.
struct Optimizations {
  bool fuse = true;
  bool recompute = true;
  bool fold_norm = false;
  bool pooled_stem = false;
  bool weight_copy = false;
  bool pad_stem = false;
  bool side_stream = false;
  bool early_update = false;
  bool bf16_gradients = false;
  bool multi_step = false;
  bool resident_data = false;
  bool device_crop = false;
  bool autotune = false;
  bool epilogue = false;
  bool conv_moments = false;

  /// Whether planning times some ops, to choose how to do them.
  bool times_choices() const { return autotune || epilogue || conv_moments; }
  void time_nothing() { autotune = epilogue = conv_moments = false; }

  /// The reference that the rest is tested against.
  static constexpr Optimizations none() { return {.fuse = false, .recompute = false}; }

  static constexpr Optimizations for_cpu() { return {.fold_norm = true, .pooled_stem = true}; }

  static constexpr Optimizations for_gpu() {
    return {.fold_norm = true,
            .weight_copy = true,
            .pad_stem = true,
            .side_stream = true,
            .early_update = true,
            .multi_step = true,
            .resident_data = true,
            .device_crop = true,
            .autotune = true,
            .epilogue = true};
  }
};

}  // namespace lockstep
