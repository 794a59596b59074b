// libFuzzer's entry to each parser of users' files; see scripts/fuzz.sh. A parser may refuse its
// input with an InputError. Anything else that it throws is a finding, like a crash.

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <map>

#include "core/error.h"
#include "data/create/idx.h"
#include "data/create/vectors.h"
#include "data/dataset.h"
#include "data/lmdb_writer.h"
#include "data/mean_file.h"
#include "formats/caffe/caffe.h"
#include "formats/convnet/convnet.h"
#include "formats/darknet/darknet.h"
#include "formats/fann/fann.h"
#include "formats/npy.h"
#include "formats/safetensors.h"

namespace lockstep {
namespace {

/// An input is one file, or two with this between them. seeds.py has it too.
constexpr std::string_view divider = "\n<second file>\n";

/// The second path is empty if there is no such file.
using Parser = void (*)(const Path& first, const Path& second);

void read_dataset(const Path& path) {
  const Dataset dataset(path);
  const std::unique_ptr<SourceReader> reader = dataset.reader();
  for (Index i = 0; i < std::min<Index>(dataset.size(), 64); ++i) {
    reader->read(i).checksum();
    dataset.key(i);
  }
}

void read_datums(const Path& first, const Path& second) {
  LmdbWriter writer("out");
  writer.append("0", read_file(first));
  if (!second.empty()) writer.append("1", read_file(second));
  writer.finish();
  read_dataset("out");
}

void read_npy(const Path& path, const Path& /*second*/) {
  const NpyFile file(path);
  if (file.dims().empty() || file.dims()[0] == 0) return;
  Index size = 1;
  for (std::size_t i = 1; i < file.dims().size(); ++i) size *= file.dims()[i];
  std::vector<float> row(size);
  std::vector<double> scratch;
  file.read_row(file.dims()[0] - 1, row, scratch);
}

void read_caffe(const Path& first, const Path& second) {
  const Shape shape{3, {9, 8}};
  import_caffe({.prototxt = first,
                .weights = second,
                .describe_dataset = [&](const auto&) { return DatasetFacts{32, shape}; },
                .describe_mean = [&](const auto&) { return shape; }});
}

Parser chosen_parser() {
  static Console silent(false);
  const std::map<std::string, Parser> parsers{
      {"idx", [](const Path& a, const Path& b) { create_from_idx("out", a, b); }},
      {"safetensors", [](const Path& a, const Path&) { read_safetensors(a); }},
      {"npy", read_npy},
      {"datum", read_datums},
      {"lmdb", [](const Path& a, const Path&) { read_dataset(a); }},
      {"csv", [](const Path& a, const Path&) { create_from_table("out", a, {}, silent); }},
      {"fann_data", [](const Path& a, const Path&) { create_from_fann("out", a, silent); }},
      {"mean", [](const Path& a, const Path&) { read_mean_file(a); }},
      {"caffe", read_caffe},
      {"darknet", [](const Path& a, const Path& b) { import_darknet(a, b); }},
      {"fann", [](const Path& a, const Path&) { import_fann(a); }},
      {"convnet", [](const Path& a, const Path& b) { import_convnet(a, b, {}); }}};
  const char* name = std::getenv("LOCKSTEP_FUZZ");
  if (name == nullptr || !parsers.contains(name)) throw Failure("LOCKSTEP_FUZZ must name a parser");
  return parsers.at(name);
}

Path written(const Path& path, std::string_view bytes) {
  std::ofstream(path, std::ios::binary) << bytes;
  return path;
}

void parse(std::string_view input) {
  static const Parser parser = chosen_parser();
  const std::size_t cut = input.find(divider);
  try {
    parser(written("first", input.substr(0, cut)),
           cut == std::string_view::npos ? Path()
                                         : written("second", input.substr(cut + divider.size())));
  } catch (const InputError&) {  // NOLINT(bugprone-empty-catch)
  }
  std::filesystem::remove("out/data.mdb");
  std::filesystem::remove("out");
}

}  // namespace
}  // namespace lockstep

/// It writes in the working directory.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* bytes, std::size_t size) {
  lockstep::parse({reinterpret_cast<const char*>(bytes), size});
  return 0;
}
