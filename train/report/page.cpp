#include "train/report/page.h"

#include <algorithm>
#include <functional>
#include <map>
#include <ranges>

#include "core/yaml.h"
#include "train/report/cards.h"
#include "train/report/chart.h"
#include "train/report/html.h"
#include "train/report/style.h"

namespace lockstep {
namespace {

using Runs = std::span<const RunRecord>;
using enum RunRecord::Measure;

struct Column {
  std::string heading;
  std::vector<std::string> cells;  ///< Empty for a run that has no such figure.
};

/// The first few settings in which the runs differ.
std::vector<Column> setting_columns(Runs runs) {
  const auto base = std::ranges::find(runs, Value::Kind::map,
                                      [](const RunRecord& run) { return run.config.kind; });
  std::map<std::string, std::vector<std::string>> settings;
  for (std::size_t i = 0; i < runs.size(); ++i) {
    if (!runs[i].config.is(Value::Kind::map)) continue;
    for (const auto& [path, before, after] : differences(base->config, runs[i].config)) {
      if (path == "run.dir") continue;
      settings.try_emplace(path, runs.size(), escaped(before, 24)).first->second[i] =
          escaped(after, 24);
    }
  }
  std::vector<Column> columns;
  for (const char* section : {"solver.", "data.", "run.", "model."}) {
    for (auto& [path, cells] : settings) {
      if (!path.starts_with(section) || columns.size() == 5) continue;
      for (std::size_t i = 0; i < runs.size(); ++i) {
        if (!runs[i].config.is(Value::Kind::map)) cells[i].clear();
      }
      columns.push_back({escaped(path), std::move(cells)});
    }
  }
  return columns;
}

std::string state_of(const RunRecord& run) {
  if (!run.outcome) return "";
  // By Outcome::State.
  constexpr std::array states{"c9'>unfinished", "c2'>done", "c1'>stopped", "c3'>diverged"};
  return fmt::format("<span class='state {}</span>",
                     states.at(static_cast<int>(run.outcome->state)));
}

std::vector<Column> result_columns(Runs runs) {
  std::vector<Column> columns;
  const auto add = [&](const char* heading,
                       const std::function<std::string(const RunRecord&)>& cell) {
    columns.push_back({heading, {}});
    std::ranges::transform(runs, std::back_inserter(columns.back().cells), cell);
  };
  const auto latest = [](RunRecord::Measure measure) {
    return [measure](const RunRecord& run) {
      const double value = run.curves[measure].last;
      if (std::isnan(value)) return std::string();
      return measure >= top1 ? percent(value, 2) : fmt::format("{:#.4g}", value);
    };
  };
  add("State", state_of);
  add("Steps", [](const RunRecord& run) { return with_commas(run.step); });
  add("Training loss", latest(loss));
  add("Test loss", latest(test_loss));
  add("Top-1", latest(top1));
  add("Top-5", latest(top5));
  add("Samples/s", [](const RunRecord& run) {
    const double median = run.curves[speed].median;
    if (std::isnan(median)) return std::string();
    return median < 100 ? fmt::format("{:.3g}", median) : with_commas(std::llround(median));
  });
  add("Ranks",
      [](const RunRecord& run) { return run.outcome ? with_commas(run.outcome->ranks) : ""; });
  std::erase_if(columns, [](const Column& any) {
    return std::ranges::all_of(any.cells, &std::string::empty);
  });
  return columns;
}

std::string summary(Runs runs) {
  std::vector<Column> columns = setting_columns(runs);
  std::ranges::move(result_columns(runs), std::back_inserter(columns));
  std::string html =
      "<div class=cards><div class='card wide'><table class=runs><tr><th class=name>Run";
  for (const Column& column : columns) html += "<th>" + column.heading;
  for (int i = 0; i < std::ssize(runs); ++i) {
    const std::string name = escaped(runs[i].name);
    html += fmt::format(
        "\n<tr id=row{}><td class=name title='{}'>{}", i, name,
        i < page_colors ? fmt::format("<a href='#run{}'>{}</a>", i, key(i, name)) : name);
    for (const Column& column : columns) {
      html += "<td>" + (column.cells[i].empty() ? "–" : column.cells[i]);
    }
  }
  return html + "</table></div></div>\n";
}

std::string charts(Runs runs) {
  const Index last_step = std::ranges::max(std::views::transform(runs, &RunRecord::step));
  std::string html;
  const auto add = [&](const char* title, ChartScale scale, const std::vector<Series>& all) {
    std::string legend;
    for (const Series& series : all) {
      const bool named = runs.size() == 1 && all.size() > 1 && !series.curve->points.empty();
      if (named) legend += key(series.color, series.name);
    }
    const std::string svg = line_chart(all, scale, last_step);
    if (!svg.empty()) html += card(title, legend.empty() ? "By step" : legend, svg);
  };
  const auto of_each = [&](RunRecord::Measure measure) {
    std::vector<Series> all;
    for (const RunRecord& run : runs) {
      all.push_back({run.name, static_cast<int>(all.size()), &run.curves[measure],
                     run.diverged() && (measure == loss || measure == test_loss || measure == lr)});
    }
    return all;
  };
  if (runs.size() == 1) {
    const auto curve = [&](RunRecord::Measure measure) { return &runs[0].curves[measure]; };
    add("Loss", ChartScale::orders, {{"Test", 1, curve(test_loss)}, {"Training", 0, curve(loss)}});
    add("Test loss", ChartScale::orders, {{"Test", 1, curve(test_loss)}});
    add("Test accuracy", ChartScale::percent,
        {{"Top-1", 1, curve(top1)}, {"Top-5", 2, curve(top5)}});
  } else {
    add("Training loss", ChartScale::orders, of_each(loss));
    add("Test loss", ChartScale::orders, of_each(test_loss));
    add("Test accuracy, top-1", ChartScale::percent, of_each(top1));
  }
  add("Learning rate", runs.size() == 1 ? ChartScale::from_zero : ChartScale::orders, of_each(lr));
  add("Throughput, in samples per second", ChartScale::from_zero, of_each(speed));
  add("Share of the time spent waiting for data", ChartScale::percent, of_each(data_wait));
  if (html.empty()) return "<p>No step has been logged yet.</p>\n";
  return "<div class='cards charts'>" + html + "</div>\n";
}

std::string details(const RunRecord& run) {
  std::string html;
  std::string absent;
  if (const std::optional<Times> times = read_times(run.folder)) {
    html += time_card(*times);
  } else {
    absent += "The folder has no record of where the time went. ";
  }
  // Those past the run's step are from a job whose work was lost.
  if (const auto confusions = read_confusions(run.folder);
      confusions && confusions->step <= run.step) {
    html += class_cards(*confusions);
  } else if (!run.curves[top1].points.empty()) {
    absent += "The folder has no record of the results by class.";
  }
  if (run.config.is(Value::Kind::map)) {
    html += card("Settings", run.outcome ? "Run on " + escaped(run.outcome->device) + "." : "",
                 "<details><summary>config.yaml</summary><pre>" +
                     escaped(to_yaml(run.config), 100'000) + "</pre></details>",
                 true);
  }
  return fmt::format("<p class=remark>{}</p><div class=cards>{}</div>\n", absent, html);
}

}  // namespace

std::string report_page(const std::string& title, const std::vector<RunRecord>& runs) {
  const Runs drawn = Runs(runs).first(std::min<std::size_t>(runs.size(), page_colors));
  std::string style(page_style);
  std::string remark = "Lockstep report";
  if (runs.size() > 1) {
    remark +=
        fmt::format(" of {}, ranked by top-1 and then by loss.", counted(std::ssize(runs), "run"));
    if (drawn.size() < runs.size()) remark += fmt::format(" The first {} are drawn.", drawn.size());
    remark += " Point at a row to pick out its curves.";
    for (std::size_t i = 0; i < drawn.size(); ++i) {
      style += fmt::format("body:has(#row{0}:hover) .series:not(.c{0}) {{ opacity: .12 }}\n", i);
    }
  }
  std::string html = fmt::format(
      "<!DOCTYPE html>\n<html lang=en><head><meta charset=utf-8>\n"
      "<meta http-equiv=Content-Security-Policy "
      "content=\"default-src 'none'; style-src 'unsafe-inline'\">\n"
      "<meta name=viewport content='width=device-width, initial-scale=1'>\n"
      "<title>{0}</title><style>{1}</style></head>\n<body><h1>{0}</h1><p class=remark>{2}</p>\n",
      escaped(title), style, remark);
  html += summary(runs) + charts(drawn);
  for (int i = 0; i < std::ssize(drawn); ++i) {
    html += fmt::format("<section id=run{}>", i);
    if (runs.size() > 1) html += "<h2>" + key(i, escaped(drawn[i].name)) + "</h2>";
    html += details(drawn[i]) + "</section>\n";
  }
  return html + "</body></html>\n";
}

}  // namespace lockstep
