#include "layers/arena.h"

#include <fmt/ranges.h>
#include <sys/mman.h>

#include <memory>

#include "core/error.h"

namespace lockstep {
namespace {

/// Calls visit(place in PyTorch's layout, place in the arena) for each element.
template <class Visit>
void for_each_element(const Parameter& parameter, const Visit& visit) {
  const Index channels = parameter.row.channels;
  const Index area = parameter.row.extent.area();
  Index stored = 0;
  if (area == 1) {
    for (const Index size = parameter.rows * channels; stored < size; ++stored)
      visit(stored, parameter.offset + stored);
    return;
  }
  for (Index row = 0; row < parameter.rows; ++row) {
    const Index first = parameter.offset + row * channels * area;
    for (Index channel = 0; channel < channels; ++channel) {
      for (Index i = 0; i < area; ++i) visit(stored++, first + i * channels + channel);
    }
  }
}

}  // namespace

std::vector<float> fresh_floats(std::size_t count) {
  constexpr std::size_t huge_page = 2 << 20;
  std::vector<float> values;
  values.reserve(count);
  void* start = values.data();
  std::size_t bytes = count * sizeof(float);
  if (std::align(huge_page, huge_page, start, bytes) != nullptr)
    madvise(start, bytes, MADV_HUGEPAGE);
  values.resize(count);
  return values;
}

void initialize(const Parameter& parameter, Random random, Arena& arena) {
  const Random stream = random.child(parameter.name);
  for_each_element(parameter, [&](Index stored, Index placed) {
    arena[placed] = parameter.init.draw(stream, static_cast<std::uint32_t>(stored));
  });
}

Arena initial_weights(const Graph& graph, Random random) {
  Arena arena(graph.arena_size());
  for (const Parameter& parameter : graph.parameters()) initialize(parameter, random, arena);
  return arena;
}

Tensors to_tensors(const Graph& graph, const Arena& arena, const std::string& prefix) {
  Tensors tensors;
  for (const Parameter& parameter : graph.parameters()) {
    Tensor& tensor = tensors[prefix + parameter.name];
    tensor = {parameter.dims, fresh_floats(parameter.size())};
    for_each_element(parameter,
                     [&](Index stored, Index placed) { tensor.values[stored] = arena[placed]; });
  }
  return tensors;
}

void store_tensor(const Parameter& parameter, const Tensor& tensor, const std::string& source,
                  Arena& arena) {
  if (tensor.dims != parameter.dims) {
    throw InputError("{}: '{}' has shape [{}], but the model needs [{}]", source, parameter.name,
                     fmt::join(tensor.dims, ", "), fmt::join(parameter.dims, ", "));
  }
  if (!all_finite(tensor.values)) {
    throw InputError("{}: '{}' holds a NaN or an infinity", source, parameter.name);
  }
  for_each_element(parameter,
                   [&](Index stored, Index placed) { arena[placed] = tensor.values[stored]; });
}

Arena from_tensors(const Graph& graph, const Tensors& tensors, const std::string& source,
                   const std::string& prefix) {
  Arena arena(graph.arena_size());
  for (const Parameter& parameter : graph.parameters()) {
    const auto tensor = tensors.find(prefix + parameter.name);
    if (tensor == tensors.end()) {
      throw InputError("{}: tensor '{}{}' is missing", source, prefix, parameter.name);
    }
    store_tensor(parameter, tensor->second, source, arena);
  }
  return arena;
}

}  // namespace lockstep
