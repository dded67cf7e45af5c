#include "records.hpp"

#include <csv.h>
#include <algorithm>
#include <utility>

#include <xtape/check.hpp>
#include <xtape/detail/text.hpp>

namespace xtape::data {
namespace {

constexpr size_t npos = std::string_view::npos;

/// Whether `separator` cuts the line into few enough cells, all short enough.
bool within_limits(std::string_view line, char separator) {
  for (size_t cells = 0; cells <= max_columns; ++cells) {
    const size_t end = line.find(separator);
    if (std::min(end, line.size()) > 2 * max_cell_bytes) return false;  // each byte may be a doubled quote
    if (end == npos) return true;
    line.remove_prefix(end + 1);
  }
  return false;
}

/// libcsv knows one separator, so where any space is one, the tabs between cells become spaces.
std::string with_tabs_as_spaces(std::string_view line) {
  std::string spaced(line);
  bool quoted = false;
  for (char& c : spaced) {
    quoted ^= c == '"';
    if (c == '\t' && !quoted) c = ' ';
  }
  return spaced;
}

}  // namespace

Lines::Lines(ReadBytes read, std::string source) : read_(std::move(read)), source_(std::move(source)) {
  read_block();
  if (buffer_.starts_with(byte_order_mark)) buffer_.erase(0, byte_order_mark.size());
}

bool Lines::read_block() {
  buffer_.erase(0, std::exchange(start_, 0));
  const size_t kept = buffer_.size();
  if (kept > 2 * max_cell_bytes) check_unfinished_line();
  const size_t block = std::max<size_t>(kept / 2, 1 << 16);  // growing keeps a long line's cost linear
  buffer_.resize(kept + block);
  buffer_.resize(kept + read_(std::span(buffer_).subspan(kept)));
  if (std::exchange(after_return_, buffer_.ends_with('\r')) && buffer_[kept] == '\n') buffer_.erase(kept, 1);
  unify_line_ends(buffer_, kept);
  return buffer_.size() > kept;
}

// Records checks each cell, but only once its line has ended, and that may be gigabytes away.
void Lines::check_unfinished_line() const {
  const std::string_view line = std::string_view(buffer_).substr(buffer_.rfind('\n') + 1);
  if (line.size() <= max_cell_bytes) return;
  if (std::any_of(separators.begin(), separators.end(), [&](char c) { return within_limits(line, c); }))
    return;
  fail(ErrorCode::data, source_, "line {} is past the limit of 16 MiB a cell or 1,000,000 columns",
       number_ + 1 + std::count(buffer_.begin(), buffer_.end(), '\n'));
}

std::string Lines::head() {
  constexpr int64_t wanted = max_lines_above_header + 200, fewest = 3;
  constexpr size_t ample_bytes = 4 << 20;
  int64_t count = 0;
  size_t end = 0;
  while (count < wanted && (end < ample_bytes || count < fewest)) {
    if (const size_t next = buffer_.find('\n', end); next != npos) {
      end = next + 1, ++count;
    } else if (!read_block()) {
      return buffer_;
    }
  }
  return buffer_.substr(0, end);
}

std::optional<std::string_view> Lines::next() {
  size_t end = buffer_.find('\n', start_);
  while (end == npos && read_block()) end = buffer_.find('\n');
  if (start_ == buffer_.size()) return {};
  const std::string_view line = std::string_view(buffer_).substr(start_, end - start_);
  start_ = std::min(start_ + line.size() + 1, buffer_.size());
  ++number_;
  return line;
}

Records::Records(Lines& lines, char separator)
    : lines_(lines), separator_(separator), parser_(new csv_parser{}, [](csv_parser* parser) {
        csv_free(parser);
        delete parser;
      }) {
  csv_init(parser_.get(), 0);
  csv_set_delim(parser_.get(), separator);
  csv_set_blk_size(parser_.get(), 1 << 15);
}

bool Records::next() {
  while (const std::optional<std::string_view> line = lines_.next()) {
    line_ = lines_.number();
    cells_.clear();
    if (line->find('"') == npos) {
      split_plain(*line);
    } else {
      split_quoted(separator_ == ' ' ? with_tabs_as_spaces(*line) : *line);
    }
    if (std::any_of(cells_.begin(), cells_.end(), [](std::string_view c) { return !c.empty(); })) return true;
  }
  return false;
}

void Records::refuse_row() const {
  if (cells_.size() == max_columns) {
    fail(ErrorCode::data, lines_.source(), "line {} is past the limit of 1,000,000 columns", line_);
  }
  fail(ErrorCode::data, lines_.source(), "line {}, column {} is past the limit of 16 MiB a cell", line_,
       cells_.size() + 1);
}

inline void Records::add(std::string_view cell) {
  if (cell.size() > max_cell_bytes || cells_.size() == max_columns) refuse_row();
  cell = trim(cell);
  cells_.emplace_back(cell.data(), cell.size());
}

// Most lines have no quote, and then their cells need not be copied.
void Records::split_plain(std::string_view line) {
  const bool spaced = separator_ == ' ';
  for (size_t end = 0; end != npos; line.remove_prefix(end + 1)) {
    end = spaced ? line.find_first_of(" \t") : line.find(separator_);
    if (const std::string_view cell = line.substr(0, end); !spaced || !cell.empty()) add(cell);
  }
}

void Records::feed(std::string_view text) {
  const auto on_cell = [](void* cell, size_t size, void* self) {
    Records& records = *static_cast<Records*>(self);
    if (cell == nullptr && records.separator_ == ' ') return;  // between two spaces
    if (records.unquoted_.size() > max_columns) return;        // `add` refuses the row
    records.unquoted_.emplace_back(std::string_view(static_cast<char*>(cell), size));
  };
  const auto on_row = [](int, void* self) { static_cast<Records*>(self)->row_ended_ = true; };
  if (csv_parse(parser_.get(), text.data(), text.size(), on_cell, on_row, this) != text.size()) {
    fail(ErrorCode::data, lines_.source(),
         "a quote opened on line {} and never closed: the next one, on line {}, does not end a cell", line_,
         lines_.number());
  }
}

void Records::split_quoted(std::string_view line) {
  unquoted_.clear();
  row_ended_ = false;
  csv_set_opts(parser_.get(), CSV_EMPTY_IS_NULL);  // lenient, for the sake of 5" nail
  while (true) {
    feed(line), feed("\n");
    if (row_ended_) break;
    const std::optional<std::string_view> more = lines_.next();
    if (!more || parser_->entry_pos > max_cell_bytes) {
      fail(ErrorCode::data, lines_.source(), "a quote opened on line {} and never closed{}", line_,
           more ? " within the limit of 16 MiB a cell" : "");
    }
    // Only a well-formed cell may span lines; or one stray quote would swallow the rows up to the next.
    csv_set_opts(parser_.get(), CSV_EMPTY_IS_NULL | CSV_STRICT);
    line = *more;
  }
  for (const std::string& cell : unquoted_) add(cell);
}

}  // namespace xtape::data
