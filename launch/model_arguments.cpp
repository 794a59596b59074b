#include "core/hash.h"
#include "launch/commands.h"
#include "train/batch_rows.h"
#include "train/checkpoint.h"

namespace lockstep {

LoadedModel ModelArguments::load(Context context) const {
  LoadedModel loaded;
  DeviceConfig config;
  context.world.together([&] {
    loaded.path = find_model(path);
    loaded.model = unpack_model(read_verified(loaded.path), loaded.path);
    choice(config.kind, DeviceConfig::kind_names()).read(Value::scalar(device));
    choice(config.precision, precision_names()).read(Value::scalar(precision));
  });
  context.world.expect_same(std::to_string(hash_of(loaded.model.weights)),
                            "the model " + loaded.path);
  context.console.note("Model: {}", loaded.path);
  loaded.device = open_device(config, false, context.world, context.console);
  const int ranks = context.world.size();
  const int rows = batch_size > 0 ? divide_up(batch_size, ranks)
                                  : rows_that_suit(loaded.model.config.graph, divide_up(64, ranks));
  loaded.options = {Goal::scores, rows, loaded.device.default_workers, config.precision};
  return loaded;
}

}  // namespace lockstep
