#include "data/create/listing.h"

#include <algorithm>
#include <array>

#include "core/error.h"
#include "core/text.h"
#include "data/dataset.h"
#include "data/picture_files.h"
#include "data/table_text.h"

namespace lockstep {

void Listing::adopt_classes(const std::vector<std::string>& names, const std::string& owner) {
  const std::vector<std::int32_t> numbers = renumber_classes(class_names, origin, names, owner);
  for (std::size_t i = 0; i < labels.size(); ++i) {
    if (!numbers.empty()) labels[i] = numbers[labels[i]];
    if (labels[i] >= std::ssize(names)) {
      throw InputError("{}: {} has label {}, but {} names only labels 0-{}", origin, paths[i],
                       labels[i], owner, names.size() - 1);
    }
  }
  class_names = names;
}

Listing list_class_folders(const Path& folder, Console& console) {
  Listing listing{folder};
  Index strays = 0;
  Index unlabelled = 0;
  for (const std::filesystem::directory_entry& entry : list_folder(folder)) {
    std::error_code dangling;
    if (is_hidden(entry)) continue;
    if (!entry.is_directory(dangling)) {
      ++(looks_like_picture(entry) ? unlabelled : strays);
      continue;
    }
    const std::vector<Path> pictures = find_pictures(entry, strays);
    if (pictures.empty()) console.warn("{}: this class has no pictures", entry.path().string());
    listing.paths.insert(listing.paths.end(), pictures.begin(), pictures.end());
    listing.labels.resize(listing.paths.size(), static_cast<int>(listing.class_names.size()));
    listing.class_names.push_back(entry.path().filename());
  }
  if (listing.paths.empty()) {
    throw InputError("{}: no pictures in any subfolder; expected a subfolder per class{}",
                     folder.string(), unlabelled > 0 ? ", or their labels by --list" : "");
  }
  if (unlabelled > 0) {
    console.warn("{}: left out {} in no class's subfolder", folder.string(),
                 counted(unlabelled, "picture"));
  }
  if (strays > 0) console.note("Passed over {} of other kinds", counted(strays, "file"));
  return listing;
}

std::vector<std::string> read_class_names(const Path& path) {
  std::vector<std::string> names;
  if (std::filesystem::is_directory(path) ||
      (std::filesystem::is_regular_file(path) && LmdbReader::recognizes(path))) {
    names = Dataset(path).info().class_names;
  } else {
    // A spreadsheet may add a header, quotes, and separators for empty cells.
    constexpr std::array headers{"class", "classes",    "label",      "labels",  "name",
                                 "names", "class name", "class_name", "category"};
    const std::vector<std::string> lines = read_lines(path);
    const bool padded = std::ranges::all_of(lines, [](const std::string& line) {
      return line.empty() || line.ends_with(',') || line.ends_with(';');
    });
    for (int number = 1; const std::string& line : lines) {
      if (!is_utf8(line))
        throw InputError("{}:{}: '{}' is not UTF-8; save it as that", path.string(), number,
                         printable(line));
      std::string name = text_in(trimmed(line, padded ? " \t,;" : ""));
      if (!name.empty()) names.push_back(std::move(name));
      ++number;
    }
    if (!names.empty() && std::ranges::contains(headers, lower_case(names[0])))
      names.erase(names.begin());
  }
  if (names.empty()) throw InputError("{}: it has no class names", path.string());
  return names;
}

}  // namespace lockstep
