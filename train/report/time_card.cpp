#include <algorithm>
#include <numeric>
#include <ranges>

#include "train/report/cards.h"
#include "train/report/html.h"

namespace lockstep {
namespace {

constexpr std::array<const char*, Times::uses> use_names{
    "Computing", "Waiting for data", "Waiting for other ranks", "Evaluating", "Saving"};
constexpr std::array<int, Times::uses> colors{0, 1, 3, 2, 4};
constexpr Index most_rows = 16;

double total(const Times::Seconds& seconds) {
  return std::accumulate(seconds.begin(), seconds.end(), 1e-12);
}

std::string row(const std::string& label, const Times::Seconds& seconds) {
  std::string bar;
  std::string cells;
  for (int use = 0; use < Times::uses; ++use) {
    const std::string share = percent(seconds[use] / total(seconds));
    bar += fmt::format("<i class=c{} style='width:{}' title='{}: {}'></i>", colors[use], share,
                       use_names[use], format_duration(seconds[use]));
    cells += fmt::format("<td>{}", share);
  }
  return fmt::format("<tr><td class=name>{}<td class=fill><div class=bar>{}</div>{}\n", label, bar,
                     cells);
}

/// A thin column per rank. Each use is painted over those that lie above it.
std::string strip(const std::vector<Times::Rank>& ranks) {
  std::string svg =
      fmt::format("<svg class=strip viewBox='0 0 {} 100' preserveAspectRatio=none>", ranks.size());
  for (int use = Times::uses - 1; use >= 0; --use) {
    svg += fmt::format("<path class=c{} d='M0 100", colors[use]);
    for (const auto& [host, seconds] : ranks) {
      const double below = std::accumulate(seconds.begin(), seconds.begin() + use + 1, 0.0);
      svg += fmt::format("V{:.1f}h1", 100 - 100 * below / total(seconds));
    }
    svg += "V100z'/>";
  }
  return svg +
         fmt::format("</svg><p class='remark ends'><span>Rank 0</span><span>Rank {}</span></p>",
                     ranks.size() - 1);
}

}  // namespace

std::string time_card(const Times& times) {
  const std::vector<Times::Rank>& ranks = times.ranks;
  Times::Seconds mean{};
  std::string table = "<table><tr><th class=name>Rank<th>";
  for (int use = 0; use < Times::uses; ++use) {
    table += "<th>" + key(colors[use], use_names[use]);
    for (const Times::Rank& rank : ranks) {
      mean[use] += rank.seconds[use] / static_cast<double>(ranks.size());
    }
  }
  std::string remark = fmt::format("Steps {} to {}, in {}.", with_commas(times.steps.begin + 1),
                                   with_commas(times.steps.end), format_duration(total(mean)));

  std::vector<int> listed(ranks.size());
  std::ranges::iota(listed, 0);
  const bool many = std::ssize(ranks) > most_rows;
  if (many) {
    std::ranges::stable_sort(listed, {}, [&](int i) { return ranks[i].seconds[Times::rank_wait]; });
    listed.resize(most_rows / 2);
    remark += " The table has the ranks that waited least for the others, and so held them up.";
  }
  if (ranks.size() > 1) table += row("All " + counted(std::ssize(ranks), "rank"), mean);
  for (const int i : listed) {
    table +=
        row(fmt::format("{} <small>on {}</small>", i, escaped(ranks[i].host)), ranks[i].seconds);
  }
  return card("Where the time went", remark, (many ? strip(ranks) : "") + table + "</table>", true);
}

}  // namespace lockstep
