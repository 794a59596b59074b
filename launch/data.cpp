#include <map>
#include <nlohmann/json.hpp>

#include "core/text.h"
#include "data/catalog.h"
#include "data/dataset.h"
#include "data/idx.h"
#include "launch/commands.h"

namespace lockstep {
namespace {

using LabelCounts = std::map<std::int32_t, Index>;

/// Reads every record, which also verifies it.
LabelCounts count_labels(const Dataset& dataset) {
  LabelCounts counts;
  RecordReader reader(dataset);
  for (Index i = 0; i < dataset.size(); ++i) ++counts[reader.read(i).label];
  return counts;
}

/// How many outputs a model needs.
Index class_count(const Dataset& dataset, const LabelCounts& counts) {
  return std::max(std::ssize(dataset.info().class_names), Index{counts.rbegin()->first} + 1);
}

std::string record_type(const Dataset& dataset) {
  if (dataset.encoded()) return "encoded";
  return dataset.type() == DataType::uint8 ? "uint8" : "float32";
}

void print_json(const Dataset& dataset, const LabelCounts& counts, Console& console) {
  using Json = nlohmann::ordered_json;
  const Shape& shape = dataset.shape();
  std::map<std::string, Index> by_label;
  for (const auto& [label, count] : counts) by_label[std::to_string(label)] = count;
  const Json report{
      {"samples", dataset.size()},
      {"classes", class_count(dataset, counts)},
      {"shape",
       dataset.encoded() ? Json() : Json{shape.channels, shape.extent.height, shape.extent.width}},
      {"type", record_type(dataset)},
      {"channel_order", dataset.info().channel_order},
      {"class_names", dataset.info().class_names},
      {"label_counts", nlohmann::json(by_label)},
      {"bytes", dataset.file_bytes()}};
  console.result("{}", report.dump(-1, ' ', false, Json::error_handler_t::replace));
}

void print_text(const Dataset& dataset, const LabelCounts& counts, Console& console) {
  console.result("{}: {}, {} classes, {}{}, {}", dataset.name(), counted(dataset.size(), "sample"),
                 class_count(dataset, counts),
                 dataset.encoded() ? "" : to_string(dataset.shape()) + " ", record_type(dataset),
                 format_bytes(dataset.file_bytes()));
  const std::vector<std::string>& names = dataset.info().class_names;
  console.result("{:>6} {:>10}", "Label", "Samples");
  for (const auto& [label, count] : counts) {
    const bool named = label >= 0 && label < std::ssize(names);
    console.result("{:>6} {:>10}{}", label, with_commas(count), named ? "  " + names[label] : "");
  }
}

}  // namespace

void run_data_create(const DataArguments& arguments, Context context) {
  context.world.on_first_rank([&] {
    const Index samples = create_from_idx(arguments.path, arguments.idx[0], arguments.idx[1]);
    context.console.result("{}: {}", arguments.path, counted(samples, "sample"));
  });
}

void run_data_info(const DataArguments& arguments, Context context) {
  context.world.on_first_rank([&] {
    const Dataset dataset(arguments.path);
    (arguments.json ? print_json : print_text)(dataset, count_labels(dataset), context.console);
  });
}

void run_data_get(const DataArguments& arguments, Context context) {
  context.world.on_first_rank([&] {
    const std::string name = lower_case(arguments.name);
    const Path folder = arguments.path.empty() ? Path("datasets") / name : Path(arguments.path);
    get_dataset(name, folder, arguments.mirror, context.console);
  });
}

}  // namespace lockstep
