#include "train/predict_inputs.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "core/error.h"
#include "core/text.h"
#include "data/dataset.h"
#include "data/picture_files.h"
#include "formats/npy.h"

namespace lockstep {
namespace {

class ArrayRows final : public Source {
 public:
  ArrayRows(const std::string& path, const Shape& input) : name_(path), file_(path), shape_(input) {
    const std::vector<Index>& dims = file_.dims();
    const std::vector<Index> row(dims.begin() + 1, dims.end());
    const std::vector<Index> picture{input.channels, input.extent.height, input.extent.width};
    double size = 1;
    for (const Index any : row) size *= static_cast<double>(any);
    const bool flat = input.flat() || row.size() == 1;
    if (dims[0] == 0 || row.empty() ||
        (flat ? size != static_cast<double>(input.size()) : row != picture)) {
      throw InputError("{}: its shape is [{}], but the model takes [N, {}]", path,
                       fmt::join(dims, ", "),
                       fmt::join(std::span(picture).first(input.flat() ? 1 : 3), ", "));
    }
  }

  Index size() const override { return file_.dims()[0]; }
  DataType type() const override { return DataType::float32; }
  std::string key(Index index) const override { return fmt::format("{}[{}]", name_, index); }
  std::string subject(Index index) const override {
    return fmt::format("{}: row {}", name_, index);
  }
  std::unique_ptr<SourceReader> reader() const override { return std::make_unique<Reader>(*this); }

 private:
  struct Reader final : SourceReader {
    explicit Reader(const ArrayRows& source) : rows(source), values(source.shape_.size()) {}

    Record read(Index index) override {
      rows.file_.read_row(index, values, scratch);
      if (!all_finite(values))
        throw InputError("{} holds a NaN or an infinity", rows.subject(index));
      return {rows.shape_, DataType::float32, std::as_bytes(std::span(values))};
    }

    const ArrayRows& rows;
    std::vector<float> values;
    std::vector<double> scratch;
  };

  std::string name_;
  NpyFile file_;
  Shape shape_;
};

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
                                              const Shape& input, Console& console) {
  std::vector<PredictInput> inputs;
  std::vector<std::string> pictures;
  const auto close_pictures = [&] {
    if (!pictures.empty())
      inputs.push_back({std::make_unique<PictureFiles>(std::exchange(pictures, {}))});
  };
  for (const std::string& path : paths) {
    std::error_code unreadable;
    const bool folder = std::filesystem::is_directory(path, unreadable);
    if (LmdbReader::recognizes(path)) {
      close_pictures();
      inputs.push_back({std::make_unique<Dataset>(path)});
    } else if (folder) {
      std::ranges::copy(pictures_in(path, console), std::back_inserter(pictures));
    } else if (NpyFile::recognizes(path)) {
      close_pictures();
      inputs.push_back({std::make_unique<ArrayRows>(path, input), true});
    } else if (looks_like_picture(path)) {
      pictures.push_back(path);
    } else {
      throw InputError("{}: not a picture, an LMDB or a .npy file", path);
    }
  }
  close_pictures();
  return inputs;
}

}  // namespace lockstep
