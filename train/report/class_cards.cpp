#include <algorithm>
#include <map>
#include <ranges>
#include <set>

#include "train/report/cards.h"
#include "train/report/html.h"

namespace lockstep {
namespace {

constexpr Index most_shown = 20;
constexpr Index most_listed = 1000;

struct ClassScore {
  int label = 0;
  Index samples = 0;
  Index hits = 0;
  Index guesses = 0;

  double accuracy() const { return static_cast<double>(hits) / static_cast<double>(samples); }
};

class ClassCards {
 public:
  explicit ClassCards(const Confusions& confusions) : confusions_(confusions) {
    for (const Confusions::Count& count : confusions.counts) {
      for (const int label : {count.label, count.guess}) scores_[label].label = label;
      scores_[count.label].samples += count.samples;
      scores_[count.guess].guesses += count.samples;
      if (count.label == count.guess) {
        scores_[count.label].hits += count.samples;
      } else {
        mistakes_.push_back(count);
      }
    }
    std::ranges::stable_sort(mistakes_, std::greater(), &Confusions::Count::samples);
  }

  std::string accuracies() const {
    std::vector<ClassScore> tested;
    std::ranges::copy_if(std::views::values(scores_), std::back_inserter(tested),
                         [](const ClassScore& score) { return score.samples > 0; });
    std::string remark = fmt::format("At step {}.", with_commas(confusions_.step));
    if (std::ssize(tested) <= most_shown) return card("Accuracy by class", remark, table(tested));

    std::ranges::stable_sort(tested, {}, &ClassScore::accuracy);
    remark +=
        fmt::format(" The worst {} of {} classes.", most_shown, with_commas(std::ssize(tested)));
    const auto rest =
        std::span(tested).first(std::min(std::ssize(tested), most_listed)).subspan(most_shown);
    return card("Accuracy by class", remark,
                fmt::format("{}<details><summary>The next {}</summary>{}</details>",
                            table(std::span(tested).first(most_shown)),
                            with_commas(std::ssize(rest)), table(rest)));
  }

  std::string commonest_mistakes() const {
    if (mistakes_.empty()) return "";
    std::string html =
        "<table><tr><th class=name>Class<th class=name>Taken for<th>Samples<th>Of the class";
    const Index rows = std::clamp<Index>(std::ssize(scores_), most_shown / 2, most_shown);
    for (const Confusions::Count& count : std::views::take(mistakes_, rows)) {
      html += fmt::format("<tr><td class=name>{}<td class=name>{}<td>{}<td>{}\n", name(count.label),
                          name(count.guess), with_commas(count.samples), percent(share(count)));
    }
    return card("Commonest confusions", "The pairs with the most samples.", html + "</table>");
  }

  std::string matrix() const {
    const bool whole = std::ssize(scores_) <= most_shown;
    const std::set<int> shown = whole ? all_classes() : most_confused();
    if (shown.empty()) return "";
    std::map<std::pair<int, int>, std::string> cells;
    for (const Confusions::Count& count : confusions_.counts) {
      if (!shown.contains(count.label) || !shown.contains(count.guess)) continue;
      // The root lets a few mistakes show beside many hits.
      cells[{count.label, count.guess}] = fmt::format(
          " class=c{} style='--heat:{}' title='{}, taken for {}: {}'>{}",
          count.label == count.guess ? 0 : 3, percent(0.65 * std::sqrt(share(count)), 0),
          name(count.label), name(count.guess), percent(share(count)), count.samples);
    }
    std::string html = "<table class=matrix><tr><th>";
    for (const int guess : shown) {
      html += fmt::format("<th class=guess><div{}>{}</div>",
                          name(guess).size() <= 3 ? " class=short" : "", name(guess));
    }
    for (const int label : shown) {
      html += fmt::format("\n<tr><th class=name>{}", name(label));
      for (const int guess : shown) {
        html += "<td" + (cells.contains({label, guess}) ? cells.at({label, guess}) : ">");
      }
    }
    return card("Confusion matrix",
                fmt::format("{}A row is a true class, and a column what it was taken for.",
                            whole ? "" : "Of the most confused classes. "),
                html + "</table>", shown.size() > 10);
  }

 private:
  std::string name(int label) const {
    if (label < 0) return "<small>no class</small>";
    const std::vector<std::string>& names = confusions_.class_names;
    return label < std::ssize(names) ? escaped(names[label]) : std::to_string(label);
  }

  double share(const Confusions::Count& count) const {
    return static_cast<double>(count.samples) /
           static_cast<double>(scores_.at(count.label).samples);
  }

  std::set<int> all_classes() const {
    const auto labels = std::views::keys(scores_);
    return {labels.begin(), labels.end()};
  }

  std::set<int> most_confused() const {
    std::set<int> labels;
    for (const Confusions::Count& count : mistakes_) {
      if (std::ssize(labels) + 2 > most_shown) break;
      labels.insert({count.label, count.guess});
    }
    return labels;
  }

  std::string table(std::span<const ClassScore> scores) const {
    std::string html =
        "<table><tr><th class=name>Class<th><th>Accuracy"
        "<th title='Of the samples taken for the class, those that were "
        "right'>Precision<th>Samples";
    for (const ClassScore& score : scores) {
      html += fmt::format(
          "<tr><td class=name>{0}<td class=fill><div class=bar><i class=c0 style='width:{1}'></i>"
          "</div><td>{1}<td>{2}<td>{3}\n",
          name(score.label), percent(score.accuracy()),
          percent(static_cast<double>(score.hits) / static_cast<double>(score.guesses)),
          with_commas(score.samples));
    }
    return html + "</table>";
  }

  const Confusions& confusions_;
  std::map<int, ClassScore> scores_;
  std::vector<Confusions::Count> mistakes_;  ///< The commonest first.
};

}  // namespace

std::string class_cards(const Confusions& confusions) {
  const ClassCards cards(confusions);
  return cards.accuracies() + cards.commonest_mistakes() + cards.matrix();
}

}  // namespace lockstep
