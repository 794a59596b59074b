#include "launch/sections.h"

#include "cluster/cluster.h"
#include "layers/registry.h"
#include "train/config.h"

namespace lockstep {

void visit_config_sections(const SectionVisitor& visit) {
  const auto major = [&](const std::string& path, const std::string& text, const Fields& fields) {
    visit({path, "", "## " + path, text, fields});
  };
  const auto of_type = [&](const std::string& path, const std::string& type,
                           const std::string& text, const Fields& fields) {
    visit({path, type, "### " + type, text, fields});
  };
  const auto augmenter = [&](const std::string& name, const Fields& fields) {
    visit({"data.augment." + name, "", "### " + name, "", fields});
  };

  Config config;
  major("model", "", config.model.fields());
  int type = 0;
  std::string name;
  std::vector<std::string> from;
  Unrolling unrolling;
  major("model.layers", "Every layer takes these keys, and those of its type.",
        common_layer_fields(type, name, from) + unrolling.fields());
  for (const LayerType& layer : layer_types()) {
    of_type("model.layers", layer.name, layer.summary, layer.make()->fields());
  }

  major("data", "", config.data.fields());
  major("data.normalize", "", config.data.preprocessing.normalization_fields());
  Augmentation& augmentation = config.data.augmentation;
  major("data.augment", "They are applied in this order.", augmentation.fields());
  augmenter("random_resized_crop", augmentation.resized_crop.fields());
  augmenter("random_crop", augmentation.crop_fields());
  augmenter("color_jitter", augmentation.jitter_fields());
  augmenter("random_erasing", augmentation.erasing_fields());

  major("solver", "Every solver takes these keys, and those of its type.",
        config.solver.common_fields());
  for (std::size_t i = 0; i < SolverConfig::type_names().size(); ++i) {
    of_type("solver", SolverConfig::type_names()[i], "",
            SolverConfig::of_type(static_cast<SolverConfig::Type>(i)).own_fields());
  }
  major("solver.parameters", "", ParameterGroup().fields());
  major("solver.schedule",
        "t counts the steps already done. Progress runs from 0 at the end of the warm-up to 1 at "
        "the\nend of the run.",
        config.solver.schedule.common_fields());
  for (std::size_t i = 0; i < Schedule::type_names().size(); ++i) {
    Schedule schedule{.type = static_cast<Schedule::Type>(i)};
    of_type("solver.schedule", Schedule::type_names()[i], "", schedule.own_fields());
  }

  major("run", "", config.run.fields());
  visit({"run.optimize", "", "### run.optimize",
         "Each is on unless it is marked \"GPU\", which is on only there, or \"Off\". See "
         "[GPUs](gpus.md).",
         config.run.device.switches.fields()});
}

void visit_cluster_sections(const SectionVisitor& visit) {
  Cluster cluster;
  visit({"", "", "## A cluster file", "See [Clusters](clusters.md).", cluster.fields()});
  visit({"slurm", "", "### slurm", "", cluster.slurm.fields()});
}

}  // namespace lockstep
