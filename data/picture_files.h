#pragma once

#include <string>
#include <vector>

#include "core/files.h"
#include "data/source.h"

namespace lockstep {

/// The pictures under a folder at any depth, in the order of their paths. Hidden files are passed
/// over, and so are those that are no picture by name or by content, which `strays` counts.
std::vector<Path> find_pictures(const Path& folder, Index& strays);

/// Whether a name is a file manager's or an archiver's own, such as .DS_Store.
bool is_hidden(const Path& path);
bool has_picture_extension(const Path& path);
/// By its name or else by its first bytes, so that a broken picture is not taken for a stray.
bool looks_like_picture(const Path& path);

/// Picture files as encoded records, all with label 0.
class PictureFiles final : public Source {
 public:
  static constexpr std::size_t most_file_bytes = 1 << 30;

  explicit PictureFiles(std::vector<std::string> paths) : paths_(std::move(paths)) {}

  Index size() const override { return std::ssize(paths_); }
  DataType type() const override { return DataType::uint8; }
  std::string key(Index index) const override { return paths_[index]; }
  std::string subject(Index index) const override { return paths_[index] + ": it"; }
  std::unique_ptr<SourceReader> reader() const override;

 private:
  std::vector<std::string> paths_;
};

}  // namespace lockstep
