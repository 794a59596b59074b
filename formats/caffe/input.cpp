#include "formats/caffe/input.h"

#include <algorithm>
#include <optional>

#include "core/fields.h"
#include "core/files.h"
#include "core/text.h"

namespace lockstep::caffe {
namespace {

const Value* find_path(const Value& root, const std::string& path) {
  const Value* value = &root;
  for (const std::string& key : split(path, '.'))
    value = value != nullptr ? value->find(key) : nullptr;
  return value;
}

bool is_there(const std::string& path) {
  std::error_code unreadable;
  return std::filesystem::exists(path, unreadable);
}

/// A layer without bottoms, whichever its type and its syntax.
struct Source {
  explicit Source(const Step& step) : type(step.layer.type()), place(step.place) {
    const Layer& layer = step.layer;
    const auto is = [&](const char* name, const char* key, const Feed& settings) {
      if (type != name) return false;
      feed = settings;
      place = step.place.at(key);
      return true;
    };
    if (type != "Input" && !is("Data", "data_param", layer.data_param()) &&
        !is("ImageData", "image_data_param", layer.image_data_param()) &&
        !is("HDF5Data", "hdf5_data_param", layer.hdf5_data_param()) &&
        !is("MemoryData", "memory_data_param", layer.memory_data_param())) {
      place.at("type").refuse("the type '{}' cannot be imported; expected Input or Data",
                              printable(type));
    }
    place.at("rand_skip")
        .expect(feed.rand_skip() == 0, "'rand_skip' cannot be imported; remove it");
    transform_place = layer.has_transform_param() ? step.place.at("transform_param") : place;
    if (type == "Input" || type == "HDF5Data") {
      transform_place.expect(
          !layer.has_transform_param(),
          "Caffe does not transform this type of input; remove 'transform_param'");
      return;
    }
    transform = layer.transform_param();
    if (feed.has_scale()) transform.set_scale(feed.scale());
    if (feed.has_mirror()) transform.set_mirror(feed.mirror());
    if (feed.has_crop_size()) transform.set_crop_size(feed.crop_size());
    if (feed.has_mean_file()) transform.set_mean_file(feed.mean_file());
  }

  /// The LMDB that stands for it under `key`, or nothing.
  std::string dataset(const std::string& key, const Value& overrides) const {
    if (const Value* given = find_path(overrides, key)) return given->text;
    if (type == "Input" || type == "MemoryData") return "";
    const std::string source = printable(feed.source());
    if (type != "Data") {
      place.at("source").refuse(
          "Lockstep reads LMDB, not {}; convert {} with 'lockstep data create {}', and add "
          "{}=LMDB, "
          "or {}=null to do without",
          type, source, type == "ImageData" ? "--list" : "--csv", key, key);
    }
    if (feed.backend() == Feed::LEVELDB) {
      place.at("backend").refuse(
          "{} is a LevelDB{}, but Lockstep reads LMDB; make it again with 'convert_imageset "
          "--backend=lmdb' or 'lockstep data create', and add {}=LMDB, or {}=null to do without",
          source, feed.has_backend() ? "" : " (Caffe's default 'backend')", key, key);
    }
    place.expect(!source.empty(), "it needs a 'source'");
    return feed.source();
  }

  std::string type;
  Place place;
  Place transform_place;
  Feed feed;
  Transform transform;
};

void check_tested_as(const Source& train, const Source& test) {
  const Transform& a = train.transform;
  const Transform& b = test.transform;
  test.transform_place.expect(
      a.scale() == b.scale() && a.crop_size() == b.crop_size() && a.mean_file() == b.mean_file() &&
          std::ranges::equal(a.mean_value(), b.mean_value()),
      "its scale, crop or mean is not that of training, but a model has one of each");
  test.transform_place.at("mirror").expect(
      !b.mirror(), "testing never mirrors at random; remove 'mirror' from the TEST phase");
}

Intake declared(const Step& step, int top) {
  const auto& shapes = step.layer.input_param().shape();
  step.place.expect(shapes.size() == 1 || shapes.size() == step.layer.top_size(),
                    "it needs a shape for each input");
  const auto& dims = shapes[std::min(top, shapes.size() - 1)].dim();
  step.place.expect((dims.size() == 2 || dims.size() == 4) &&
                        std::all_of(dims.begin() + 1, dims.end(),
                                    [](Index size) { return size > 0 && size < no_limit; }),
                    "its shape must be N, C, H, W or N, features");
  const auto size = [&](int axis) { return axis < dims.size() ? static_cast<int>(dims[axis]) : 1; };
  return {{size(1), {size(2), size(3)}}, dims.size() == 2};
}

/// Of a sample once it is cropped, from all that tells of it.
Shape sample_shape(const Source& source, Shape stored, const std::optional<Shape>& mean) {
  const Transform& transform = source.transform;
  const Feed& feed = source.feed;
  if (source.type == "MemoryData") stored = {feed.channels(), {feed.height(), feed.width()}};
  if (source.type == "ImageData") stored.channels = feed.is_color() ? 3 : 1;
  if (feed.new_height() > 0) stored.extent = {feed.new_height(), feed.new_width()};
  if (transform.force_gray()) stored.channels = 1;
  if (stored.channels == 0 && (transform.force_color() || feed.force_encoded_color()))
    stored.channels = 3;
  if (stored.channels == 0 && transform.mean_value_size() > 1)
    stored.channels = transform.mean_value_size();
  if (stored.channels == 0 && mean) stored.channels = mean->channels;
  if (stored.extent.area() == 0 && mean) stored.extent = mean->extent;
  if (const int crop = transform.crop_size(); crop != 0) stored.extent = {crop, crop};
  if (stored.channels == 0 || stored.extent.area() == 0) {
    source.place.at("source").refuse(
        "the shape of a sample is not known, since its LMDB is missing or holds grey encoded "
        "pictures; "
        "run from the folder that Caffe ran from, or add data.train=LMDB or model.input=[C,H,W]");
  }
  return stored;
}

Intake overridden(const Value& model) {
  std::vector<int> sizes;
  read_field(required("input", list(sizes, [](int& size) { return integer(size, 1); }), ""), model,
             "model");
  const bool vector = sizes.size() == 1;
  sizes.resize(3, 1);
  return {{sizes[0], {sizes[1], sizes[2]}}, vector};
}

std::string mean_file_of(const Source& source, const CaffeFiles& files) {
  const Transform& transform = source.transform;
  const Place place = source.transform_place.at("mean_file");
  place.expect(!transform.has_mean_file() || transform.mean_value().empty(),
               "give 'mean_file' or 'mean_value', not both");
  if (const Value* given = find_path(files.overrides, "data.normalize.mean_file"))
    return given->text;
  if (!files.mean.empty() || find_path(files.overrides, "data.normalize.mean") != nullptr)
    return files.mean;
  if (transform.has_mean_file() && !is_there(transform.mean_file())) {
    place.refuse("there is no {}; run from the folder that Caffe ran from, or give --mean FILE",
                 printable(transform.mean_file()));
  }
  return transform.mean_file();
}

/// Caffe crops what is stored, which a mean picture's size shows.
void frame(const Source& source, const Shape& input, const std::optional<Shape>& mean,
           Settings& data) {
  std::optional<Extent> stored;
  if (mean) stored = mean->extent;
  if (source.feed.new_height() > 0) stored = {source.feed.new_height(), source.feed.new_width()};
  const bool crops = stored ? *stored != input.extent : source.transform.crop_size() > 0;
  source.transform_place.at("mean_file")
      .expect(!crops || source.type == "Input" || source.transform.crop_size() > 0,
              "with no 'crop_size', the mean must have the size of the pictures");
  if (stored && (crops || source.type != "Data")) {
    data.emplace_back("resize", std::vector{stored->height, stored->width});
  } else if (crops) {
    data.emplace_back("keep_size", true);
  }
  if (crops) data.emplace_back("crop_rounding", "down");
  if (crops && source.transform.crop_size() > 0) data.emplace_back("augment.random_crop", true);
  if (source.transform.mirror()) data.emplace_back("augment.flip", true);
}

void normalize(const Source& source, const std::string& mean_file, Settings& data) {
  const Transform& transform = source.transform;
  source.transform_place.at("scale").expect(transform.scale() > 0, "'scale' must be above 0");
  if (!mean_file.empty()) {
    data.emplace_back("normalize.mean_file", mean_file);
  } else if (!transform.mean_value().empty()) {
    data.emplace_back("normalize.mean",
                      std::vector(transform.mean_value().begin(), transform.mean_value().end()));
  }
  data.emplace_back("normalize.std",
                    std::vector{static_cast<float>(1 / as_typed(transform.scale()))});
}

Settings datasets_of(const Source& source, const std::string& train, const Wiring* test,
                     const CaffeFiles& files) {
  Settings data;
  if (!train.empty()) data.emplace_back("train", train);
  if (test != nullptr) {
    const Source other(test->source());
    const std::string path = other.dataset("data.test", files.overrides);
    if (!path.empty() && other.type != "Input") check_tested_as(source, other);
    if (!path.empty()) data.emplace_back("test", path);
  }
  return data;
}

void order_channels(const Source& source, const DatasetFacts& facts, bool has_mean,
                    const CaffeFiles& files, Settings& data, Imported& imported) {
  const bool rgb = facts.rgb && source.type != "ImageData";
  const std::string own = rgb ? "rgb" : "bgr";
  const Value* given = find_path(files.overrides, "data.channel_order");
  data.emplace_back("channel_order", own);
  // The mean stays in the net's order, whatever data it later trains on.
  if (has_mean)
    data.emplace_back("normalize.mean_order", given != nullptr && !rgb ? given->text : own);
  if (source.type == "Input" || given != nullptr) return;
  imported.notes.emplace_back(rgb ? "The LMDB holds RGB, which Caffe would read as it is; if the "
                                    "weights are for BGR, add data.channel_order=bgr"
                                  : "The model takes BGR, as convert_imageset stores it; for an "
                                    "LMDB of Caffe's CIFAR converter, add data.channel_order=rgb");
}

}  // namespace

Intake convert_input(const Wiring& net, const Wiring* test, const CaffeFiles& files,
                     Imported& imported) {
  const Source source(net.source());
  const bool declares = source.type == "Input";
  source.place.expect(declares || net.input.top == 0, "the net reads its label as the input");
  const std::string train = net.training() ? source.dataset("data.train", files.overrides) : "";
  Settings data = datasets_of(source, train, test, files);
  if (!declares && net.training()) data.emplace_back("shuffle", source.feed.shuffle());

  const std::string& sample = net.training() ? train : source.feed.source();
  DatasetFacts facts{.shape = {0, {0, 0}}};
  if ((net.training() || source.type == "Data") && is_there(sample))
    facts = files.describe_dataset(sample);
  const std::string mean_file = mean_file_of(source, files);
  const auto mean =
      mean_file.empty() ? std::nullopt : std::optional(files.describe_mean(mean_file));
  Intake intake;
  if (find_path(files.overrides, "model.input") != nullptr) {
    intake = overridden(*files.overrides.find("model"));
  } else {
    intake = declares ? declared(net.source(), net.input.top)
                      : Intake{sample_shape(source, facts.shape, mean)};
  }
  intake.vector = intake.vector || (source.type == "HDF5Data" && intake.shape.flat());
  intake.batch_size = source.feed.batch_size();
  intake.train_size = facts.size;
  intake.replaced = declares || find_path(files.overrides, "data.train") != nullptr;
  source.place.at("batch_size")
      .expect(declares || intake.batch_size > 0, "it needs a 'batch_size'");

  const bool colour = intake.shape.channels == 3 && !intake.shape.flat();

  if (!intake.shape.flat()) frame(source, intake.shape, mean, data);
  normalize(source, mean_file, data);
  if (colour) order_channels(source, facts, !mean_file.empty(), files, data, imported);
  imported.config.set("data", to_section(source.transform_place.text(), data));

  if (declares && !intake.vector && mean_file.empty() &&
      find_path(files.overrides, "data.normalize") == nullptr) {
    imported.notes.push_back(
        fmt::format("A deploy net does not say how its input was prepared, so the model takes "
                    "{}pixels from 0 to "
                    "255; --mean, data.normalize.mean and data.normalize.std change that",
                    colour ? "BGR " : ""));
  }
  return intake;
}

}  // namespace lockstep::caffe
