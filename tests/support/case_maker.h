#pragma once

#include <cmath>
#include <string>
#include <vector>

#include "tests/support/fixtures.h"
#include "tests/support/op_cases.h"

namespace lockstep::test {

/// The cases of one family, in one precision.
struct Cases {
  Precision precision;
  std::vector<OpCase> all{};
};

/// Appends a case, and adds its buffers and ops.
class Maker {
 public:
  using Holds = OpCase::Holds;

  Maker(Cases& cases, const std::string& name)
      : precision_(cases.precision), case_(cases.all.emplace_back(OpCase{name})) {}

  Program& program() { return case_.program; }
  DataType type() const { return activation_type(precision_); }
  bool tf32() const { return precision_ == Precision::tf32; }

  /// Values that the precision holds exactly, so that only an op's own rounding shows.
  std::vector<float> draw(Index count, float scale = 1) {
    std::vector<float> values = noise(count, Random(++draws_).child(case_.name), scale);
    return tf32() ? rounded(values, DataType::float16) : rounded(values, type());
  }

  /// With zeros for all but about `density` of them.
  std::vector<float> draw_sparse(Index count, double density) {
    std::vector<float> values = draw(count);
    for (float& value : values) value = std::abs(value) <= density ? value : 0;
    return values;
  }

  template <class T>
  View given(const std::vector<T>& items, DataType type = DataType::float32) {
    return case_.program.constant(items, type);
  }
  View random(Index count, float scale = 1) { return given(draw(count, scale)); }
  View activations(const std::vector<float>& values) { return stored(values, type()); }
  View random_activations(Index count, float scale = 1) { return activations(draw(count, scale)); }
  /// Of step 7, in which this rank has `rows` of 9 samples.
  View state(int rows = 5, int pass = 0) {
    return given(std::vector{StepState{7, 0.1F, 1.0F / 9, 3, rows, 9, pass}});
  }

  View checked(View view, Holds holds = Holds::floats) {
    case_.outputs.push_back({view, holds, view.type});
    return view;
  }
  View output(Index count) { return checked(given(std::vector<float>(count, NAN))); }
  View output_activations(Index count) {
    return checked(activations(std::vector<float>(count, NAN)));
  }
  /// In fp32, but a backend may round it as it does activations.
  View output_gradient(Index count) {
    const View view = output(count);
    case_.outputs.back().rounding = type();
    return view;
  }

  void add(const Op& op) { case_.program.instructions.push_back({op}); }

 private:
  View stored(const std::vector<float>& values, DataType type) {
    std::vector<std::byte> bytes(values.size() * size_of(type));
    for (Index i = 0; i < std::ssize(values); ++i) Array{bytes.data(), type}.set(i, values[i]);
    return given(bytes, type);
  }

  static std::vector<float> rounded(std::vector<float> values, DataType type) {
    for (float& value : values) {
      float cell = 0;
      const Array one{&cell, type};
      one.set(0, value);
      value = one[0];
    }
    return values;
  }

  Precision precision_;
  OpCase& case_;
  int draws_ = 0;
};

// channel_cases.cpp
void column_sum_cases(Cases& cases);
void batch_norm_cases(Cases& cases);
void response_norm_cases(Cases& cases);
void concat_cases(Cases& cases);

// output_cases.cpp
void activation_cases(Cases& cases);
void softmax_cases(Cases& cases);
void loss_cases(Cases& cases);

// solver_cases.cpp
void solver_cases(Cases& cases);

}  // namespace lockstep::test
