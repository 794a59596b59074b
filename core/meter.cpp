#include "core/meter.h"

#include <cmath>

#include "core/text.h"

namespace lockstep {

void Meter::show(Index done) {
  const bool terminal = console_.columns() > 0;
  if (done == 0 || since_shown_.seconds() < (terminal ? 0.1 : 10)) return;
  since_shown_.restart();
  const double rate = static_cast<double>(done) / since_start_.seconds();
  const std::string text = fmt::format("{}/{} {}  {}/s  {} left", with_commas(done),
                                       with_commas(total_), items_, with_commas(std::llround(rate)),
                                       format_duration(static_cast<double>(total_ - done) / rate));
  if (terminal) {
    console_.bar(static_cast<double>(done) / static_cast<double>(total_), text);
  } else {
    console_.note("{}", text);
  }
}

}  // namespace lockstep
