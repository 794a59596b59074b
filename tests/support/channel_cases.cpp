#include "tests/support/case_maker.h"

namespace lockstep::test {
namespace {

/// Forward and backward, with `rows` real samples whose values lie about `mean`.
void batch_norm_case(Cases& cases, const ChannelLayout& layout, int rows, float mean, bool affine) {
  const Index channels = layout.channels;
  const Index count = layout.pixels() * channels;
  Maker make(cases, fmt::format("{} of {} x {} x {}, mean {}, affine {}", rows, layout.batch,
                                layout.area, channels, mean, affine));
  std::vector<float> values = make.draw(count);
  for (float& value : values) value += mean;
  const View x = make.activations(values);
  const View dy = make.random_activations(count);
  const View state = make.state(rows);
  const auto sums = [&] {
    return make.given(std::vector<double>(2 * channels, NAN), DataType::float64);
  };
  const auto if_affine = [&](const auto& view) { return affine ? view() : View{}; };
  const View weight = if_affine([&] { return make.random(channels); });
  const View bias = if_affine([&] { return make.random(channels); });
  const View running_mean = make.random(channels);
  const View running_variance = make.given(std::vector<float>(channels, 0.7F));

  for (const bool learns : {true, false}) {
    const View moments = learns ? sums() : View{};
    if (learns) make.add(ChannelSums{layout, state, x, moments});
    const NormFactors factors{layout,
                              1e-3,
                              state,
                              moments,
                              weight,
                              running_mean,
                              running_variance,
                              make.output(channels),
                              make.output(channels),
                              make.output(channels),
                              learns ? make.output(channels) : View{},
                              learns ? make.output(channels) : View{}};
    make.add(factors);
    // The center's own rounding, at a large mean, is more than the rest is allowed.
    if (mean > 10) return;
    make.add(ChannelAffine{layout, learns == affine, state, x, factors.center, factors.scale, bias,
                           make.output_activations(count)});
    if (!learns) continue;
    const View products = sums();
    const auto gradient = [&] { return make.output(channels); };
    make.add(ChannelSums{layout, state, x, products, dy, factors.center, factors.gain,
                         if_affine(gradient), if_affine(gradient)});
    make.add(NormBackward{layout, state, x, dy, products, factors.center, factors.gain,
                          factors.scale, make.output_activations(count)});
  }
  // As a scale layer uses them.
  make.add(ChannelAffine{
      layout, false, state, dy, {}, running_mean, {}, make.output_activations(count)});
  make.add(ChannelSums{layout, state, x, sums(), dy, {}, {}, make.output(channels), {}});
}

/// With a residual, a ReLU and its mask.
void gated_norm_case(Cases& cases, const ChannelLayout& layout, int rows) {
  const Index channels = layout.channels;
  const Index count = layout.pixels() * channels;
  Maker make(cases,
             fmt::format("gated, {} of {} x {} x {}", rows, layout.batch, layout.area, channels));
  const View state = make.state(rows);
  const View x = make.random_activations(count);
  const View dy = make.random_activations(count);
  const View center = make.random(channels);
  const View gain = make.random(channels);
  const View mask = make.checked(
      make.given(std::vector<std::uint8_t>(count / 8, 0x55), DataType::uint8), Maker::Holds::bits);
  make.add(ChannelAffine{layout, true, state, x, center, gain, make.random(channels),
                         make.output_activations(count), make.random_activations(count), mask});
  for (const bool twice : {true, false}) {
    const View sums = make.given(std::vector<double>(2 * channels, NAN), DataType::float64);
    make.add(ChannelSums{layout, state, x, sums, dy, center, gain, make.output(channels),
                         make.output(channels), mask,
                         twice ? make.random_activations(count) : View{},
                         twice ? make.output_activations(count) : View{}});
    make.add(NormBackward{layout, state, x, dy, sums, center, gain, gain,
                          make.output_activations(count), mask});
  }
  make.add(FoldNorm{make.random(channels * rows * 3), rows % 2 == 0 ? center : View{},
                    make.random(channels), gain, rows > 2 ? make.random(channels) : View{},
                    make.output(channels * rows * 3), make.output(channels)});
}

}  // namespace

void column_sum_cases(Cases& cases) {
  for (const auto& [rows, columns] : std::vector<std::pair<Index, Index>>{{1, 1},
                                                                          {1, 37},
                                                                          {64, 10},
                                                                          {65, 16},
                                                                          {4097, 50},
                                                                          {36864, 20},
                                                                          {300000, 3},
                                                                          {7, 5001},
                                                                          {513, 264}}) {
    Maker make(cases, fmt::format("{}x{}", rows, columns));
    make.add(ColumnSum{make.random_activations(rows * columns), make.output(columns)});
  }
}

void batch_norm_cases(Cases& cases) {
  batch_norm_case(cases, {5, 1, 37}, 5, 0, true);
  batch_norm_case(cases, {4, 35, 1}, 3, 1, true);
  batch_norm_case(cases, {7, 999, 19}, 6, -2, false);
  batch_norm_case(cases, {3, 49, 256}, 3, 0.5F, true);
  batch_norm_case(cases, {5, 30, 20, true}, 4, 0, true);
  batch_norm_case(cases, {2, 1, 9}, 1, 0, true);  // A single value.
  batch_norm_case(cases, {2, 9, 9}, 0, 0, true);  // An empty shard.
  gated_norm_case(cases, {3, 5, 8}, 2);
  gated_norm_case(cases, {5, 411, 24}, 4);
  gated_norm_case(cases, {3, 9, 296}, 3);
  gated_norm_case(cases, {4, 67, 264}, 3);  // Padding starts within a GPU thread's rows.
  // Summing plain squares in fp32 would leave no digit of this variance.
  if (cases.precision == Precision::fp32) {
    batch_norm_case(cases, {6, 700, 18}, 6, 3000, true);
    batch_norm_case(cases, {6, 700, 16}, 6, 3000, true);
  }
}

void response_norm_cases(Cases& cases) {
  for (const auto& [channels, size] :
       std::vector<std::pair<int, int>>{{1, 1}, {3, 5}, {16, 2}, {37, 4}, {96, 5}}) {
    for (const Extent within : {Extent{0, 0}, Extent{5, 9}}) {
      const Index count = Index{135} * channels;
      const ResponseRule rule{size, 0.7F, size % 2 == 0 ? 0.6F : 0.75F, 1.5F, within};
      Maker make(cases, fmt::format("{} of {} channels, within {}", size, channels, within.area()));
      const View x = make.random_activations(count, 3);
      make.add(ResponseNorm{rule, channels, x, {}, make.output_activations(count)});
      make.add(ResponseNorm{rule, channels, x, make.random_activations(count),
                            make.output_activations(count)});
    }
  }
}

void concat_cases(Cases& cases) {
  for (const Index pixels : {1, 1234}) {
    Maker make(cases, fmt::format("{} pixels", pixels));
    Concat join{pixels, {}, make.output_activations(pixels * 53)};
    Concat split{pixels, {}, make.random_activations(pixels * 53), true};
    for (const Index channels : {1, 33, 19}) {
      join.parts.push_back(make.random_activations(pixels * channels));
      split.parts.push_back(make.output_activations(pixels * channels));
    }
    make.add(join);
    make.add(split);
  }
}

}  // namespace lockstep::test
