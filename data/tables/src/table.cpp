#include <xtape/table.hpp>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <fstream>
#include <sstream>

#include <xtape/check.hpp>
#include <xtape/files.hpp>

#include "layout.hpp"
#include "records.hpp"
#include "table_builder.hpp"
#include "unicode.hpp"

namespace xtape {
namespace data {
namespace {

std::unique_ptr<std::istream> open_text(const std::filesystem::path& path, const std::string& encoding) {
  if (!encoding.empty()) {
    return std::make_unique<std::istringstream>(to_utf8(read_file(path), encoding, path.string()));
  }
  auto file = std::make_unique<std::ifstream>(path, std::ios::binary);
  if (!*file) fail(ErrorCode::io, path.string(), "cannot open it: {}", std::strerror(errno));
  return file;
}

void check_options(const TableOptions& options) {
  require(options.decimal == 0 || options.decimal == '.' || options.decimal == ',', "--decimal",
          "expected . or , and got {}", shown({&options.decimal, 1}));
  require(std::string_view("\"\r\n").find(options.separator) == std::string_view::npos, "--separator",
          "a quote or a line end cannot separate cells");
  require(options.header.value_or(0) >= 0 && options.header <= max_lines_above_header + 1, "--header",
          "expected a line within the limit of 1,000 lines above the header, or none");
}

void check_is_text(std::string_view head, const std::string& source) {
  if (head.substr(0, 2).find('\0') != std::string_view::npos) refuse_encoding(source, 1);  // UTF-16 or binary
  if (const size_t at = find_invalid_utf8(head); at != std::string_view::npos) {
    refuse_encoding(source, 1 + std::count(head.begin(), head.begin() + at, '\n'));
  }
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
          "line {} has {} where line {} has {}: it starts {}. Mend it, or check --separator (taken as {}) "
          "and "
          "--header, which must be within 1,000 lines of the top",
          records.line(), counted(static_cast<int64_t>(cells.size()), "cell"), layout.first_line, width,
          shown(cells[0]), layout.separator == '\t' ? "a tab" : shown({&layout.separator, 1}));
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

const Column& Table::column(std::string_view name) const {
  if (const auto place = places.find(data::name_key(name)); place != places.end())
    return columns[place->second];
  if (const size_t position = data::position_named(name, columns.size())) return columns[position - 1];
  std::vector<std::string> names;
  for (const Column& column : columns) names.push_back(column.name);
  fail(ErrorCode::data, source,
       "no column is named {}; {} {}. If that is the wrong row, give --header LINE or --separator; at most "
       "1,000 lines may be above the header",
       data::shown(name), has_header ? "the header has" : "with no header found, the columns are",
       data::shown(names));
}

Table read_table(const std::filesystem::path& path, const TableOptions& options, const TableHints& hints) {
  using namespace data;
  check_options(options);
  Table table;
  const std::string source = table.source = path.string();
  const std::unique_ptr<std::istream> stream = open_text(path, options.encoding);
  Lines lines(*stream, source);
  const std::string head = lines.head();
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
  Records records(lines, layout.separator);
  const std::string complaint = add_rows(records, layout, source, builder);
  table = builder.finish(layout.separator == hints.separator ? hints.decimal : char{0});
  const bool ragged = !complaint.empty();
  if (!remove_totals_row(table, ragged) && ragged) fail(ErrorCode::data, source, "{}", complaint);
  return table;
}

}  // namespace xtape
