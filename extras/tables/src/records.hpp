// The steps from a text to a table.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <xtape/detail/text.hpp>
#include <xtape/table.hpp>

struct csv_parser;

namespace xtape::data {

// A stream of text, cut into lines and then into cells.

inline constexpr size_t max_cell_bytes = 16 << 20, max_columns = 1'000'000;
inline constexpr int64_t max_lines_above_header = 1000;
/// In order of preference, where several fit a table equally well.
inline constexpr std::string_view separators = "\t;,| ";

/// Holds one block of the stream at a time, with no byte-order mark and only LF for line ends.
class Lines {
 public:
  Lines(ReadBytes read, std::string source);

  /// Enough whole lines from the start to tell the table's layout. Call it before `next`.
  std::string head();
  /// Valid until the next call.
  std::optional<std::string_view> next();
  int64_t number() const { return number_; }
  const std::string& source() const { return source_; }

 private:
  bool read_block();
  void check_unfinished_line() const;

  ReadBytes read_;
  std::string source_, buffer_;
  size_t start_ = 0;
  int64_t number_ = 0;
  bool after_return_ = false;  // whether the last block ended in CR, which an LF may complete
};

/// The rows of a table that are not empty, each as trimmed cells.
class Records {
 public:
  Records(Lines& lines, char separator);

  bool next();
  /// Valid until the next call.
  const std::vector<std::string_view>& cells() const { return cells_; }
  /// Where the row starts.
  int64_t line() const { return line_; }

 private:
  void split_plain(std::string_view line);
  void split_quoted(std::string_view line);
  void feed(std::string_view text);
  void add(std::string_view cell);
  [[noreturn]] void refuse_row() const;

  Lines& lines_;
  char separator_;
  std::shared_ptr<csv_parser> parser_;
  std::vector<std::string_view> cells_;
  std::vector<std::string> unquoted_;
  bool row_ended_ = false;
  int64_t line_ = 0;
};

// Finding a table's separator and its header from its first lines.

struct Layout {
  char separator = ',';
  bool has_header = false;
  std::vector<std::string> names;  // empty where the header has none, and for a table with no header
  int64_t first_line = 0;          // of the header, or else of the first row
  int64_t rows_above = 0;
};

Layout find_layout(const std::string& head, const std::string& source, const TableOptions& options,
                   const TableHints& hints);

/// The column that a name such as "9" stands for, counted from 1; or 0.
size_t position_named(std::string_view name, size_t width);
/// The pieces of "a,b,c".
std::vector<std::string> split_at(char mark, std::string_view list);

/// Removes the last row if it totals the others. A row that lacked cells may have its sums in any column.
bool remove_totals_row(Table& table, TableHints::Totals rule, bool was_ragged);

}  // namespace xtape::data
