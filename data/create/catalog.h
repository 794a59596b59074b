#pragma once

#include <string>
#include <vector>

#include "core/console.h"
#include "core/files.h"

namespace lockstep {

struct PublicDataset {
  struct File {
    std::string name;
    std::string sha256;
  };

  std::string name;
  std::string credit;
  std::string url;
  /// CIFAR-10's archive, or the IDX images and labels for training and then those for testing.
  std::vector<File> files;
  std::vector<std::string> classes{};
};

PublicDataset find_public_dataset(const std::string& name);

/// Downloads it and creates `folder`/train and `folder`/test, where they are missing. `mirror` is a
/// URL or a folder that holds the publisher's files; if empty, the usual source.
void get_dataset(const PublicDataset& dataset, const Path& folder, const std::string& mirror,
                 Console& console);

}  // namespace lockstep
