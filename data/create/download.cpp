#include "data/create/download.h"

#include <fmt/ranges.h>
#include <openssl/evp.h>

#include <array>
#include <memory>
#include <vector>

#include "core/error.h"
#include "core/process.h"
#include "data/create/gzip_reader.h"

namespace lockstep {

void download(const std::string& url, const Path& file) {
  if (run_program({"curl", "--fail", "--silent", "--show-error", "--location", "--retry", "2",
                   "--globoff", "--output", file, "--url", url}) != 0) {
    throw Failure("cannot download {}; --mirror takes another address or a folder", url);
  }
}

void unpack(const Path& archive, const Path& folder) {
  if (run_program({"tar", "--extract", "--no-same-owner", "--file",
                   std::filesystem::absolute(archive), "--directory", folder}) != 0) {
    throw Failure("cannot unpack {}", archive.string());
  }
}

void check_sha256(const Path& file, const std::string& sha256, const std::string& source) {
  const std::unique_ptr<EVP_MD_CTX, void (*)(EVP_MD_CTX*)> context(EVP_MD_CTX_new(),
                                                                   EVP_MD_CTX_free);
  if (EVP_DigestInit(context.get(), EVP_sha256()) != 1) throw Failure("OpenSSL has no SHA-256");
  if (file.native().ends_with(".tar.gz")) {
    const std::string bytes = read_file(file, 1 << 30);
    EVP_DigestUpdate(context.get(), bytes.data(), bytes.size());
  } else {
    GzipReader reader(file);
    std::vector<std::byte> block(1 << 20);
    while (const std::size_t count = reader.read(block)) {
      EVP_DigestUpdate(context.get(), block.data(), count);
    }
  }
  std::array<unsigned char, 32> digest{};
  EVP_DigestFinal(context.get(), digest.data(), nullptr);
  const std::string found = fmt::format("{:02x}", fmt::join(digest, ""));
  if (found != sha256) {
    throw InputError("{}: wrong checksum: its contents have SHA-256 {}; expected {}", source, found,
                     sha256);
  }
}

}  // namespace lockstep
