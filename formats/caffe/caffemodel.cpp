#include "formats/caffe/caffemodel.h"

#include <fmt/ranges.h>

#include <limits>
#include <ranges>

#include "core/files.h"
#include "core/text.h"

namespace lockstep::caffe {
namespace {

Saved parse(const std::string& path) {
  const std::string bytes = read_file(path, std::numeric_limits<int>::max());  // Protobuf's limit.
  if (bytes.starts_with("\x89HDF")) {
    throw InputError(
        "{}: it is an HDF5 snapshot; load it in pycaffe, and write a .caffemodel with net.save",
        path);
  }
  Saved saved;
  if (!saved.ParseFromString(bytes)) {
    throw InputError("{}: it is truncated, or not a .caffemodel; fetch or copy it again", path);
  }
  return saved;
}

Tensor to_tensor(Blob& blob) {
  Tensor tensor{{blob.shape().dim().begin(), blob.shape().dim().end()},
                {blob.data().begin(), blob.data().end()}};
  if (blob.has_num() || blob.has_channels() || blob.has_height() || blob.has_width()) {
    tensor.dims = {blob.num(), blob.channels(), blob.height(), blob.width()};
  }
  tensor.values.insert(tensor.values.end(), blob.double_data().begin(), blob.double_data().end());
  Blob().Swap(&blob);  // Frees it.
  return tensor;
}

/// Old files give every blob four dimensions, of which the first are 1.
bool suits(const std::vector<Index>& found, std::vector<Index> wanted) {
  if (found.size() == 4) wanted.insert(wanted.begin(), 4 - wanted.size(), 1);
  return found == wanted;
}

std::string described(const Caffemodel::Shapes& shapes) {
  std::vector<std::string> each;
  for (const auto& dims : shapes) each.push_back(fmt::format("{}", fmt::join(dims, "x")));
  return each.empty() ? "no blobs" : fmt::format("blobs of {}", fmt::join(each, " and "));
}

std::string listed(const std::vector<std::string>& names) {
  return names.empty() ? "none" : printable(fmt::format("{}", fmt::join(names, ", ")));
}

}  // namespace

Caffemodel::Caffemodel(const std::vector<std::string>& paths)
    : source_(fmt::format("{}", fmt::join(paths, ", "))) {
  for (const std::string& path : paths) read(path);
}

void Caffemodel::read(const std::string& path) {
  Saved saved = parse(path);
  std::set<std::string> seen;
  const auto add = [&](auto& layer) {
    if (layer.blobs().empty()) return;
    const std::string name = printable(layer.name());
    if (!seen.insert(name).second) {
      throw InputError("{}: two of its layers with weights are called '{}'", path, name);
    }
    std::vector<Tensor>& tensors = layers_[layer.name()] = {};
    for (Blob& blob : *layer.mutable_blobs()) {
      const Tensor& tensor = tensors.emplace_back(to_tensor(blob));
      if (!tensor.is_whole()) {
        throw InputError("{}: damaged: layer '{}' has a blob of {} with {}", path, name,
                         fmt::join(tensor.dims, "x"), counted(std::ssize(tensor.values), "value"));
      }
    }
  };
  for (Saved::V2& layer : *saved.mutable_layer()) add(layer);
  for (Saved::V1& layer : *saved.mutable_layers()) {
    layer.has_layer() ? add(*layer.mutable_layer()) : add(layer);
  }
  if (seen.empty())
    throw InputError("{}: it holds no layer's weights; expected a .caffemodel", path);
}

std::vector<Tensor> Caffemodel::take(const Entry& entry, const Shapes& shapes) {
  const std::string& name = entry.layer.name();
  if (!given() || (shapes.empty() && !has(entry))) return {};
  if (!taken_.insert(name).second) {
    entry.place.refuse("an earlier layer with weights has the same name; rename one");
  }
  if (!has(entry)) {
    if (fresh_.empty()) first_fresh_ = entry.place;
    fresh_.push_back(name);
    return {};
  }
  std::vector<Tensor> tensors = std::move(layers_.extract(name).mapped());
  Shapes found(tensors.size());
  std::ranges::transform(tensors, found.begin(), &Tensor::dims);
  if (!std::ranges::equal(found, shapes, suits)) {
    entry.place.refuse("it needs {}, but {} has {}; to start it afresh, rename the layer",
                       described(shapes), source_, described(found));
  }
  for (std::size_t i = 0; i < shapes.size(); ++i) tensors[i].dims = shapes[i];
  loaded_.push_back(name);
  return tensors;
}

std::string Caffemodel::account(bool training) const {
  const auto unused = std::views::keys(layers_);
  const std::vector<std::string> skipped(unused.begin(), unused.end());
  if (loaded_.empty()) {
    throw InputError("{}: none of its layers ({}) is named like one of the net's ({})", source_,
                     listed(skipped), listed(fresh_));
  }
  // A file that is cut between two layers still parses.
  if (!training && !fresh_.empty()) {
    first_fresh_.refuse(
        "{} has no weights for it, so it is truncated or another net's; only a net with a loss may "
        "start layers afresh",
        source_);
  }
  return fmt::format("Weights from {}\n  loaded: {}\n  skipped: {}\n  left fresh: {}", source_,
                     listed(loaded_), listed(skipped), listed(fresh_));
}

}  // namespace lockstep::caffe
