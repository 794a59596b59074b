#include "data/picture_files.h"

#include <algorithm>
#include <array>
#include <fstream>

#include "core/text.h"
#include "data/pictures/codec.h"

namespace lockstep {
namespace {

namespace fs = std::filesystem;

void walk(const Path& folder, std::vector<Path>& ancestors, std::vector<Path>& found,
          Index& strays) {
  const std::vector<fs::directory_entry> entries = list_folder(folder);
  const Path real = fs::canonical(folder);
  if (std::ranges::contains(ancestors, real)) {
    throw InputError("{}: it links back to a folder above it", folder.string());
  }
  ancestors.push_back(real);
  for (const fs::directory_entry& entry : entries) {
    std::error_code dangling;
    if (is_hidden(entry)) continue;
    if (entry.is_directory(dangling)) {
      walk(entry, ancestors, found, strays);
    } else if (looks_like_picture(entry)) {
      found.push_back(entry);
    } else {
      ++strays;
    }
  }
  ancestors.pop_back();
}

class FileReader final : public SourceReader {
 public:
  explicit FileReader(const PictureFiles& files) : files_(files) {}

  Record read(Index index) override {
    bytes_ = read_file(files_.key(index), PictureFiles::most_file_bytes);
    return {.shape = {}, .pixels = std::as_bytes(std::span(bytes_)), .encoded = true};
  }

 private:
  const PictureFiles& files_;
  std::string bytes_;
};

}  // namespace

bool is_hidden(const Path& path) {
  const std::string name = path.filename();
  return name.starts_with('.') || name == "__MACOSX" || name == "@eaDir";
}

bool has_picture_extension(const Path& path) {
  constexpr std::array known{".jpg", ".jpeg", ".jfif", ".png",  ".gif", ".bmp", ".webp",
                             ".tif", ".tiff", ".heic", ".avif", ".ppm", ".pgm"};
  return std::ranges::contains(known, lower_case(path.extension().native()));
}

bool looks_like_picture(const Path& path) {
  if (has_picture_extension(path)) return true;
  std::error_code unreadable;
  if (!fs::is_regular_file(path, unreadable)) return false;
  std::array<char, 16> head{};
  std::ifstream file(path, std::ios::binary);
  file.read(head.data(), head.size());
  return !picture_format({head.data(), static_cast<std::size_t>(file.gcount())}).empty();
}

std::vector<Path> find_pictures(const Path& folder, Index& strays) {
  std::vector<Path> ancestors;
  std::vector<Path> found;
  walk(folder, ancestors, found, strays);
  return found;
}

std::unique_ptr<SourceReader> PictureFiles::reader() const {
  return std::make_unique<FileReader>(*this);
}

}  // namespace lockstep
