#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "train/model_file.h"
#include "train/replica.h"

namespace lockstep {

/// A run as it stands between two steps.
struct Checkpoint {
  Model model;
  SolverMemory solver;
  Index step = 0;    ///< How many are done.
  Index epoch = 0;   ///< The data position of the next step...
  Index offset = 0;  ///< ...in samples of that epoch's order.
  Value recipe;
  std::uint64_t dataset = 0;  ///< The training data's fingerprint.
};

void write_checkpoint(const Path& path, Checkpoint checkpoint);
/// Throws DamagedFile if it is not as it was written.
Checkpoint read_checkpoint(const Path& path);

/// Reads any safetensors file. If it is Lockstep's, the format must be known and a checkpoint's
/// checksum must hold.
Safetensors read_verified(const Path& path);

Path checkpoint_path(const Path& folder, Index step);
/// Newest first.
std::vector<Path> list_checkpoints(const Path& folder);

/// What a user means by MODEL: a file, or a folder's model.safetensors, or else its newest
/// checkpoint.
Path find_model(const Path& path);

/// Whether a checkpoint's tensor belongs to the solver and not to the model.
bool is_solver_tensor(const std::string& name);

}  // namespace lockstep
