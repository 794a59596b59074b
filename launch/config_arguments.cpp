#include "core/hash.h"
#include "core/yaml.h"
#include "launch/commands.h"

namespace lockstep {

Config ConfigArguments::load(World& world) const {
  Config config;
  world.together([&] { config = load_config(path, overrides); });
  world.expect_same(std::to_string(hash_of(to_yaml(config.resolved()))), "the config " + path);
  return config;
}

}  // namespace lockstep
