// The output channels run along the vectors, across the groups, so each lane has its own input.
#include "runtime/cpu/narrow_convolution.h"

#include <array>
#include <span>

#include "runtime/cpu/lookahead.h"
#include "runtime/cpu/narrow_plan.h"
#include "runtime/cpu/split.h"

// clang-format off
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "runtime/cpu/narrow_convolution.cpp"
#include <hwy/foreach_target.h>
#include "runtime/cpu/blocks-inl.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace lockstep::cpu::HWY_NAMESPACE {
namespace {

constexpr int tile = NarrowPlan::tile;

/// Gives each lane its group's channels from `line`, which is an input row in fp32.
HWY_NOINLINE void spread_groups(const NarrowPlan& plan, const float* line, float* row) {
  constexpr hn::RebindToSigned<Floats> integers;
  const Index channels = plan.in_channels;
  for (Index c = 0; c < plan.out_channels; c += lanes) {
    const std::int32_t first = plan.sources[c];
    const auto offsets = hn::LoadU(integers, &plan.sources[c]) - hn::Set(integers, first);
    // Shuffling one vector is several times as fast as gathering.
    const bool near = plan.sources[c + lanes - 1] - first < lanes;
    for (Index j = 0; j < plan.depth; ++j, row += plan.strip) {
      const float* from = line + first + j;
      for (const Index place : plan.places) {
        hn::Store(near ? hn::TableLookupLanes(hn::LoadU(floats, from),
                                              hn::IndicesFromVec(floats, offsets))
                       : hn::GatherIndex(floats, from, offsets),
                  floats, row + place);
        from += channels;
      }
    }
  }
}

template <class T>
HWY_NOINLINE void fill_row(const NarrowPlan& plan, const T* x, float* line, float* row) {
  const Index channels = plan.in_channels;
  if (plan.depth > 1 || plan.group_outputs > 1) {
    convert(x, {0, plan.across.input * channels}, line);
    spread_groups(plan, line, row);
    return;
  }
  const Index strip = plan.strip;
  for (const Index place : plan.places) {
    float* to = row + place;
    for_each_chunk({0, channels}, [&](auto chunk) HWY_ATTR {
      hn::Store(chunk.load(x), floats, to);
      to += strip;
    });
    x += channels;
  }
}

/// A row of the filters that meets the picture, and the ring's row under it.
struct Overlap {
  Index filter_offset;
  const float* row;
};

/// One thread's ring of input rows.
template <class T>
struct Ring {
  /// Brings in what an output row needs. They must come in order.
  std::span<const Overlap> under(Index out_row) {
    const Axis down = plan.down;
    const Index top = down.start(out_row % down.output);
    const Index sample = out_row / down.output * down.input;
    const auto slot = [&](Index y) {
      return scratch + plan.ring_start() + y % plan.slots * plan.row_size();
    };
    const auto first_from = [&](Index spaced) {
      return std::min<Index>(divide_up(std::max<Index>(spaced, 0), plan.row_spacing), down.input);
    };
    for (next = std::max(next, sample + first_from(top));
         next < sample + first_from(top + down.reach()); ++next) {
      fill_row(plan, x + next * plan.line_size(), scratch + plan.line_start(), slot(next - sample));
    }
    std::size_t count = 0;
    for (Index i = 0; i < down.kernel; ++i) {
      const Index spaced = top + i * down.dilation;
      if (const Index y = first_from(spaced); y * plan.row_spacing == spaced && y < down.input) {
        overlaps[count++] = {i * std::ssize(plan.taps) * lanes, slot(y)};
      }
    }
    return std::span(overlaps).first(count);
  }

  const NarrowPlan& plan;
  const T* x;
  float* scratch;
  Index next = 0;  ///< The first of the batch's rows that has not come in.
  std::array<Overlap, NarrowPlan::tallest_filter> overlaps{};
};

/// Calls work(chunk, first pixel, pixels left in its row, over_taps) for each tile of some rows of
/// y. over_taps(use) calls use(the tap's vector of the filters, the tile's inputs) for each tap.
template <class T, class Work>
HWY_INLINE void for_each_tile(const NarrowPlan& plan, const T* x, const T* y, Range out_rows,
                              float* scratch, const Work& work) {
  const Index width = plan.across.output;
  const std::span<const Index> taps = plan.taps;
  const Index turns = plan.padded_channels() / lanes * divide_up<Index>(width, tile);
  std::fill(scratch + plan.ring_start(), scratch + plan.scratch_size(), 0.0F);
  Ring<T> ring{plan, x, scratch};
  for (Index out_row = out_rows.begin; out_row < out_rows.end; ++out_row) {
    const std::span<const Overlap> overlaps = ring.under(out_row);
    Lookahead ahead(turns);
    if (out_row + 1 < out_rows.end) {
      const Index rows =
          std::min<Index>(plan.down.stride, plan.batch * plan.down.input - ring.next);
      ahead.add_run(x + ring.next * plan.line_size(), rows * plan.line_size());
      ahead.add_run(y + (out_row + 1) * width * plan.out_channels, width * plan.out_channels);
    }
    for_each_chunk({0, plan.out_channels}, [&](auto chunk) HWY_ATTR {
      float* filters = scratch + chunk.offset * plan.filter_size();
      const Index strips = chunk.offset / lanes * plan.depth * plan.strip;
      for (Index first = 0; first < width; first += tile) {
        ahead.turn();
        work(chunk, out_row * width + first, width - first, [=](const auto& use) HWY_ATTR {
          for (const Overlap& overlap : overlaps) {
            float* filter = filters + overlap.filter_offset;
            for (const Index tap : taps) {
              use(filter, overlap.row + strips + first * lanes + tap);
              filter += lanes;
            }
          }
        });
      }
    });
  }
}

void arrange_filters(const NarrowPlan& plan, const float* weight, float* filters) {
  const Index size = plan.filter_size();
  const Index cells = size / plan.depth;
  std::fill(filters + (plan.padded_channels() - lanes) * size, filters + plan.ring_start(), 0.0F);
  for (Index c = 0; !plan.turned && c < plan.out_channels; c += lanes) {
    transpose(weight + c * size, size, std::min(lanes, plan.out_channels - c), size,
              {filters + c * size, lanes});
  }
  for (Index c = 0; plan.turned && c < plan.out_channels; ++c) {
    float* to = filters + c / lanes * lanes * size + c % lanes;
    const float* from = weight + c % plan.group_outputs;
    for (Index cell = cells - 1; cell >= 0; --cell) {
      for (Index j = 0; j < plan.depth; ++j, to += lanes) {
        *to = from[((plan.sources[c] + j) * cells + cell) * plan.group_outputs];
      }
    }
  }
}

template <class T>
HWY_NOINLINE void convolve_rows(const NarrowPlan& plan, const ConvForward& op, const Addresses& at,
                                Range out_rows) {
  const Index channels = plan.out_channels;
  const float* bias = at.of(op.bias);
  const T* residual = at.of<T>(op.residual);
  T* y = at.of<T>(op.y);
  const bool relu = op.relu;
  const auto convolve = [=](auto chunk, Index pixel, Index left, auto over_taps) HWY_ATTR {
    std::array<Vector, tile> sums;
    sums.fill(chunk.load_or_zero(bias));
    over_taps([&](const float* filter, const float* inputs) HWY_ATTR {
      const Vector weight = hn::Load(floats, filter);
#pragma GCC unroll 8
      for (int i = 0; i < tile; ++i) {
        sums[i] = hn::MulAdd(weight, hn::Load(floats, inputs + i * lanes), sums[i]);
      }
    });
#pragma GCC unroll 8
    for (int i = 0; i < tile; ++i) {
      if (i >= left) break;
      const Index out = (pixel + i) * channels;
      chunk.store(rectified(relu, sums[i] + chunk.load_or_zero(residual, out)), y + out);
    }
  };
  for_each_tile(plan, at.of<T>(op.x), y, out_rows, at.scratch_floats(), convolve);
}

template <class T>
HWY_NOINLINE void sum_products(const NarrowPlan& plan, const T* x, const T* dy, Range out_rows,
                               float* scratch) {
  const Index channels = plan.out_channels;
  const auto add = [=](auto chunk, Index pixel, Index left, auto over_taps) HWY_ATTR {
    std::array<Vector, tile> gradients;
#pragma GCC unroll 8
    for (int i = 0; i < tile; ++i) {
      gradients[i] = i < left ? chunk.load(dy + (pixel + i) * channels) : hn::Zero(floats);
    }
    over_taps([&](float* filter, const float* inputs) HWY_ATTR {
      std::array sums{hn::Zero(floats), hn::Zero(floats)};  // One would wait for itself.
#pragma GCC unroll 8
      for (int i = 0; i < tile; ++i) {
        sums[i % 2] = hn::MulAdd(gradients[i], hn::Load(floats, inputs + i * lanes), sums[i % 2]);
      }
      hn::Store(hn::Load(floats, filter) + (sums[0] + sums[1]), floats, filter);
    });
  };
  for_each_tile(plan, x, dy, out_rows, scratch, add);
}

Kernel narrow_kernel(const ConvForward& op, bool turned) {
  const NarrowPlan plan(op.conv, turned, lanes);
  const Index rows = Index{op.conv.batch} * plan.down.output;
  const int parts = threads_for(op.y.count());
  return on_threads(0, plan.scratch_size(), [=](const Addresses& all) {
    run_parts(parts, [&](int part) HWY_ATTR {
      const Addresses at = all.seen_by(part);
      arrange_filters(plan, at.of(op.weight), at.scratch_floats());
      with_type(op.type(), [&]<class T>(T /*type*/) HWY_ATTR {
        convolve_rows<T>(plan, op, at, share_of(rows, part, parts));
      });
    });
  });
}

void weights_loop(const NarrowPlan& plan, const ConvBackwardWeights& op, const Addresses& at,
                  Range out_rows, float* dweight) {
  float* sums = at.scratch_floats();
  std::fill_n(sums, plan.ring_start(), 0.0F);
  with_type(op.type(), [&]<class T>(T /*type*/) HWY_ATTR {
    sum_products(plan, at.of<T>(op.x), at.of<T>(op.dy), out_rows, sums);
  });
  const Index size = plan.filter_size();
  for (Index c = 0; c < plan.out_channels; c += lanes) {
    transpose(sums + c * size, lanes, size, std::min(lanes, plan.out_channels - c),
              {dweight + c * size, size});
  }
}

Kernel narrow_weights_kernel(const ConvBackwardWeights& op) {
  const NarrowPlan plan(op.conv, false, lanes);
  const Index rows = Index{op.conv.batch} * plan.down.output;
  const int parts = threads_for(op.dy.count());
  return summed_over_parts(
      op.dweight, parts, plan.scratch_size(), [=](const Addresses& at, const auto& partial) {
        run_parts(parts, [&](int part) {
          weights_loop(plan, op, at.seen_by(part), share_of(rows, part, parts), partial(part));
        });
      });
}

}  // namespace
}  // namespace lockstep::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace lockstep::cpu {

HWY_EXPORT(narrow_kernel);
HWY_EXPORT(narrow_weights_kernel);

bool is_narrow(const Convolution& conv) {
  // From 8 channels on, one group fills oneDNN's vectors.
  return conv.groups > 1 && std::max(conv.in_channels, conv.out_channels) / conv.groups < 8 &&
         conv.window.y.kernel <= NarrowPlan::tallest_filter;
}

Kernel prepare_narrow(const ConvForward& op) {
  return HWY_DYNAMIC_DISPATCH(narrow_kernel)(op, false);
}

Kernel prepare_narrow(const ConvBackwardData& op) {
  return HWY_DYNAMIC_DISPATCH(narrow_kernel)({op.conv, false, op.dy, op.weight, {}, op.dx}, true);
}

Kernel prepare_narrow(const ConvBackwardWeights& op) {
  return HWY_DYNAMIC_DISPATCH(narrow_weights_kernel)(op);
}

}  // namespace lockstep::cpu
#endif
