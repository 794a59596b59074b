#include "comm/stall.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <ranges>

namespace lockstep {
namespace {

bool silent(const Watched& rank, double timeout) { return rank.silence >= timeout / 2; }

double allowance(const Vitals& vitals) {
  if (vitals.activity == Activity::saving) return 3600;
  return vitals.activity == Activity::starting ? 600 : 0;
}

std::string describe(const Watched& rank, double timeout) {
  constexpr std::array activities{"starting", "waiting for data", "computing", "evaluating",
                                  "saving"};
  const std::string state =
      silent(rank, timeout)
          ? "stopped answering"
          : fmt::format("is still {}", activities.at(static_cast<int>(rank.vitals.activity)));
  const Index step = rank.vitals.step;
  return fmt::format("{} {}{}", rank.identity, state,
                     step >= 0 ? fmt::format(" after step {}", step) : "");
}

}  // namespace

bool stalled(const std::vector<Watched>& ranks, double quiet, double timeout) {
  if (quiet < timeout) return false;
  return std::ranges::any_of(ranks, [=](const Watched& any) { return silent(any, timeout); }) ||
         std::ranges::all_of(ranks,
                             [=](const Watched& any) { return quiet >= allowance(any.vitals); });
}

std::string blame(const std::vector<Watched>& ranks, double timeout) {
  // The lowest is the most to blame.
  const auto standing = [=](const Watched& rank) {
    if (silent(rank, timeout)) return std::pair<int, Index>(0, 0);
    return std::pair(rank.vitals.waits_for_others ? 2 : 1, rank.vitals.step);
  };
  const auto worst = standing(*std::ranges::min_element(ranks, {}, standing));
  std::vector<std::string> culprits;
  for (const Watched& rank : ranks) {
    if (standing(rank) == worst) culprits.push_back(describe(rank, timeout));
  }
  if (ranks.size() > 1 && culprits.size() == ranks.size()) {
    return fmt::format("all ranks are held up alike, so a link or a device may be down; {}",
                       culprits.front());
  }
  constexpr std::size_t most = 8;
  return fmt::format(
      "{}{}", fmt::join(std::views::take(culprits, most), ", "),
      culprits.size() > most ? fmt::format(", and {} more", culprits.size() - most) : "");
}

}  // namespace lockstep
