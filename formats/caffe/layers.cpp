#include "formats/caffe/layers.h"

#include <algorithm>
#include <cmath>
#include <optional>

#include "core/text.h"

namespace lockstep::caffe {
namespace {

using Sizes = google::protobuf::RepeatedField<int>;

/// `kernel_size` once or twice, or else `kernel_h` and `kernel_w`.
Extent sides(const Place& place, const std::string& key, const Sizes& both,
             const std::optional<Extent>& apart, int otherwise) {
  if (both.size() > 2) place.at(key, 2).refuse("'{}' has more than two dimensions", key);
  if (both.empty()) return apart.value_or(Extent{otherwise, otherwise});
  if (apart) place.at(key).refuse("give '{}', or its _h and _w, but not both", key);
  return {both[0], both[both.size() - 1]};
}

struct Geometry {
  Extent kernel, stride, padding;

  template <class Param>
  Geometry(const Param& p, const Place& place) {
    const auto apart = [](bool given, Extent size) {
      return given ? std::optional(size) : std::nullopt;
    };
    kernel = sides(place, "kernel_size", p.kernel_size(),
                   apart(p.has_kernel_h() || p.has_kernel_w(), {p.kernel_h(), p.kernel_w()}), 0);
    stride = sides(place, "stride", p.stride(),
                   apart(p.has_stride_h() || p.has_stride_w(), {p.stride_h(), p.stride_w()}), 1);
    padding = sides(place, "pad", p.pad(),
                    apart(p.has_pad_h() || p.has_pad_w(), {p.pad_h(), p.pad_w()}), 0);
  }
};

/// The settings that Convolution and InnerProduct share. `dims` are those of Caffe's blob.
template <class Param>
void add_fillers(Settings& settings, const Param& p, const Place& place, Filling filling,
                 const std::vector<Index>& dims, Index inputs) {
  place.at("num_output").expect(p.num_output() > 0, "'num_output' must be 1 or more");
  settings.emplace_back("bias", p.bias_term());
  std::ranges::copy(filling.weight(p.weight_filler(), place.at("weight_filler"), dims, inputs),
                    std::back_inserter(settings));
  if (!p.bias_term()) return;
  std::ranges::copy(filling.bias(p.bias_filler(), place.at("bias_filler")),
                    std::back_inserter(settings));
}

Tensor transpose(const Tensor& matrix) {
  const Index rows = matrix.dims[0];
  const Index columns = matrix.dims[1];
  Tensor result{{columns, rows}, std::vector<float>(matrix.values.size())};
  for (Index i = 0; i < rows * columns; ++i)
    result.values[i % columns * rows + i / columns] = matrix.values[i];
  return result;
}

}  // namespace

Converter::Converter(const Wiring& net, const Conditions& conditions, Caffemodel& weights,
                     Tensors& tensors, std::vector<std::string>& fresh)
    : net_(net),
      conditions_(conditions),
      weights_(weights),
      tensors_(tensors),
      fresh_(fresh),
      builder_(net.source().place.text(), conditions.input),
      rates_(conditions.clips) {
  flows_[net.input.step] = {"input", conditions.vector};
  for (int i = 0; i < std::ssize(net.steps); ++i) {
    step_ = &net.steps[i];
    if (!step_->needed || flows_.contains(i)) continue;
    flows_[i] = convert();
    step_->place.expect(step_->layer.top_size() == 1, "it must have one 'top'");
    weights_.take(*step_, {});  // Refuses blobs that it did not ask for.
  }
}

const ModelBuilder::Added& Converter::output(const Wire& wire, bool main) {
  step_ = &net_.steps[wire.step];
  const std::string& name = flow(wire).layer;
  // Lockstep would take such a last layer for part of the loss, where Caffe applies both.
  const bool squashes = net_.training() && (types_[name] == "softmax" || types_[name] == "sigmoid");
  if (squashes || (main && builder_.last().name != name)) {
    builder_.add(step_->place.text(), "", "identity", {}, {name});
    return builder_.last();
  }
  return builder_.layer(name);
}

void Converter::write(Value& config) const {
  config.set("model", builder_.model());
  rates_.write(config, builder_.model().place);
}

const Converter::Flow& Converter::only_input() const {
  step_->place.at("bottom", 1)
      .expect(step_->inputs.size() == 1, "it can be imported with one 'bottom' only");
  return flow(step_->inputs[0]);
}

const Shape& Converter::picture() const {
  const Flow& input = only_input();
  step_->place.expect(!input.vector || shape(input).flat(),
                      "it cannot be imported straight after a Flatten");
  return shape(input);
}

void Converter::expect_channels(int axis, const Place& place) const {
  const int axes = flow(step_->inputs[0]).vector ? 2 : 4;
  place.expect(axis == 1 || axis == 1 - axes, "only axis 1, the channels, can be imported");
}

Converter::Flow Converter::add(const std::string& type, const Settings& settings,
                               const std::string& suffix, std::vector<std::string> from) {
  if (from.empty()) from = {only_input().layer};
  // After a dot, a layer would pass for part of another, and no override could name it.
  std::string name = step_->layer.name() + suffix;
  std::ranges::replace(name, '.', '_');
  name = builder_.add(step_->place.text(), name, type, settings, from).name;
  types_[name] = type;
  return {name, flow(step_->inputs[0]).vector};
}

void Converter::learn(const std::vector<std::string>& names, bool transposed) {
  const ModelBuilder::Added& layer = builder_.last();
  std::vector<std::string> tensors;
  Caffemodel::Shapes shapes;
  for (const std::string& name : names) {
    tensors.push_back(layer.name + "." + name);
    shapes.push_back(std::ranges::find(layer.parameters, tensors.back(), &Parameter::name)->dims);
  }
  if (transposed) std::ranges::reverse(shapes[0]);
  std::vector<Tensor> blobs = weights_.take(*step_, shapes);
  if (blobs.empty()) std::ranges::copy(tensors, std::back_inserter(fresh_));
  for (std::size_t i = 0; i < blobs.size(); ++i) {
    tensors_[tensors[i]] = transposed && i == 0 ? transpose(blobs[i]) : std::move(blobs[i]);
  }
  rates_.add(*step_, layer.name, tensors);
}

Converter::Flow Converter::convert() {
  static const std::map<std::string, std::string> plain{
      {"AbsVal", "abs"}, {"BNLL", "softplus"}, {"Sigmoid", "sigmoid"}, {"TanH", "tanh"}};
  static const std::map<std::string, Flow (Converter::*)()> others{
      {"BatchNorm", &Converter::batch_norm},
      {"Bias", &Converter::bias},
      {"Concat", &Converter::concat},
      {"Convolution", &Converter::convolution},
      {"Eltwise", &Converter::eltwise},
      {"Flatten", &Converter::flatten},
      {"InnerProduct", &Converter::inner_product},
      {"LRN", &Converter::lrn},
      {"Pooling", &Converter::pooling},
      {"PReLU", &Converter::prelu},
      {"Scale", &Converter::scale}};
  const auto& [layer, place] = static_cast<const Entry&>(*step_);
  const std::string& type = layer.type();
  if (plain.contains(type)) return add(plain.at(type));
  if (others.contains(type)) return (this->*others.at(type))();
  if (type == "ReLU") {
    const float slope = layer.relu_param().negative_slope();
    return slope == 0 ? add("relu") : add("leaky_relu", {{"negative_slope", slope}});
  }
  if (type == "ELU") return add("elu", {{"alpha", layer.elu_param().alpha()}});
  if (type == "Dropout") return add("dropout", {{"p", layer.dropout_param().dropout_ratio()}});
  if (type == "Power") {
    const Power& p = layer.power_param();
    place.at("power_param").at("power").expect(p.power() == 1, "only 'power: 1' can be imported");
    return add("identity", {{"gain", p.scale()}, {"shift", p.shift()}});
  }
  if (type == "Softmax") {
    picture();
    expect_channels(layer.softmax_param().axis(), place.at("softmax_param").at("axis"));
    return add("softmax");
  }
  std::vector<std::string> types{"Dropout", "ELU", "Power", "ReLU", "Softmax", "Split"};
  for (const auto& known : plain) types.push_back(known.first);
  for (const auto& known : others) types.push_back(known.first);
  place.at("type").refuse("the type '{}' cannot be imported{}", printable(type),
                          suggest(type, types));
}

Converter::Flow Converter::convolution() {
  const Convolution& p = step_->layer.convolution_param();
  const Place place = step_->place.at("convolution_param");
  const int channels = picture().channels;
  expect_channels(p.axis(), place.at("axis"));
  place.at("group").expect(p.group() > 0 && channels % p.group() == 0,
                           "'group' must divide its input's channels");
  const auto [kernel, stride, padding] = Geometry(p, place);
  place.expect(kernel.height > 0 && kernel.width > 0 && kernel.area() < no_limit,
               "it needs a 'kernel_size'");
  Settings settings{{"channels", p.num_output()},
                    {"kernel", kernel},
                    {"stride", stride},
                    {"padding", padding},
                    {"dilation", sides(place, "dilation", p.dilation(), {}, 1)},
                    {"groups", p.group()}};
  const Index seen = channels / p.group();
  add_fillers(settings, p, place, filling(), {p.num_output(), seen, kernel.area()},
              seen * kernel.area());
  Flow result = add("conv", settings);
  learn(tensor_names(p.bias_term()));
  return result;
}

Converter::Flow Converter::inner_product() {
  const InnerProduct& p = step_->layer.inner_product_param();
  const Place place = step_->place.at("inner_product_param");
  const Index inputs = shape(only_input()).size();
  expect_channels(p.axis(), place.at("axis"));
  std::vector<Index> dims{p.num_output(), inputs};
  if (p.transpose()) std::ranges::reverse(dims);
  Settings settings{{"units", p.num_output()}};
  add_fillers(settings, p, place, filling(), dims, inputs);
  const Flow result = add("linear", settings);
  learn(tensor_names(p.bias_term()), p.transpose());
  return {result.layer, true};
}

Converter::Flow Converter::pooling() {
  const Pool& p = step_->layer.pooling_param();
  const Place place = step_->place.at("pooling_param");
  const Extent input = picture().extent;
  place.at("pool").expect(p.pool() != Pool::STOCHASTIC, "only MAX and AVE pooling can be imported");
  const std::string type = p.pool() == Pool::MAX ? "max_pool" : "avg_pool";
  const Geometry window(p, place);
  if (p.global_pooling()) {
    place.expect(window.kernel == Extent{0, 0} && window.stride == Extent{1, 1} &&
                     window.padding == Extent{0, 0},
                 "'global_pooling' takes no kernel, stride or padding");
    return add("global_" + type);
  }
  const bool up = p.round_mode() == Pool::CEIL;
  Flow result = add(type, {{"kernel", window.kernel},
                           {"stride", window.stride},
                           {"padding", window.padding},
                           {"ceil_mode", up}});
  // Without padding, Caffe keeps a last window that starts past the input.
  for (const auto side : {&Extent::height, &Extent::width}) {
    const double steps =
        static_cast<double>(input.*side - window.kernel.*side) / window.stride.*side;
    place.expect(
        !up || window.padding != Extent{0, 0} || std::ceil(steps) + 1 == shape(result).extent.*side,
        "its last window holds no input, which cannot be imported; enlarge the kernel");
  }
  return result;
}

Converter::Flow Converter::lrn() {
  const Lrn& p = step_->layer.lrn_param();
  picture();
  step_->place.at("lrn_param")
      .at("local_size")
      .expect(p.local_size() % 2 == 1, "'local_size' must be odd");
  const bool within = p.norm_region() == Lrn::WITHIN_CHANNEL;  // Caffe then has no use for k.
  return add("lrn", {{"size", p.local_size()},
                     {"alpha", p.alpha()},
                     {"beta", p.beta()},
                     {"k", within ? 1 : p.k()},
                     {"within_channel", within}});
}

Converter::Flow Converter::concat() {
  const Concat& p = step_->layer.concat_param();
  expect_channels(p.has_concat_dim() ? p.concat_dim() : p.axis(), step_->place.at("concat_param"));
  std::vector<std::string> from;
  from.reserve(step_->inputs.size());
  for (const Wire& wire : step_->inputs) from.push_back(flow(wire).layer);
  return from.size() == 1 ? only_input() : add("concat", {}, "", from);
}

Converter::Flow Converter::eltwise() {
  const Eltwise& p = step_->layer.eltwise_param();
  const Place place = step_->place.at("eltwise_param");
  const int count = step_->layer.bottom_size();
  place.at("operation")
      .expect(p.operation() == Eltwise::SUM, "only 'operation: SUM' can be imported");
  step_->place.expect(count > 1, "it needs two or more 'bottom'");
  place.at("coeff").expect(p.coeff().empty() || p.coeff_size() == count,
                           "it needs a 'coeff' for each 'bottom'");
  std::vector<std::string> from;
  for (int i = 0; i < count; ++i) {
    from.push_back(flow(step_->inputs[i]).layer);
    if (p.coeff().empty() || p.coeff(i) == 1) continue;
    from[i] =
        add("identity", {{"gain", p.coeff(i)}}, fmt::format("/term{}", i + 1), {from[i]}).layer;
  }
  return add("add", {}, "", from);
}

Converter::Flow Converter::flatten() {
  const Flatten& p = step_->layer.flatten_param();
  const Place place = step_->place.at("flatten_param");
  expect_channels(p.axis(), place.at("axis"));
  place.at("end_axis")
      .expect(p.end_axis() == -1 || p.end_axis() == (only_input().vector ? 1 : 3),
              "only a Flatten up to the last axis can be imported");
  return {only_input().layer, true};
}

}  // namespace lockstep::caffe
