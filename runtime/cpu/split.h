#pragma once

#include "runtime/cpu/threads.h"

// How threads share a matrix product.
namespace lockstep::cpu {

/// Two of the widest vectors.
inline constexpr Index widest_panel = 32;

/// Gives each thread some of the items, such as pixels, and some of the output channels. Splitting
/// the channels repeats the work on the input, so it is done only where items are few.
struct Split {
  Split(Index items, Index least_items, Index channels, Index item_unit = 1)
      : count(items), unit(item_unit), out_channels(channels) {
    const int threads = omp_get_max_threads();
    for (int parts = 1; parts <= std::min<Index>(threads, divide_up(channels, widest_panel));
         ++parts) {
      if (threads % parts != 0) continue;
      channel_parts = parts;
      if (count * parts >= least_items * threads) break;
    }
    item_parts = static_cast<int>(std::min<Index>(threads / channel_parts, count / unit));
  }

  int parts() const { return item_parts * channel_parts; }
  Range items(int part) const {
    const Range units = share_of(count / unit, part / channel_parts, item_parts);
    return {units.begin * unit, units.end * unit};
  }
  Range channels(int part) const {
    const Range panels =
        share_of(divide_up(out_channels, widest_panel), part % channel_parts, channel_parts);
    return {panels.begin * widest_panel, std::min(out_channels, panels.end * widest_panel)};
  }

  Index count, unit, out_channels;
  int item_parts = 1;
  int channel_parts = 1;
};

/// A kernel that is one call, which starts its own threads.
template <class Work>
Kernel on_threads(Index workspace_floats, Index scratch_floats, const Work& work) {
  return {workspace_floats * sizeof(float),
          [=](const Addresses& at) -> Launch { return [=] { work(at); }; },
          scratch_floats * sizeof(float)};
}

/// work(at, partial) fills `partial(i)` for each of `parts`, and those are added up into `sum`.
template <class Work>
Kernel summed_over_parts(const View& sum, int parts, Index scratch_floats, const Work& work) {
  const auto apart = round_up<Index>(sum.count(), alignment / sizeof(float));
  const int threads = threads_for(sum.count());
  return on_threads((parts - 1) * apart, scratch_floats, [=](const Addresses& at) {
    const auto partial = [&](int part) {
      return part == 0 ? at.of(sum) : reinterpret_cast<float*>(at.workspace) + (part - 1) * apart;
    };
    work(at, partial);
    if (parts == 1) return;
    run_parts(threads, [&](int thread) {
      const Range own = share_of(sum.count(), thread, threads);
      float* total = partial(0);
      for (int part = 1; part < parts; ++part) {
        const float* term = partial(part);
        for (Index i = own.begin; i < own.end; ++i) total[i] += term[i];
      }
    });
  });
}

}  // namespace lockstep::cpu
