#include "data/create/download.h"

#include <fmt/ranges.h>
#include <openssl/evp.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cstring>
#include <memory>
#include <vector>

#include "core/error.h"
#include "data/create/gzip_reader.h"

namespace lockstep {

namespace {

bool run_program(std::vector<std::string> words) {
  std::vector<char*> arguments;
  arguments.reserve(words.size() + 1);
  for (std::string& word : words) arguments.push_back(word.data());
  arguments.push_back(nullptr);

  pid_t child = 0;
  const int error = posix_spawnp(&child, arguments[0], nullptr, nullptr, arguments.data(), environ);
  if (error != 0) throw Failure("cannot run {}: {}", words[0], std::strerror(error));
  int status = 0;
  return waitpid(child, &status, 0) == child && status == 0;
}

}  // namespace

void download(const std::string& url, const Path& file) {
  if (!run_program({"curl", "--fail", "--silent", "--show-error", "--location", "--retry", "2",
                    "--globoff", "--output", file, "--url", url})) {
    throw Failure("cannot download {}; --mirror takes another address or a folder", url);
  }
}

void unpack(const Path& archive, const Path& folder) {
  if (!run_program({"tar", "--extract", "--no-same-owner", "--file",
                    std::filesystem::absolute(archive), "--directory", folder})) {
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
