#include "train/switches.h"

#include <array>

namespace lockstep {
namespace {

struct Switch {
  const char* name;
  bool Optimizations::* member;
  const char* meaning;
};

using O = Optimizations;

constexpr std::array switches{
    Switch{"fuse", &O::fuse,
           "A ReLU joins the layer before it; batch norm takes an add and a ReLU, both ways."},
    Switch{"recompute", &O::recompute,
           "Backward redoes a batch norm and ReLU, so that their output need not be kept."},
    Switch{"fold_norm", &O::fold_norm,
           "To evaluate, batch norm moves into the weights of the convolution before it."},
    Switch{"pooled_stem", &O::pooled_stem,
           "CPU: a first convolution takes its gradient straight from the max pooling after it."},
    Switch{"weight_copy", &O::weight_copy,
           "GPU: the update keeps a 16-bit copy of the weights, so no product casts them."},
    Switch{"pad_stem", &O::pad_stem,
           "GPU: an input of few channels is padded to 8, for the tensor cores."},
    Switch{"side_stream", &O::side_stream,
           "GPU: weight gradients run beside the rest of backward."},
    Switch{"early_update", &O::early_update,
           "GPU: a bucket is updated as soon as it is summed, unless the solver needs norms."},
    Switch{"multi_step", &O::multi_step, "GPU: a tiny model takes eight steps per launch."},
    Switch{"resident_data", &O::resident_data,
           "GPU: raw training pictures stay on the device if they fit."},
    Switch{"device_crop", &O::device_crop, "GPU: the device crops and resizes raw pictures."},
    Switch{"autotune", &O::autotune, "GPU: the libraries' algorithms are chosen by timing."},
    Switch{"epilogue", &O::epilogue,
           "GPU: cuDNN adds a convolution's bias and ReLU, where that is faster."},
    Switch{"conv_moments", &O::conv_moments,
           "Off: in fp16, cuDNN sums for batch norm within the convolution, in fp32."},
    Switch{"bf16_gradients", &O::bf16_gradients,
           "Off: gradients, and batch norm's statistics, are summed over the ranks in bf16."},
};

}  // namespace

Fields Switches::fields() {
  Fields all;
  for (const Switch& any : switches) {
    const auto read = [this, name = any.name](const Value& value) {
      flag(given[name]).read(value);
    };
    const auto write = [this, name = any.name] {
      return given.contains(name) ? flag(given[name]).write() : Value{};
    };
    all.push_back(optional(any.name,
                           {"true or false", read, write, [] { return Form{Form::Kind::flag}; }},
                           any.meaning));
  }
  return all;
}

Optimizations Switches::over(Optimizations defaults) const {
  for (const Switch& any : switches) {
    if (given.contains(any.name)) defaults.*any.member = given.at(any.name);
  }
  return defaults;
}

}  // namespace lockstep
