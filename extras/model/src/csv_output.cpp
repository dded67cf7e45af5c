// Predictions as CSV.
#include <algorithm>
#include <charconv>
#include <cmath>

#include <xtape/check.hpp>
#include <xtape/detail/cells.hpp>
#include <xtape/detail/text.hpp>

#include "model_parts.hpp"

namespace xtape {
namespace data {
namespace {

class CsvRows {
 public:
  /// A spreadsheet runs a cell that starts as a formula does, unless an apostrophe marks it as text.
  /// A number is no formula, and nor are signs alone.
  void add_text(std::string_view text) {
    const bool is_formula = text.find_first_of("=+-@\t\r") == 0 &&
                            text.find_first_not_of("+-") != std::string_view::npos &&
                            !read_cell(text).is_number();
    const bool quoted = text.find_first_of("\",;\t\r\n") != std::string_view::npos;
    rows_.append(quoted ? "\"" : "").append(is_formula ? "'" : "");
    for (char c : text) rows_.append(c == '"' ? 2 : 1, c);
    rows_.append(quoted ? "\"," : ",");
  }
  /// Blank for NaN.
  void add_number(double value, int digits) {
    char text[32];
    if (!std::isnan(value))
      rows_.append(text, std::to_chars(text, std::end(text), value, std::chars_format::general, digits).ptr);
    rows_ += ',';
  }
  /// A lone blank cell is quoted, since readers skip an empty line.
  void end_row() {
    rows_.pop_back();
    rows_ += rows_.size() == row_start_ ? "\"\"\n" : "\n";
    row_start_ = rows_.size();
  }
  void flush(const Sink& out) {
    out(rows_);
    rows_.clear(), row_start_ = 0;
  }

 private:
  std::string rows_;
  size_t row_start_ = 0;
};

/// Where each row has several positions, as a sequence has, the names get the position's number.
void add_header(CsvRows& csv, const Encoding& encoding, int64_t positions, bool has_bounds) {
  std::vector<std::string> names = encoding.output_names();
  for (const std::string& label : encoding.classes) names.push_back("p_" + label);
  for (int64_t position = 0; position < positions; ++position) {
    for (const std::string& name : names) {
      const std::string placed = positions == 1 ? name : fmt::format("{}[{}]", name, position);
      csv.add_text(placed);
      if (has_bounds) csv.add_text(placed + "_low"), csv.add_text(placed + "_high");
    }
  }
}

/// Enough to tell apart what the network can, even about a mean that dwarfs the spread.
int significant_digits(const Model& model) {
  int digits = model.network().dtype() == DType::float64 ? 17 : 9;
  for (const Feature& target : model.encoding().targets) {
    const double leading = std::clamp(std::log10(std::abs(target.mean) / target.scale), 0.0, 8.0);
    digits = std::max(digits, 9 + static_cast<int>(leading));
  }
  return digits;
}

}  // namespace
}  // namespace data

void Model::write_csv(const DataSource& source, const TableOptions& options,
                      const std::vector<std::string>& keep, const Sink& out, Notes* notes,
                      double coverage) const {
  using namespace data;
  const auto bounds_of = [&](const Tensor& batch) {
    return coverage == 0 ? Interval() : encoding_.interval(batch, coverage);
  };
  bounds_of(empty(encoding_.output.with(0, 0)));  // refuses before anything is read or written
  const bool from_table = encoding_.has_columns();
  require(from_table || keep.empty(), option("keep"), "only a table has columns to keep");
  const Table table = from_table ? read_table_for(encoding_, source.data, options, keep) : Table();
  const Queries queries = from_table ? queries_of(*this, table, notes) : queries_of(*this, source, notes);
  const int digits = significant_digits(*this);
  CsvRows csv;
  const std::vector<const Column*> kept = table.columns_in(keep);
  for (const Column* column : kept) csv.add_text(column->name);
  if (source.images) csv.add_text("file");

  for_each_batch(*this, queries, [&](int64_t first, const Tensor& batch) {
    const int64_t width = batch.shape().back(), positions = batch.shape().row_elements() / width;
    const int64_t timed_steps = queries.time_after ? encoding_.horizon : 0;
    if (first == 0) {
      add_header(csv, encoding_, positions, coverage != 0);
      for (int64_t step = 1; step <= timed_steps; ++step)
        csv.add_text(fmt::format("{}+{}", encoding_.time.name, step));
      csv.end_row();
    }
    const auto [low, high] = bounds_of(batch);
    const std::vector<std::string> likeliest =
        encoding_.classifies() ? labels(batch) : std::vector<std::string>();
    const double* values = batch.data<double>();
    for (int64_t row = 0; row < batch.shape()[0]; ++row) {
      if (source.images) csv.add_text(source.images->files[first + row]);
      for (const Column* column : kept) csv.add_text(column->written(first + row));
      for (int64_t position = 0; position < positions; ++position) {
        if (encoding_.classifies()) csv.add_text(likeliest[row * positions + position]);
        for (int64_t i = (row * positions + position) * width, end = i + width; i < end; ++i) {
          csv.add_number(values[i], digits);
          if (coverage != 0)
            csv.add_number(low.data<double>()[i], digits), csv.add_number(high.data<double>()[i], digits);
        }
      }
      for (int64_t step = 1; step <= timed_steps; ++step)
        csv.add_text(std::isnan(values[row * width])
                         ? ""
                         : encoding_.time_text(queries.time_after(first + row, step)));
      csv.end_row();
    }
    csv.flush(out);
  });
}

}  // namespace xtape
