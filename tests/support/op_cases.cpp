#include "tests/support/op_cases.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <map>

#include "layers/sliding.h"
#include "tests/support/fixtures.h"

namespace lockstep::test {
namespace {

using Cases = std::vector<OpCase>;
using Holds = OpCase::Holds;

/// Appends a case, and adds its buffers and ops.
class Maker {
 public:
  Maker(Cases& cases, const std::string& name) : case_(cases.emplace_back(OpCase{name})) {}

  template <class T>
  View given(const std::vector<T>& items) {
    const std::size_t bytes = items.size() * sizeof(T);
    std::vector<float> words(divide_up(bytes, sizeof(float)));
    std::ranges::copy(std::as_bytes(std::span(items)),
                      std::as_writable_bytes(std::span(words)).begin());
    return case_.program.add({bytes, true, words});
  }

  std::vector<float> draw(Index count, float scale = 1) {
    return noise(count, Random(++draws_).child(case_.name), scale);
  }
  View random(Index count, float scale = 1) { return given(draw(count, scale)); }
  View state() { return given(std::vector{StepState{7, 0.1F, 1.0F / 9, 3}}); }

  View checked(View view, Holds holds = Holds::floats) {
    case_.outputs.push_back({view, holds});
    return view;
  }
  View output(Index count) { return checked(given(std::vector<float>(count, NAN))); }

  void add(const Op& op) { case_.program.instructions.push_back({op}); }

 private:
  OpCase& case_;
  int draws_ = 0;
};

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
  return shapes;
}

void conv_cases(Cases& cases, const std::string& pass) {
  for (const ConvShape& shape : conv_shapes()) {
    const Convolution conv{shape.batch,
                           shape.input.channels,
                           shape.filters,
                           shape.groups,
                           shape.sliding.over(shape.input),
                           shape.density};
    const Index x = conv.batch * shape.input.size();
    const Index weight = conv.out_channels * conv.taps();
    const Index y = conv.batch * conv.window.output().area() * conv.out_channels;
    const std::size_t number = cases.size();
    Maker make(cases, fmt::format("{}, {} filters in {} groups, density {}",
                                  describe(shape.batch, shape.input, shape.sliding), shape.filters,
                                  shape.groups, shape.density));
    // The density is only a hint, so some cases belie it.
    std::vector<float> dy = make.draw(y);
    for (float& value : dy) value = std::abs(value) < shape.density || number % 4 == 0 ? value : 0;
    if (pass == "forward") {
      make.add(ConvForward{conv, number % 2 == 1, make.random(x), make.random(weight),
                           number % 3 == 2 ? View{} : make.random(conv.out_channels),
                           make.output(y)});
    } else if (pass == "data") {
      make.add(ConvBackwardData{conv, make.given(dy), make.random(weight), make.output(x)});
    } else {
      make.add(ConvBackwardWeights{conv, make.random(x), make.given(dy), make.output(weight)});
    }
  }
}

void matmul_cases(Cases& cases) {
  const std::vector<std::array<Index, 3>> sizes{{1, 1, 1},     {1, 10, 37},    {33, 1, 5},
                                                {7, 129, 1},   {64, 500, 800}, {21, 10, 500},
                                                {128, 64, 256}};
  for (const auto& [m, n, k] : sizes) {
    // As a linear layer uses it: forward with each epilogue, then the two backward products.
    for (int form = 0; form < 6; ++form) {
      const bool forward = form < 4;
      Maker make(cases, fmt::format("{}x{}x{}, form {}", m, n, k, form));
      make.add(MatMul{m, n, k, form == 4, forward, forward && form % 2 == 1, make.random(m * k),
                      make.random(k * n), form < 2 ? make.random(n) : View{}, make.output(m * n)});
    }
  }
}

void column_sum_cases(Cases& cases) {
  for (const auto& [rows, columns] : std::vector<std::pair<Index, Index>>{
           {1, 1}, {1, 37}, {64, 10}, {65, 16}, {4097, 50}, {36864, 20}, {300000, 3}, {7, 5001}}) {
    Maker make(cases, fmt::format("{}x{}", rows, columns));
    make.add(ColumnSum{make.random(rows * columns), make.output(columns)});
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
    const View given = make.given(x);
    make.add(PoolForward{pool, given, make.output(outputs), cells});
    make.add(PoolForward{pool, given, make.output(outputs), {}});
    make.add(PoolBackward{pool, make.random(outputs), cells, make.output(std::ssize(x))});
  }
}

void activation_cases(Cases& cases) {
  for (int kind = 0; kind <= static_cast<int>(Activation::Kind::silu); ++kind) {
    const Activation activation{static_cast<Activation::Kind>(kind), 0.2F};
    const std::vector<std::vector<float>> inputs{{0.5F},
                                                 noise(20011, Random(3), 6),
                                                 {0, -0.0F, 1e-20F, 20, -20, 89, -89, 110, -110},
                                                 {1e15F, -1e15F, 1e4F, -1e4F}};
    for (const std::vector<float>& values : inputs) {
      const Index count = std::ssize(values);
      Maker make(cases, fmt::format("kind {}, {} values", kind, count));
      const View x = make.given(values);
      const View y = make.output(count);
      make.add(Activate{activation, x, y});
      // Where every slope is near 0, what is left is the rounding of y.
      if (count != 4) {
        make.add(ActivateBackward{activation, activation.keeps_output() ? y : x, make.random(count),
                                  make.output(count)});
      }
    }
    Maker make(cases, fmt::format("kind {}, NaN", kind));
    make.add(Activate{activation, make.given(std::vector<float>{1, NAN}), make.output(2)});
  }
}

void loss_cases(Cases& cases) {
  for (const int classes : {1, 2, 10, 16, 33, 1000}) {
    for (const float scale : {3.0F, 200.0F}) {
      constexpr Index batch = 11;
      Maker make(cases, fmt::format("{} classes within {}", classes, scale));
      std::vector<float> logits = make.draw(batch * classes, scale);
      std::fill_n(logits.begin(), classes, 1.0F);  // Ties.
      std::vector<std::int32_t> labels(batch, padding_label);
      for (int row = 0; row < 9; ++row) labels[row] = (row * 7 + classes / 2) % classes;
      for (const bool training : {false, true}) {
        make.add(SoftmaxCrossEntropy{
            batch, classes, make.state(), make.given(logits), make.given(labels),
            make.checked(make.given(std::vector(batch, Score{NAN, -1})), Holds::scores),
            training ? make.output(batch * classes) : View{}});
      }
    }
  }
}

void elementwise_cases(Cases& cases) {
  // The last size is more than one GPU grid has threads.
  for (const Index count : {1, 17, 4099, 1'100'003}) {
    Maker make(cases, fmt::format("{} values", count));
    const View x = make.random(count);
    make.add(Add{x, make.random(count), make.output(count)});
    for (const SgdRule rule : {SgdRule{}, SgdRule{0.9F, 0.01F}, SgdRule{0.8F, 0.1F, true}}) {
      make.add(SgdUpdate{rule, make.state(), x, make.checked(make.random(count)),
                         make.checked(make.random(count))});
    }
  }
  for (const float probability : {0.1F, 0.5F, 1.0F}) {
    constexpr Index count = Index{5} * 3331;
    Maker make(cases, fmt::format("dropout of {}", probability));
    make.add(
        Dropout{{probability, Random(4)}, 5, make.state(), make.random(count), make.output(count)});
  }
}

void normalize_cases(Cases& cases) {
  for (const Shape shape : {Shape{1, {28, 28}}, Shape{3, {5, 7}}, Shape{37}, Shape{1}}) {
    for (const DataType source : {DataType::uint8, DataType::float32}) {
      constexpr int batch = 13;
      const Index count = batch * shape.size();
      Maker make(cases, fmt::format("{} from {} bytes", to_string(shape), size_of(source)));
      std::vector<std::uint8_t> bytes(count);
      for (Index i = 0; i < count; ++i) bytes[i] = Random(5).bits(i);
      std::vector<float> deviation = make.draw(shape.channels, 20);
      for (float& value : deviation) value += 60;
      make.add(Normalize{source, batch, shape,
                         source == DataType::uint8 ? make.given(bytes) : make.random(count, 100),
                         make.random(shape.channels, 100), make.given(deviation),
                         make.output(count)});
    }
  }
}

const std::map<std::string, std::function<void(Cases&)>>& families() {
  static const std::map<std::string, std::function<void(Cases&)>> all{
      {"activations", activation_cases},
      {"avg_pool", [](Cases& cases) { pool_cases(cases, Pooling::Kind::average); }},
      {"column_sum", column_sum_cases},
      {"conv_backward_data", [](Cases& cases) { conv_cases(cases, "data"); }},
      {"conv_backward_weights", [](Cases& cases) { conv_cases(cases, "weights"); }},
      {"conv_forward", [](Cases& cases) { conv_cases(cases, "forward"); }},
      {"elementwise", elementwise_cases},
      {"loss", loss_cases},
      {"matmul", matmul_cases},
      {"max_pool", [](Cases& cases) { pool_cases(cases, Pooling::Kind::max); }},
      {"normalize", normalize_cases},
  };
  return all;
}

}  // namespace

std::vector<std::string> op_families() {
  std::vector<std::string> names;
  for (const auto& family : families()) names.push_back(family.first);
  return names;
}

std::vector<OpCase> op_cases(const std::string& family) {
  Cases cases;
  families().at(family)(cases);
  return cases;
}

}  // namespace lockstep::test
