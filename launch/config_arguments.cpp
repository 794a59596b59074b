#include "core/hash.h"
#include "core/yaml.h"
#include "launch/commands.h"
#include "train/config_file.h"

namespace lockstep {

Config ConfigArguments::load(World& world) const {
  Config config;
  Console console(world.rank() == 0);
  world.together([&] { config = load_config(own_or_shipped(path, console), overrides); });
  world.expect_same(std::to_string(hash_of(to_yaml(config.resolved()))), "the config " + path);
  return config;
}

}  // namespace lockstep
