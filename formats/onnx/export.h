#pragma once

#include <map>
#include <string>

#include "core/tensor.h"
#include "layers/graph.h"

namespace lockstep {

/// The bytes of an ONNX file that computes the graph's last layer as evaluation does, for any
/// number of samples. `tensors` are named and laid out as in a model file. A type of layer or a key
/// that has no translation is an InputError.
std::string to_onnx(const Graph& graph, Tensors tensors,
                    const std::map<std::string, std::string>& metadata);

}  // namespace lockstep
