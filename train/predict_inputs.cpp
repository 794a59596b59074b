#include "train/predict_inputs.h"

#include <algorithm>
#include <array>

#include "core/error.h"
#include "core/text.h"
#include "data/dataset.h"
#include "data/picture_files.h"
#include "formats/npy.h"
#include "train/predict_rows.h"

namespace lockstep {
namespace {

bool has_table_extension(const Path& path) {
  constexpr std::array known{".csv", ".tsv", ".txt", ".tab", ".dat", ".data"};
  return std::ranges::contains(known, lower_case(path.extension().native()));
}

std::vector<Path> pictures_in(const std::string& folder, Console& console) {
  Index strays = 0;
  std::vector<Path> found = find_pictures(folder, strays);
  if (found.empty())
    throw InputError("{}: the folder holds no pictures, and is not an LMDB", folder);
  if (strays > 0)
    console.note("{}: passed over {} of other kinds", folder, counted(strays, "file"));
  return found;
}

}  // namespace

std::vector<PredictInput> open_predict_inputs(const std::vector<std::string>& paths,
                                              const Shape& input, const WantedColumns& columns,
                                              Console& console) {
  std::vector<PredictInput> inputs;
  std::vector<std::string> pictures;
  const auto close_pictures = [&] {
    if (!pictures.empty())
      inputs.push_back({std::make_unique<PictureFiles>(std::exchange(pictures, {}))});
  };
  for (const std::string& path : paths) {
    std::error_code unreadable;
    const bool folder = std::filesystem::is_directory(path, unreadable);
    if (std::filesystem::is_fifo(path, unreadable))
      throw InputError("{}: it is a pipe; save its contents to a file", path);
    if (LmdbReader::recognizes(path)) {
      close_pictures();
      auto dataset = std::make_unique<Dataset>(path);
      check_columns(dataset->info().columns, path, columns.names);
      inputs.push_back({std::move(dataset)});
    } else if (folder) {
      std::ranges::copy(pictures_in(path, console), std::back_inserter(pictures));
    } else if (NpyFile::recognizes(path)) {
      close_pictures();
      inputs.push_back(open_array(path, input));
    } else if (looks_like_picture(path)) {
      pictures.push_back(path);
    } else if (has_table_extension(path)) {
      close_pictures();
      inputs.push_back(open_table(path, input, columns, console));
    } else {
      throw InputError(
          "{}: not a picture, an LMDB, a .npy file or a table named .csv, .tsv or .txt", path);
    }
  }
  close_pictures();
  return inputs;
}

}  // namespace lockstep
