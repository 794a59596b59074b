#include "train/run_folder.h"

#include <fcntl.h>
#include <fmt/ranges.h>

#include <cerrno>
#include <ranges>

#include "core/text.h"
#include "core/yaml.h"

namespace lockstep {

namespace {

namespace fs = std::filesystem;

constexpr const char* config_heading = "# The config of this run, as Lockstep resolved it.";

bool is_length(const std::string& key) { return key == "solver.steps" || key == "solver.epochs"; }

}  // namespace

RunFolder::RunFolder(const Config& config, Console& console)
    : config_(config), console_(console), path_(config.run.dir) {
  make_directories(path_);
  lock_ = try_lock(lock_path(path_));
  if (lock_.get() < 0) refuse("another job is using it");
}

std::optional<Checkpoint> RunFolder::find_resume_point(std::uint64_t dataset, Index total_steps) {
  std::optional<Checkpoint> checkpoint = newest_sound_checkpoint();
  if (!checkpoint) {
    check_unsaved_results();
    return checkpoint;
  }
  if (checkpoint->step > total_steps) {
    refuse(fmt::format("its run is at step {}, past the {} asked for", checkpoint->step,
                       counted(total_steps, "step")));
  }
  if (checkpoint->dataset != dataset) {
    refuse(fmt::format("its run was trained on other data than {}", config_.data.train));
  }
  if (checkpoint->model.preprocessing.normalization.mean_picture !=
      config_.data.preprocessing.normalization.mean_picture) {
    refuse("its run had another data.normalize.mean_file");
  }
  compare(read_config(checkpoint->recipe), true);
  return checkpoint;
}

std::optional<Checkpoint> RunFolder::newest_sound_checkpoint() {
  for (const Path& path : list_checkpoints(checkpoints())) {
    try {
      return read_checkpoint(path);
    } catch (const DamagedFile& damage) {
      console_.warn("{}; passing over it", damage.what());
      damaged_.push_back(path);
    }
  }
  return std::nullopt;
}

/// With no checkpoint the run starts afresh, so what is there must be something it will make again.
void RunFolder::check_unsaved_results() const {
  const bool has_model = fs::exists(model_path());
  const bool has_metrics =
      (fs::exists(metrics_path()) && !fs::is_empty(metrics_path())) || fs::exists(best_path());
  if (!fs::exists(config_path())) {
    if (has_model || has_metrics) refuse("it holds results, but no config.yaml to tell whose");
    return;
  }
  if (!read_file(config_path()).starts_with(config_heading)) {
    refuse("it holds a config.yaml that Lockstep did not write, and would replace");
  }
  if (!has_model && !has_metrics && damaged_.empty()) return;
  const Config earlier = read_config(load_yaml(config_path()));
  if (earlier.data.train != config_.data.train) {
    refuse(fmt::format("its run was trained on {}", earlier.data.train));
  }
  compare(earlier, !has_model || earlier.solver.total_steps(1) == 0);
}

void RunFolder::compare(const Config& earlier, bool may_change_length) const {
  std::vector<std::string> allowed;
  std::vector<std::string> refused;
  for (const auto& [key, before, after] : differences(earlier.recipe(), config_.recipe())) {
    (is_length(key) && may_change_length ? allowed : refused)
        .push_back(fmt::format("{} was {} and is now {}", key, before, after));
  }
  if (!refused.empty()) {
    refuse(fmt::format("it holds a different run ({})",
                       fmt::join(std::views::take(refused, 5), "; ")));
  }
  for (const std::string& change : allowed) console_.note("Changed: {}", change);
}

/// Those that do not decide the weights, and so are applied.
void RunFolder::name_other_changes(const Outcome& start) const {
  std::vector<Difference> changes;
  if (const std::optional<Outcome> last = read_outcome(path_)) {
    changes = {{"the number of ranks", std::to_string(last->ranks), std::to_string(start.ranks)},
               {"the device", last->device, start.device}};
  }
  try {
    std::ranges::copy(differences(load_yaml(config_path()), config_.resolved()),
                      std::back_inserter(changes));
  } catch (const InputError& unreadable) {
    console_.warn("{}; so not every changed setting can be named", unreadable.what());
  }
  for (const auto& [key, before, after] : changes) {
    if (before != after && !is_length(key)) {
      console_.note("Changed: {} was {} and is now {}", key, before, after);
    }
  }
}

void RunFolder::refuse(const std::string& reason) const {
  throw InputError("{}: {}; choose another run.dir", path_.string(), reason);
}

void RunFolder::begin(const Outcome& start, std::size_t checkpoint_bytes) {
  if (start.step > 0) name_other_changes(start);
  claim_ = std::make_unique<Claim>(path_, start, std::min(config_.run.stall_timeout / 10, 10.0));
  make_directories(checkpoints());
  // Set aside, so that they neither count among those kept nor get deleted.
  for (const Path& path : damaged_) fs::rename(path, Path(path) += ".damaged");
  for (const auto& entry : fs::directory_iterator(checkpoints())) {
    if (entry.path().extension() == partial_suffix) fs::remove(entry.path());
  }

  const Path probe = checkpoints() / "probe" += partial_suffix;
  const Descriptor file = open_for_writing(probe, O_TRUNC);
  fs::remove(probe);
  errno = posix_fallocate(file.get(), 0, static_cast<off_t>(checkpoint_bytes));
  if (errno == ENOSPC || errno == EFBIG || errno == EDQUOT) {
    throw_system_error(checkpoints(),
                       "no room for a checkpoint of " + format_bytes(checkpoint_bytes));
  }
  write_atomically(config_path(),
                   fmt::format("{}\n{}", config_heading, to_yaml(config_.resolved())));
}

void RunFolder::save(const Path& path, const Safetensors& file) const {
  claim_->check();
  write_safetensors(path, file);
}

void RunFolder::save(Checkpoint checkpoint) {
  claim_->check();
  const Path path = checkpoint_path(checkpoints(), checkpoint.step);
  write_checkpoint(path, std::move(checkpoint));
  finish_pruning();
  // Freeing a file's blocks can take as long as writing them, and the next save need not wait.
  pruning_ = std::async(std::launch::async, [this, all = list_checkpoints(checkpoints())] {
    for (const Path& old : std::views::drop(all, config_.run.keep_checkpoints)) fs::remove(old);
  });
}

void RunFolder::finish_pruning() {
  if (pruning_.valid()) pruning_.get();
}

void RunFolder::settle(Outcome::State state, Index step) {
  finish_pruning();
  claim_->settle(state, step);
}

}  // namespace lockstep
