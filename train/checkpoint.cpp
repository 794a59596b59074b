#include "train/checkpoint.h"

#include <algorithm>
#include <cctype>
#include <functional>

#include "core/hash.h"
#include "core/yaml.h"

namespace lockstep {
namespace {

constexpr const char* checksum_key = "lockstep.checksum";
constexpr const char* step_key = "lockstep.step";
constexpr const char* epoch_key = "lockstep.epoch";
constexpr const char* offset_key = "lockstep.offset";
constexpr const char* recipe_key = "lockstep.recipe";
constexpr const char* dataset_key = "lockstep.dataset";
constexpr const char* updates_key = "lockstep.updates";
constexpr const char* loss_scale_key = "lockstep.loss_scale";
constexpr const char* steps_at_scale_key = "lockstep.steps_at_scale";
// No layer's name has a space, so these cannot clash with a model's tensors.
constexpr std::string_view solver_prefix = "solver ";

std::string prefix_of(const std::string& arena) {
  return fmt::format("{}{} ", solver_prefix, arena);
}

std::string checksum_of(const Safetensors& file) {
  std::uint64_t hash = 0;
  for (const auto& [key, text] : file.metadata) {
    if (key != checksum_key) hash = hash_of(text, hash_of(key, hash));
  }
  for (const auto& [name, tensor] : file.tensors) {
    hash = hash_of(tensor.values, hash_of(tensor.dims, hash_of(name, hash)));
  }
  return fmt::format("{:016x}", hash);
}

bool is_checkpoint_name(const Path& path) {
  const std::string stem = path.stem();
  const auto digit = [](unsigned char letter) { return std::isdigit(letter) != 0; };
  return path.extension() == ".safetensors" && stem.starts_with("step-") && stem.size() > 5 &&
         std::all_of(stem.begin() + 5, stem.end(), digit);
}

}  // namespace

void write_checkpoint(const Path& path, Checkpoint checkpoint) {
  Safetensors file = pack_model(checkpoint.model);
  // Each arena goes as soon as it is copied, since they can be most of the job's memory.
  checkpoint.model.weights = Arena();
  for (auto& [name, arena] : checkpoint.solver.arenas) {
    file.tensors.merge(
        to_tensors(checkpoint.model.config.graph, std::exchange(arena, {}), prefix_of(name)));
  }
  const SolverState& solver = checkpoint.solver.state;
  file.metadata[updates_key] = std::to_string(solver.updates);
  file.metadata[loss_scale_key] = fmt::format("{:.0f}", solver.loss_scale);
  file.metadata[steps_at_scale_key] = std::to_string(solver.steps_at_scale);
  file.metadata[step_key] = std::to_string(checkpoint.step);
  file.metadata[epoch_key] = std::to_string(checkpoint.epoch);
  file.metadata[offset_key] = std::to_string(checkpoint.offset);
  file.metadata[recipe_key] = to_yaml(checkpoint.recipe);
  file.metadata[dataset_key] = std::to_string(checkpoint.dataset);
  file.metadata[checksum_key] = checksum_of(file);
  write_safetensors(path, file);
}

Checkpoint read_checkpoint(const Path& path) {
  const Safetensors file = read_verified(path);
  if (!file.metadata.contains(step_key)) throw DamagedFile("{}: not a checkpoint", path.string());
  Checkpoint checkpoint;
  checkpoint.model = unpack_model(file, path);
  for (const auto& entry : file.tensors) {
    const std::string& name = entry.first;
    if (!is_solver_tensor(name)) continue;
    const std::string arena =
        name.substr(solver_prefix.size(), name.rfind(' ') - solver_prefix.size());
    if (checkpoint.solver.arenas.contains(arena)) continue;
    checkpoint.solver.arenas[arena] =
        from_tensors(checkpoint.model.config.graph, file.tensors, path, prefix_of(arena));
  }
  checkpoint.solver.state = {.updates = std::stoll(file.metadata.at(updates_key)),
                             .steps_at_scale = std::stoll(file.metadata.at(steps_at_scale_key)),
                             .loss_scale = std::stof(file.metadata.at(loss_scale_key))};
  checkpoint.step = std::stoll(file.metadata.at(step_key));
  checkpoint.epoch = std::stoll(file.metadata.at(epoch_key));
  checkpoint.offset = std::stoll(file.metadata.at(offset_key));
  checkpoint.recipe = parse_yaml(file.metadata.at(recipe_key), path.string() + " (metadata)");
  checkpoint.dataset = std::stoull(file.metadata.at(dataset_key));
  return checkpoint;
}

Safetensors read_verified(const Path& path) {
  Safetensors file = read_safetensors(path);
  const auto checksum = file.metadata.find(checksum_key);
  const bool has_checksum = checksum != file.metadata.end();
  // Before the format, since a flipped bit there is damage and not a newer Lockstep.
  if (has_checksum ? checksum->second != checksum_of(file) : file.metadata.contains(step_key)) {
    throw DamagedFile("{}: damaged: its contents do not match its checksum", path.string());
  }
  const auto format = file.metadata.find(format_key);
  if (format != file.metadata.end() && format->second != std::to_string(model_format)) {
    throw InputError("{}: format {} is newer than this Lockstep reads ({}); upgrade it",
                     path.string(), format->second, model_format);
  }
  return file;
}

Path checkpoint_path(const Path& folder, Index step) {
  return folder / fmt::format("step-{:09}.safetensors", step);
}

std::vector<Path> list_checkpoints(const Path& folder) {
  std::vector<Path> paths;
  if (!std::filesystem::is_directory(folder)) return paths;
  for (const auto& entry : std::filesystem::directory_iterator(folder)) {
    if (is_checkpoint_name(entry.path())) paths.push_back(entry.path());
  }
  const auto in_numeric_order = [](const Path& path) {
    return std::pair(path.native().size(), path.native());
  };
  std::ranges::sort(paths, std::greater(), in_numeric_order);
  return paths;
}

Path find_model(const Path& path) {
  if (!std::filesystem::is_directory(path)) return path;
  if (std::filesystem::exists(path / "model.safetensors")) return path / "model.safetensors";
  for (const Path& folder : {path / "checkpoints", path}) {
    const std::vector<Path> checkpoints = list_checkpoints(folder);
    if (!checkpoints.empty()) return checkpoints.front();
  }
  throw InputError("{}: the folder holds no model.safetensors and no checkpoint", path.string());
}

bool is_solver_tensor(const std::string& name) { return name.starts_with(solver_prefix); }

}  // namespace lockstep
