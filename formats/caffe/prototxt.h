#pragma once

#include <google/protobuf/text_format.h>

#include <memory>
#include <string>
#include <vector>

#include "core/error.h"
#include "formats/caffe/caffe.pb.h"

namespace lockstep::caffe {

/// Where a message or one of its fields is in a prototxt.
struct Place {
  using Tree = google::protobuf::TextFormat::ParseInfoTree;

  std::string file{};
  int line = 0;  ///< 0 for the whole file.
  std::shared_ptr<const Tree> tree{};
  const google::protobuf::Descriptor* type = nullptr;
  std::string owner{};  ///< "layer 'conv1': "

  /// A field that was not written has its message's line.
  Place at(const std::string& field, int index = 0) const;
  /// "net.prototxt:12"
  std::string text() const { return line > 0 ? fmt::format("{}:{}", file, line) : file; }

  template <class... Args>
  [[noreturn]] void refuse(fmt::format_string<Args...> format, Args&&... args) const {
    throw InputError("{}: {}{}", text(), owner, fmt::format(format, std::forward<Args>(args)...));
  }

  void expect(bool condition, std::string_view complaint) const {
    if (!condition) refuse("{}", complaint);
  }
};

struct Prototxt {
  bool is_solver = false;
  Net net{};
  Solver solver{};
  Place place{};
};

Prototxt read_prototxt(const std::string& path);

/// A layer in today's syntax.
struct Entry {
  Layer layer;
  Place place;
};

/// The layers that a net has in a state. Inputs that the net declares come first, as a layer.
std::vector<Entry> layers_in(const Net& net, const Place& place, const State& state);

}  // namespace lockstep::caffe
