#include "train/model_file.h"

#include <nlohmann/json.hpp>

#include "core/yaml.h"

namespace lockstep {
namespace {

using Json = nlohmann::ordered_json;

constexpr const char* description_key = "lockstep.model";
// Not a tensor, so that PyTorch can load the file strictly.
constexpr const char* mean_key = "lockstep.mean";

Tensor read_mean(const std::string& text, const Shape& input, const std::string& source) {
  Tensor mean;
  try {
    const Json stored = Json::parse(text);
    stored.at("shape").get_to(mean.dims);
    stored.at("values").get_to(mean.values);
  } catch (const Json::exception&) {
    mean = {};
  }
  if (mean.dims.size() != 3 || !mean.is_whole() || mean.dims[0] != input.channels) {
    throw DamagedFile("{}: damaged: its mean picture does not suit its input", source);
  }
  return mean;
}

}  // namespace

Safetensors pack_model(const Model& model) {
  ModelConfig config = model.config;
  config.weights.clear();
  Preprocessing preprocessing = model.preprocessing;
  preprocessing.mean_file.clear();
  preprocessing.mean_of_train = false;
  preprocessing.mean_order = ChannelOrder::unknown;
  std::vector<std::string> class_names = model.class_names;

  Value description = Value::map();
  description.set("model", write_fields(config.fields()));
  description.set("data", write_fields(preprocessing.fields()));
  description.set("classes", list(class_names, text).write());
  Safetensors file{to_tensors(config.graph, model.weights),
                   {{"format", "pt"},
                    {format_key, std::to_string(model_format)},
                    {description_key, to_yaml(description)}}};
  if (const Tensor& mean = preprocessing.normalization.mean_picture; !mean.values.empty()) {
    file.metadata[mean_key] = Json{{"shape", mean.dims}, {"values", mean.values}}.dump();
  }
  return file;
}

Model unpack_model(const Safetensors& file, const std::string& source) {
  if (!file.metadata.contains(description_key)) {
    throw InputError(
        "{}: it holds weights but no Lockstep model; name it as model.weights in a config, and "
        "train that with solver.steps=0",
        source);
  }
  const Value description = parse_yaml(file.metadata.at(description_key), source + " (metadata)");
  Model model;
  Value model_section;
  read_fields({required("model", verbatim(model_section, "a section"), ""),
               required("data", section(model.preprocessing.fields(), "data"), ""),
               optional("classes", list(model.class_names, text), "")},
              description, "model description");
  model.config.read(model_section);
  const Shape& input = model.config.graph.input();
  model.preprocessing.validate(input, *description.find("data"));
  if (file.metadata.contains(mean_key)) {
    model.preprocessing.normalization.mean_picture =
        read_mean(file.metadata.at(mean_key), input, source);
  }
  model.weights = from_tensors(model.config.graph, file.tensors, source);
  return model;
}

}  // namespace lockstep
