#include <xtape/detail/table_builder.hpp>

#include <algorithm>
#include <set>

#include <xtape/check.hpp>
#include <xtape/detail/cells.hpp>
#include <xtape/detail/text.hpp>

namespace xtape::data {
namespace {

/// The decimal mark that most of a column's numbers show; 0 if none does, or if it mostly holds words.
char shown_decimal(const Column& column) {
  const auto count = [&](Form form) { return std::count(column.forms.begin(), column.forms.end(), form); };
  const int64_t points = count(Form::point), commas = count(Form::comma), words = count(Form::word);
  if (points + commas == 0 || std::ssize(column.forms) - count(Form::missing) < 2 * words) return 0;
  return commas > points ? ',' : '.';
}

/// A column with more spellings than this holds measurements, whose values are all that matters.
constexpr size_t most_spellings = 4096;

}  // namespace

TableBuilder::TableBuilder(Table table, const std::vector<std::string>& names, const TableHints& hints)
    : table_(std::move(table)) {
  const Matching matching =
      table_.options.letter_case == Case::ignore ? Matching::any_case : Matching::exact_case;
  std::unordered_map<std::string, size_t> taken;
  table_.columns.resize(names.size());
  for (size_t c = 0; c < names.size(); ++c) {
    const std::string position = std::to_string(c + 1);
    std::string& name = table_.columns[c].name;
    name = !names[c].empty() ? names[c] : table_.has_header ? "(unnamed " + position + ")" : position;
    seen_.push_back({Places(&arena_), Places(&arena_)});
    table_.places.emplace(name_key(name), c);
    if (const auto [first, is_new] = taken.emplace(name_key(name, matching), c); !is_new) {
      fail(ErrorCode::data, table_.source,
           "columns {} and {} are both named {}; rename one, or give the header's line with {}, or {}",
           first->second + 1, position, shown(name), option("header"), option("header", "0"));
    }
  }
  table_.columns_in(hints.required);
  for (const Column* column : table_.columns_in(hints.verbatim))
    seen_[column - table_.columns.data()].is_verbatim = true;
}

void TableBuilder::reserve(size_t rows) {
  table_.lines.reserve(rows);
  for (Column& column : table_.columns) column.forms.reserve(rows), column.values.reserve(rows);
}

void TableBuilder::keep_spelling(size_t c, std::string_view text) {
  Column& column = table_.columns[c];
  Places& places = seen_[c].spellings;
  auto place = places.find(text);
  if (place == places.end()) {
    place = places.emplace(text, places.size()).first;
    column.spellings.emplace_back(text);
  }
  column.spelled_rows.push_back({static_cast<uint32_t>(table_.rows() - 1), place->second});
  if (places.size() <= most_spellings || seen_[c].is_verbatim) return;
  column.keeps_spellings = false;
  column.spellings = std::vector<std::string>(), column.spelled_rows = std::vector<Column::SpelledRow>();
}

Cell TableBuilder::read(size_t c, std::string_view text) {
  Column& column = table_.columns[c];
  Places& places = seen_[c].words;
  // Among words, most cells have been seen before, and finding one is quicker than reading it again.
  if (const auto known = seen_[c].follows_word ? places.find(text) : places.end(); known != places.end())
    return {.value = static_cast<double>(known->second)};
  const Cell cell = read_cell(text);
  seen_[c].follows_word = cell.form == Form::word;
  if (cell.form != Form::word) {
    if (column.keeps_spellings && !cell.is_shortest) keep_spelling(c, text);
    return cell;
  }
  auto place = places.find(text);
  if (place == places.end()) {
    place = places.emplace(text, places.size()).first;
    if (find_invalid_utf8(text) != std::string_view::npos)
      refuse_encoding(table_.source, table_.lines.back());
    column.words.push_back({std::string(text), table_.rows() - 1});
  }
  return {.value = static_cast<double>(place->second)};
}

void TableBuilder::add_row(std::span<const std::string_view> cells, int64_t line) {
  constexpr size_t cached_cells = 2048;
  table_.lines.push_back(line);
  for (size_t c = 0; c < table_.columns.size(); ++c)
    pending_.push_back(read(c, c < cells.size() ? cells[c] : std::string_view()));
  if (pending_.size() >= cached_cells) flush();
}

void TableBuilder::flush() {
  const size_t width = table_.columns.size(), rows = table_.lines.size();
  for (size_t c = 0; c < width; ++c) {
    Column& column = table_.columns[c];
    const size_t first = column.forms.size();
    column.forms.resize(rows), column.values.resize(rows);
    for (size_t row = first, at = c; row < rows; ++row, at += width)
      column.forms[row] = pending_[at].form, column.values[row] = pending_[at].value;
  }
  pending_.clear();
}

Table TableBuilder::finish(char usual_decimal) {
  flush();
  std::set<char> marks;
  for (Column& column : table_.columns) {
    column.decimal = table_.options.decimal != 0 ? table_.options.decimal : shown_decimal(column);
    if (column.decimal != 0) marks.insert(column.decimal);
  }
  if (!marks.empty()) usual_decimal = marks.size() == 1 ? *marks.begin() : char{0};
  for (Column& column : table_.columns) {
    if (column.decimal == 0) column.decimal = usual_decimal;
  }
  return std::move(table_);
}

}  // namespace xtape::data
