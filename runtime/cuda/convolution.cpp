// The only file that includes cuDNN's frontend, which is slow to compile.
#include "runtime/cuda/convolution.h"

#include <cudnn_frontend.h>

#include <map>
#include <unordered_map>
#include <vector>

#include "runtime/cuda/check.h"

namespace lockstep::cuda {
namespace {

namespace fe = cudnn_frontend;
using Dims = std::vector<std::int64_t>;
using TensorHandle = std::shared_ptr<fe::graph::Tensor_attributes>;

constexpr std::int64_t x_id = 1;
constexpr std::int64_t weight_id = 2;
constexpr std::int64_t y_id = 3;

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

void add_pass(fe::graph::Graph& graph, ConvPass pass, const Convolution& conv) {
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

  switch (pass) {
    case ConvPass::forward:
      output(graph.conv_fprop(input(x_id, x), input(weight_id, weight),
                              sliding(fe::graph::Conv_fprop_attributes())),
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

/// All that a plan depends on.
Dims key_of(const ConvTask& task) {
  const Convolution& conv = task.conv;
  Dims key{static_cast<int>(task.pass),
           static_cast<int>(task.x.type),
           conv.tf32 ? 1 : 0,
           conv.batch,
           conv.in_channels,
           conv.out_channels,
           conv.groups};
  for (const Axis& axis : {conv.window.y, conv.window.x}) {
    key.insert(key.end(),
               {axis.input, axis.output, axis.kernel, axis.stride, axis.padding, axis.dilation});
  }
  return key;
}

}  // namespace

struct Cudnn::Target {
  Owned<cudnnHandle_t, cudnnDestroy> handle;
  std::shared_ptr<fe::DeviceProperties> properties;
  int sm_version = 0;
  /// A network repeats a few shapes many times.
  std::map<Dims, std::shared_ptr<fe::graph::Graph>> plans;

  std::shared_ptr<fe::graph::Graph> plan(const ConvTask& task) const;
};

Cudnn::Cudnn() : target_(std::make_shared<Target>()) { check(cudnnCreate(Into(target_->handle))); }

Cudnn::Cudnn(const std::string& properties, int sm_version) : target_(std::make_shared<Target>()) {
  target_->properties = std::make_shared<fe::DeviceProperties>();
  target_->sm_version = sm_version;
  check(target_->properties->deserialize({properties.begin(), properties.end()}));
}

std::shared_ptr<fe::graph::Graph> Cudnn::Target::plan(const ConvTask& task) const {
  const auto graph = std::make_shared<fe::graph::Graph>();
  graph->set_io_data_type(type_of(task.x.type))
      .set_intermediate_data_type(fe::DataType_t::FLOAT)
      .set_compute_data_type(fe::DataType_t::FLOAT);
  if (properties) graph->set_device_properties(properties).set_sm_version(sm_version);
  add_pass(*graph, task.pass, task.conv);

  check(graph->validate());
  check(graph->build_operation_graph(handle.get()));
  // The heuristic's first choice, never a timed one, so that a resumed run gets the same bits.
  check(graph->create_execution_plans({fe::HeurMode_t::A, fe::HeurMode_t::FALLBACK}));
  using Note = fe::NumericalNote_t;
  graph->deselect_numeric_notes({Note::DOWN_CONVERT_INPUTS, Note::REDUCED_PRECISION_REDUCTION,
                                 Note::WINOGRAD_TILE_13x13, Note::NONDETERMINISTIC});
  // Tensor cores would round fp32 to TF32.
  if (task.x.type == DataType::float32 && !task.conv.tf32) {
    graph->deselect_numeric_notes({Note::TENSOR_CORE});
  }
  check(graph->check_support());
  check(graph->build_plans());
  return graph;
}

std::size_t Cudnn::version() { return cudnnGetVersion(); }

Kernel Cudnn::prepare(const ConvTask& task, cudaStream_t stream) const {
  std::shared_ptr<fe::graph::Graph>& graph = target_->plans[key_of(task)];
  if (!graph) graph = target_->plan(task);
  std::int64_t workspace_bytes = 0;
  check(graph->get_workspace_size(workspace_bytes));

  const auto bind = [=, target = target_](const Addresses& at) -> Launch {
    std::unordered_map<std::int64_t, void*> pointers{
        {x_id, at.of(task.x)}, {weight_id, at.of(task.weight)}, {y_id, at.of(task.y)}};
    return [=, workspace = at.workspace]() mutable {
      check(cudnnSetStream(target->handle.get(), stream));
      check(graph->execute(target->handle.get(), pointers, workspace));
    };
  };
  return {static_cast<std::size_t>(workspace_bytes), bind};
}

}  // namespace lockstep::cuda
