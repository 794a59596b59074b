#include <fmt/ranges.h>

#include <map>
#include <nlohmann/json.hpp>

#include "core/meter.h"
#include "core/text.h"
#include "data/create/catalog.h"
#include "data/create/cifar.h"
#include "data/create/idx.h"
#include "data/create/vectors.h"
#include "data/dataset.h"
#include "launch/commands.h"

namespace lockstep {
namespace {

struct Survey {
  std::map<std::int32_t, Index> counts;
  Index classes = 0;           ///< How many outputs a model needs.
  std::optional<Shape> shape;  ///< If all records are raw and share one.
  std::string type;
};

/// Reads every record, which also verifies it.
Survey survey_of(const Dataset& dataset, Console& console) {
  Survey survey;
  const std::unique_ptr<SourceReader> reader = dataset.reader();
  Meter meter(console, dataset.size(), "records");
  for (Index i = 0; i < dataset.size(); meter.show(++i)) {
    const Record record = reader->read(i);
    if (dataset.info().labelled) ++survey.counts[record.label];
    if (i == 0) survey.shape = record.shape;
    if (record.encoded || survey.shape != record.shape) survey.shape.reset();
  }
  if (dataset.info().labelled) {
    survey.classes =
        std::max(std::ssize(dataset.info().class_names), Index{survey.counts.rbegin()->first} + 1);
  }
  survey.type = dataset.type() == DataType::uint8 ? "uint8" : "float32";
  if (dataset.encoded()) survey.type = "encoded";
  return survey;
}

void print_json(const Dataset& dataset, const Survey& survey, Console& console) {
  using Json = nlohmann::ordered_json;
  const std::optional<Shape>& shape = survey.shape;
  std::map<std::string, Index> by_label;
  for (const auto& [label, count] : survey.counts) by_label[std::to_string(label)] = count;
  const Json report{
      {"samples", dataset.size()},
      {"classes", survey.classes},
      {"targets", dataset.info().targets},
      {"shape", shape ? Json{shape->channels, shape->extent.height, shape->extent.width} : Json()},
      {"type", survey.type},
      {"channel_order", name_of(dataset.info().order)},
      {"class_names", dataset.info().class_names},
      {"columns", dataset.info().columns},
      {"label_counts", nlohmann::json(by_label)},
      {"bytes", dataset.file_bytes()}};
  console.result("{}", report.dump(-1, ' ', false, Json::error_handler_t::replace));
}

void print_text(const Dataset& dataset, const Survey& survey, Console& console) {
  const DatasetInfo& info = dataset.info();
  console.result("{}: {}, {}{}{}{}, {}", dataset.name(), counted(dataset.size(), "sample"),
                 info.labelled ? fmt::format("{} classes, ", survey.classes) : "",
                 info.targets > 0 ? counted(info.targets, "target") + ", " : "",
                 survey.shape ? to_string(*survey.shape) + " " : "", survey.type,
                 format_bytes(dataset.file_bytes()));
  if (!info.columns.empty()) console.result("Columns: {}", fmt::join(info.columns, ", "));
  if (!info.labelled) return;
  const std::vector<std::string>& names = info.class_names;
  console.result("{:>6} {:>10}", "Label", "Samples");
  for (const auto& [label, count] : survey.counts) {
    const bool named = label >= 0 && label < std::ssize(names);
    console.result("{:>6} {:>10}{}", label, with_commas(count),
                   named ? "  " + printable(names[label]) : "");
  }
}

Index create(const DataArguments& arguments, Console& console) {
  if (!arguments.idx.empty())
    return create_from_idx(arguments.path, arguments.idx[0], arguments.idx[1]);
  if (!arguments.cifar.empty())
    return create_from_cifar(arguments.path, {arguments.cifar.begin(), arguments.cifar.end()});
  if (!arguments.fann.empty()) return create_from_fann(arguments.path, arguments.fann, console);
  if (!arguments.csv.empty()) {
    return create_from_table(
        arguments.path, arguments.csv,
        {arguments.label, arguments.targets, arguments.ignored, arguments.classes}, console);
  }
  Listing listing = arguments.list.empty() ? list_class_folders(arguments.folder, console)
                                           : read_picture_list(arguments.list, arguments.root);
  if (!arguments.classes.empty())
    listing.adopt_classes(read_class_names(arguments.classes), arguments.classes);
  PictureStorage storage = arguments.storage;
  if (storage.threads == 0) storage.threads = available_cores();
  return create_from_pictures(arguments.path, listing, storage, console);
}

}  // namespace

void run_data_create(const DataArguments& arguments, Context context) {
  context.world.on_first_rank([&] {
    context.console.result("{}: {}", arguments.path,
                           counted(create(arguments, context.console), "sample"));
  });
}

void run_data_info(const DataArguments& arguments, Context context) {
  context.world.on_first_rank([&] {
    const Dataset dataset(arguments.path);
    (arguments.json ? print_json : print_text)(dataset, survey_of(dataset, context.console),
                                               context.console);
  });
}

void run_data_get(const DataArguments& arguments, Context context) {
  context.world.on_first_rank([&] {
    const std::string name = lower_case(arguments.name);
    const Path folder = arguments.path.empty() ? Path("datasets") / name : Path(arguments.path);
    get_dataset(find_public_dataset(name), folder, arguments.mirror, context.console);
  });
}

}  // namespace lockstep
