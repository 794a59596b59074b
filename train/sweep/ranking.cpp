#include "train/sweep/ranking.h"

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>
#include <tuple>

#include "cluster/outcome.h"
#include "core/text.h"
#include "train/best_model.h"

namespace lockstep {
namespace {

using Json = nlohmann::ordered_json;
using State = Standing::State;

const char* name_of(State state) {
  constexpr std::array names{"done", "diverged", "failed", "unfinished"};
  return names.at(static_cast<int>(state));
}

/// Lower is better, and what is not finite is worst.
double cost(double amount, bool share) {
  if (!std::isfinite(amount)) return HUGE_VAL;
  return share ? -amount : amount;
}

std::string aligned(const std::vector<std::vector<std::string>>& rows) {
  std::vector<std::size_t> widths(rows.front().size());
  for (const auto& row : rows) {
    for (std::size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], row[i].size());
  }
  std::string text;
  for (const auto& row : rows) {
    std::string line;
    for (std::size_t i = 0; i < row.size(); ++i) line += fmt::format("{:{}}  ", row[i], widths[i]);
    text += fmt::format("{}\n", trimmed(line));
  }
  return text;
}

}  // namespace

struct Ranking::Measure {
  const char* key;
  const char* heading;
  double Standing::* member;
  bool share;  ///< Of the samples, so higher is better.

  /// The first three are in the order of RunConfig::Measure.
  static const std::array<Measure, 4>& all() {
    static constexpr std::array<Measure, 4> measures{
        {{"top1", "top-1", &Standing::top1, true},
         {"top5", "top-5", &Standing::top5, true},
         {"loss", "test loss", &Standing::loss, false},
         {"train_loss", "training loss", &Standing::train_loss, false}}};
    return measures;
  }

  bool known(const Standing& standing) const { return std::isfinite(standing.*member); }

  std::string text(const Standing& standing) const {
    if (!known(standing)) return "-";
    return share ? fmt::format("{:.2f}%", 100 * standing.*member)
                 : fmt::format("{:#.5g}", standing.*member);
  }
};

std::string Standing::summary() const {
  if (state != State::done) return name_of(state);
  std::string text = fmt::format("done at step {}", step);
  if (std::isfinite(train_loss)) text += fmt::format(", training loss {:.5g}", train_loss);
  if (evaluated) text += fmt::format(", test loss {:.5g}", loss);
  if (std::isfinite(top1)) text += fmt::format(", top-1 {:.2f}%", 100 * top1);
  return text;
}

Standing read_standing(int variant, const RunConfig& run) {
  const Path folder = run.dir;
  const Outcome outcome = read_outcome(folder).value_or(Outcome{});
  Standing standing{.variant = variant, .step = outcome.step};
  if (outcome.state == Outcome::State::diverged) standing.state = State::diverged;
  if (outcome.state != Outcome::State::done) return standing;
  for (const char* file : {"model.safetensors", "metrics.jsonl"}) {
    if (!std::filesystem::exists(folder / file)) return standing;
  }
  standing.state = State::done;
  const auto best =
      run.keep_best && run.eval_every.amount > 0 ? best_evaluation(folder) : std::nullopt;
  double late_loss = 0;
  int late_steps = 0;
  read_log(folder / "metrics.jsonl", [&](const LogEntry& entry) {
    // One batch's loss is too noisy to rank by.
    if (!entry.test && 10 * entry.step > 9 * outcome.step) {
      late_loss += entry.number("loss");
      standing.train_loss = late_loss / ++late_steps;
    }
    if (!entry.test || standing.has_best) return;
    standing.evaluated = true;
    standing.has_best = best && entry.step == best->step;
    standing.loss = entry.number("loss");
    standing.top1 = entry.number("top1");
    standing.top5 = entry.number("top5");
  });
  return standing;
}

Ranking::Ranking(const Variants& variants, std::vector<Standing> standings)
    : variants_(variants),
      standings_(std::move(standings)),
      measure_(choose_measure(variants.config(0).run.monitor)) {
  std::ranges::sort(standings_, {}, [this](const Standing& any) {
    return std::tuple(any.state, cost(any.*measure_.member, measure_.share), cost(any.loss, false),
                      any.variant);
  });
}

/// One that every finished variant has.
const Ranking::Measure& Ranking::choose_measure(RunConfig::Measure monitor) const {
  const auto& [top1, top5, loss, train_loss] = Measure::all();
  const Measure* chosen = &Measure::all().at(static_cast<int>(monitor));
  for (const Standing& any : standings_) {
    if (any.state != State::done) continue;
    if (!any.evaluated) return train_loss;
    if (!chosen->known(any)) chosen = &loss;
  }
  return *chosen;
}

bool Ranking::ranked(const Standing& standing) const {
  return standing.state == State::done && measure_.known(standing);
}

Path Ranking::model_path(const Standing& standing) const {
  return variants_.folder() / variants_.name(standing.variant) /
         (standing.has_best ? "best.safetensors" : "model.safetensors");
}

std::string Ranking::table() const {
  std::vector<const Measure*> shown;
  std::vector<std::vector<std::string>> rows{{"rank"}};
  for (const auto& [key, value] : variants_.choices(0)) rows[0].push_back(printable(key));
  for (const Measure& measure : Measure::all()) {
    const bool wanted = measure.member != &Standing::top5 || &measure == &measure_;
    if (wanted && std::ranges::any_of(standings_, [&](auto& any) { return measure.known(any); })) {
      shown.push_back(&measure);
      rows[0].emplace_back(measure.heading);
    }
  }
  rows[0].insert(rows[0].end(), {"steps", "state", "folder"});
  for (const Standing& standing : standings_) {
    std::vector<std::string> row{ranked(standing) ? std::to_string(rows.size()) : "-"};
    for (const auto& [key, value] : variants_.choices(standing.variant)) {
      row.push_back(printable(value));
    }
    for (const Measure* measure : shown) row.push_back(measure->text(standing));
    row.insert(row.end(), {std::to_string(standing.step), name_of(standing.state),
                           variants_.name(standing.variant)});
    rows.push_back(std::move(row));
  }
  std::string text = aligned(rows);
  if (ranked(standings_.front())) {
    text +=
        fmt::format("Best by {}: {}\n", measure_.heading, model_path(standings_.front()).string());
  }
  return text;
}

std::string Ranking::json() const {
  Json all = Json::array();
  for (const Standing& standing : standings_) {
    const std::string name = variants_.name(standing.variant);
    Json entry{{"rank", ranked(standing) ? Json(all.size() + 1) : Json()},
               {"name", name},
               {"settings", Json::object()},
               {"state", name_of(standing.state)},
               {"steps", standing.step}};
    for (const auto& [key, value] : variants_.choices(standing.variant)) {
      entry["settings"][key] = value;
    }
    for (const Measure& measure : Measure::all()) {
      if (measure.known(standing)) entry[measure.key] = standing.*measure.member;
    }
    entry["dir"] = (variants_.folder() / name).string();
    if (standing.state == State::done) entry["model"] = model_path(standing).string();
    all.push_back(std::move(entry));
  }
  const Json whole{{"ranked_by", measure_.key}, {"variants", std::move(all)}};
  return whole.dump(-1, ' ', false, Json::error_handler_t::replace) + "\n";
}

}  // namespace lockstep
