#pragma once

#include <string>
#include <vector>

#include "launch/context.h"

namespace lockstep {

struct ImportArguments {
  std::string system;  ///< caffe, darknet, fann or convnet.
  std::string file;
  std::string weights;
  std::string parameters;  ///< cuda-convnet's second file.
  std::string mean;
  std::string classes;
  std::string out;
  std::vector<std::string> overrides;
};

void run_import(const ImportArguments& arguments, Context context);

}  // namespace lockstep
