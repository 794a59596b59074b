#pragma once

#include <string>

#include "train/report/details.h"

// The parts of a page that are about one run, as HTML. None grows with the number of classes.
namespace lockstep {

/// Where each rank's time went.
std::string time_card(const Times& times);
/// Accuracy by class, the commonest mistakes, and the confusion matrix.
std::string class_cards(const Confusions& confusions);

}  // namespace lockstep
