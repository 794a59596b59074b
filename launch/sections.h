#pragma once

#include <functional>
#include <string>

#include "core/fields.h"

namespace lockstep {

/// A field table, and where in a file its keys go.
struct Section {
  std::string path;  ///< Dotted, as in an override; empty at the top of a cluster file.
  std::string type;  ///< If they are only for this value of the section's `type`.
  std::string heading;
  std::string text;
  Fields fields;  ///< They hold the defaults, and are valid only during the visit.
};

using SectionVisitor = std::function<void(const Section&)>;

/// In the manual's order. A section comes before its types.
void visit_config_sections(const SectionVisitor& visit);
void visit_cluster_sections(const SectionVisitor& visit);

}  // namespace lockstep
