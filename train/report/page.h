#pragma once

#include <string>
#include <vector>

#include "train/report/run_record.h"

namespace lockstep {

/// An HTML page that needs no other file and runs no script. All the runs are in its table, and the
/// first few have curves and a section of their own.
std::string report_page(const std::string& title, const std::vector<RunRecord>& runs);

}  // namespace lockstep
