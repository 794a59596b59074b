#include "formats/caffe/prototxt.h"

#include <google/protobuf/io/tokenizer.h>

#include <algorithm>
#include <map>

#include "core/files.h"
#include "core/text.h"

namespace lockstep::caffe {
namespace {

namespace pb = google::protobuf;

constexpr std::size_t most_bytes = 8 << 20;

struct Mistake final : pb::io::ErrorCollector {
  std::pair<int, int> position{-1, 0};
  std::string message;

  void RecordError(int line, int column, absl::string_view text) override {
    if (!message.empty()) return;
    position = {line, column};
    message = text;
  }

  /// Protobuf's words, unless they would name this program's messages.
  std::string explained() const {
    const std::vector<std::string> parts = split(message, '"');
    if (message.starts_with("Unknown enumeration value") && parts.size() > 3) {
      return fmt::format("'{}: {}' cannot be imported; see docs/import/caffe.md", parts[3],
                         parts[1]);
    }
    if (!message.starts_with("Message type") || parts.size() < 4) {
      return "not valid prototxt: " + message;
    }
    if (parts[3].ends_with("_param")) {
      return fmt::format(
          "'{}' is misspelt, or of a type of layer that cannot be imported; see "
          "docs/import/caffe.md",
          parts[3]);
    }
    const pb::Descriptor* type = Net::descriptor()->file()->pool()->FindMessageTypeByName(parts[1]);
    std::vector<std::string> names;
    for (int i = 0; type != nullptr && i < type->field_count(); ++i) {
      names.emplace_back(type->field(i)->name());
    }
    return fmt::format("'{}' is not a setting that can be imported here{}", parts[3],
                       suggest(parts[3], names));
  }
};

bool parse(const std::string& text, pb::Message& message, Place& place, Mistake& mistake) {
  const auto tree = std::make_shared<Place::Tree>();
  place.tree = tree;
  place.type = message.GetDescriptor();
  pb::TextFormat::Parser parser;
  parser.RecordErrorsTo(&mistake);
  parser.WriteLocationsTo(tree.get());
  return parser.ParseFromString(text, &message);
}

/// INNER_PRODUCT is InnerProduct.
std::string modern_type(OldLayer::Type type) {
  static const std::map<OldLayer::Type, std::string> irregular{
      {OldLayer::ABSVAL, "AbsVal"},
      {OldLayer::BNLL, "BNLL"},
      {OldLayer::HDF5_DATA, "HDF5Data"},
      {OldLayer::LRN, "LRN"},
      {OldLayer::RELU, "ReLU"},
      {OldLayer::TANH, "TanH"},
      {OldLayer::SOFTMAX_LOSS, "SoftmaxWithLoss"}};
  if (irregular.contains(type)) return irregular.at(type);
  std::string name;
  for (const std::string& word : split(OldLayer::Type_Name(type), '_')) {
    name += word[0] + lower_case(word.substr(1));
  }
  return name;
}

Layer modernize(const OldLayer& old) {
  Layer layer;
  if (!layer.ParseFromString(old.SerializeAsString())) throw Failure("a V1 layer does not convert");
  layer.DiscardUnknownFields();
  layer.set_type(modern_type(old.type()));
  for (int i = 0; i < std::max({old.param_size(), old.blobs_lr_size(), old.weight_decay_size()});
       ++i) {
    Multipliers& param = *layer.add_param();
    if (i < old.param_size()) param.set_name(old.param(i));
    if (i < old.blobs_lr_size()) param.set_lr_mult(old.blobs_lr(i));
    if (i < old.weight_decay_size()) param.set_decay_mult(old.weight_decay(i));
  }
  return layer;
}

Entry declared_inputs(const Net& net, const Place& place) {
  Entry entry{{}, place.at("input")};
  entry.layer.set_type("Input");
  *entry.layer.mutable_top() = net.input();
  auto& shapes = *entry.layer.mutable_input_param()->mutable_shape();
  shapes = net.input_shape();
  if (shapes.empty() ? net.input_dim_size() != 4 * net.input_size() : net.input_dim_size() > 0) {
    entry.place.refuse("each 'input' needs either an 'input_shape' or four 'input_dim'");
  }
  for (int i = 0; i < net.input_dim_size(); ++i) {
    if (i % 4 == 0) shapes.Add();
    shapes[i / 4].add_dim(net.input_dim(i));
  }
  return entry;
}

bool is_included(const Entry& entry, const State& state) {
  const auto staged = [&](const std::string& stage) {
    return std::ranges::contains(state.stage(), stage);
  };
  const auto holds = [&](const Rule& rule) {
    return (!rule.has_phase() || rule.phase() == state.phase()) &&
           (!rule.has_min_level() || state.level() >= rule.min_level()) &&
           (!rule.has_max_level() || state.level() <= rule.max_level()) &&
           std::ranges::all_of(rule.stage(), staged) &&
           std::ranges::none_of(rule.not_stage(), staged);
  };
  const Layer& layer = entry.layer;
  if (layer.include().empty()) return std::ranges::none_of(layer.exclude(), holds);
  if (!layer.exclude().empty())
    entry.place.at("exclude").refuse("give 'include' or 'exclude', not both");
  return std::ranges::any_of(layer.include(), holds);
}

}  // namespace

Place Place::at(const std::string& field, int index) const {
  Place inner{file, line, nullptr, nullptr, owner};
  const pb::FieldDescriptor* known = tree ? type->FindFieldByName(field) : nullptr;
  if (known == nullptr) return inner;
  if (!known->is_repeated()) index = -1;
// Its successor is only in the very newest protobuf.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
  if (const int found = tree->GetLocation(known, index).line; found >= 0) inner.line = found + 1;
#pragma GCC diagnostic pop
  if (const Tree* nested = tree->GetTreeForNested(known, index)) {
    inner.tree = {tree, nested};
    inner.type = known->message_type();
  }
  return inner;
}

Prototxt read_prototxt(const std::string& path) {
  std::error_code no_size;
  if (path.ends_with(".caffemodel") ||
      (std::filesystem::file_size(path, no_size) > most_bytes && !no_size)) {
    throw InputError("{}: expected a prototxt, of at most {}; a .caffemodel goes after --weights",
                     path, format_bytes(most_bytes));
  }
  std::string text;
  for (const std::string& line : read_lines(path)) text += line + "\n";
  while (text.ends_with('\n')) text.pop_back();

  Prototxt file{.place = {path}};
  Mistake as_net;
  Mistake as_solver;
  if (parse(text, file.net, file.place, as_net)) return file;
  file.is_solver = true;
  if (parse(text, file.solver, file.place, as_solver)) return file;
  // It was meant to be whichever reads further.
  const Mistake& mistake = as_solver.position > as_net.position ? as_solver : as_net;
  Place{path, mistake.position.first + 1}.refuse("{}", printable(mistake.explained()));
}

std::vector<Entry> layers_in(const Net& net, const Place& place, const State& state) {
  if (!net.layer().empty() && !net.layers().empty()) {
    place.at("layers").refuse("the net mixes the old 'layers' with the new 'layer'; keep to one");
  }
  std::vector<Entry> entries;
  if (!net.input().empty()) entries.push_back(declared_inputs(net, place));
  for (int i = 0; i < net.layer_size() + net.layers_size(); ++i) {
    Entry entry = net.layers().empty() ? Entry{net.layer(i), place.at("layer", i)}
                                       : Entry{modernize(net.layers(i)), place.at("layers", i)};
    entry.place.owner = fmt::format("layer '{}': ", printable(entry.layer.name()));
    if (!is_included(entry, state)) continue;
    if (entry.layer.has_phase() && entry.layer.phase() != state.phase()) {
      entry.place.at("phase").refuse("a phase of its own cannot be imported; use 'include'");
    }
    entries.push_back(std::move(entry));
  }
  return entries;
}

}  // namespace lockstep::caffe
