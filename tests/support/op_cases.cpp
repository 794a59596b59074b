#include "tests/support/op_cases.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <map>

#include "layers/sliding.h"
#include "tests/support/case_maker.h"

namespace lockstep::test {
namespace {

using Holds = OpCase::Holds;

int between(Random& random, int least, int most) {
  random = random.child(0);
  return least + static_cast<int>(random.bits(0) % (most - least + 1));
}

Extent extent_between(Random& random, int least, int most) {
  return {between(random, least, most), between(random, least, most)};
}

std::string describe(int batch, const Shape& input, const Sliding& s) {
  return fmt::format("{} of {}, kernel {}x{}, stride {}x{}, padding {}x{}, dilation {}x{}", batch,
                     to_string(input), s.kernel.height, s.kernel.width, s.stride.height,
                     s.stride.width, s.padding.height, s.padding.width, s.dilation.height,
                     s.dilation.width);
}

struct ConvShape {
  int batch;
  Shape input;
  int filters;
  Sliding sliding;
  int groups = 1;
  double density = 1;
  double x_density = 1;
};

std::vector<ConvShape> conv_shapes() {
  std::vector<ConvShape> shapes{
      {8, {1, {28, 28}}, 20, {{5, 5}}, 1, 0.25},
      {8, {20, {12, 12}}, 50, {{5, 5}}, 1, 0.25},
      {2, {3, {33, 31}}, 64, {{7, 7}, {2, 2}, {3, 3}}, 1, 0.25},
      {2, {32, {14, 14}}, 64, {{3, 3}, {1, 1}, {1, 1}}},
      {3, {16, {9, 9}}, 32, {{1, 1}, {2, 2}}},
      {3, {12, {9, 10}}, 12, {{3, 3}, {1, 1}, {1, 1}}, 12},
      {2, {6, {11, 8}}, 9, {{3, 2}, {2, 1}, {0, 1}, {2, 3}}, 3},
      // Tiles that stick out, channels that fill no vector, several blocks and slices, and any
      // padding.
      {5, {17, {27, 31}}, 19, {{3, 3}, {1, 1}, {1, 1}}},
      {4, {70, {7, 8}}, 75, {{3, 3}, {1, 1}, {1, 1}}},
      {2, {16, {14, 10}}, 33, {{3, 3}, {1, 1}, {0, 3}}},
      {3, {35, {11, 8}}, 40, {{5, 5}, {1, 1}, {2, 1}}},
      {2, {36, {11, 12}}, 42, {{3, 3}, {1, 1}, {1, 1}}, 2},
      // Where dy has fewer tiles than dx, which then overlap; and many tiles for few filters.
      {12, {70, {10, 9}}, 67, {{3, 3}}},
      {6, {38, {13, 18}}, 34, {{5, 5}, {1, 1}, {1, 0}}, 2},
      {12, {17, {22, 25}}, 25, {{3, 3}, {1, 1}, {0, 1}}},
      {3, {144, {9, 7}}, 100, {{3, 3}, {2, 2}, {1, 1}}},
      {3, {16, {31, 29}}, 18, {{2, 3}, {1, 1}, {1, 2}, {2, 1}}},
      // An input with zeros: several blocks of rows and of depth, strides, and ragged panels.
      {3, {70, {13, 11}}, 101, {{1, 1}}, 1, 1, 0.5},
      {2, {530, {5, 4}}, 200, {{1, 1}}, 1, 1, 0.5},
      {4, {67, {15, 14}}, 99, {{3, 3}, {2, 2}, {1, 1}}, 1, 1, 0.5},
      {9, {24, {17, 16}}, 97, {{1, 1}, {2, 2}}, 1, 1, 0.2},
      {3, {5, {12, 11}}, 130, {{3, 2}, {1, 1}, {4, 3}, {2, 3}}, 1, 1, 0.5},
      {4, {33, {9, 10}}, 530, {{2, 2}, {1, 1}, {1, 0}, {1, 2}}, 1, 0.25},
      {4, {100, {6, 5}}, 37, {{1, 1}}, 1, 0.25},
      {3, {40, {4, 3}}, 40, {{7, 7}, {1, 1}, {3, 3}}, 40},  // Filters larger than the picture.
      {5, {6 * 37, {1, 1}}, 6 * 19, {{1, 1}}, 6},           // As a local layer.
      {1, {4, {1, 1}}, 4, {{1, 1}}, 4},
      {33, {18, {1, 1}}, 2, {{1, 1}}, 2},
      {1, {1, {1, 1}}, 1, {{1, 1}}},
      {2, {2, {3, 4}}, 17, {{2, 2}, {1, 1}, {3, 3}}, 1, 0.25},  // Windows wholly in the padding.
  };
  Random random(1);
  for (int i = 0; i < 24; ++i) {
    shapes.push_back(
        {between(random, 1, 5),
         {between(random, 1, i % 2 == 0 ? 4 : 21), extent_between(random, 5, 19)},
         between(random, 1, 70),
         {extent_between(random, 1, 5), extent_between(random, 1, 3), extent_between(random, 0, 2)},
         1,
         i % 3 == 0 ? 1 : 0.25});
  }
  // Groups of a few channels, of which a third are depthwise.
  for (int i = 0; i < 30; ++i) {
    const int groups = between(random, 2, 21);
    const int most = i % 3 == 0 ? 1 : 7;
    shapes.push_back({between(random, 1, 4),
                      {groups * between(random, 1, most), extent_between(random, 13, 21)},
                      groups * between(random, 1, most),
                      {extent_between(random, 1, 5), extent_between(random, 1, 3),
                       extent_between(random, 0, 4), extent_between(random, 1, 3)},
                      groups});
  }
  return shapes;
}

void conv_cases(Cases& cases, const std::string& pass) {
  for (const ConvShape& shape : conv_shapes()) {
    const Convolution conv{shape.batch,
                           shape.input.channels,
                           shape.filters,
                           shape.groups,
                           shape.sliding.over(shape.input),
                           shape.density,
                           cases.precision == Precision::tf32,
                           shape.x_density};
    const Index x = conv.batch * shape.input.size();
    const Index weight = conv.out_channels * conv.taps();
    const Index y = conv.batch * conv.window.output().area() * conv.out_channels;
    const std::size_t number = cases.all.size();
    Maker make(cases, fmt::format("{}, {} filters in {} groups, density {}",
                                  describe(shape.batch, shape.input, shape.sliding), shape.filters,
                                  shape.groups, shape.density));
    // The density is only a hint, so some cases belie it.
    const std::vector<float> dy = make.draw_sparse(y, number % 4 == 0 ? 1 : shape.density);
    const auto inputs = [&] {
      return make.activations(make.draw_sparse(x, number % 4 == 0 ? 1 : shape.x_density));
    };
    // On a GPU the bias and the residual follow a rounding to 16 bits. A lone output can cancel to
    // less than that error, and then has no larger one beside it to be measured by.
    const bool lone = y == 1 && make.type() != DataType::float32;
    const bool bare = number % 3 == 2 || lone;
    if (pass == "forward") {
      make.add(ConvForward{conv, number % 2 == 1, inputs(), make.random(weight),
                           bare ? View{} : make.random(conv.out_channels),
                           make.output_activations(y),
                           number % 5 == 3 && !lone ? make.random_activations(y) : View{}});
    } else if (pass == "data") {
      make.add(ConvBackwardData{conv, make.activations(dy), make.random(weight),
                                make.output_activations(x)});
    } else {
      make.add(
          ConvBackwardWeights{conv, inputs(), make.activations(dy), make.output_gradient(weight)});
    }
  }
}

void matmul_cases(Cases& cases) {
  const std::vector<std::array<Index, 3>> sizes{
      {1, 1, 1},     {1, 10, 37},    {33, 1, 5},     {7, 129, 1},    {64, 500, 800},
      {21, 10, 500}, {128, 64, 256}, {261, 203, 67}, {19, 17, 1100}, {150, 300, 101}};
  for (const auto& [m, n, k] : sizes) {
    // As a linear layer uses it: forward with each epilogue, then the two backward products.
    for (int form = 0; form < 6; ++form) {
      const bool forward = form < 4;
      Maker make(cases, fmt::format("{}x{}x{}, form {}", m, n, k, form));
      const bool weights = form == 4;
      make.add(MatMul{m, n, k, weights, forward, forward && form % 2 == 1,
                      make.activations(make.draw_sparse(m * k, (form + m) % 3 == 0 ? 1 : 0.6)),
                      weights ? make.activations(make.draw_sparse(k * n, m % 2 == 0 ? 0.1 : 1))
                              : make.random(k * n),
                      form < 2 ? make.random(n) : View{},
                      weights ? make.output_gradient(m * n) : make.output_activations(m * n),
                      make.tf32()});
    }
  }
}

void pool_cases(Cases& cases, Pooling::Kind kind) {
  Random random(2);
  for (int i = 0; i < 40; ++i) {
    Sliding sliding{extent_between(random, 1, 4), extent_between(random, 1, 4)};
    sliding.padding = {between(random, 0, sliding.kernel.height / 2),
                       between(random, 0, sliding.kernel.width / 2)};
    sliding.ceil_mode = i % 2 == 0;
    Shape input{between(random, 1, 40), extent_between(random, 4, 15)};
    if (i == 0) std::tie(input, sliding) = std::pair(Shape{20, {24, 24}}, Sliding{{2, 2}, {2, 2}});
    if (i % 3 == 2) input.channels = round_up(input.channels, 8);
    if (i == 1) std::tie(input, sliding) = std::pair(Shape{3, {20, 21}}, Sliding{{20, 20}});
    const Pooling pool{kind, between(random, 1, 4), input.channels, sliding.over(input), i % 3 > 0};
    const Index outputs = pool.batch * pool.window.output().area() * pool.channels;

    Maker make(cases, fmt::format("{}, case {}", describe(pool.batch, input, sliding), i));
    std::vector<float> x = make.draw(pool.batch * input.size(), 4);
    for (float& value : x) value = i % 4 == 2 ? std::round(value) : value;  // Ties.
    if (i % 8 == 3) x[0] = NAN;
    const View cells =
        kind == Pooling::Kind::max
            ? make.checked(make.given(std::vector<WindowCell>(outputs, 999)), Holds::cells)
            : View{};
    const View given = make.activations(x);
    make.add(PoolForward{pool, given, make.output_activations(outputs), cells});
    make.add(PoolForward{pool, given, make.output_activations(outputs), {}});
    make.add(PoolBackward{pool, make.random_activations(outputs), cells,
                          make.output_activations(std::ssize(x))});
  }
}

void pooled_conv_cases(Cases& cases) {
  Random random(8);
  for (int i = 0; i < 16; ++i) {
    const Shape input{between(random, 1, i % 2 == 0 ? 4 : 15), extent_between(random, 14, 40)};
    const Sliding sliding{extent_between(random, 1, 6), extent_between(random, 1, 2),
                          extent_between(random, 0, 2)};
    const Convolution conv{between(random, 1, 5), input.channels, between(random, 1, 70), 1,
                           sliding.over(input)};
    Sliding pooling{extent_between(random, 2, 4), extent_between(random, 1, 3),
                    extent_between(random, 0, 1)};
    pooling.ceil_mode = i % 3 == 0;
    const Shape middle{conv.out_channels, conv.window.output()};
    const Pooling pool{Pooling::Kind::max, conv.batch, conv.out_channels, pooling.over(middle)};
    const Index outputs = pool.batch * pool.window.output().area() * pool.channels;

    Maker make(cases, fmt::format("{}, then {}", describe(conv.batch, input, sliding),
                                  describe(conv.batch, middle, pooling)));
    const View cells = make.given(std::vector<WindowCell>(outputs));
    make.add(PoolForward{pool, make.random_activations(conv.batch * middle.size()),
                         make.output_activations(outputs), cells});
    make.add(PooledConvWeights{conv, pool, make.random_activations(conv.batch * input.size()),
                               make.random_activations(outputs), cells,
                               make.output_gradient(conv.out_channels * conv.taps())});
  }
}

void unfold_case(Cases& cases, const Shape& input, const Sliding& sliding, const Window& window,
                 int kept) {
  const Index taps = 3 * window.output().area() * window.kernel().area() * kept;
  Maker make(cases, fmt::format("{}, {} kept", describe(3, input, sliding), kept));
  make.add(Unfold{window, input.channels, kept, make.random_activations(3 * input.size()),
                  make.output_activations(taps)});
  make.add(Unfold{window, input.channels, kept, make.output_activations(3 * input.size()),
                  make.random_activations(taps), true});
}

void unfold_cases(Cases& cases) {
  Random random(7);
  for (int i = 0; i < 24; ++i) {
    Sliding sliding{extent_between(random, 1, 3), extent_between(random, 1, 4),
                    extent_between(random, 0, 2)};
    const Shape input{between(random, 1, 20), extent_between(random, 3, 9)};
    Window window = sliding.over(input);
    window.x.output += i % 3;
    unfold_case(cases, input, sliding, window,
                i % 2 == 0 ? input.channels : between(random, 1, 20));
  }
  // As many outputs as inputs, which is still no copy.
  unfold_case(cases, {4, {5, 5}}, {{1, 1}, {2, 2}, {0, 0}}, {{5, 5, 1, 2}, {5, 5, 1, 2}}, 4);
}

void elementwise_cases(Cases& cases) {
  // The last size is more than one GPU grid has threads.
  for (const Index count : {1, 17, 4096, 4099, 1'100'003}) {
    Maker make(cases, fmt::format("{} values", count));
    const View x = make.random_activations(count);
    make.add(Add{x, make.random_activations(count), make.output_activations(count)});
    make.add(Add{x, x, make.output_activations(count), true});
    make.add(Cast{x, make.output(count)});
    make.add(Cast{make.given(noise(count, Random(6))), make.output_activations(count)});
  }
  Maker padded(cases, "padding");
  padded.add(Pad{77, padded.random(Index{77} * 3), padded.output_activations(Index{77} * 8)});
  padded.add(Pad{77, padded.random_activations(Index{77} * 8), padded.output(Index{77} * 3)});
  padded.add(Pad{9, padded.random(Index{9} * 11), padded.output_activations(Index{9} * 24)});
  for (const float probability : {0.1F, 0.5F, 1.0F}) {
    constexpr Index count = Index{5} * 3331;
    Maker make(cases, fmt::format("dropout of {}", probability));
    make.add(Dropout{{probability, Random(4)},
                     5,
                     make.state(),
                     make.random_activations(count),
                     make.output_activations(count)});
  }
}

void normalize_cases(Cases& cases) {
  for (const Shape shape : {Shape{1, {28, 28}}, Shape{3, {5, 7}}, Shape{37}, Shape{1},
                            Shape{3, {30, 41}}, Shape{2100}, Shape{1100, {2, 1}}}) {
    for (const DataType source : {DataType::uint8, DataType::float32}) {
      constexpr int batch = 13;
      const Index count = batch * shape.size();
      Maker make(cases, fmt::format("{} from {} bytes", to_string(shape), size_of(source)));
      std::vector<std::uint8_t> bytes(count);
      for (Index i = 0; i < count; ++i) bytes[i] = Random(5).bits(i);
      std::vector<float> deviation = make.draw(shape.channels, 20);
      for (float& value : deviation) value += 60;
      const View pixels =
          source == DataType::uint8 ? make.given(bytes, source) : make.random(count, 100);
      make.add(Normalize{batch, shape, pixels, make.random(shape.channels, 100),
                         make.given(deviation), make.output_activations(count)});

      // Crops, some mirrored and some over the edge, of a mean picture.
      const Extent whole{shape.extent.height + 4, shape.extent.width + 3};
      const auto share = [](int part, int all) {
        return static_cast<float>(part) / static_cast<float>(all);
      };
      std::vector<RowInfo> rows(batch);
      for (int i = 0; i < batch; ++i) {
        const int width = i % 2 == 0 ? shape.extent.width : -shape.extent.width;
        rows[i].placement = {share(i % 7 - 1, whole.height),
                             share(i % 5 - std::min(width, 0), whole.width),
                             share(shape.extent.height, whole.height), share(width, whole.width)};
      }
      make.add(Normalize{batch, shape, pixels, make.random(shape.channels * whole.area(), 100),
                         make.given(deviation), make.output_activations(count), whole,
                         make.given(rows)});
    }
  }
}

struct Family {
  std::function<void(Cases&)> make;
  Precision precision;
};

std::map<std::string, Family> families(bool on_cpu) {
  std::map<std::string, Family> all;
  const auto add = [&](const std::string& name, const std::vector<Precision>& precisions,
                       const std::function<void(Cases&)>& make) {
    for (const Precision precision : precisions) {
      const std::string suffix = "_" + precision_names()[static_cast<int>(precision)];
      all[precision == Precision::fp32 ? name : name + suffix] = {make, precision};
    }
  };
  const std::vector types{Precision::fp32, Precision::bf16, Precision::fp16};
  const std::vector products{Precision::fp32, Precision::tf32, Precision::bf16, Precision::fp16};
  add("activations", types, activation_cases);
  add("avg_pool", types, [](Cases& cases) { pool_cases(cases, Pooling::Kind::average); });
  add("batch_norm", types, batch_norm_cases);
  add("column_sum", types, column_sum_cases);
  add("concat", types, concat_cases);
  add("conv_backward_data", products, [](Cases& cases) { conv_cases(cases, "data"); });
  add("conv_backward_weights", products, [](Cases& cases) { conv_cases(cases, "weights"); });
  add("conv_forward", products, [](Cases& cases) { conv_cases(cases, "forward"); });
  add("elementwise", types, elementwise_cases);
  add("loss", {Precision::fp32}, loss_cases);
  add("matmul", products, matmul_cases);
  add("max_pool", types, [](Cases& cases) { pool_cases(cases, Pooling::Kind::max); });
  add("normalize", types, normalize_cases);
  if (on_cpu) add("pooled_conv", types, pooled_conv_cases);
  add("response_norm", types, response_norm_cases);
  add("softmax", types, softmax_cases);
  add("unfold", types, unfold_cases);
  add("solver", {Precision::fp32}, solver_cases);
  return all;
}

}  // namespace

std::vector<std::string> op_families(bool on_cpu) {
  std::vector<std::string> names;
  for (const auto& family : families(on_cpu)) names.push_back(family.first);
  return names;
}

std::vector<OpCase> op_cases(const std::string& family) {
  const Family found = families(true).at(family);
  Cases cases{found.precision};
  found.make(cases);
  return cases.all;
}

}  // namespace lockstep::test
