#include "train/report/chart.h"

#include <algorithm>
#include <ranges>

#include "train/report/html.h"

namespace lockstep {
namespace {

constexpr double width = 400, height = 230;
constexpr double left = 46, right = width - 14, top = 8, bottom = height - 22;

/// "25k", "0.003", "1e-06"
std::string short_number(double value) {
  const double size = std::abs(value);
  if (size >= 1e6 && size < 1e10) return fmt::format("{:.4g}M", value / 1e6);
  return size >= 1e3 && size < 1e6 ? fmt::format("{:.4g}k", value / 1e3)
                                   : fmt::format("{:.4g}", value);
}

/// 1, 2 or 5 times a power of ten, for about five ticks.
double tick_distance(double span) {
  const double power = std::pow(10, std::floor(std::log10(span / 6)));
  for (const double factor : {1, 2, 5}) {
    if (factor * power * 6 >= span) return factor * power;
  }
  return 10 * power;
}

struct Ruler {
  double least, most;
  bool logarithmic = false;
  std::vector<double> ticks{};

  double share(double value) const {
    if (!logarithmic) return (value - least) / (most - least);
    return std::log(std::max(value, 1e-300) / least) / std::log(most / least);
  }
};

/// Widened to whole ticks.
Ruler even_ruler(double least, double most) {
  const double size = std::max(std::abs(least), std::abs(most));
  const double distance = tick_distance(size < 1e-100 ? 1 : std::max(most - least, size / 200));
  const double first = std::floor(least / distance + 1e-9);
  const int gaps = std::max(1, static_cast<int>(std::ceil(most / distance - 1e-9) - first));
  Ruler ruler{first * distance, (first + gaps) * distance};
  for (int i = 0; i <= gaps; ++i) ruler.ticks.push_back((first + i) * distance);
  return ruler;
}

Ruler logarithmic_ruler(double least, double most) {
  Ruler ruler{least / 1.2, most * 1.2, true};
  const auto first = static_cast<int>(std::floor(std::log10(ruler.least)));
  const auto last = static_cast<int>(std::floor(std::log10(ruler.most)));
  for (int power = first; power <= last; power += (last - first) / 7 + 1) {
    for (const double factor : most / least < 1000 ? std::vector{1.0, 3.0} : std::vector{1.0}) {
      const double tick = factor * std::pow(10, power);
      if (tick >= ruler.least && tick <= ruler.most) ruler.ticks.push_back(tick);
    }
  }
  return ruler;
}

Ruler value_ruler(const std::vector<Series>& all, ChartScale scale) {
  const bool any_tame = std::ranges::any_of(
      all, [](const Series& any) { return !any.wild && !any.curve->points.empty(); });
  double least = HUGE_VAL, most = -HUGE_VAL;
  for (const Series& series : all) {
    if (series.wild && any_tame) continue;
    for (const Curve::Point& point : series.curve->points) {
      const double mean = std::clamp(point.mean, -1e100, 1e100);
      least = std::min(least, mean);
      most = std::max(most, mean);
    }
  }
  if (scale == ChartScale::orders && least > 1e-100 && most > 20 * least) {
    return logarithmic_ruler(least, most);
  }
  if (scale != ChartScale::percent) return even_ruler(std::min(least, 0.0), most);
  return most < 0.5 ? even_ruler(0, std::max(most, 0.01))
                    : even_ruler(std::min(least, most - 0.01), most);
}

class Plot {
 public:
  Plot(Ruler values, bool percentages, Index last_step)
      : values_(std::move(values)),
        percentages_(percentages),
        steps_(static_cast<double>(std::max<Index>(last_step, 1))) {}

  std::string axes() const {
    std::string svg;
    for (const double tick : values_.ticks) {
      svg += fmt::format(
          "<path class=grid d='M{0} {2:.1f}H{1}'/><text class=y x='{3}' y='{2:.1f}'>{4}</text>",
          left, right, y(tick), left - 6, label(tick));
    }
    const double distance = std::max(tick_distance(steps_), 1.0);
    for (int i = 0; i * distance <= steps_; ++i) {
      svg += fmt::format(
          "<path class=grid d='M{0:.1f} {1}v4'/><text class=x x='{0:.1f}' y='{2}'>{3}</text>",
          x(i * distance), bottom, height - 5, short_number(i * distance));
    }
    return svg + fmt::format("<path class=grid d='M{} {}H{}'/>\n", left, bottom, right);
  }

  std::string draw(const Series& series) const {
    const std::vector<Curve::Point>& points = series.curve->points;
    const std::string name = escaped(series.name);
    std::string svg = fmt::format("<g class='series c{}'><title>{}</title>", series.color, name);
    if (std::ranges::any_of(points, [](const Curve::Point& any) { return any.least < any.most; })) {
      svg += fmt::format("<polygon points='{}{}'/>", trace(points, &Curve::Point::most),
                         trace(std::views::reverse(points), &Curve::Point::least));
    }
    svg += fmt::format("<polyline points='{}'/>", trace(points, &Curve::Point::mean));
    for (const Curve::Point& point : std::views::take(points, points.size() <= 30 ? 30 : 0)) {
      svg += fmt::format(
          "<circle cx='{:.1f}' cy='{:.1f}' r='2.5'><title>{}, step {:.0f}: {}</title></circle>",
          x(point.step), y(point.mean), name, point.step, label(point.mean));
    }
    return svg + "</g>\n";
  }

 private:
  double x(double step) const { return left + (right - left) * std::min(step / steps_, 1.0); }
  /// What is above the chart is drawn out of sight.
  double y(double value) const {
    return bottom + (top - bottom) * std::clamp(values_.share(value), 0.0, 10.0);
  }
  std::string label(double value) const {
    return percentages_ ? short_number(100 * value) + "%" : short_number(value);
  }

  std::string trace(const auto& points, double Curve::Point::* value) const {
    std::string text;
    for (const Curve::Point& point : points) {
      text += fmt::format("{:.1f},{:.1f} ", x(point.step), y(point.*value));
    }
    return text;
  }

  Ruler values_;
  bool percentages_;
  double steps_;
};

}  // namespace

std::string line_chart(const std::vector<Series>& all, ChartScale scale, Index last_step) {
  const auto empty = [](const Series& series) { return series.curve->points.empty(); };
  if (std::ranges::all_of(all, empty)) return "";
  const Plot plot(value_ruler(all, scale), scale == ChartScale::percent, last_step);
  std::string svg = fmt::format("<svg class=chart viewBox='0 0 {} {}'>", width, height);
  svg += plot.axes();
  // The first lies on top.
  for (const Series& series : std::views::reverse(all)) {
    if (!empty(series)) svg += plot.draw(series);
  }
  return svg + "</svg>";
}

}  // namespace lockstep
