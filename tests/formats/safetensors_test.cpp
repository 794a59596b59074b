#include "formats/safetensors.h"

#include <gmock/gmock.h>

#include "tests/support/fixtures.h"

namespace lockstep::test {
namespace {

using testing::HasSubstr;

Safetensors read_made(const std::string& header, const std::string& data) {
  const TemporaryFolder folder;
  const std::uint64_t size = header.size();
  write_atomically(folder / "a",
                   std::string(reinterpret_cast<const char*>(&size), 8) + header + data);
  return read_safetensors(folder / "a");
}

TEST(Safetensors, WidensHalfPrecision) {
  using namespace std::string_literals;
  const Safetensors file = read_made(
      R"({"h": {"dtype": "F16", "shape": [3], "data_offsets": [0, 6]},
          "b": {"dtype": "BF16", "shape": [], "data_offsets": [6, 8]},
          "n": {"dtype": "U8", "shape": [1], "data_offsets": [8, 9]}})",
      "\x00\xc1\x01\x00\xff\x7b\xc0\x3f\x07"s);
  EXPECT_THAT(file.tensors.at("h").values, testing::ElementsAre(-2.5F, 0x1p-24F, 65504.0F));
  EXPECT_THAT(file.tensors.at("b").values, testing::ElementsAre(1.5F));
  EXPECT_THAT(file.unread, testing::ElementsAre("n"));
}

TEST(Safetensors, AccountsForEveryByte) {
  const auto error = [](const std::string& shape, const std::string& offsets, std::size_t bytes) {
    return input_error([&] {
      read_made(
          R"({"a": {"dtype": "F32", "shape": )" + shape + R"(, "data_offsets": )" + offsets + "}}",
          std::string(bytes, '\0'));
    });
  };
  EXPECT_EQ(error("[2]", "[0, 8]", 8), "(no error)");
  EXPECT_THAT(error("[2]", "[0, 8]", 7), HasSubstr("cut short inside tensor 'a'"));
  EXPECT_THAT(error("[2]", "[0, 8]", 9), HasSubstr("bytes after its last tensor"));
  EXPECT_THAT(error("[2]", "[4, 12]", 12), HasSubstr("not where the one before it ends"));
  EXPECT_THAT(error("[3]", "[0, 8]", 8), HasSubstr("has shape [3] but 8 bytes"));
  EXPECT_THAT(error("[-1, -2]", "[0, 8]", 8), HasSubstr("has shape [-1, -2]"));
  EXPECT_THAT(error("[4294967296, 4294967296]", "[0, 0]", 0), HasSubstr("but 0 bytes"));
  EXPECT_THAT(error("2", "[0, 8]", 8), HasSubstr("not a safetensors file"));
}

}  // namespace
}  // namespace lockstep::test
