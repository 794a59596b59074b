#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "core/tensor.h"
#include "formats/caffe/prototxt.h"

namespace lockstep::caffe {

/// The blobs of .caffemodel files, by layer, and what became of each.
class Caffemodel {
 public:
  using Shapes = std::vector<std::vector<Index>>;

  /// A later file's layers replace an earlier one's.
  explicit Caffemodel(const std::vector<std::string>& paths);

  bool given() const { return !source_.empty(); }
  bool has(const Entry& entry) const { return layers_.contains(entry.layer.name()); }

  /// The layer's blobs, which must have these shapes; none if it is left fresh.
  std::vector<Tensor> take(const Entry& entry, const Shapes& shapes);

  /// Lists the layers that were loaded, skipped and left fresh. Only a net for `training` may have
  /// fresh ones.
  std::string account(bool training) const;

 private:
  void read(const std::string& path);

  std::string source_;
  std::map<std::string, std::vector<Tensor>> layers_;
  std::set<std::string> taken_;
  std::vector<std::string> loaded_;
  std::vector<std::string> fresh_;
  Place first_fresh_;
};

}  // namespace lockstep::caffe
