#include "launch/export.h"

#include <nlohmann/json.hpp>

#include "formats/onnx/export.h"
#include "launch/output_file.h"
#include "train/checkpoint.h"

namespace lockstep {
namespace {

/// The model file's own description, and as JSON the parts that every caller needs.
std::string export_model(Model model) {
  using Json = nlohmann::json;
  Safetensors file = pack_model(model);
  model.weights = Arena();
  file.metadata.erase("format");
  const Normalization& normalization = model.preprocessing.normalization;
  file.metadata["classes"] = Json(model.class_names).dump();
  file.metadata["std"] = Json(normalization.deviation).dump();
  if (normalization.mean_picture.values.empty()) {
    file.metadata["mean"] = Json(normalization.mean).dump();
  }
  return to_onnx(model.config.graph, std::move(file.tensors), file.metadata);
}

}  // namespace

void run_export(const ExportArguments& arguments, Context context) {
  context.world.on_first_rank([&] {
    const Path path = find_model(arguments.model);
    std::error_code absent;
    if (std::filesystem::equivalent(path, arguments.onnx, absent)) {
      throw InputError("{}: it is the model, so --onnx may not replace it", arguments.onnx);
    }
    Model model = unpack_model(read_verified(path), path);
    context.console.note("Model: {}", path.string());
    write_output(arguments.onnx, "--onnx", export_model(std::move(model)));
  });
  context.console.result("Exported: {}", arguments.onnx);
}

}  // namespace lockstep
