#include "train/progress.h"

#include <algorithm>
#include <cmath>

#include "core/text.h"

namespace lockstep {

void Progress::add_step(Index step, int samples, double loss, double seconds_waited) {
  for (Span* span : {&total_, &window_}) {
    span->samples += samples;
    span->waited += seconds_waited;
  }
  const auto done = static_cast<double>(step - steps_.begin);
  smooth_loss_ += (loss - smooth_loss_) / std::min(done, 50.0);
  if (console_.columns() == 0 || since_drawn_.seconds() < 0.1) return;
  since_drawn_.restart();
  console_.bar(
      static_cast<double>(step) / static_cast<double>(steps_.end),
      fmt::format("{}/{}  loss {:.4f}  {} samples/s  {} left  data wait {:.0f}%", step, steps_.end,
                  smooth_loss_, with_commas(std::llround(total_.samples / seconds())),
                  time_left(step), 100 * data_wait()));
}

void Progress::log(StepReport& report) {
  const double seconds = window_.clock.seconds() - window_.discount;
  report.samples_per_second = window_.samples / seconds;
  report.data_wait = std::min(window_.waited / seconds, 1.0);
  window_ = {};
  if (console_.columns() > 0) return;
  console_.note("step {}/{}  loss {:.4f}  lr {:.4g}  {} samples/s  data wait {:.0f}%  {} left",
                report.step, steps_.end, report.loss, report.learning_rate,
                with_commas(std::llround(report.samples_per_second)), 100 * report.data_wait,
                time_left(report.step));
}

std::string Progress::time_left(Index step) const {
  return format_duration(seconds() / static_cast<double>(step - steps_.begin) *
                         static_cast<double>(steps_.end - step));
}

}  // namespace lockstep
