// Tables as people save them. docs/tables.md has the rules.
#pragma once

#include <cmath>
#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace xtape {

/// Lines that tell the user what was made of their data.
using Notes = std::vector<std::string>;

/// Whether letter case tells names and labels apart.
enum class Case { match, ignore };

/// Which spellings are one category. Models of format 1 keep their own rule: any case, no Unicode forms, and
/// numbers by their value.
enum class Matching { any_case, exact_case, format_1 };

/// What is left out here is worked out from the file.
struct TableOptions {
  char separator = 0;                  // ' ' stands for any run of spaces and tabs
  char decimal = 0;                    // '.' or ','
  std::optional<int64_t> header = {};  // its line, from 1; 0 if there is none
  std::string date_format = {};        // as for strptime
  std::string encoding = {};           // as for iconv; UTF-8 if empty
  std::optional<Case> letter_case = {};
};

/// What a reader knows of a table beforehand.
struct TableHints {
  /// When a last row is skipped as a total: for training, for predictions, and as format 1 trained.
  enum class Totals { likely, certain, format_1 };

  // Each of these is a column's name, or else several with commas between them.
  std::vector<std::string> required = {};  // columns that must be there: the header is the row that has them
  std::vector<std::string> verbatim = {};  // columns that keep the spelling of their numbers, however many
  std::vector<std::vector<std::string>> layouts = {};  // names for a table with no header, chosen by width
  char separator = 0, decimal = 0;  // a table with this separator has this mark, unless it shows another
  Totals totals = Totals::likely;
};

struct Column {
  /// What a cell holds. `point` and `comma` numbers show which decimal mark they use; 1.234 and 1,234 do not.
  enum class Form : uint8_t { missing, word, plain, point, comma, point_or_thousands, comma_or_thousands };
  struct Word {
    std::string text;
    int64_t first_row = 0;
  };
  struct SpelledRow {
    uint32_t row = 0, spelling = 0;
  };

  std::string name;
  std::vector<Form> forms;
  std::vector<double> values;  // a number, or a place in `words`
  std::vector<Word> words;     // each distinct text once
  char decimal = 0;            // 0 if nothing settled it
  // Cells such as 007, 3.10 and NA, whose value does not tell how they were written. A column of measurements
  // gives up after some thousands of them.
  std::vector<std::string> spellings;
  std::vector<SpelledRow> spelled_rows;
  bool keeps_spellings = true;

  bool is_missing(int64_t row) const { return forms[row] == Form::missing; }
  bool is_word(int64_t row) const { return forms[row] == Form::word; }
  bool is_number(int64_t row) const { return forms[row] >= Form::plain; }
  size_t word_index(int64_t row) const { return static_cast<size_t>(values[row]); }
  /// NaN unless the cell holds a number.
  double number(int64_t row) const {
    if (!is_number(row)) return NAN;
    const Form thousands = decimal == ',' ? Form::point_or_thousands : Form::comma_or_thousands;
    if (forms[row] != thousands || decimal == 0) return values[row];
    return std::round(values[row] * 1e5) / 100;  // exact, for a percentage too
  }
  /// Empty if missing. A number is spelled in its shortest form.
  std::string text(int64_t row) const;
  /// As the file has it, if the column keeps its spellings.
  std::string written(int64_t row) const;
};

struct Table {
  std::string source;  // for messages
  TableOptions options;
  bool has_header = true;
  std::vector<Column> columns;
  std::multimap<std::string, size_t> places;  // of the columns, by their names in lower case
  std::vector<int64_t> lines;                 // where each row starts in the file
  Notes notes;                                // on what was skipped

  int64_t rows() const { return static_cast<int64_t>(lines.size()); }
  /// By name: in any case, unless several columns have it or `letter_case` says so. Else by position from 1.
  const Column& column(std::string_view name) const;
  /// The same, but null if there is none.
  const Column* find(std::string_view name) const;
  /// Each of `names` is a column, or else a list of them with commas between.
  std::vector<const Column*> columns_in(const std::vector<std::string>& names) const;
};

Table read_table(const std::filesystem::path& path, const TableOptions& options = {},
                 const TableHints& hints = {});

}  // namespace xtape
