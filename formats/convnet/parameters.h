#pragma once

#include <map>
#include <string>
#include <vector>

#include "core/fields.h"
#include "core/files.h"
#include "formats/imported.h"

namespace lockstep::convnet {

/// The parameter file, whose sections go with the layer file's by name, and the solver it makes.
class ParameterFile {
 public:
  /// `path` may be empty.
  explicit ParameterFile(Path path);

  bool given() const { return !path_.empty(); }
  /// Reads the section that `layer` needs.
  void read(const Value& layer, const Fields& fields);
  /// Reads the rates of a layer with weights. It has a part for each input; the first has the bias.
  void read_rates(const Value& layer, const std::vector<std::string>& parts);
  /// Refuses a section that no layer has read.
  void write_solver(Imported& imported, const std::string& place) const;

 private:
  struct Rule {
    std::string tensor;
    std::string place;
    double rate = 0;
    double momentum = 0;
    double decay = 0;
  };

  Path path_;
  std::map<std::string, Value> sections_;
  std::vector<Rule> rules_;
};

/// Refuses a list that does not have a value for each input.
void expect_one_each(const Value& section, std::string_view key, std::size_t values,
                     std::size_t inputs);

}  // namespace lockstep::convnet
