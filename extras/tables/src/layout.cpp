#include <algorithm>
#include <compare>
#include <exception>
#include <map>
#include <set>

#include <xtape/check.hpp>
#include <xtape/detail/cells.hpp>
#include <xtape/detail/numerals.hpp>
#include <xtape/detail/text.hpp>

#include "records.hpp"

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
  const auto fits = [&](std::string_view format) { return read_date(cell, format).has_value(); };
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

/// The wanted names by which a row may be known as the header. A number may be a position, or a cell of any
/// row of data, so it counts only in the top row, and only where it can be no position.
std::set<std::string> names_to_look_for(const TableHints& hints, size_t width, bool is_top_row) {
  std::set<std::string> keys;
  for (const std::string& list : hints.required) {
    std::vector<std::string> names = split_at(',', list);
    names.push_back(list);  // a name may hold a comma
    for (const std::string& name : names) {
      const bool may_be_named_so = is_top_row && hints.layouts.empty() && position_named(name, width) == 0;
      if (!trim(name).empty() && (may_be_named_so || !read_cell(trim(name)).is_number()))
        keys.insert(name_key(name));
    }
  }
  return keys;
}

size_t count_names(const Row& row, const std::set<std::string>& wanted) {
  std::set<std::string> found;
  for (const std::string& cell : row.cells) {
    if (std::string key = name_key(cell); wanted.contains(key)) found.insert(std::move(key));
  }
  return found.size();
}

/// The header is the row with the most wanted names. A title may hold a name too, so of two such rows it is
/// the one with more words across the table's width.
void find_named_row(Sample& sample, const TableHints& hints, size_t width) {
  const size_t top = sample.first;
  const std::set<std::string> wanted_at_top = names_to_look_for(hints, width, true),
                              wanted_elsewhere = names_to_look_for(hints, width, false);
  size_t most_words = 0;
  for (size_t i = 0; i < sample.rows.size() && !hints.required.empty(); ++i) {
    const Row& row = sample.rows[i];
    const size_t names = count_names(row, i == top ? wanted_at_top : wanted_elsewhere);
    if (names == 0 || names < sample.names_found) continue;
    const size_t words = row.cells.size() + 1 < width ? 0 : count_cells(row, is_word);
    if (names > sample.names_found || words > most_words) {
      sample.first = i, sample.names_found = names, most_words = words;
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

/// R starts each row with a name of its own, and leaves that column out of the header.
bool lacks_row_names(const std::vector<Row>& rows, size_t header) {
  const size_t width = rows[header].cells.size() + 1;
  std::set<std::string_view> names;
  bool fills_width = false;  // or else the rows only end in a separator
  for (const Row& row : std::span(rows).subspan(header + 1)) {
    const bool is_name = read_cell(row.cells[0]).form <= Form::plain;
    if (row.cells.size() != width || !is_name || !names.insert(row.cells[0]).second) return false;
    fills_width |= !row.cells.back().empty();
  }
  return width > 2 && fills_width;
}

/// Gives such a header its first cell. With no name to go by, it has been taken for a title.
void mend_short_header(Sample& sample, bool is_known) {
  if (sample.rows.empty() || (!is_known && (sample.first == 0 || looks_like_header(sample)))) return;
  const size_t header = is_known ? sample.first : sample.first - 1;
  if (!lacks_row_names(sample.rows, header)) return;
  sample.first = header;
  sample.rows[header].cells.emplace(sample.rows[header].cells.begin());
}

Sample take_sample(const std::string& head, const std::string& source, char separator,
                   const TableOptions& options, const TableHints& hints) {
  Sample sample;
  sample.separator = separator;
  try {
    Lines lines(bytes_of(head), source);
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
  if (options.header != 0) mend_short_header(sample, options.header > 0 || sample.names_found > 0);
  return sample;
}

/// "14.0   4   176.5", as a tab leaves it where spaces part the other columns.
bool holds_several_numbers(const std::string& cell) {
  const auto is_number = [](const std::string& piece) { return read_cell(piece).is_number(); };
  return !is_value(cell) && std::ranges::count_if(split_at(' ', cell), is_number) > 1;
}

/// How well a separator suits a table. Two are compared by the first member in which they differ.
struct Suitability {
  size_t names_found = 0;      // of the wanted ones, in the header
  bool makes_columns = false;  // whether it gives more than one
  double even_rows = 0;        // the share of rows that have the table's width
  bool parts_numbers = true;   // whether it leaves no run of numbers in one cell

  auto operator<=>(const Suitability&) const = default;  // NOLINT(modernize-use-nullptr): misfires on <=>
};

Suitability suitability(const Sample& sample, const TableHints& hints) {
  if (sample.rows.empty()) return {};
  const std::span<const Row> rows = std::span(sample.rows).subspan(sample.first);
  const size_t width = sample.names_found > 0 ? rows[0].cells.size() : usual_width(sample.rows);
  const auto has_width = [&](const Row& row) {
    const bool ends_in_separator = width > 1 && row.cells.size() == width + 1 && row.cells.back().empty();
    return row.cells.size() == width || ends_in_separator;
  };
  const double even_rows =
      static_cast<double>(std::ranges::count_if(rows, has_width)) / static_cast<double>(rows.size());
  const bool is_doubtful_tab = sample.separator == '\t' && hints.separator != '\t';
  return {.names_found = sample.names_found,
          .makes_columns = width > 1 && (sample.names_found > 0 || even_rows >= 0.5),
          .even_rows = even_rows,
          .parts_numbers = !is_doubtful_tab || count_cells(rows.back(), holds_several_numbers) == 0};
}

}  // namespace

size_t position_named(std::string_view name, size_t width) {
  const size_t position = detail::parse_number<size_t>(trim(name)).value_or(0);
  return position <= width ? position : 0;
}

std::vector<std::string> split_at(char mark, std::string_view list) {
  std::vector<std::string> pieces;
  for (size_t end = 0; end != std::string_view::npos; list.remove_prefix(end + 1)) {
    end = list.find(mark);
    pieces.emplace_back(list.substr(0, end));
  }
  return pieces;
}

Layout find_layout(const std::string& head, const std::string& source, const TableOptions& options,
                   const TableHints& hints) {
  std::optional<Sample> best;
  std::exception_ptr any_error;
  for (char separator : options.separator != 0 ? std::string_view(&options.separator, 1) : separators) {
    Sample sample = take_sample(head, source, separator, options, hints);
    if (sample.rows.empty() && sample.error) any_error = sample.error;
    if (!best || suitability(sample, hints) > suitability(*best, hints)) best = std::move(sample);
  }
  if (best->names_found == 0 && !suitability(*best, hints).makes_columns && any_error)
    std::rethrow_exception(any_error);
  if (best->rows.empty() && options.header <= 0) fail(ErrorCode::data, source, "the table is empty");
  if (options.header > 0 && (best->rows.empty() || best->rows[0].line != options.header)) {
    fail(ErrorCode::data, source, "line {}, which {} names, is empty", *options.header, option("header"));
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
