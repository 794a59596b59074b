#include "data/create/cifar.h"

#include "core/error.h"
#include "core/text.h"
#include "data/create/listing.h"
#include "data/dataset_writer.h"

namespace lockstep {
namespace {

constexpr Shape picture{3, {32, 32}};
constexpr std::size_t picture_bytes = 3072;

/// One in CIFAR-10; CIFAR-100 has a coarse label and then a fine one.
std::size_t label_bytes(const Path& path, std::string_view file) {
  for (const std::size_t labels : {1, 2}) {
    if (!file.empty() && file.size() % (picture_bytes + labels) == 0) return labels;
  }
  const char* guess = "";
  if (file.starts_with('\x80')) guess = "; it looks like a pickle, so get the binary version";
  if (file.starts_with("\x1f\x8b")) guess = "; it looks like an archive, so unpack it";
  throw InputError("{}: not a CIFAR batch: its {} bytes are not whole records of 3,073 or 3,074{}",
                   path.string(), with_commas(std::ssize(file)), guess);
}

}  // namespace

Index create_from_cifar(const Path& out, const std::vector<Path>& files) {
  constexpr std::size_t most_bytes = 1 << 30;
  std::string file = read_file(files.front(), most_bytes);
  const std::size_t labels = label_bytes(files.front(), file);
  const int classes = labels == 1 ? 10 : 100;
  const Path names =
      files.front().parent_path() / (labels == 1 ? "batches.meta.txt" : "fine_label_names.txt");
  DatasetWriter writer(
      out, {std::filesystem::exists(names) ? read_class_names(names) : std::vector<std::string>(),
            ChannelOrder::rgb});
  Index count = 0;
  for (const Path& path : files) {
    if (&path != &files.front()) file = read_file(path, most_bytes);
    if (label_bytes(path, file) != labels) {
      throw InputError("{} and {}: one is of CIFAR-10 and the other of CIFAR-100",
                       files.front().string(), path.string());
    }
    for (std::size_t at = labels; at < file.size(); at += labels + picture_bytes, ++count) {
      const int label = static_cast<std::uint8_t>(file[at - 1]);
      if (label >= classes) {
        throw InputError("{}: record {} has label {}, but CIFAR-{} has labels 0-{}", path.string(),
                         at / (labels + picture_bytes), label, classes, classes - 1);
      }
      writer.add({picture, DataType::uint8,
                  std::as_bytes(std::span(file).subspan(at, picture_bytes)), label});
    }
  }
  writer.finish();
  return count;
}

}  // namespace lockstep
