#include "train/sweep/survey.h"

#include <algorithm>
#include <map>

#include "core/hash.h"
#include "core/stop_signals.h"
#include "core/yaml.h"
#include "train/datasets.h"
#include "train/run_folder.h"
#include "train/starting_weights.h"

namespace lockstep {
namespace {

namespace fs = std::filesystem;

/// What opening a variant's datasets settles.
struct Opened {
  DataConfig data;
  std::uint64_t fingerprint = 0;
};

/// Variants that differ only in other keys read their inputs alike.
std::uint64_t inputs_key(const Config& config) {
  const Value all = config.resolved();
  return hash_of(fmt::format("{}{}{} {}", to_yaml(*all.find("model")), to_yaml(*all.find("data")),
                             config.data.drop_last ? config.solver.batch_size : 0,
                             config.solver.total_steps(1) > 0));
}

Opened open_inputs(Config config, World& world) {
  Console quiet(false);
  const Datasets datasets = open_datasets(config, config.solver.total_steps(1) > 0, world, quiet);
  world.on_first_rank([&] {
    if (!config.model.weights.empty()) starting_weights(config, quiet);
  });
  return {config.data, datasets.train ? datasets.train->fingerprint() : 0};
}

Descriptor lock_folder(const Path& folder) {
  if (fs::exists(outcome_path(folder))) {
    throw InputError("{}: it holds a single run; give the sweep another folder, with run.dir=...",
                     folder.string());
  }
  try {
    make_directories(folder);
    Descriptor lock = try_lock(lock_path(folder));
    if (lock.get() >= 0) return lock;
  } catch (const Failure& unusable) {
    throw InputError("{}", unusable.what());
  }
  throw InputError("{}: another job is using it; choose another run.dir", folder.string());
}

/// Throws if the folder holds a different run. With any other change, `train` decides what is left.
void look_in_folder(int variant, const Config& config, std::uint64_t dataset, Survey& survey) {
  if (!fs::exists(config.run.dir)) return;
  Console quiet(false);
  RunFolder(config, quiet).find_resume_point(dataset, INT64_MAX);
  const Standing standing = read_standing(variant, config.run);
  const Path written = Path(config.run.dir) / "config.yaml";
  if (standing.state == Standing::State::unfinished || !fs::exists(written)) return;
  const std::vector<Difference> changes = differences(load_yaml(written), config.resolved());
  if (std::ranges::all_of(changes, [](const Difference& any) { return any.path == "run.dir"; })) {
    survey.finished.push_back(standing);
  }
}

}  // namespace

Survey survey_sweep(const Variants& variants, World& world) {
  const Path& folder = variants.folder();
  Survey survey;
  // One that is not there yet is made last, so that a mistake leaves nothing behind.
  world.on_first_rank([&] {
    if (fs::exists(folder)) survey.lock = lock_folder(folder);
  });
  std::map<std::uint64_t, Opened> inputs;
  for (int variant = 0; variant < variants.size(); ++variant) {
    if (!world.all(!stop_requested())) {
      throw SharedError(ExitStatus::stopped, "stopped on request, before any training");
    }
    Config config = variants.config(variant);
    if (survey.device == DeviceConfig::Kind::cpu) survey.device = config.run.device.kind;
    survey.stall_timeout = std::max(survey.stall_timeout, config.run.stall_timeout);
    try {
      const std::uint64_t key = inputs_key(config);
      if (!inputs.contains(key)) inputs[key] = open_inputs(config, world);
      const Opened& opened = inputs.at(key);
      config.data = opened.data;
      world.on_first_rank([&] { look_in_folder(variant, config, opened.fingerprint, survey); });
    } catch (const SharedError& error) {
      throw SharedError(error.status(), variants.within(variant, error));
    }
  }
  world.on_first_rank([&] {
    if (survey.lock.get() < 0) survey.lock = lock_folder(folder);
  });
  world.together([&] {
    if (fs::exists(lock_path(folder))) return;
    throw InputError("{}: a sweep needs a folder that every node sees; choose another run.dir",
                     folder.string());
  });
  return survey;
}

}  // namespace lockstep
