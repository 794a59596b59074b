#include "train/checkpoint.h"

#include <fcntl.h>
#include <gmock/gmock.h>

#include "core/yaml.h"
#include "tests/support/fixtures.h"
#include "train/tally.h"

namespace lockstep::test {
namespace {

Checkpoint tiny_checkpoint() {
  const Config config =
      read_config(parse_yaml("{model: {input: [2], layers: [{type: linear, units: 2}]}, solver: "
                             "{batch_size: 1, steps: 9}}",
                             "config"));
  const Graph& graph = config.model.graph;
  return {{config.model,
           {.framing = {},
            .normalization = {{1}, {2}},
            .columns = {},
            .mean_file = "",
            .normalization_given = true},
           {"no", "null"},
           initial_weights(graph, Random(1))},
          {{6, 5, 1024}, {{"first moment", initial_weights(graph, Random(2))}}},
          7,
          2,
          1,
          config.recipe(),
          99};
}

TEST(Checkpoint, NoFlippedBitGoesUnnoticed) {
  const TemporaryFolder folder;
  const Path path = folder / "a";
  const Checkpoint written = tiny_checkpoint();
  write_checkpoint(path, written);
  const Checkpoint read = read_checkpoint(path);
  EXPECT_EQ(read.model.weights, written.model.weights);
  EXPECT_EQ(read.solver.arenas, written.solver.arenas);
  const SolverState& state = read.solver.state;
  EXPECT_EQ(std::tuple(state.updates, state.steps_at_scale, state.loss_scale),
            std::tuple(6, 5, 1024));
  EXPECT_EQ(read.model.class_names, written.model.class_names);
  EXPECT_EQ(std::tuple(read.step, read.epoch, read.offset, read.dataset), std::tuple(7, 2, 1, 99));

  const std::string sound = read_file(path);
  for (std::size_t i = 0; i < sound.size(); ++i) {
    std::string file = sound;
    file[i] = static_cast<char>(file[i] ^ (1 << i % 8));
    write_all(open_for_writing(path, O_TRUNC), path, file);
    EXPECT_THROW(read_checkpoint(path), DamagedFile) << "byte " << i;
  }
}

TEST(Checkpoint, ANewerFormatIsNotTakenForDamage) {
  const TemporaryFolder folder;
  Safetensors file = pack_model(tiny_checkpoint().model);
  file.metadata[format_key] = "2";
  write_safetensors(folder / "a", file);
  EXPECT_THAT(input_error([&] { read_verified(folder / "a"); }),
              testing::HasSubstr("format 2 is newer"));
}

TEST(Tally, ANanIsNeverAHit) {
  Tally tally;
  tally.add({NAN, 0});
  tally.add({1, 0});
  tally.add({1, 4});
  tally.add({1, 5});
  EXPECT_EQ(tally.top1(), 0.25);
  EXPECT_EQ(tally.top5(), 0.5);
}

}  // namespace
}  // namespace lockstep::test
