#pragma once

#include <string>

#include "core/fields.h"
#include "formats/imported.h"

namespace lockstep::darknet {

/// The key `activation`. It takes only the names that add_activation knows.
Field activation_field(std::string& activation);

/// Adds the layers, if any, that apply a Darknet activation to `from`. Returns the last one's name.
std::string add_activation(ModelBuilder& builder, const std::string& place, const std::string& name,
                           const std::string& activation, const std::string& from);

}  // namespace lockstep::darknet
