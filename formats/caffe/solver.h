#pragma once

#include "core/value.h"
#include "formats/caffe/prototxt.h"

namespace lockstep::caffe {

/// Sets the config's `solver` and `run` sections. `batch_size` is that of the net's data layer.
void convert_solver(const Solver& solver, const Place& place, int batch_size, Value& config);

}  // namespace lockstep::caffe
