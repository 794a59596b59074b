#include "layers/blocks.h"

#include <fmt/ranges.h>
#include <gmock/gmock.h>

#include "core/yaml.h"
#include "tests/support/fixtures.h"

namespace lockstep::test {
namespace {

using testing::HasSubstr;

/// A line per layer, with its keys in the order of their names.
std::vector<std::string> unrolled(const std::string& layers, const std::string& blocks,
                                  const std::string& defaults = "") {
  std::vector<std::string> lines;
  const Value flat = flatten_layers({parse_yaml(layers, "layers"), parse_yaml(blocks, "blocks"),
                                     parse_yaml(defaults, "defaults")});
  for (const Value& layer : flat.items) {
    std::vector<std::string> keys;
    for (const Difference& key : differences({}, layer)) keys.push_back(key.path + "=" + key.after);
    lines.push_back(fmt::format("{}", fmt::join(keys, " ")));
  }
  return lines;
}

TEST(Blocks, UnrollWithTheirParametersRepeatsAndConditions) {
  const std::string blocks = R"(
pair:
  parameters: {width: null, skip: false}
  layers:
    - {type: linear, units: $width * 3 / 2}
    - {name: side, type: linear, units: $width, from: input, if: $skip, bias: true}
    - {type: add, from: [linear1, side]})";
  EXPECT_THAT(unrolled("[{name: a, type: Pair, width: 4, repeat: 2, first: {skip: true}}, {type: "
                       "relu, repeat: 0},"
                       " {type: concat, from: [a, a.0.side]}]",
                       blocks, "linear: {bias: false}"),
              testing::ElementsAre("bias=false name=a.0.linear1 type=linear units=6",
                                   "bias=true from.0=input name=a.0.side type=linear units=4",
                                   "from.0=a.0.linear1 from.1=a.0.side name=a.0.add1 type=add",
                                   "bias=false name=a.1.linear1 type=linear units=6",
                                   "from.0=a.1.linear1 from.1=a.0.add1 name=a.1.add1 type=add",
                                   "from.0=a.1.add1 from.1=a.0.side name=concat1 type=concat"));
}

TEST(Blocks, MistakesAreNamed) {
  const std::string plain =
      "b: {parameters: {width: null}, layers: [{type: linear, units: $width}]}";
  const std::vector<std::array<std::string, 3>> faults{
      {"[{type: b}]", plain, "layer 'b1': missing key 'width'"},
      {"[{type: b, widht: 1}]", plain,
       "layers:1:12: layer 'b1': unknown key 'widht' (did you mean 'width'?)"},
      {"[{type: b}]", "b: {layers: [{type: linear, units: $n}]}",
       "blocks:1:29: the block has no parameter 'n'"},
      {"[{type: b}]", "b: {parameters: {n: x}, layers: [{type: linear, units: $n * 2}]}",
       "joined by * and /"},
      {"[{name: a, type: relu}, {type: b}]", "b: {layers: [{type: relu, from: a}]}",
       "not an earlier layer of the block"},
      {"[{type: b}]", "b: {layers: [{type: b}]}", "does one use itself?"},
      {"[{type: relu}]", "relu: {layers: [{type: tanh}]}", "has that name"},
      {"[{type: relu}]", "b: {parameters: {if: 1}, layers: [{type: tanh}]}",
       "cannot be called 'if'"},
      {"[{type: b, repeat: 9999}]", "b: {layers: [{type: relu, repeat: 9999}]}",
       "limit of 10000 layers"},
      {"[{type: c, repeat: 9999}]",
       "{b: {layers: [{type: relu, if: no}]}, c: {layers: [{type: b, repeat: 9999}]}}",
       "unroll to more than the limit"},
  };
  for (const auto& fault : faults) {
    EXPECT_THAT(input_error([&] { unrolled(fault[0], fault[1]); }), HasSubstr(fault[2]));
  }
  EXPECT_THAT(input_error([] { unrolled("[{type: relu}]", "", "conv: {bais: no}"); }),
              HasSubstr("did you mean 'bias'"));
}

TEST(Blocks, APatternMatchesWholePartsOfAName) {
  EXPECT_TRUE(name_matches("layer1", "layer1.0.conv1"));
  EXPECT_TRUE(name_matches("*.bn?", "layer1.0.bn1.weight"));
  EXPECT_FALSE(name_matches("layer1", "layer10.conv1"));
  EXPECT_FALSE(name_matches("conv1", "layer1.0.conv1"));
}

}  // namespace
}  // namespace lockstep::test
