#include "layout.hpp"

#include <algorithm>
#include <charconv>
#include <exception>
#include <map>
#include <set>
#include <sstream>
#include <tuple>

#include <xtape/check.hpp>

#include "cells.hpp"
#include "records.hpp"
#include "unicode.hpp"

namespace xtape::data {
namespace {

struct Row {
  int64_t line;
  std::vector<std::string> cells;
};

/// The first rows, as one separator cuts them.
struct Sample {
  char separator = 0;
  std::vector<Row> rows;
  std::exception_ptr error;  // what cut the sample short
  size_t first = 0;          // the header, or the first row of data
  size_t names_found = 0;
};

bool is_value(const std::string& cell) {
  const auto fits = [&](const std::string& format) { return read_date(cell, format).has_value(); };
  return read_cell(cell).is_number() || std::any_of(date_formats().begin(), date_formats().end(), fits);
}

bool is_word(const std::string& cell) {
  return read_cell(cell).form == Form::word && !is_placeholder(cell) && !is_value(cell);
}

template <class Test>
size_t count_cells(const Row& row, Test test) {
  return std::count_if(row.cells.begin(), row.cells.end(), test);
}

/// The commonest width in the lower half, which is below any title.
size_t usual_width(const std::vector<Row>& rows) {
  std::map<size_t, size_t> counts;
  size_t usual = 0;
  for (size_t i = rows.size() / 2; i < rows.size(); ++i) {
    if (++counts[rows[i].cells.size()] > counts[usual]) usual = rows[i].cells.size();
  }
  return usual;
}

/// A title or a comment: a row with no numbers to lose, that does not fill the table's width.
bool is_title(const Row& row, size_t width) {
  const size_t filled = count_cells(row, [](const std::string& cell) { return !cell.empty(); });
  const bool full = row.cells.size() == width && (2 * filled > width || row.cells[0].empty());
  return !full && (row.cells[0].starts_with('#') || 2 * count_cells(row, is_value) <= filled);
}

/// The names that mark the header. A number among them may be a position, or a cell of any row below.
std::set<std::string> telling_names(const TableHints& hints, size_t width, bool is_top_row) {
  std::set<std::string> keys;
  for (const std::string& name : hints.required) {
    const bool may_be_named_so = is_top_row && hints.layouts.empty() && position_named(name, width) == 0;
    if (may_be_named_so || !read_cell(trim(name)).is_number()) keys.insert(name_key(name));
  }
  return keys;
}

/// Moves on from the top row to that with the most names and then the most words: a title may hold a name
/// too.
void find_named_row(Sample& sample, const TableHints& hints, size_t width) {
  const size_t top = sample.first;
  const std::set<std::string> at_top = telling_names(hints, width, true),
                              elsewhere = telling_names(hints, width, false);
  size_t most_words = 0;
  for (size_t i = 0; i < sample.rows.size(); ++i) {
    const Row& row = sample.rows[i];
    std::set<std::string> found;
    for (const std::string& cell : row.cells) {
      if (std::string key = name_key(cell); (i == top ? at_top : elsewhere).contains(key))
        found.insert(std::move(key));
    }
    if (found.empty() || found.size() < sample.names_found) continue;
    const size_t words = row.cells.size() + 1 < width ? 0 : count_cells(row, is_word);
    if (found.size() > sample.names_found || words > most_words) {
      sample.first = i, sample.names_found = found.size(), most_words = words;
    }
  }
}

/// For a row that holds no wanted name: whether it differs in kind from those below.
bool looks_like_header(const Sample& sample) {
  const std::vector<std::string>& top = sample.rows[sample.first].cells;
  const size_t end = std::min(sample.rows.size(), sample.first + 50);
  bool only_new_words = true, counts_up = top.size() > 2;
  for (size_t c = 0; c < top.size(); ++c) {
    int values_over_words = 0;
    for (size_t r = sample.first + 1; r < end; ++r) {
      if (c >= sample.rows[r].cells.size()) continue;
      const std::string& cell = sample.rows[r].cells[c];
      values_over_words += is_value(cell) - is_word(cell);
      only_new_words &= cell.empty() || cell != top[c];
    }
    if (is_word(top[c]) && values_over_words > 0) return true;
    only_new_words &= !is_value(top[c]);
    counts_up &= (c == 0 && top[c].empty()) || top[c] == std::to_string(c - top[0].empty());  // as pandas
  }
  return only_new_words || counts_up;
}

Sample take_sample(const std::string& head, const std::string& source, char separator,
                   const TableOptions& options, const TableHints& hints) {
  Sample sample;
  sample.separator = separator;
  try {
    std::istringstream stream(head);
    Lines lines(stream, source);
    for (Records records(lines, separator); records.next();) {
      if (records.line() < options.header.value_or(0)) continue;
      sample.rows.push_back({records.line(), {records.cells().begin(), records.cells().end()}});
    }
  } catch (const Error&) {
    sample.error = std::current_exception();
  }
  const size_t width = usual_width(sample.rows);
  while (sample.first + 1 < sample.rows.size() && is_title(sample.rows[sample.first], width)) ++sample.first;
  if (options.header != 0) find_named_row(sample, hints, width);
  if (options.header > 0) sample.first = 0;
  return sample;
}

/// Greater for the likelier separator: it shows the names, and cuts the rows into equally many cells.
std::tuple<size_t, bool, double> merit(const Sample& sample) {
  if (sample.rows.empty()) return {0, false, 0};
  const auto top = sample.rows.begin() + static_cast<int64_t>(sample.first);
  const size_t width = sample.names_found > 0 ? top->cells.size() : usual_width(sample.rows);
  const double agreeing = std::count_if(top, sample.rows.end(), [&](const Row& row) {
    return row.cells.size() == width ||
           (width > 1 && row.cells.size() == width + 1 && row.cells.back().empty());
  });
  const double share = agreeing / static_cast<double>(sample.rows.end() - top);
  return {sample.names_found, width > 1 && (sample.names_found > 0 || share >= 0.5), share};
}

}  // namespace

size_t position_named(std::string_view name, size_t width) {
  name = trim(name);
  size_t position = 0;
  const bool whole = std::from_chars(name.data(), name.data() + name.size(), position).ptr == name.end();
  return whole && position <= width ? position : 0;
}

Layout find_layout(const std::string& head, const std::string& source, const TableOptions& options,
                   const TableHints& hints) {
  std::optional<Sample> best;
  std::exception_ptr any_error;
  for (char separator : options.separator != 0 ? std::string_view(&options.separator, 1) : separators) {
    Sample sample = take_sample(head, source, separator, options, hints);
    if (sample.rows.empty() && sample.error) any_error = sample.error;
    if (!best || merit(sample) > merit(*best)) best = std::move(sample);
  }
  if (best->names_found == 0 && !std::get<bool>(merit(*best)) && any_error) std::rethrow_exception(any_error);
  if (best->rows.empty() && options.header <= 0) fail(ErrorCode::data, source, "the table is empty");
  if (options.header > 0 && (best->rows.empty() || best->rows[0].line != options.header)) {
    fail(ErrorCode::data, source, "line {}, which --header names, is empty", *options.header);
  }
  Row& top = best->rows[best->first];
  if (top.line > max_lines_above_header + 1) {
    fail(ErrorCode::data, source, "the table starts past the limit of 1,000 lines above the header");
  }
  const bool has_header =
      options.header ? options.header > 0 : best->names_found > 0 || looks_like_header(*best);
  if (!has_header) top.cells.assign(top.cells.size(), "");
  if (best->separator == ' ' && top.cells[0] == "#" && top.cells.size() > usual_width(best->rows)) {
    top.cells.erase(top.cells.begin());  // "# x y", as NumPy writes it
  }
  return {best->separator, has_header, std::move(top.cells), top.line, static_cast<int64_t>(best->first)};
}

}  // namespace xtape::data
