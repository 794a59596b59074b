#pragma once

#include <string>

#include "core/console.h"
#include "core/files.h"

namespace lockstep {

/// Downloads a public dataset and creates `folder`/train and `folder`/test, where they are missing.
/// `mirror` is a URL or a folder that holds the publisher's files; if empty, the usual source.
void get_dataset(const std::string& name, const Path& folder, const std::string& mirror,
                 Console& console);

}  // namespace lockstep
