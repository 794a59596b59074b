#include "train/preprocessing.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <numeric>

#include "core/error.h"
#include "core/rare_field.h"
#include "core/text.h"
#include "data/mean_file.h"

namespace lockstep {

namespace {

Tensor mean_of(const Dataset& dataset) {
  const std::unique_ptr<SourceReader> reader = dataset.reader();
  const Shape shape = reader->read(0).shape;
  const Index count = std::min<Index>(dataset.size(), 100'000);
  std::vector<double> sums(dataset.encoded() ? 0 : shape.size());
  for (Index i = 0; i < count; ++i) {
    const Index sample = share_of(dataset.size(), i, count).begin;
    const Record record = reader->read(sample);
    if (record.encoded || record.shape != shape) {
      throw InputError(
          "{} is encoded or of another shape than the first, but data.normalize.mean_of_train "
          "needs raw records of one shape",
          dataset.subject(sample));
    }
    const Array pixels{const_cast<std::byte*>(record.pixels.data()), record.type};
    for (Index j = 0; j < std::ssize(sums); ++j) sums[j] += pixels[j];
  }
  Tensor mean{{shape.channels, shape.extent.height, shape.extent.width}, {}};
  for (const double sum : sums)
    mean.values.push_back(static_cast<float>(sum / static_cast<double>(count)));
  return mean;
}

}  // namespace

Fields Preprocessing::fields() {
  const Codec lists = section(normalization_fields(), "data.normalize");
  const Codec codec{lists.expected,
                    [=, this](const Value& value) {
                      lists.read(value);
                      normalization_given = true;
                    },
                    [=, this] { return normalization_given ? lists.write() : Value{}; },
                    lists.form};
  return framing.fields() +
         Fields{optional("normalize", codec,
                         "See below. If left out, bytes are divided by 255 and "
                         "floats are used as they are."),
                optional("columns", list(columns, text),
                         "The names of the inputs, by which `predict` finds them in "
                         "a table. If left out: those of `data.train`.")};
}

Fields Preprocessing::normalization_fields() {
  const auto any = [](double& value) { return number(value, -no_limit); };
  return {
      optional("mean", list(normalization.mean, any), "In pixel units; one, or one per channel."),
      optional("std", list(normalization.deviation, any), "The input is (pixel - mean) / std."),
      optional("mean_file", text(mean_file), "Caffe's `mean.binaryproto`, in place of `mean`."),
      rare("mean_order", choice(mean_order, {"auto", "rgb", "bgr"}), "auto",
           "Of that file's channels; `auto` is as Caffe reads `data.train`."),
      rare("mean_of_train", flag(mean_of_train), "false",
           "Likewise, the mean of up to 100,000 raw records spread over `data.train`.")};
}

void Preprocessing::validate(const Shape& input, const Value& section) const {
  framing.validate(input, section.place);
  if (!columns.empty() && std::ssize(columns) != input.size()) {
    throw InputError("{}: data: 'columns' has {}, but model.input is {}",
                     section.find("columns")->place, counted(std::ssize(columns), "name"),
                     to_string(input));
  }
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
  if (mean_of_train && (!mean_file.empty() || normalization.mean != std::vector{0.0})) {
    throw InputError("{}: data.normalize: 'mean_of_train' is in place of 'mean' and 'mean_file'",
                     place);
  }
  if (!mean_file.empty() && normalization.mean != std::vector{0.0}) {
    throw InputError(
        "{}: data.normalize: give 'mean' or 'mean_file', not both; mean=null unsets it", place);
  }
}

void Preprocessing::settle(const Shape& input, const Dataset* train) {
  if (columns.empty() && train != nullptr) columns = train->info().columns;
  const bool bytes = train == nullptr || train->type() == DataType::uint8;
  if (!std::exchange(normalization_given, true) && bytes) normalization.deviation = {255};
  const ChannelOrder stored = train != nullptr ? train->raw_order() : ChannelOrder::rgb;
  if (framing.order == ChannelOrder::unknown && input.channels == 3 && !input.flat()) {
    // A database that does not say is most likely in Caffe's order.
    framing.order = stored == ChannelOrder::unknown ? ChannelOrder::bgr : stored;
  }
  if (!mean_file.empty() || (mean_of_train && train != nullptr)) find_mean_picture(input, train);
}

void Preprocessing::find_mean_picture(const Shape& input, const Dataset* train) {
  Tensor& mean = normalization.mean_picture =
      mean_of_train ? mean_of(*train) : read_mean_file(mean_file);
  if (input.flat() && std::ssize(mean.values) == input.size()) mean.dims = {input.size(), 1, 1};
  if (mean.dims[0] != input.channels || (input.flat() && std::ssize(mean.values) != input.size())) {
    throw InputError("{}: its mean is {}, but model.input is {}",
                     mean_of_train ? train->name() : mean_file, fmt::join(mean.dims, "x"),
                     to_string(input));
  }
  ChannelOrder order =
      train == nullptr || train->encoded() ? ChannelOrder::bgr : train->raw_order();
  if (!mean_of_train && mean_order != ChannelOrder::unknown) order = mean_order;
  if (input.channels == 3 && opposite(order, framing.order)) {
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
