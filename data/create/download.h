#pragma once

#include <string>

#include "core/files.h"

namespace lockstep {

/// Fetches a URL with the machine's curl, which knows its proxies and certificates.
void download(const std::string& url, const Path& file);

void unpack(const Path& archive, const Path& folder);

/// Throws unless the file has this SHA-256: a .tar.gz as it is, and any other file once unzipped,
/// since mirrors compress those differently. `source` names the file in the error.
void check_sha256(const Path& file, const std::string& sha256, const std::string& source);

}  // namespace lockstep
