#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "layers/layer.h"

namespace lockstep {

struct LayerType {
  std::string name;
  std::string summary;
  std::function<std::unique_ptr<Layer>()> make;
};

const std::vector<LayerType>& layer_types();

// A file each.
std::unique_ptr<Layer> make_activation(Activation::Kind kind);
std::unique_ptr<Layer> make_add();
std::unique_ptr<Layer> make_conv();
std::unique_ptr<Layer> make_dropout();
std::unique_ptr<Layer> make_linear();
std::unique_ptr<Layer> make_pool(Pooling::Kind kind);

}  // namespace lockstep
