#include "train/model_file.h"

#include "core/yaml.h"

namespace lockstep {
namespace {

constexpr const char* description_key = "lockstep.model";

}  // namespace

Safetensors pack_model(const Model& model) {
  ModelConfig config = model.config;
  config.weights.clear();
  Normalization normalization = model.normalization;
  std::vector<std::string> class_names = model.class_names;

  Value description = Value::map();
  description.set("model", write_fields(config.fields()));
  description.set("normalize", write_fields(normalization_fields(normalization)));
  description.set("classes", list(class_names, text).write());
  return {to_tensors(config.graph, model.weights),
          {{"format", "pt"},
           {format_key, std::to_string(model_format)},
           {description_key, to_yaml(description)}}};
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
  read_fields(
      {required("model", verbatim(model_section, "a section"), ""),
       required("normalize", section(normalization_fields(model.normalization), "normalize"), ""),
       optional("classes", list(model.class_names, text), "")},
      description, "model description");
  model.config.read(model_section);
  validate_normalization(model.normalization, model.config.graph.input(), description.place);
  model.weights = from_tensors(model.config.graph, file.tensors, source);
  return model;
}

}  // namespace lockstep
