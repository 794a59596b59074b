#include "launch/commands.h"
#include "launch/sections.h"

namespace lockstep {

void run_keys(Context context) {
  std::string page =
      "# Config keys\n\n"
      "`lockstep keys` prints this page from the tables that parse a config.\n"
      "[Configs](configs.md) explains the file as a whole.\n";
  const auto add = [&](const Section& section) {
    if (section.text.empty() && section.fields.empty()) return;
    page += fmt::format("\n{}\n", section.heading);
    if (!section.text.empty()) page += fmt::format("\n{}\n", section.text);
    if (!section.fields.empty()) page += "\n" + document_fields(section.fields);
  };
  visit_config_sections(add);
  visit_cluster_sections(add);
  page.pop_back();
  context.console.result("{}", page);
}

}  // namespace lockstep
