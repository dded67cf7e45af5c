// What the text of one trimmed cell may stand for.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <xtape/table.hpp>

namespace xtape::data {

using Form = Column::Form;

struct Cell {
  Form form = Form::word;
  double value = 0;  // a mark that may be either is taken as the decimal one

  bool is_number() const { return form >= Form::plain; }
};

Cell read_cell(std::string_view text);

/// Words such as "-" and "none": missing among numbers or dates, but a category among other words.
bool is_placeholder(std::string_view text);

/// Equal for two spellings of one category: "North" and "north", 12 and 12.0.
std::string category_key(std::string_view label);

/// The formats that are tried on a column of words. A time of day may follow any of them.
const std::vector<std::string>& date_formats();
/// A spreadsheet's count of days, which is a format of our own.
inline constexpr std::string_view serial_format = "serial";
/// Days since 1970, in UTC if the text names an offset.
std::optional<double> read_date(const std::string& text, const std::string& format);

}  // namespace xtape::data
