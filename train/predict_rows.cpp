#include "train/predict_rows.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <exception>
#include <map>

#include "core/error.h"
#include "core/text.h"
#include "data/table.h"
#include "formats/npy.h"
#include "runtime/cpu/threads.h"

namespace lockstep {
namespace {

class Rows : public Source {
 public:
  Rows(std::string name, const Shape& shape) : name_(std::move(name)), shape_(shape) {}

  DataType type() const final { return DataType::float32; }
  std::string key(Index index) const final { return fmt::format("{}[{}]", name_, index); }
  std::string subject(Index index) const final { return fmt::format("{}: row {}", name_, index); }
  std::unique_ptr<SourceReader> reader() const final { return std::make_unique<Reader>(*this); }

  bool read_rows(Range samples, std::span<std::byte> rows) const final {
    const std::span values(reinterpret_cast<float*>(rows.data()), rows.size() / sizeof(float));
    share_rows(samples.size(), width(), [&](int /*part*/, Range own) {
      read({samples.begin + own.begin, samples.begin + own.end},
           values.subspan(own.begin * width(), own.size() * width()));
    });
    return true;
  }

 protected:
  Index width() const { return shape_.size(); }

 private:
  virtual void read(Range samples, std::span<float> values) const = 0;

  struct Reader final : SourceReader {
    explicit Reader(const Rows& source) : rows(source), values(source.width()) {}

    Record read(Index index) override {
      rows.read({index, index + 1}, values);
      return {rows.shape_, DataType::float32, std::as_bytes(std::span(values))};
    }

    const Rows& rows;
    std::vector<float> values;
  };

  std::string name_;
  Shape shape_;
};

class ArrayRows final : public Rows {
 public:
  ArrayRows(const std::string& path, const Shape& input) : Rows(path, input), file_(path) {
    const std::vector<Index>& dims = file_.dims();
    const std::vector<Index> row(dims.begin() + 1, dims.end());
    const std::vector<Index> picture{input.channels, input.extent.height, input.extent.width};
    double size = 1;
    for (const Index any : row) size *= static_cast<double>(any);
    const bool flat = input.flat() || row.size() == 1;
    if (dims[0] == 0 || row.empty() ||
        (flat ? size != static_cast<double>(input.size()) : row != picture)) {
      throw InputError("{}: its shape is [{}], but the model takes [N, {}]", path,
                       fmt::join(dims, ", "),
                       fmt::join(std::span(picture).first(input.flat() ? 1 : 3), ", "));
    }
  }

  Index size() const override { return file_.dims()[0]; }

 private:
  void read(Range samples, std::span<float> values) const override {
    thread_local std::vector<double> scratch;
    file_.read_row(samples.begin, values, scratch);
    if (all_finite(values)) return;
    const auto flaw = std::ranges::find_if(values, [](float any) { return !std::isfinite(any); });
    throw InputError("{} holds a NaN or an infinity",
                     subject(samples.begin + (flaw - values.begin()) / width()));
  }

  NpyFile file_;
};

std::vector<int> columns_by_name(const Table& table, const std::vector<int>& offered,
                                 const std::vector<std::string>& wanted) {
  std::vector<std::string> names;
  std::multimap<std::string, int> by_lower_case;
  for (const int column : offered) {
    by_lower_case.emplace(lower_case(names.emplace_back(table.names()[column])), column);
  }
  if (names == wanted) return offered;
  std::vector<int> columns;
  for (const std::string& name : wanted) {
    const auto [first, past] = by_lower_case.equal_range(lower_case(name));
    if (first == past) {
      throw InputError("{}: it has no column '{}', which the model was trained on{}", table.name(),
                       name, names.size() <= 100 ? suggest(name, names) : "");
    }
    if (std::next(first) != past) {
      throw InputError("{}: several columns are called '{}'; rename them, or use --ignore",
                       table.name(), name);
    }
    columns.push_back(first->second);
    by_lower_case.erase(first);
  }
  return columns;
}

class TableRows final : public Rows {
 public:
  TableRows(const std::string& path, const Shape& input, const WantedColumns& wanted,
            Console& console)
      : Rows(path, input), table_(path, wanted.names, console) {
    std::vector<int> columns =
        table_.columns_without(table_.find_columns(wanted.ignored, "--ignore"));
    const bool by_name = !wanted.names.empty() && !table_.names().empty();
    if (by_name) columns = columns_by_name(table_, columns, wanted.names);
    if (std::ssize(columns) != width()) {
      throw InputError("{}: it has {}, but the model takes {}{}", path,
                       counted(std::ssize(columns), "column"), counted(width(), "input"),
                       std::ssize(columns) > width()
                           ? "; leave out the label and any others with --ignore"
                           : "");
    }
    if (!by_name && !(wanted.names.empty() && table_.names().empty())) {
      console.note("{}: {}, so the columns are taken in their order", path,
                   wanted.names.empty() ? "the model knows no column's name" : "it has no header");
    }
    places_ = table_.places_of(columns);
  }

  Index size() const override { return table_.size(); }

 private:
  void read(Range samples, std::span<float> values) const override {
    table_.visit(samples, [&](const Table::Row& row) {
      table_.read_numbers(row, places_, values);
      values = values.subspan(width());
    });
  }

  Table table_;
  Table::Places places_;
};

}  // namespace

PredictInput open_array(const std::string& path, const Shape& input) {
  return {std::make_unique<ArrayRows>(path, input), true, path};
}

PredictInput open_table(const std::string& path, const Shape& input, const WantedColumns& columns,
                        Console& console) {
  return {std::make_unique<TableRows>(path, input, columns, console), false, path};
}

int most_row_parts() { return omp_get_max_threads(); }

void share_rows(Index rows, Index row_size, const std::function<void(int, Range)>& work) {
  const auto parts = static_cast<int>(std::min<Index>(rows, cpu::threads_for(rows * row_size)));
  std::vector<std::exception_ptr> errors(parts);
  cpu::run_parts(parts, [&](int part) {
    try {
      work(part, share_of(rows, part, parts));
    } catch (...) {
      errors[part] = std::current_exception();
    }
  });
  for (const std::exception_ptr& error : errors) {
    if (error) std::rethrow_exception(error);
  }
}

}  // namespace lockstep
