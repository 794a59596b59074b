#include <gmock/gmock.h>

#include <cmath>

#include "core/text.h"
#include "core/yaml.h"
#include "tests/support/fixtures.h"

namespace lockstep::test {
namespace {

using testing::HasSubstr;

std::string yaml_error(const std::string& text) {
  return input_error([&] { parse_yaml(text, "a.yaml"); });
}

TEST(Yaml, NamesThePlaceOfAFault) {
  EXPECT_EQ(yaml_error("a:\n  lr: 1\n  lr: 2\n"),
            "a.yaml:3:3: repeated key 'lr' (first given on line 2); keep one");
  EXPECT_EQ(yaml_error("a:\n\tb: 1\n"), "a.yaml:2:1: indented with a tab; YAML needs spaces");
  EXPECT_THAT(yaml_error("a: [1, 2\nb: 3"), HasSubstr("a.yaml:2:2: not valid YAML"));
  EXPECT_THAT(yaml_error("a: 1\n---\na: 2"), HasSubstr("a.yaml:3:1: a second YAML document"));
  EXPECT_THAT(yaml_error("{a: 1},"), HasSubstr("a.yaml:1:7: not valid YAML: a stray character"));
}

TEST(Yaml, RefusesRunawayAliases) {
  std::string text = "a0: &a0 [x, x, x, x, x, x, x, x]\n";
  for (int i = 1; i < 12; ++i) {
    text += fmt::format("a{0}: &a{0} [*a{1}, *a{1}, *a{1}, *a{1}, *a{1}, *a{1}]\n", i, i - 1);
  }
  EXPECT_THAT(yaml_error(text), HasSubstr("expands to more than the limit"));
  EXPECT_THAT(yaml_error("a: &a [*a]"), HasSubstr("nested deeper than the limit"));
}

TEST(Yaml, ReadsWindowsFiles) {
  const Value value = parse_yaml("\xef\xbb\xbf# note\r\n\r\na: 1\r\nb: [x]\t# why\r\n", "a.yaml");
  EXPECT_EQ(to_yaml(value), "a: 1\nb: [x]\n");
}

TEST(Yaml, TextSurvivesARoundTrip) {
  for (const char* text :
       {"null", "~", "a: b", "# c", " d ", "é\n'\"", "[e]", "*f", "- g", "h,i"}) {
    Value map = Value::map();
    map.set("key", Value::scalar(text));
    map.set("list", Value::list({Value::scalar(text)}));
    const Value again = parse_yaml(to_yaml(map), "a.yaml");
    EXPECT_EQ(again.find("key")->text, text);
    EXPECT_EQ(again.find("list")->items.at(0).text, text);
  }
}

TEST(Yaml, OverridesReachIntoLists) {
  Value root = parse_yaml("a: [{name: x, n: 1}, {n: 2}]", "a.yaml");
  for (const char* argument : {"a.x.n=3", "a.1.n=[4, 5]", "b.c=runs/a: #1=2"}) {
    apply_override(root, argument);
  }
  EXPECT_EQ(to_yaml(root), "a:\n  - {name: x, n: 3}\n  - {n: [4, 5]}\nb:\n  c: \"runs/a: #1=2\"\n");
  EXPECT_THAT(input_error([&] { apply_override(root, "a.7.n=1"); }), HasSubstr("no item '7'"));
  EXPECT_THAT(input_error([&] { apply_override(root, "b.c.d=1"); }), HasSubstr("single value"));
  EXPECT_THAT(input_error([&] { apply_override(root, "b"); }), HasSubstr("expected key=value"));
}

TEST(Random, IsUniformAndItsStreamsAreUnrelated) {
  constexpr int count = 100'000;
  const Random first = Random(1).child(0);
  const Random second = Random(1).child(1);
  double sum = 0;
  double squares = 0;
  double across = 0;
  double along = 0;
  for (int i = 0; i < count; ++i) {
    const double x = first.uniform(i) - 0.5;
    sum += x;
    squares += x * x;
    across += x * (second.uniform(i) - 0.5);
    along += x * (first.uniform(i + 1) - 0.5);
  }
  // Four standard errors each.
  EXPECT_NEAR(sum / count, 0, 0.0037);
  EXPECT_NEAR(squares / count, 1.0 / 12, 0.001);
  EXPECT_NEAR(across / count, 0, 0.0011);
  EXPECT_NEAR(along / count, 0, 0.0011);
}

TEST(Files, AFailedWriteKeepsWhatWasThere) {
  const TemporaryFolder folder;
  write_atomically(folder / "a", "old");
  std::filesystem::create_symlink("/dev/full", folder / "a.partial");
  EXPECT_THROW(write_atomically(folder / "a", "new"), Failure);
  EXPECT_EQ(read_file(folder / "a"), "old");
}

TEST(Text, FormatsForPeople) {
  EXPECT_EQ(counted(60000, "sample"), "60,000 samples");
  EXPECT_EQ(format_bytes(3 << 19), "1.5 MiB");
  EXPECT_EQ(format_duration(59.99), "1m00s");
  EXPECT_EQ(format_duration(7800), "2h10m");
}

}  // namespace
}  // namespace lockstep::test
