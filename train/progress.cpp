#include "train/progress.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "core/text.h"

namespace lockstep {

void Progress::add_step(Index step, int samples, double loss) {
  samples_ += samples;
  window_samples_ += samples;
  const auto done = static_cast<double>(step - steps_.begin);
  smooth_loss_ += (loss - smooth_loss_) / std::min(done, 50.0);
  if (!bar_is_due()) return;
  draw(static_cast<double>(step) / static_cast<double>(steps_.end),
       fmt::format("{}/{}  loss {:.4f}  {} samples/s  {} left", step, steps_.end, smooth_loss_,
                   with_commas(std::llround(samples_ / seconds())), time_left(step)));
}

double Progress::log(Index step, double loss, double learning_rate) {
  const double rate =
      std::exchange(window_samples_, 0) / (window_.seconds() - std::exchange(window_discount_, 0));
  window_.restart();
  if (console_.columns() == 0) {
    console_.note("step {}/{}  loss {:.4f}  lr {:.4g}  {} samples/s  {} left", step, steps_.end,
                  loss, learning_rate, with_commas(std::llround(rate)), time_left(step));
  }
  return rate;
}

void Progress::evaluating(double share) {
  if (bar_is_due()) draw(share, "evaluating");
}

bool Progress::bar_is_due() { return console_.columns() > 0 && since_drawn_.seconds() >= 0.1; }

void Progress::draw(double share, const std::string& text) {
  since_drawn_.restart();
  // The width does not follow the text, or the bar would jitter.
  const int width = std::clamp(console_.columns() - 68, 5, 40);
  const std::string filled(std::lround(share * width), '#');
  console_.status(fmt::format("[{:-<{}}] {:3.0f}%  {}", filled, width, 100 * share, text));
}

std::string Progress::time_left(Index step) const {
  return format_duration(seconds() / static_cast<double>(step - steps_.begin) *
                         static_cast<double>(steps_.end - step));
}

}  // namespace lockstep
