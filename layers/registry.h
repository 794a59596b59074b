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

/// For a program that brings its own layers, before it reads a config.
void add_layer_type(LayerType type);

/// The keys that every layer takes, bound to the caller's variables. `type` indexes `types`, which
/// are those of layer_types() if none are given.
Fields common_layer_fields(int& type, std::string& name, std::vector<std::string>& from,
                           std::vector<std::string> types = {});

// A file each.
std::unique_ptr<Layer> make_activation(Activation::Kind kind);
std::unique_ptr<Layer> make_add();
std::unique_ptr<Layer> make_batch_norm();
std::unique_ptr<Layer> make_concat();
std::unique_ptr<Layer> make_conv();
std::unique_ptr<Layer> make_dropout();
std::unique_ptr<Layer> make_linear();
std::unique_ptr<Layer> make_local();
std::unique_ptr<Layer> make_lrn();
std::unique_ptr<Layer> make_pool(Pooling::Kind kind, bool global);
std::unique_ptr<Layer> make_scale();
std::unique_ptr<Layer> make_softmax();

}  // namespace lockstep
