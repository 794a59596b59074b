// Lists as Caffe, shells and spreadsheets write them.
#include <algorithm>
#include <climits>
#include <cmath>
#include <optional>

#include "core/error.h"
#include "core/fields.h"
#include "core/text.h"
#include "data/create/classes.h"
#include "data/create/listing.h"
#include "data/picture_files.h"
#include "data/table_text.h"

namespace lockstep {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view separators = " \t,;|";

std::string unquoted(std::string_view cell) { return text_in(trimmed(cell, separators)); }

struct Row {
  std::string path;
  std::string label;
  std::size_t line;
};

class ListReader {
 public:
  ListReader(Path file, const Path& root)
      : file_(std::move(file)),
        roots_(root.empty() ? std::vector{file_.parent_path(), Path()} : std::vector{root}) {}

  std::vector<Row> read() {
    std::vector<Row> rows;
    for (const std::string& text : read_lines(file_)) {
      ++line_;
      const std::string_view content = trimmed(text, separators);
      if (content.empty()) continue;
      if (std::optional<Row> row = parse(content)) {
        rows.push_back(std::move(*row));
      } else if (!content.starts_with('#') && (!rows.empty() || !is_heading(content))) {
        fail_to_find(content);
      }
    }
    if (rows.empty()) {
      throw InputError("{}: it lists no picture that exists; expected lines such as 'cats/1.jpg 0'",
                       file_.string());
    }
    return rows;
  }

 private:
  /// Paths and labels may hold separators, so the path is the longest start that names a file.
  std::optional<Row> parse(std::string_view content) {
    for (std::size_t end = content.find_last_of(separators, PATH_MAX);
         end != std::string::npos && end > 0; end = content.find_last_of(separators, end - 1)) {
      if (std::optional<Path> path = locate(unquoted(content.substr(0, end)))) {
        const std::string_view label = trimmed(content.substr(end), separators);
        const bool quoted = label.starts_with('"') && label.ends_with('"');
        if (!quoted && label.find_first_of("\t,;|") != std::string::npos) {
          fail(fmt::format("expected a path and one label, but '{}' is several columns", label));
        }
        return Row{*path, unquoted(label), line_};
      }
    }
    return std::nullopt;
  }

  std::optional<Path> locate(std::string name) {
    std::optional<Path> found = locate_as_written(name);
    if (found || !name.contains('\\')) return found;
    std::ranges::replace(name, '\\', '/');
    return locate_as_written(name);
  }

  /// The first picture settles which folder all the paths start from.
  std::optional<Path> locate_as_written(const std::string& name) {
    std::error_code error;
    const auto holds = [&](const Path& root) { return fs::is_regular_file(root / name, error); };
    const auto root = std::ranges::find_if(roots_, holds);
    if (root == roots_.end()) return std::nullopt;
    Path path = *root / name;
    if (roots_.size() > 1 && Path(name).is_relative()) {
      if (holds(roots_.back()) && !fs::equivalent(path, roots_.back() / name, error)) {
        fail(fmt::format("'{}' is both beside the list and in the working directory; give --root",
                         name));
      }
      roots_ = {*root};
    }
    return path;
  }

  /// A title or a header names no picture and ends in no label.
  static bool is_heading(std::string_view content) {
    const std::size_t last = content.find_last_of(separators);
    const std::string path = unquoted(content.substr(0, last));
    const bool numbered = content.find_first_not_of("0123456789", last + 1) == std::string::npos;
    const bool nested = path.contains('/') && !path.contains(' ');
    const std::string lower = lower_case(content);
    const bool named =
        std::ranges::any_of(std::array{".jpg", ".jpeg", ".png"},
                            [&](const char* ending) { return lower.contains(ending); });
    return !named && !has_picture_extension(path) && !(numbered && nested);
  }

  [[noreturn]] void fail_to_find(std::string_view content) {
    if (locate(unquoted(content))) fail("the picture has no label after it");
    fail(fmt::format(
        "'{}' does not start with a file that exists under '{}'; expected a path and a "
        "label, and --root can say where the paths start",
        content.substr(0, 200), roots_.front().empty() ? "." : roots_.front().string()));
  }

  [[noreturn]] void fail(const std::string& complaint) const {
    throw InputError("{}:{}: {}", file_.string(), line_, complaint);
  }

  Path file_;
  std::vector<Path> roots_;
  std::size_t line_ = 0;
};

void number_labels(const std::vector<Row>& rows, Listing& listing) {
  for (const Row& row : rows) {
    const double label = number_in(row.label).value_or(-1);
    if (label < 0 || label > no_limit || label != std::floor(label)) {
      throw InputError(
          "{}:{}: the label is '{}'; expected a whole number from 0, or names throughout",
          listing.origin, row.line, row.label);
    }
    listing.labels.push_back(static_cast<std::int32_t>(label));
  }
}

void name_labels(const std::vector<Row>& rows, Listing& listing) {
  ClassNames classes(listing.origin);
  for (const Row& row : rows) classes.add(row.label, static_cast<Index>(row.line));
  const std::vector<std::string>& names = listing.class_names = classes.sorted();
  for (const Row& row : rows) {
    listing.labels.push_back(
        static_cast<std::int32_t>(std::ranges::lower_bound(names, row.label) - names.begin()));
  }
}

}  // namespace

Listing read_picture_list(const Path& file, const Path& root) {
  const std::vector<Row> rows = ListReader(file, root).read();
  Listing listing{file};
  for (const Row& row : rows) listing.paths.push_back(row.path);
  // A few slips among numbers must not turn them all into names. Digits and letters are names.
  const auto numbers =
      std::ranges::count_if(rows, [](const Row& row) { return number_in(row.label).has_value(); });
  (2 * numbers >= std::ssize(rows) ? number_labels : name_labels)(rows, listing);
  return listing;
}

}  // namespace lockstep
