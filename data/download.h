#pragma once

#include <string>

#include "core/files.h"

namespace lockstep {

/// Fetches a URL with the machine's curl, which knows its proxies and certificates.
void download(const std::string& url, const Path& file);

/// Throws unless the file's contents, once unzipped, have this SHA-256. Mirrors compress the same
/// data differently. `source` names the file in the error.
void check_sha256(const Path& file, const std::string& sha256, const std::string& source);

}  // namespace lockstep
