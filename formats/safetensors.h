#pragma once

#include <map>
#include <string>
#include <vector>

#include "core/error.h"
#include "core/files.h"
#include "core/tensor.h"

namespace lockstep {

/// A file that could be read, but does not hold what it should.
class DamagedFile : public InputError {
 public:
  using InputError::InputError;
};

struct Safetensors {
  Tensors tensors;
  std::map<std::string, std::string> metadata;
  std::vector<std::string> unread{};  ///< Tensors that are not floating point.
};

/// Converts F16, BF16 and F64 to fp32. Throws DamagedFile unless every byte is accounted for.
Safetensors read_safetensors(const Path& path);

/// As F32, atomically. The same contents give the same bytes.
void write_safetensors(const Path& path, const Safetensors& contents);

}  // namespace lockstep
