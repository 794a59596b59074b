#include "cluster/cluster.h"
#include "launch/commands.h"
#include "layers/registry.h"

namespace lockstep {

void run_keys(Context context) {
  std::string page =
      "# Config keys\n\n"
      "`lockstep keys` prints this page from the tables that parse a config.\n"
      "[Configs](configs.md) explains the file as a whole.\n";
  const auto add = [&](const std::string& heading, const std::string& text, const Fields& fields) {
    page += fmt::format("\n{}\n", heading);
    if (!text.empty()) page += fmt::format("\n{}\n", text);
    if (!fields.empty()) page += "\n" + document_fields(fields);
  };

  Config config;
  add("## model", "", config.model.fields());
  int type = 0;
  std::string name;
  std::vector<std::string> from;
  add("## model.layers", "Every layer takes these keys, and those of its type.",
      common_layer_fields(type, name, from) + Unrolling().fields());
  for (const LayerType& layer : layer_types()) {
    add("### " + layer.name, layer.summary, layer.make()->fields());
  }
  add("## data", "", config.data.fields());
  add("## data.normalize", "", config.data.preprocessing.normalization_fields());
  Augmentation& augmentation = config.data.augmentation;
  add("## data.augment", "They are applied in this order.", augmentation.fields());
  add("### random_resized_crop", "", augmentation.resized_crop.fields());
  add("### random_crop", "", augmentation.crop_fields());
  add("### color_jitter", "", augmentation.jitter_fields());
  add("### random_erasing", "", augmentation.erasing_fields());
  add("## solver", "Every solver takes these keys, and those of its type.",
      config.solver.common_fields());
  for (std::size_t i = 0; i < SolverConfig::type_names().size(); ++i) {
    add("### " + SolverConfig::type_names()[i], "",
        SolverConfig::of_type(static_cast<SolverConfig::Type>(i)).own_fields());
  }
  add("## solver.parameters", "", ParameterGroup().fields());

  add("## solver.schedule",
      "t counts the steps already done. Progress runs from 0 at the end of the warm-up to 1 at "
      "the\n"
      "end of the run.",
      config.solver.schedule.common_fields());
  for (std::size_t i = 1; i < Schedule::type_names().size(); ++i) {
    Schedule schedule{.type = static_cast<Schedule::Type>(i)};
    add("### " + Schedule::type_names()[i], "", schedule.own_fields());
  }
  add("## run", "", config.run.fields());
  add("### run.optimize",
      "Each is on unless it is marked \"GPU\", which is on only there, or \"Off\". See "
      "[GPUs](gpus.md).",
      config.run.device.switches.fields());

  Cluster cluster;
  add("## A cluster file", "See [Clusters](clusters.md).", cluster.fields());
  add("### slurm", "", cluster.slurm.fields());

  page.pop_back();
  context.console.result("{}", page);
}

}  // namespace lockstep
