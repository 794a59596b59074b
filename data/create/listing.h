#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "core/console.h"
#include "core/files.h"

namespace lockstep {

/// Picture files with their labels, of which a dataset is made.
struct Listing {
  std::string origin;  ///< The folder or list, for errors.
  std::vector<std::string> paths{};
  std::vector<std::int32_t> labels{};
  std::vector<std::string> class_names{};  ///< Empty if the labels were given as numbers.

  /// Takes the classes of another dataset, so that a name has the same label in both.
  void adopt_classes(const std::vector<std::string>& names, const std::string& owner);
};

/// Each subfolder is a class. They are numbered in the order of their names, as torchvision does.
Listing list_class_folders(const Path& folder, Console& console);

/// A line per picture: its path and then a number or a class's name. Paths start from `root`, or if
/// that is empty, from the list's folder or the working directory.
Listing read_picture_list(const Path& file, const Path& root);

/// The class names of an LMDB, or of a text file with one on each line.
std::vector<std::string> read_class_names(const Path& path);

}  // namespace lockstep
