#pragma once

#include "formats/caffe/caffe.h"
#include "formats/caffe/wiring.h"

namespace lockstep::caffe {

/// What feeds a net.
struct Intake {
  Shape shape{};
  bool vector = false;    ///< Its blob has two axes, not four.
  int batch_size = 0;     ///< 0 in a deploy net.
  Index train_size = 0;   ///< 0 if the dataset is not at hand.
  bool replaced = false;  ///< An override names the training data, which may thus hold targets.
};

/// Sets the config's `data` section. `test` is null if nothing tests the net.
Intake convert_input(const Wiring& net, const Wiring* test, const CaffeFiles& files,
                     Imported& imported);

}  // namespace lockstep::caffe
