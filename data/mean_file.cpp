#include "data/mean_file.h"

#include "core/error.h"
#include "data/datum.pb.h"

namespace lockstep {

Tensor read_mean_file(const Path& path) {
  proto::Blob blob;
  Tensor mean;
  if (blob.ParseFromString(read_file(path, 256 << 20))) {
    mean.dims = {blob.num(), blob.channels(), blob.height(), blob.width()};
    if (blob.has_shape()) mean.dims.assign(blob.shape().dim().begin(), blob.shape().dim().end());
    mean.values.assign(blob.data().begin(), blob.data().end());
    mean.values.insert(mean.values.end(), blob.double_data().begin(), blob.double_data().end());
  }
  if (mean.dims.size() == 4 && mean.dims[0] == 1) mean.dims.erase(mean.dims.begin());
  if (mean.dims.size() != 3 || !mean.is_whole() || !all_finite(mean.values)) {
    throw InputError("{}: not one of Caffe's mean files: expected a blob of 1 x C x H x W numbers",
                     path.string());
  }
  return mean;
}

}  // namespace lockstep
