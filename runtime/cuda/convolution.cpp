// The only file that includes cuDNN's frontend, which is slow to compile.
#include "runtime/cuda/convolution.h"

#include <cudnn_frontend.h>
#include <fmt/ranges.h>

#include <map>
#include <unordered_map>
#include <vector>

#include "core/error.h"
#include "runtime/cuda/check.h"

namespace lockstep::cuda {
namespace {

namespace fe = cudnn_frontend;
using Dims = std::vector<std::int64_t>;
using TensorHandle = std::shared_ptr<fe::graph::Tensor_attributes>;

constexpr std::int64_t x_id = 1;
constexpr std::int64_t weight_id = 2;
constexpr std::int64_t y_id = 3;
constexpr std::int64_t bias_id = 4;
constexpr std::int64_t sums_id = 5;
constexpr std::int64_t squares_id = 6;

void check(cudnnStatus_t status, std::source_location caller = std::source_location::current()) {
  if (status != CUDNN_STATUS_SUCCESS) fail("cuDNN", cudnnGetErrorString(status), caller);
}

void check(fe::error_t status, std::source_location caller = std::source_location::current()) {
  if (status.is_bad()) fail("cuDNN", status.get_message().c_str(), caller);
}

/// cuDNN lists dimensions as N, C, H, W whatever the layout; the strides make it NHWC.
fe::graph::Tensor_attributes& describe(fe::graph::Tensor_attributes& tensor, std::int64_t id,
                                       const Dims& d) {
  return tensor.set_uid(id).set_dim(d).set_stride({d[1] * d[2] * d[3], 1, d[1] * d[3], d[1]});
}

/// Gives the tensor that is to be y.
TensorHandle add_epilogue(fe::graph::Graph& graph, const ConvTask& task, TensorHandle y) {
  const Dims per_channel{1, task.conv.out_channels, 1, 1};
  const auto mode = [](fe::PointwiseMode_t kind) {
    return fe::graph::Pointwise_attributes().set_mode(kind);
  };
  if (task.bias) {
    fe::graph::Tensor_attributes bias;
    y = graph.pointwise(y, graph.tensor(describe(bias, bias_id, per_channel)),
                        mode(fe::PointwiseMode_t::ADD));
  }
  if (task.relu) y = graph.pointwise(y, mode(fe::PointwiseMode_t::RELU_FWD));
  if (task.moments) {
    const auto [sums, squares] = graph.genstats(y, fe::graph::Genstats_attributes());
    describe(*sums, sums_id, per_channel).set_output(true).set_data_type(fe::DataType_t::FLOAT);
    describe(*squares, squares_id, per_channel)
        .set_output(true)
        .set_data_type(fe::DataType_t::FLOAT);
  }
  return y;
}

void add_pass(fe::graph::Graph& graph, const ConvTask& task) {
  const Convolution& conv = task.conv;
  const Window& window = conv.window;
  const Dims x{conv.batch, conv.in_channels, window.y.input, window.x.input};
  const Dims y{conv.batch, conv.out_channels, window.y.output, window.x.output};
  // cuDNN infers the group count from the channels of x and of the weights.
  const Dims weight{conv.out_channels, conv.in_channels / conv.groups, window.y.kernel,
                    window.x.kernel};
  const auto input = [&](std::int64_t id, const Dims& dims) {
    fe::graph::Tensor_attributes tensor;
    return graph.tensor(describe(tensor, id, dims));
  };
  const auto output = [](const TensorHandle& tensor, std::int64_t id, const Dims& dims) {
    describe(*tensor, id, dims).set_output(true);
  };
  const auto sliding = [&](auto attributes) {
    return attributes.set_padding({window.y.padding, window.x.padding})
        .set_stride({window.y.stride, window.x.stride})
        .set_dilation({window.y.dilation, window.x.dilation});
  };

  switch (task.pass) {
    case ConvPass::forward:
      output(add_epilogue(graph, task,
                          graph.conv_fprop(input(x_id, x), input(weight_id, weight),
                                           sliding(fe::graph::Conv_fprop_attributes()))),
             y_id, y);
      break;
    case ConvPass::backward_data:
      output(graph.conv_dgrad(input(y_id, y), input(weight_id, weight),
                              sliding(fe::graph::Conv_dgrad_attributes())),
             x_id, x);
      break;
    case ConvPass::backward_weights:
      output(graph.conv_wgrad(input(y_id, y), input(x_id, x),
                              sliding(fe::graph::Conv_wgrad_attributes())),
             weight_id, weight);
      break;
  }
}

fe::DataType_t type_of(DataType type) {
  if (type == DataType::bfloat16) return fe::DataType_t::BFLOAT16;
  return type == DataType::float16 ? fe::DataType_t::HALF : fe::DataType_t::FLOAT;
}

using GraphHandle = std::shared_ptr<fe::graph::Graph>;

std::int64_t build(fe::graph::Graph& graph, int engine) {
  if (engine != Cudnn::first_that_builds) {
    check(graph.build_plan_at_index(engine));
    return engine;
  }
  for (std::int64_t place = 0; place < graph.get_execution_plan_count(); ++place) {
    if (graph.build_plan_at_index(place).is_good()) return place;
  }
  throw Failure("cuDNN has no deterministic engine for this convolution");
}

}  // namespace

std::string ConvTask::key() const {
  std::string text = fmt::format("conv {} type {} {:d}{:d}{:d}{:d} sizes {} {} {} {}",
                                 static_cast<int>(pass), static_cast<int>(x.type), conv.tf32,
                                 static_cast<bool>(bias), relu, static_cast<bool>(moments),
                                 conv.batch, conv.in_channels, conv.out_channels, conv.groups);
  for (const Axis& axis : {conv.window.y, conv.window.x}) {
    text += fmt::format(", {} {} {} {} {} {}", axis.input, axis.output, axis.kernel, axis.stride,
                        axis.padding, axis.dilation);
  }
  return text;
}

struct Cudnn::Target {
  /// One for each stream, since a handle has scratch memory of its own.
  std::map<cudaStream_t, Owned<cudnnHandle_t, cudnnDestroy>> handles;
  std::shared_ptr<fe::DeviceProperties> properties;
  int sm_version = 0;
  /// A network repeats a few shapes many times.
  std::map<std::string, GraphHandle> graphs;

  cudnnHandle_t handle_of(cudaStream_t stream) {
    if (properties) return nullptr;
    auto& handle = handles[stream];
    if (!handle) {
      check(cudnnCreate(std::out_ptr(handle)));
      check(cudnnSetStream(handle.get(), stream));
    }
    return handle.get();
  }

  GraphHandle list_engines(const ConvTask& task, cudnnHandle_t handle) const;
};

Cudnn::Cudnn() : target_(std::make_shared<Target>()) {}

Cudnn::Cudnn(const std::string& properties, int sm_version) : target_(std::make_shared<Target>()) {
  target_->properties = std::make_shared<fe::DeviceProperties>();
  target_->sm_version = sm_version;
  check(target_->properties->deserialize({properties.begin(), properties.end()}));
}

GraphHandle Cudnn::Target::list_engines(const ConvTask& task, cudnnHandle_t handle) const {
  const auto graph = std::make_shared<fe::graph::Graph>();
  graph->set_io_data_type(type_of(task.x.type))
      .set_intermediate_data_type(fe::DataType_t::FLOAT)
      .set_compute_data_type(fe::DataType_t::FLOAT);
  if (properties) graph->set_device_properties(properties).set_sm_version(sm_version);
  add_pass(*graph, task);

  check(graph->validate());
  check(graph->build_operation_graph(handle));
  check(graph->create_execution_plans({fe::HeurMode_t::A, fe::HeurMode_t::FALLBACK}));
  using Note = fe::NumericalNote_t;
  graph->deselect_numeric_notes({Note::DOWN_CONVERT_INPUTS, Note::REDUCED_PRECISION_REDUCTION,
                                 Note::WINOGRAD_TILE_13x13, Note::NONDETERMINISTIC});
  // Tensor cores would round fp32 to TF32.
  if (task.x.type == DataType::float32 && !task.conv.tf32) {
    graph->deselect_numeric_notes({Note::TENSOR_CORE});
  }
  check(graph->check_support());
  return graph;
}

std::size_t Cudnn::version() { return cudnnGetVersion(); }

Kernel Cudnn::prepare(const ConvTask& task, cudaStream_t stream, int engine) const {
  cudnnHandle_t handle = target_->handle_of(stream);
  GraphHandle& known = target_->graphs[task.key()];
  if (!known) known = target_->list_engines(task, handle);
  const std::int64_t place = build(*known, engine);
  std::int64_t workspace_bytes = 0;
  check(known->get_workspace_size_plan_at_index(place, workspace_bytes));

  const auto bind = [task, place, handle, graph = known,
                     target = target_](const Addresses& at) -> Launch {
    std::unordered_map<std::int64_t, void*> pointers{
        {x_id, at.of(task.x)}, {weight_id, at.of(task.weight)}, {y_id, at.of(task.y)}};
    if (task.bias) pointers[bias_id] = at.of(task.bias);
    if (task.moments) {
      pointers[sums_id] = at.of(task.moments);
      pointers[squares_id] = at.of(task.moments) + task.conv.out_channels;
    }
    // The target owns the handle.
    return [pointers, place, handle, graph, target, workspace = at.workspace]() mutable {
      check(graph->execute_plan_at_index(handle, pointers, workspace, place));
    };
  };
  return {static_cast<std::size_t>(workspace_bytes), bind};
}

}  // namespace lockstep::cuda
