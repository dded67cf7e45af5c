#include <xtape/table.hpp>

#include <algorithm>
#include <charconv>

#include <xtape/check.hpp>
#include <xtape/detail/table_builder.hpp>
#include <xtape/detail/text.hpp>

#include "records.hpp"

namespace xtape {
namespace data {
namespace {

void check_options(const TableOptions& options) {
  require(options.decimal == 0 || options.decimal == '.' || options.decimal == ',', option("decimal"),
          "expected . or , and got {}", shown({&options.decimal, 1}));
  require(std::string_view("\"\r\n").find(options.separator) == std::string_view::npos, option("separator"),
          "a quote or a line end cannot separate cells");
  require(options.header.value_or(0) >= 0 && options.header <= max_lines_above_header + 1, option("header"),
          "expected a line within the limit of 1,000 lines above the header, or none");
}

void check_is_text(std::string_view head, const std::string& source) {
  if (head.substr(0, 2).find('\0') != std::string_view::npos) refuse_encoding(source, 1);  // UTF-16 or binary
  if (const size_t at = find_invalid_utf8(head); at != std::string_view::npos) {
    refuse_encoding(source, 1 + std::count(head.begin(), head.begin() + at, '\n'));
  }
}

/// A little more than the file has, if its first lines are typical: growing the columns takes a tenth of the
/// time.
size_t likely_rows(const std::filesystem::path& path, std::string_view head, size_t width) {
  std::error_code is_no_file;
  const uintmax_t bytes = std::filesystem::file_size(path, is_no_file);
  const size_t line_bytes = std::max(width, head.size() / (1 + std::ranges::count(head, '\n')));
  return is_no_file ? 0 : (bytes + bytes / 16) / line_bytes;
}

/// The number of cells up to the last that is not empty.
template <class Cells>
size_t filled_width(const Cells& cells) {
  return cells.rend() - std::find_if(cells.rbegin(), cells.rend(), [](const auto& c) { return !c.empty(); });
}

/// Adds the rows below the header. Returns the complaint about a last row that lacks cells, if it does.
std::string add_rows(Records& records, const Layout& layout, const std::string& source,
                     TableBuilder& builder) {
  const size_t width = layout.names.size();
  const size_t least = layout.has_header ? filled_width(layout.names) : width;
  size_t most = 0;  // rows may end in a separator that the header lacks, if the first one does
  std::string complaint;
  while (records.next()) {
    if (records.line() < layout.first_line + layout.has_header) continue;
    if (!complaint.empty()) fail(ErrorCode::data, source, "{}", complaint);
    const std::vector<std::string_view>& cells = records.cells();
    if (most == 0) most = std::max(width, cells.size());
    const bool too_long = cells.size() > most || filled_width(cells) > width;
    if (too_long || cells.size() < least) {
      complaint = fmt::format(
          "line {} has {} where line {} has {}: it starts {}. Mend it, or check {} (taken as {}) and {}, "
          "which must be within 1,000 lines of the top",
          records.line(), counted(static_cast<int64_t>(cells.size()), "cell"), layout.first_line, width,
          shown(cells[0]), option("separator"),
          layout.separator == '\t' ? "a tab" : shown({&layout.separator, 1}), option("header"));
    }
    if (too_long) fail(ErrorCode::data, source, "{}", complaint);
    builder.add_row(cells, records.line());
  }
  return complaint;
}

}  // namespace
}  // namespace data

std::string Column::text(int64_t row) const {
  if (is_missing(row)) return "";
  return is_word(row) ? words[word_index(row)].text : fmt::format("{}", number(row));
}

std::string Column::written(int64_t row) const {
  const auto spelled = std::ranges::lower_bound(spelled_rows, row, {}, &SpelledRow::row);
  if (spelled != spelled_rows.end() && spelled->row == row) return spellings[spelled->spelling];
  if (!is_number(row)) return text(row);
  char digits[400];  // the longest double has 326
  std::string shortest(digits,
                       std::to_chars(digits, std::end(digits), values[row], std::chars_format::fixed).ptr);
  if (forms[row] != Form::plain && shortest.find('.') == std::string::npos) shortest += ".0";
  if (forms[row] == Form::point_or_thousands || forms[row] == Form::comma_or_thousands)
    shortest = fmt::format("{:.3f}", values[row]);
  if (forms[row] == Form::comma || forms[row] == Form::comma_or_thousands)
    std::ranges::replace(shortest, '.', ',');
  return shortest;
}

const Column* Table::find(std::string_view name) const {
  const auto [first, end] = places.equal_range(data::name_key(name));
  const bool case_counts = options.letter_case == Case::match || std::distance(first, end) > 1;
  const auto exact = [](std::string_view text) { return data::name_key(text, Matching::exact_case); };
  for (auto place = first; place != end; ++place) {
    if (!case_counts || exact(columns[place->second].name) == exact(name)) return &columns[place->second];
  }
  const size_t position = data::position_named(name, columns.size());
  return position > 0 ? &columns[position - 1] : nullptr;
}

const Column& Table::column(std::string_view name) const {
  using namespace data;
  if (const Column* found = find(name)) return *found;
  std::vector<std::string> names;
  names.reserve(columns.size());
  for (const Column& column : columns) names.push_back(column.name);
  fail(ErrorCode::data, source,
       "no column is named {}; {} {}. If that is the wrong row, give {} or {}; at most 1,000 lines may be "
       "above the header",
       shown(name), has_header ? "the header has" : "with no header found, the columns are", shown(names),
       option("header"), option("separator"));
}

std::vector<const Column*> Table::columns_in(const std::vector<std::string>& names) const {
  std::vector<const Column*> found;
  for (const std::string& list : names) {
    std::vector<std::string> pieces = data::split_at(',', list);
    std::erase(pieces, "");
    // Where no piece is a column either, the error is about the whole name.
    if (find(list) != nullptr ||
        std::ranges::none_of(pieces, [&](const auto& piece) { return find(piece) != nullptr; }))
      pieces = {list};
    for (const std::string& name : pieces) found.push_back(&column(name));
  }
  return found;
}

Table read_table(const std::filesystem::path& path, const TableOptions& options, const TableHints& hints) {
  using namespace data;
  check_options(options);
  Table table;
  const std::string source = table.source = path.string();
  Lines lines(open_text(path, options.encoding), source);
  const std::string head = lines.head();
  if (!options.header) refuse_other_formats(head, source);
  check_is_text(head, source);
  Layout layout = find_layout(head, source, options, hints);
  for (const std::vector<std::string>& names : hints.layouts) {
    if (!layout.has_header && names.size() == layout.names.size()) layout.names = names;
  }

  table.options = options;
  table.options.separator = layout.separator;
  table.has_header = layout.has_header;
  if (layout.rows_above > 0) {
    table.notes.push_back(
        fmt::format("skipped {} above line {}", counted(layout.rows_above, "row"), layout.first_line));
  }
  if (!layout.has_header) table.notes.emplace_back("found no header, so columns go by position");
  TableBuilder builder(std::move(table), layout.names, hints);
  builder.reserve(likely_rows(path, head, layout.names.size()));
  Records records(lines, layout.separator);
  const std::string complaint = add_rows(records, layout, source, builder);
  table = builder.finish(layout.separator == hints.separator ? hints.decimal : char{0});
  const bool ragged = !complaint.empty();
  if (!remove_totals_row(table, hints.totals, ragged) && ragged)
    fail(ErrorCode::data, source, "{}", complaint);
  return table;
}

}  // namespace xtape
