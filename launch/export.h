#pragma once

#include <string>

#include "launch/context.h"

namespace lockstep {

struct ExportArguments {
  std::string model;
  std::string onnx;
};

void run_export(const ExportArguments& arguments, Context context);

}  // namespace lockstep
