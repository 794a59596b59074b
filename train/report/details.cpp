#include "train/report/details.h"

#include <algorithm>
#include <nlohmann/json.hpp>

namespace lockstep {
namespace {

using Json = nlohmann::ordered_json;

constexpr const char* times_file = "times.json";
constexpr const char* confusions_file = "confusions.json";
constexpr std::array<const char*, Times::uses> use_keys{"computing", "data_wait", "rank_wait",
                                                        "evaluating", "saving"};

void write_json(const Path& path, const Json& record) {
  write_atomically(path, record.dump(-1, ' ', false, Json::error_handler_t::replace) + "\n");
}

void write_times(const Path& folder, const Times& times) {
  Json ranks = Json::array();
  for (const Times::Rank& rank : times.ranks) {
    Json& entry = ranks.emplace_back(Json{{"host", rank.host}});
    for (int use = 0; use < Times::uses; ++use) entry[use_keys[use]] = rank.seconds[use];
  }
  write_json(
      folder / times_file,
      {{"first_step", times.steps.begin + 1}, {"last_step", times.steps.end}, {"ranks", ranks}});
}

void write_confusions(const Path& folder, const Confusions& confusions) {
  Json counts = Json::array();
  for (const auto& [label, guess, samples] : confusions.counts) {
    counts.push_back({label, guess, samples});
  }
  write_json(folder / confusions_file,
             {{"step", confusions.step}, {"classes", confusions.class_names}, {"counts", counts}});
}

Json read_json(const Path& path) { return Json::parse(read_file(path, std::size_t{1} << 28U)); }

}  // namespace

std::optional<Times> read_times(const Path& folder) try {
  const Json record = read_json(folder / times_file);
  Times times{{record.at("first_step").get<Index>() - 1, record.at("last_step")}, {}};
  for (const Json& entry : record.at("ranks")) {
    Times::Rank& rank = times.ranks.emplace_back();
    rank.host = entry.at("host");
    for (int use = 0; use < Times::uses; ++use) {
      rank.seconds[use] = std::clamp(entry.at(use_keys[use]).get<double>(), 0.0, 1e12);
    }
  }
  return times.ranks.empty() ? std::nullopt : std::optional(times);
} catch (const std::exception&) {
  return std::nullopt;
}

std::optional<Confusions> read_confusions(const Path& folder) try {
  const Json record = read_json(folder / confusions_file);
  Confusions confusions{record.at("step"), record.at("classes"), {}};
  for (const Json& count : record.at("counts")) {
    if (count.at(2) > 0) confusions.counts.push_back({count.at(0), count.at(1), count.at(2)});
  }
  return confusions.counts.empty() ? std::nullopt : std::optional(confusions);
} catch (const std::exception&) {
  return std::nullopt;
}

void DetailsLog::book() {
  const double now = clock_.seconds();
  const double wait_so_far = World::seconds_waited();
  const double spent = now - std::exchange(booked_until_, now);
  const double waited = wait_so_far - std::exchange(booked_wait_, wait_so_far);
  if (activity_ == Activity::starting) return;
  // By Activity, after `starting`.
  constexpr std::array uses{Times::data_wait, Times::computing, Times::evaluating, Times::saving};
  seconds_[uses.at(static_cast<int>(activity_) - 1)] += spent - waited;
  seconds_[Times::rank_wait] += waited;
}

void DetailsLog::set_confusions(Index step, const Tally& tally,
                                const std::vector<std::string>& class_names) {
  if (world_.rank() != 0 || !tally.labelled) return;
  confusions_ = {step, class_names, {}};
  for (const auto& [pair, samples] : tally.confusions) {
    confusions_.counts.push_back({pair.first, pair.second, samples});
  }
}

void DetailsLog::write(Index step) {
  book();
  const auto all = world_.gather_values(std::span(&std::as_const(seconds_), 1));
  world_.on_first_rank([&] {
    Times times{{first_step_, step}, {}};
    for (int rank = 0; rank < world_.size(); ++rank) {
      times.ranks.push_back({world_.host(rank), all[rank]});
    }
    if (step > first_step_) write_times(folder_, times);
    if (!confusions_.counts.empty()) write_confusions(folder_, std::exchange(confusions_, {}));
  });
  since_written_.restart();
}

void DetailsLog::write_if_stale(Index step) {
  if (world_.all(since_written_.seconds() >= 10)) write(step);
}

}  // namespace lockstep
