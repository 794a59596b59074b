#include <algorithm>
#include <cmath>

#include "tests/support/case_maker.h"

namespace lockstep::test {
namespace {

/// The later kinds as they are, and every kind with a steepness, a limit, a gain and a shift.
void rare_activation_cases(Cases& cases) {
  using Kind = Activation::Kind;
  for (int kind = 0; kind <= static_cast<int>(Kind::piecewise); ++kind) {
    const Activation plain{
        .kind = static_cast<Kind>(kind),
        .negative_slope = 0.7F,
        .knot_count = 4,
        .knots = {{-2.1F, 1, -0.5F}, {-0.1F, 0, 0}, {-0.1F, 2, 0.25F}, {3.9F, 3, 0}}};
    Activation shaped = plain;
    std::tie(shaped.steepness, shaped.limit, shaped.gain, shaped.shift) =
        std::tuple(-0.5F, 2.3F, 1.5F, 0.25F);
    for (const Activation& activation : {shaped, plain}) {
      if (activation.plain() && activation.kind <= Kind::silu) continue;
      constexpr Index count = 1003;
      Maker make(cases, fmt::format("kind {}, steepness {}", kind, activation.steepness));
      const View x = make.random_activations(count, 6);
      make.add(Activate{activation, x, make.output_activations(count)});
      make.add(ActivateBackward{activation, x, make.random_activations(count),
                                make.output_activations(count)});
      make.add(Activate{activation, make.activations({1, NAN}), make.output_activations(2)});
    }
  }
}

/// With labels or targets, and then with an auxiliary loss on the same scores.
void output_loss_cases(Cases& cases, Loss loss) {
  for (const int outputs : {1, 3, 40}) {
    constexpr int batch = 7;
    const Index count = Index{batch} * outputs;
    const bool softmax = loss == Loss::softmax_cross_entropy;
    Maker make(cases, fmt::format("loss {}, {} outputs", static_cast<int>(loss), outputs));
    std::vector<RowInfo> rows(batch);
    for (int row = 0; row < 5; ++row) rows[row].label = row % std::max(outputs, softmax ? 1 : 2);
    std::vector<float> targets = make.draw(count, 0.5F);
    for (float& target : targets) target += 0.5F;
    const View scores =
        make.checked(make.given(std::vector(batch, Score{NAN, -1})), Maker::Holds::scores);
    for (const bool auxiliary : {false, true}) {
      const LossOperands operands{batch,
                                  outputs,
                                  make.state(),
                                  make.random(count, auxiliary ? 100 : 3),
                                  make.given(rows),
                                  scores,
                                  make.output(count),
                                  0,
                                  {},
                                  auxiliary ? 0.3F : 2,
                                  auxiliary,
                                  softmax || outputs == 3 ? View{} : make.given(targets)};
      make.add(softmax ? Op{SoftmaxCrossEntropy{operands}} : Op{OutputLoss{operands, loss}});
    }
  }
}

}  // namespace

void activation_cases(Cases& cases) {
  rare_activation_cases(cases);
  const float huge = cases.precision == Precision::fp16 ? 6e4F : 1e15F;
  for (int kind = 0; kind <= static_cast<int>(Activation::Kind::silu); ++kind) {
    const Activation activation{static_cast<Activation::Kind>(kind), 0.2F};
    const std::vector<std::vector<float>> inputs{{0.5F},
                                                 noise(20011, Random(3), 6),
                                                 noise(4000, Random(4), 6),
                                                 {0, -0.0F, 1e-20F, 20, -20, 89, -89, 110, -110},
                                                 {huge, -huge, 1e4F, -1e4F}};
    for (const std::vector<float>& values : inputs) {
      const Index count = std::ssize(values);
      Maker make(cases, fmt::format("kind {}, {} values", kind, count));
      const View x = make.activations(values);
      const View y = make.output_activations(count);
      make.add(Activate{activation, x, y});
      // Where every slope is near 0, what is left is the rounding of y.
      if (count != 4) {
        make.add(ActivateBackward{activation, activation.keeps_output() ? y : x,
                                  make.random_activations(count), make.output_activations(count)});
      }
    }
    Maker make(cases, fmt::format("kind {}, NaN", kind));
    make.add(Activate{activation, make.activations({1, NAN}), make.output_activations(2)});
  }
}

void softmax_cases(Cases& cases) {
  for (const int channels : {2, 10, 333}) {
    const Index count = Index{30} * channels;
    Maker make(cases, fmt::format("{} channels", channels));
    const View x = make.random_activations(count, channels == 10 ? 100 : 3);
    make.add(ChannelSoftmax{channels, x, {}, make.output_activations(count)});
    make.add(ChannelSoftmax{channels, x, make.random_activations(count),
                            make.output_activations(count)});
    make.add(JoinViews{3, x, make.output(count / 10)});
  }
}

void loss_cases(Cases& cases) {
  for (const int classes : {1, 2, 10, 16, 33, 1000}) {
    for (const float scale : {3.0F, 200.0F}) {
      constexpr Index batch = 11;
      Maker make(cases, fmt::format("{} classes within {}", classes, scale));
      std::vector<float> logits = make.draw(batch * classes, scale);
      std::fill_n(logits.begin(), classes, 1.0F);  // Ties.
      std::vector<RowInfo> labels(batch);
      for (int row = 0; row < 9; ++row)
        labels[row] = {(row * 7 + classes / 2) % classes, row % classes, row % 3 == 2 ? 0.25F : 0};
      // Evaluating; training; and training with smoothing and a loss scale.
      for (int form = 0; form < 3; ++form) {
        make.add(SoftmaxCrossEntropy{
            {batch, classes, make.state(), make.given(logits), make.given(labels),
             make.checked(make.given(std::vector(batch, Score{NAN, -1})), Maker::Holds::scores),
             form > 0 ? make.output(batch * classes) : View{}, form == 2 ? 0.1F : 0,
             form == 2 ? make.given(std::vector{SolverState{.loss_scale = 64}}) : View{}}});
      }
    }
  }
  output_loss_cases(cases, Loss::softmax_cross_entropy);
  output_loss_cases(cases, Loss::mse);
  output_loss_cases(cases, Loss::binary_cross_entropy);
}

}  // namespace lockstep::test
