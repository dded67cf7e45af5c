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

/// What is left out here is worked out from the file.
struct TableOptions {
  char separator = 0;                  // ' ' stands for any run of spaces and tabs
  char decimal = 0;                    // '.' or ','
  std::optional<int64_t> header = {};  // its line, from 1; 0 if there is none
  std::string date_format = {};        // as for strptime
  std::string encoding = {};           // as for iconv; UTF-8 if empty
};

/// What a reader knows of a table beforehand.
struct TableHints {
  std::vector<std::string> required = {};  // columns that must be there: the header is the row that has them
  std::vector<std::string> verbatim = {};  // columns whose cells are also kept as they were written
  std::vector<std::vector<std::string>> layouts = {};  // names for a table with no header, chosen by width
  char separator = 0, decimal = 0;  // a table with this separator has this mark, unless it shows another
};

struct Column {
  /// What a cell holds. `point` and `comma` numbers show which decimal mark they use; 1.234 and 1,234 do not.
  enum class Form : uint8_t { missing, word, plain, point, comma, point_or_thousands, comma_or_thousands };
  struct Word {
    std::string text;
    int64_t first_row = 0;
  };

  std::string name;
  std::vector<Form> forms;
  std::vector<double> values;  // a number, or a place in `words`
  std::vector<Word> words;     // each distinct text once
  std::vector<std::string> verbatim;
  char decimal = 0;  // 0 if nothing settled it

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
};

struct Table {
  std::string source;  // for messages
  TableOptions options;
  bool has_header = true;
  std::vector<Column> columns;
  std::map<std::string, size_t> places;  // of the columns, by their names in lower case
  std::vector<int64_t> lines;            // where each row starts in the file
  Notes notes;                           // on what was skipped

  int64_t rows() const { return static_cast<int64_t>(lines.size()); }
  /// By name, whatever its case and outer spaces, or else by position from 1.
  const Column& column(std::string_view name) const;
};

Table read_table(const std::filesystem::path& path, const TableOptions& options = {},
                 const TableHints& hints = {});

}  // namespace xtape
