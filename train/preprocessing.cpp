#include "train/preprocessing.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <numeric>

#include "core/error.h"
#include "core/text.h"
#include "data/mean_file.h"

namespace lockstep {

Fields Preprocessing::fields() {
  const Codec lists = section(normalization_fields(), "data.normalize");
  const Codec codec{lists.expected,
                    [=, this](const Value& value) {
                      lists.read(value);
                      normalization_given = true;
                    },
                    [=, this] { return normalization_given ? lists.write() : Value{}; }};
  return framing.fields() +
         Fields{optional(
             "normalize", codec,
             "See below. If left out, bytes are divided by 255 and floats are used as they are.")};
}

Fields Preprocessing::normalization_fields() {
  const auto any = [](double& value) { return number(value, -no_limit); };
  return {
      optional("mean", list(normalization.mean, any), "In pixel units; one, or one per channel."),
      optional("std", list(normalization.deviation, any), "The input is (pixel - mean) / std."),
      optional("mean_file", text(mean_file), "Caffe's `mean.binaryproto`, in place of `mean`.")};
}

void Preprocessing::validate(const Shape& input, const Value& section) const {
  framing.validate(input, section.place);
  if (!normalization_given) return;
  const std::string& place = section.find("normalize")->place;
  for (const auto* values : {&normalization.mean, &normalization.deviation}) {
    if (values->size() != 1 && std::cmp_not_equal(values->size(), input.channels)) {
      throw InputError("{}: data.normalize: '{}' has {} values, but the input has {}", place,
                       values == &normalization.mean ? "mean" : "std", values->size(),
                       counted(input.channels, "channel"));
    }
  }
  if (!(static_cast<float>(std::ranges::min(normalization.deviation)) > 0)) {
    throw InputError("{}: data.normalize: 'std' must be above 0", place);
  }
  if (!mean_file.empty() && normalization.mean != std::vector{0.0}) {
    throw InputError(
        "{}: data.normalize: give 'mean' or 'mean_file', not both; mean=null unsets it", place);
  }
}

void Preprocessing::settle(const Shape& input, const Dataset* train) {
  const bool bytes = train == nullptr || train->type() == DataType::uint8;
  if (!std::exchange(normalization_given, true) && bytes) normalization.deviation = {255};
  const ChannelOrder stored = train != nullptr ? train->raw_order() : ChannelOrder::rgb;
  if (framing.order == ChannelOrder::unknown && input.channels == 3 && !input.flat()) {
    // A database that does not say is most likely in Caffe's order.
    framing.order = stored == ChannelOrder::unknown ? ChannelOrder::bgr : stored;
  }
  if (mean_file.empty()) return;

  Tensor& mean = normalization.mean_picture = read_mean_file(mean_file);
  if (input.flat() && std::ssize(mean.values) == input.size()) mean.dims = {input.size(), 1, 1};
  if (mean.dims[0] != input.channels || (input.flat() && std::ssize(mean.values) != input.size())) {
    throw InputError("{}: its mean is {}, but model.input is {}", mean_file,
                     fmt::join(mean.dims, "x"), to_string(input));
  }
  // It is in the order in which Caffe reads the database.
  const bool pictures = train == nullptr || train->encoded();
  if (input.channels == 3 && opposite(pictures ? ChannelOrder::bgr : stored, framing.order)) {
    const Index plane = mean.dims[1] * mean.dims[2];
    std::swap_ranges(mean.values.begin(), mean.values.begin() + plane, mean.values.end() - plane);
  }
}

std::vector<std::uint8_t> Preprocessing::mean_color(int channels) const {
  const std::vector<float>& picture = normalization.mean_picture.values;
  const Index plane = std::ssize(picture) / channels;
  std::vector<std::uint8_t> color(channels);
  for (int c = 0; c < channels; ++c) {
    const auto first = picture.begin() + c * plane;
    const double mean =
        plane > 0 ? std::accumulate(first, first + plane, 0.0) / static_cast<double>(plane)
                  : normalization.mean[normalization.mean.size() == 1 ? 0 : c];
    color[c] = static_cast<std::uint8_t>(std::lround(std::clamp(mean, 0.0, 255.0)));
  }
  return color;
}

}  // namespace lockstep
